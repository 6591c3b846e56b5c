//! The limits of the Agent Skills specification (<https://agentskills.io/specification>).

use super::Report;
use super::fields::Fields;
use serde_json::Value;

/// The fields that are text, and the most characters of each.
const TEXT_FIELDS: [(&str, usize); 5] = [
    ("name", 64),
    ("description", 1024),
    ("compatibility", 500),
    ("license", usize::MAX),
    ("allowed-tools", usize::MAX),
];
const MOST_FIELDS: usize = 100;

/// Reports a rule, a message and a fix on one field's line.
type Refuse<'a> = &'a mut dyn FnMut(&str, &str, &str);

pub fn check(report: &mut Report, fields: &Fields) {
    let folder = report.path.rsplit('/').nth(1);

    for (key, value) in fields.map.iter().take(MOST_FIELDS) {
        let refuse: Refuse = &mut |rule, message, fix| {
            report.error(fields.line_of(key), rule, message, fix);
        };

        if let Some(&(_, limit)) = TEXT_FIELDS.iter().find(|(name, _)| name == key) {
            check_text(refuse, key, value, limit);
            if key == "name"
                && let Value::String(name) = value
            {
                check_name(refuse, name, folder);
            }
        } else if key == "metadata" {
            check_metadata(refuse, value);
        } else {
            let message = format!("`{key}` is not a field of the specification");
            refuse("spec-field", &message, "move it under `metadata`");
        }
    }
}

fn check_text(refuse: Refuse, key: &str, value: &Value, limit: usize) {
    match value {
        Value::Null => {}
        Value::String(text) => {
            let length = text.trim_end().chars().count();
            if length > limit {
                let message = format!("`{key}` has {length} characters, over the limit of {limit}");
                refuse("spec-length", &message, "shorten it");
            }
        }
        _ => {
            let message = format!("`{key}` is not a string");
            refuse("spec-type", &message, "write one quoted string");
        }
    }
}

fn check_name(refuse: Refuse, name: &str, folder: Option<&str>) {
    if !is_skill_name(name) {
        let fix = "use lowercase letters and digits, with single hyphens between them";
        refuse("spec-name", "`name` is not a valid skill name", fix);
    } else if let Some(folder) = folder
        && folder != name
    {
        let message = format!("`name` differs from the skill's folder, `{folder}`");
        refuse("spec-name", &message, "rename one of the two");
    }
}

fn check_metadata(refuse: Refuse, metadata: &Value) {
    let is_scalar = |value: &Value| !value.is_array() && !value.is_object();
    let is_flat = metadata
        .as_object()
        .is_some_and(|map| map.values().all(is_scalar));

    if !is_flat {
        let fix = "write indented `key: \"value\"` lines under it";
        refuse("spec-type", "`metadata` is not a mapping of strings", fix);
    }
}

fn is_skill_name(name: &str) -> bool {
    let allowed = |ch: char| ch.is_alphanumeric() && !ch.is_uppercase();
    name.split('-')
        .all(|word| !word.is_empty() && word.chars().all(allowed))
}
