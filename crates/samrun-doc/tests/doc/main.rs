mod bash;
mod commands;
mod fuzz;
mod markdown;
mod placeholders;

use std::collections::BTreeMap;

use samrun_doc::{Snippet, parse};

/// The one snippet of a bash block whose first line of code is line 2.
fn shell(code: &str) -> Snippet {
    parse(&format!("~~~~bash\n{code}\n~~~~\n"))
        .snippets
        .remove(0)
}

/// Every command of a document, as `LINE TEXT`.
fn listed(markdown: &str) -> Vec<String> {
    let commands = parse(markdown)
        .snippets
        .into_iter()
        .flat_map(|snippet| snippet.commands);
    commands
        .map(|command| format!("{} {}", command.line, command.text))
        .collect()
}

fn vars(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs
        .iter()
        .map(|&(key, value)| (key.into(), value.into()))
        .collect()
}
