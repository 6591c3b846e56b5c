mod bash;
mod commands;
mod formats;
mod fuzz;
mod markdown;
mod mistakes;
mod placeholders;
mod scripts;
mod shown;

use std::collections::BTreeMap;

use samrun_doc::{Document, Snippet, parse};

/// The one snippet of a bash block whose first line of code is line 2.
fn shell(code: &str) -> Snippet {
    parse(&format!("~~~~bash\n{code}\n~~~~\n"))
        .snippets
        .remove(0)
}

/// Every command of a document, as `LINE TEXT`.
fn listed(markdown: &str) -> Vec<String> {
    listed_in(&parse(markdown))
}

fn listed_in(document: &Document) -> Vec<String> {
    let commands = document.commands();
    commands
        .map(|(.., command)| format!("{} {}", command.line, command.text))
        .collect()
}

fn vars(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs
        .iter()
        .map(|&(key, value)| (key.into(), value.into()))
        .collect()
}
