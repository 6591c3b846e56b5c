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

pub fn check(report: &mut Report, fields: &Fields) {
    let folder = report.path.rsplit('/').nth(1);
    for (key, value) in fields.map.iter().take(MOST_FIELDS) {
        let mut refuse = |rule, message: String, fix: &str| {
            report.error(fields.line_of(key), rule, message, fix);
        };
        let most = TEXT_FIELDS
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, most)| *most);
        match (most, value) {
            (Some(_), Value::Null) => {}
            (Some(most), Value::String(text)) => {
                let length = text.trim_end().chars().count();
                if length > most {
                    let message =
                        format!("`{key}` has {length} characters, over the limit of {most}");
                    refuse("spec-length", message, "shorten it");
                }
                if key == "name" && !is_skill_name(text) {
                    let fix = "use lowercase letters and digits, with single hyphens between them";
                    refuse(
                        "spec-name",
                        "`name` is not a valid skill name".to_owned(),
                        fix,
                    );
                } else if key == "name"
                    && let Some(folder) = folder.filter(|folder| folder != text)
                {
                    let message = format!("`name` differs from the skill's folder, `{folder}`");
                    refuse("spec-name", message, "rename one of the two");
                }
            }
            (Some(_), _) => refuse(
                "spec-type",
                format!("`{key}` is not a string"),
                "write one quoted string",
            ),
            (None, _) if key != "metadata" => {
                let message = format!("`{key}` is not a field of the specification");
                refuse("spec-field", message, "move it under `metadata`");
            }
            (None, Value::Object(map))
                if map
                    .values()
                    .all(|value| !value.is_array() && !value.is_object()) => {}
            (None, _) => {
                let message = "`metadata` is not a mapping of strings".to_owned();
                refuse(
                    "spec-type",
                    message,
                    "write indented `key: \"value\"` lines under it",
                );
            }
        }
    }
}

fn is_skill_name(name: &str) -> bool {
    let allowed = |letter: char| letter.is_alphanumeric() && !letter.is_uppercase();
    name.split('-')
        .all(|word| !word.is_empty() && word.chars().all(allowed))
}
