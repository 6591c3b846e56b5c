//! The fields of a file, from its frontmatter or as JSON or YAML, and those it must have.

use super::frontmatter::{self, Frontmatter};
use super::{Report, Role, Severity, specification, yaml};
use crate::json;
use samrun_core::text::DATA_LIMIT;
use samrun_sys::durable::size;
use serde_json::{Map, Value};

/// The fix for data that is over a limit.
const SHRINK: &str = "move the bulk to another file";

/// What is asked of one file.
pub struct Demands<'a> {
    pub role: Role,
    /// From the user's own rules.
    pub required: Vec<&'a str>,
    pub strict: bool,
}

impl Demands<'_> {
    /// The specification turns a skill's warnings into errors.
    fn leniency(&self) -> Severity {
        if self.strict && self.role == Role::Skill {
            Severity::Error
        } else {
            Severity::Warning
        }
    }
}

/// A file's top-level fields, with the text that they came from, to find their lines.
pub struct Fields<'a> {
    pub map: Map<String, Value>,
    source: &'a str,
    /// The line of the file on which `source` starts.
    first_line: usize,
}

impl Fields<'_> {
    /// Whether the field has a value. `a.b` also names `b` inside `a`.
    fn has(&self, name: &str) -> bool {
        match self.get(name) {
            None | Some(Value::Null) => false,
            Some(Value::String(text)) => !text.trim().is_empty(),
            Some(_) => true,
        }
    }

    fn get(&self, name: &str) -> Option<&Value> {
        if let Some(value) = self.map.get(name) {
            return Some(value);
        }

        let mut keys = name.split('.');
        let mut value = self.map.get(keys.next()?)?;
        for key in keys {
            value = value.get(key)?;
        }
        Some(value)
    }

    /// The file's line that sets a top-level YAML key, or else its first.
    pub fn line_of(&self, name: &str) -> usize {
        let sets =
            |line| yaml::key_of(line).is_some_and(|(key, _)| key.trim_matches(['"', '\'']) == name);
        self.source
            .lines()
            .position(sets)
            .map_or(1, |index| index + self.first_line)
    }
}

pub fn check(report: &mut Report, demands: &Demands, new: &str, old: &dyn Fn() -> Option<String>) {
    let role = demands.role;
    let fields = match role {
        Role::Json | Role::Yaml | Role::Other if demands.required.is_empty() => return,
        Role::Manifest | Role::Json => read_json(report, new),
        Role::Yaml => read_yaml(report, demands, new, 1),
        _ => read_frontmatter(report, demands, new, old),
    };
    let Some(fields) = fields else { return };

    let mut required = match role {
        Role::Skill => vec!["name", "description"],
        Role::Manifest => vec!["name"],
        Role::Agent if fields.has("name") => vec!["description"],
        _ => Vec::new(),
    };
    for name in &demands.required {
        if !required.contains(name) {
            required.push(name);
        }
    }

    for name in required.iter().filter(|name| !fields.has(name)) {
        let cause = no_break_space(fields.source, fields.first_line);
        let message = format!("the required field `{name}` is missing or empty{cause}");
        report.error(
            fields.line_of(name),
            "required-field",
            message,
            format!("give `{name}` a value"),
        );
    }

    // Without a `name` the file is no longer an agent, which is fine only if it never was.
    if role == Role::Agent
        && !fields.has("name")
        && !required.contains(&"name")
        && old().is_some_and(|old| old_fields(&old).is_some_and(|old| old.has("name")))
    {
        let message = "the change removes the required field `name`";
        report.error(1, "field-removed", message, "put `name` back");
    }

    if demands.strict && role == Role::Skill {
        specification::check(report, &fields);
    }
}

/// Names a no-break space that stands where the syntax needs a plain one, which no editor shows.
fn no_break_space(source: &str, first_line: usize) -> String {
    for (number, line) in (first_line..).zip(source.lines()) {
        let syntax = line.split_once(": ").map_or(line, |(key, _)| key);
        let found = syntax
            .chars()
            .find(|ch| "\u{A0}\u{2007}\u{202F}".contains(*ch));
        if let Some(space) = found {
            let code = u32::from(space);
            return format!("; line {number} has a no-break space (U+{code:04X})");
        }
    }
    String::new()
}

fn old_fields(old: &str) -> Option<Fields<'_>> {
    let Frontmatter::Closed(source) = frontmatter::find(old, false) else {
        return None;
    };
    match yaml::parse(source).map(|yaml| yaml.value) {
        Ok(Value::Object(map)) => Some(Fields {
            map,
            source,
            first_line: 2,
        }),
        _ => None,
    }
}

fn read_frontmatter<'a>(
    report: &mut Report,
    demands: &Demands,
    new: &'a str,
    old: &dyn Fn() -> Option<String>,
) -> Option<Fields<'a>> {
    let expected = demands.role == Role::Skill || !demands.required.is_empty();
    let open_it = "start the file with `---`, the fields, and `---` again";

    match frontmatter::find(new, expected) {
        Frontmatter::Closed(source) => return read_yaml(report, demands, source, 2),
        Frontmatter::Unclosed => {
            let fix = "add a line `---` after the last field";
            report.error(
                1,
                "frontmatter-unclosed",
                "the frontmatter is never closed",
                fix,
            );
        }
        Frontmatter::Absent if old().is_some_and(|old| old_fields(&old).is_some()) => {
            let fix = "put it back, from the first line of the file";
            report.error(
                1,
                "frontmatter-removed",
                "the change removes the frontmatter",
                fix,
            );
        }
        Frontmatter::Absent if !demands.required.is_empty() => {
            let names = demands.required.join("`, `");
            let message = format!("there is no frontmatter, and it must have `{names}`");
            report.error(1, "required-field", message, open_it);
        }
        Frontmatter::Absent if expected => {
            let message = "the skill has no frontmatter with `name` and `description`";
            report.add(
                demands.leniency(),
                1,
                "frontmatter-missing",
                message,
                open_it,
            );
        }
        Frontmatter::Absent => {}
    }
    None
}

fn read_yaml<'a>(
    report: &mut Report,
    demands: &Demands,
    source: &'a str,
    first_line: usize,
) -> Option<Fields<'a>> {
    let what = if demands.role == Role::Yaml {
        "the file"
    } else {
        "the frontmatter"
    };

    let yaml = match yaml::parse(source) {
        Ok(yaml) => yaml,
        Err(fault) => {
            let last_line = source.lines().count().max(1);
            let line = fault.line.min(last_line) + first_line - 1;

            if fault.over_limit {
                let message = format!("{what} is refused: {}", fault.message);
                report.error(line, "limit", message, SHRINK);
            } else {
                let cause = no_break_space(source, first_line);
                let message = format!("{what} is not valid YAML: {}{cause}", fault.message);
                let fix = "fix the YAML on or before this line";
                report.error(line, "yaml-syntax", message, fix);
            }
            return None;
        }
    };

    for yaml::Quoted { line, key, entry } in yaml.quoted {
        let value = match key {
            Some(key) => format!("the value of `{key}`"),
            None => "the list item".to_owned(),
        };
        let message = format!("{value} is not valid YAML without quotes");
        let line = line + first_line - 1;
        report.add(demands.leniency(), line, "needs-quoting", message, entry);
    }

    let map = match yaml.value {
        Value::Object(map) => map,
        Value::Null => Map::new(),
        _ => {
            let cause = no_break_space(source, first_line);
            let message = format!("{what} is not a mapping{cause}");
            let fix = "write `key: value` lines";
            report.error(first_line, "not-a-mapping", message, fix);
            return None;
        }
    };
    Some(Fields {
        map,
        source,
        first_line,
    })
}

fn read_json<'a>(report: &mut Report, source: &str) -> Option<Fields<'a>> {
    if source.len() as u64 > DATA_LIMIT {
        let message = format!("the file is over the limit of {}", size(DATA_LIMIT));
        report.error(1, "limit", message, SHRINK);
        return None;
    }

    match json::parse(source).map(|parsed| parsed.value) {
        Ok(Value::Object(map)) => {
            return Some(Fields {
                map,
                source: "",
                first_line: 1,
            });
        }
        Ok(_) => {
            let fix = r#"write an object, as in {"name": "…"}"#;
            report.error(1, "not-a-mapping", "the file is not a JSON object", fix);
        }
        Err(fault) if fault.too_deep => report.error(fault.line, "limit", fault.message, SHRINK),
        Err(fault) => {
            let cause = no_break_space(source, 1);
            let message = format!("the file is not valid JSON: {}{cause}", fault.message);
            report.error(
                fault.line,
                "json-syntax",
                message,
                "fix the JSON on or before this line",
            );
        }
    }
    None
}
