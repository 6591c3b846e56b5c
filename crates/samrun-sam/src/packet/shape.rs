//! A packet's fields and kinds, declared once for both the check and the JSON Schema.

use super::safety::{LINKS, PROTECTED_KINDS};
use super::{Report, VERSION};
use regex::Regex;
use serde_json::{Map, Value, json};
use std::sync::LazyLock;

const TRIGGER_KINDS: &[&str] = &[
    "validation_regression",
    "public_boundary_leak",
    "operator_request",
    "external_setup_partial_failure",
    "wrong_owner_or_lane",
    "bad_state_projection",
    "release_or_publish_mistake",
];
const STEP_KINDS: &[&str] = &[
    "git_revert",
    "fix_forward",
    "history_rewrite",
    "state_compensation",
    "external_cleanup",
    "support_request",
    "todo_supersede",
    "validation",
];
pub const BOUNDARY_FLAGS: [&str; 6] = [
    "raw_task_text_recorded",
    "raw_logs_recorded",
    "raw_trajectory_recorded",
    "raw_session_transcript_recorded",
    "credential_values_recorded",
    "absolute_paths_recorded",
];

/// What a value must be.
enum Shape {
    /// A string that is not blank.
    Text,
    Time,
    Flag,
    /// A boundary flag, which must be false.
    Unrecorded,
    /// One of these strings, or else the named rule is broken.
    Choice(&'static str, &'static [&'static str]),
    List {
        of: Box<Shape>,
        may_be_empty: bool,
    },
    /// Other keys are allowed.
    Object(Vec<Field>),
}

/// A key of an object.
struct Field {
    name: &'static str,
    shape: Shape,
    required: bool,
}

fn packet() -> Shape {
    use Shape::{Choice, Flag, List, Object, Text, Time, Unrecorded};
    let need = |name, shape| Field {
        name,
        shape,
        required: true,
    };
    let allow = |name, shape| Field {
        name,
        shape,
        required: false,
    };
    let any = |of| List {
        of: Box::new(of),
        may_be_empty: true,
    };
    let some = |of| List {
        of: Box::new(of),
        may_be_empty: false,
    };
    let refs = |name| allow(name, any(Text));

    let trigger = vec![
        need("kind", Choice("trigger-kind", TRIGGER_KINDS)),
        need("summary", Text),
        refs("todo_ids"),
        refs("source_event_ids"),
    ];
    let scope = vec![
        allow(
            "repository_refs",
            Object(vec![refs("commit_refs"), refs("pr_refs")]),
        ),
        refs("todo_ids"),
        refs("external_resource_refs"),
        refs("user_visible_surfaces"),
        refs("local_state_refs"),
    ];
    let decision = vec![
        need("owner", Text),
        need("required", Flag),
        allow("reason", Text),
        allow("default_safe_action", Text),
    ];
    let step = vec![
        need("step_id", Text),
        need("kind", Choice("step-kind", STEP_KINDS)),
        need("action", Text),
        need("requires_gate", Flag),
        need("destructive", Flag),
        need("automatable_by_agent", Flag),
    ];
    let todo = vec![
        allow("role", Text),
        allow("task_class", Text),
        need("title", Text),
    ];
    let compensation = vec![
        refs("complete_todo_ids"),
        allow("add_todos", any(Object(todo))),
        refs("supersede_todo_ids"),
    ];
    let validation = vec![
        need("commands", some(Text)),
        allow("public_boundary_scan_required", Flag),
        need("success_criteria", some(Text)),
    ];

    Object(vec![
        need("schema_version", Choice("schema-version", &[VERSION])),
        need("packet_id", Text),
        need("goal_id", Text),
        need("created_at", Time),
        need("trigger", Object(trigger)),
        need("scope", Object(scope)),
        need("decision", Object(decision)),
        need("plan", some(Object(step))),
        allow("todo_compensation", Object(compensation)),
        need("validation", Object(validation)),
        need(
            "boundary",
            Object(BOUNDARY_FLAGS.map(|flag| need(flag, Unrecorded)).into()),
        ),
    ])
}

pub fn check(report: &mut Report, value: &Value) {
    packet().check(report, "$", value);
}

/// Whether the text is an RFC 3339 date and time, which may have a space for the `T`.
pub fn is_time(text: &str) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x-u) ^ \d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01]) [Tt\x20]
            ([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60) (\.\d{1,18})? ([Zz]|[+-]\d\d:\d\d) $";
        Regex::new(pattern).expect("the pattern is valid")
    });
    TIME.is_match(text)
}

impl Field {
    fn check(&self, report: &mut Report, parent: &str, object: &Map<String, Value>) {
        let Self { name, shape, .. } = self;
        let path = format!("{parent}.{name}");

        if let Some(value) = object.get(*name) {
            shape.check(report, &path, value);
        } else if self.required {
            let message = format!("`{name}` is missing; it must be {}", shape.expected());
            report.add(&path, shape.own_rule().unwrap_or("required"), message);
        }
    }
}

impl Shape {
    fn check(&self, report: &mut Report, path: &str, value: &Value) {
        match (self, value) {
            (Self::Text, Value::String(text)) if text.trim().is_empty() => {
                report.add(path, "required", "the value is blank");
            }
            (Self::Text, Value::String(_)) | (Self::Flag, Value::Bool(_)) => {}
            (Self::Unrecorded, Value::Bool(false)) => {}
            (Self::Time, Value::String(text)) if is_time(text) => {}
            (Self::Choice(_, choices), Value::String(text)) if choices.contains(&text.as_str()) => {
            }
            (Self::List { of, may_be_empty }, Value::Array(items)) => {
                if items.is_empty() && !may_be_empty {
                    report.add(path, "required", "the list needs at least one entry");
                }
                for (index, item) in items.iter().enumerate() {
                    of.check(report, &format!("{path}[{index}]"), item);
                }
            }
            (Self::Object(fields), Value::Object(map)) => {
                for field in fields {
                    field.check(report, path, map);
                }
            }
            _ => {
                let message = format!("the value must be {}", self.expected());
                report.add(path, self.own_rule().unwrap_or("type"), message);
            }
        }
    }

    fn own_rule(&self) -> Option<&'static str> {
        match self {
            Self::Choice(rule, _) => Some(rule),
            Self::Unrecorded => Some("boundary"),
            _ => None,
        }
    }

    fn expected(&self) -> String {
        match self {
            Self::Text => "a string".to_owned(),
            Self::Time => "an RFC 3339 time, such as 2030-01-31T12:00:00Z".to_owned(),
            Self::Flag => "true or false".to_owned(),
            Self::Unrecorded => "false".to_owned(),
            Self::Choice(_, [only]) => format!("`{only}`"),
            Self::Choice(_, choices) => format!("one of `{}`", choices.join("`, `")),
            Self::List { .. } => "a list".to_owned(),
            Self::Object(_) => "an object".to_owned(),
        }
    }

    fn schema(&self) -> Value {
        match self {
            Self::Text => json!({ "type": "string", "pattern": r"\S" }),
            Self::Time => json!({ "type": "string", "format": "date-time" }),
            Self::Flag => json!({ "type": "boolean" }),
            Self::Unrecorded => json!({ "const": false }),
            Self::Choice(_, [only]) => json!({ "const": only }),
            Self::Choice(_, choices) => json!({ "enum": choices }),
            Self::List {
                of,
                may_be_empty: true,
            } => json!({ "type": "array", "items": of.schema() }),
            Self::List { of, .. } => {
                json!({ "type": "array", "minItems": 1, "items": of.schema() })
            }
            Self::Object(fields) => {
                let required = fields
                    .iter()
                    .filter(|field| field.required)
                    .map(|field| field.name);
                let properties = fields
                    .iter()
                    .map(|field| (field.name.to_owned(), field.shape.schema()));
                json!({
                    "type": "object",
                    "required": required.collect::<Vec<_>>(),
                    "properties": properties.collect::<Map<_, _>>(),
                })
            }
        }
    }
}

/// The JSON Schema of a packet: its shape, its gates and its links.
pub fn schema() -> Value {
    let shape = packet().schema();
    let link = |pointer: &str| {
        let within =
            |inner: Value, key: &str| json!({ "required": [key], "properties": { key: inner } });
        pointer
            .rsplit('/')
            .filter(|key| !key.is_empty())
            .fold(json!({ "minItems": 1 }), within)
    };

    let mut schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": VERSION,
        "description": "`samrun packet validate` also checks what a schema cannot, such as unique step ids and the absence of secrets.",
        "type": "object",
        "required": shape["required"],
        "properties": shape["properties"],
        "anyOf": LINKS.map(link),
    });

    let step = &mut schema["properties"]["plan"]["items"];
    step["if"] = json!({ "anyOf": [
        { "properties": { "destructive": { "const": true } } },
        { "properties": { "kind": { "enum": PROTECTED_KINDS } } },
    ]});
    step["then"] = json!({ "properties": {
        "requires_gate": { "const": true },
        "automatable_by_agent": { "const": false },
    }});
    schema
}
