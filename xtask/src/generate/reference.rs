//! The reference: every command from `--help`, and every key from the schemas.

use anyhow::Result;
use serde_json::Value;

type Ask<'a> = &'a dyn Fn(&[&str]) -> Result<String>;

pub fn page(ask: Ask) -> Result<String> {
    let mut page =
        "# Reference\n\nWritten by `cargo xtask generate` from the program itself. Error codes, \
                    variables, JSON and limits are in [Scenarios](scenarios.md).\n\n## Commands\n"
            .to_owned();
    command(ask, &[], &mut page)?;
    for (kind, title) in [
        ("scenario", "Scenario keys"),
        ("config", "samrun.toml keys"),
    ] {
        let schema: Value = serde_json::from_str(&ask(&["schema", kind])?)?;
        page += &format!(
            "\n## {title}\n\nFor editors: [schemas/{kind}.json](schemas/{kind}.json).\n\n| Key | Type | Meaning |\n|---|---|---|\n"
        );
        keys(&schema, &schema, "", &mut page);
    }
    Ok(page)
}

fn command(ask: Ask, path: &[&str], page: &mut String) -> Result<()> {
    let help = ask(&[path, &["-h"]].concat())?;
    let sections = help.trim_end().split("\n\n");
    let own: Vec<_> = sections
        .clone()
        .filter(|section| path.is_empty() || !section.starts_with("Global options"))
        .collect();
    *page += &format!(
        "\n### {}\n\n```text\n{}\n```\n",
        [&["samrun"], path].concat().join(" "),
        own.join("\n\n")
    );
    let verbs = sections
        .filter(|section| section.starts_with("Commands"))
        .flat_map(|section| section.lines().skip(1));
    let mut verbs = verbs
        .filter_map(|line| line.split_whitespace().next())
        .filter(|verb| *verb != "help");
    verbs.try_for_each(|verb| command(ask, &[path, &[verb]].concat(), page))
}

/// The schema behind references and "or null".
fn resolve<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    let target = schema["$ref"]
        .as_str()
        .and_then(|name| root.pointer(name.trim_start_matches('#')));
    let optional = schema["anyOf"]
        .as_array()
        .filter(|any| any.len() == 2 && any[1]["type"] == "null")
        .map(|any| &any[0]);
    target
        .or(optional)
        .map_or(schema, |inner| resolve(root, inner))
}

fn kind(root: &Value, schema: &Value) -> String {
    let schema = resolve(root, schema);
    let either = |choices: Vec<String>| {
        choices
            .into_iter()
            .filter(|choice| choice != "null")
            .collect::<Vec<_>>()
            .join(" or ")
    };
    if let Some(choices) = schema["anyOf"].as_array() {
        return either(choices.iter().map(|choice| kind(root, choice)).collect());
    }
    if let Some(words) = schema["enum"]
        .as_array()
        .cloned()
        .or_else(|| Some(vec![schema.get("const")?.clone()]))
    {
        return either(words.iter().map(|word| format!("`{word}`")).collect());
    }
    let types = schema["type"]
        .as_array()
        .cloned()
        .unwrap_or_else(|| vec![schema["type"].clone()]);
    either(
        types
            .iter()
            .map(|name| match name.as_str().unwrap_or_default() {
                "array" => format!("list of {}", kind(root, &schema["items"])),
                "object" if schema["additionalProperties"].is_object() => {
                    format!("table of {}", kind(root, &schema["additionalProperties"]))
                }
                "object" => "table".to_owned(),
                "string" if schema["format"] == "duration-with-unit" => "duration".to_owned(),
                other => other.to_owned(),
            })
            .collect(),
    )
}

fn keys(root: &Value, table: &Value, prefix: &str, page: &mut String) {
    for (key, schema) in table["properties"].as_object().into_iter().flatten() {
        let meaning = schema["description"]
            .as_str()
            .unwrap_or_default()
            .replace('\n', " ");
        *page += &format!("| `{prefix}{key}` | {} | {meaning} |\n", kind(root, schema));
        let schema = resolve(root, schema);
        keys(
            root,
            schema
                .get("items")
                .map_or(schema, |item| resolve(root, item)),
            &format!("{prefix}{key}."),
            page,
        );
    }
}
