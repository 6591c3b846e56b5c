//! Commands that look like tests, but whose status depends on nothing.

use super::Script;
use crate::shell::{Item, Node};

/// With only flags, these pass on what they are given and cannot object to it.
const FILTERS: [&str; 8] = ["cat", "cut", "head", "sort", "tail", "tr", "uniq", "wc"];

/// The answer of a `test`, `[` or `[[` that always gives the same one.
pub(super) fn answer(script: &Script, item: &Item) -> Option<bool> {
    let text = &script.text[item.span.clone()];
    if let Some(inner) = text.strip_prefix("[[").and_then(|it| it.strip_suffix("]]")) {
        let text = format!("test {inner}");
        let as_test = Script::parse(&text);
        let mut commands = as_test.lexed.simple_commands();
        let (_, item) = commands.find(|((list, _), _)| *list == 0)?;
        let is_whole = item.span.end >= text.trim_end().len() && item.redirections.is_empty();
        return answer(&as_test, item).filter(|_| is_whole);
    }

    let words: Vec<String> = script.words(item).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match words[..] {
        ["test", ref operands @ ..] | ["[", ref operands @ .., "]"] => test(operands),
        _ => None,
    }
}

fn test(operands: &[&str]) -> Option<bool> {
    match *operands {
        [left, operator, right] if is_fixed(left) && is_fixed(right) && left != "!" => {
            let order = || Some(left.parse::<i64>().ok()?.cmp(&right.parse().ok()?));
            match operator {
                "=" | "==" => Some(left == right),
                "!=" => Some(left != right),
                "-eq" => Some(order()?.is_eq()),
                "-ne" => Some(order()?.is_ne()),
                "-lt" => Some(order()?.is_lt()),
                "-le" => Some(order()?.is_le()),
                "-gt" => Some(order()?.is_gt()),
                "-ge" => Some(order()?.is_ge()),
                _ => None,
            }
        }
        ["!", ref rest @ ..] => test(rest).map(|answer| !answer),
        [word] | ["-n", word] => has_text(word).then_some(true),
        ["-z", word] => has_text(word).then_some(false),
        _ => None,
    }
}

fn is_fixed(word: &str) -> bool {
    !word.contains(['$', '`', '*', '?', '[', '~', '{', '('])
}

/// Whether a word is never empty. `"$a"="b"` is one word, since it lacks the spaces.
fn has_text(word: &str) -> bool {
    let after_expansions = word.rsplit(['$', '`', ')', '}']).next().unwrap_or_default();
    word.starts_with(|first| !matches!(first, '$' | '`'))
        || after_expansions.contains('=')
        || word.contains(")=$")
}

pub(super) fn is_filter(program: &str, arguments: &[String]) -> bool {
    let is_plain_flag = |word: &String| {
        let checks_order = program == "sort" && word.contains(['c', 'C']);
        word.starts_with('-') && !checks_order
    };
    FILTERS.contains(&program) && arguments.iter().all(is_plain_flag)
}

/// Whether a pipeline only searches text that it prints itself, as `echo ok | grep ok` does.
pub(super) fn searches_own_text(script: &Script, commands: &[Node]) -> bool {
    let fixed_words = |command: &Node| {
        let Node::Simple(id) = command else {
            return None;
        };
        let item = script.lexed.item(*id);
        let words: Vec<String> = script.words(item).collect();
        let is_closed = item.redirections.is_empty() && words.iter().all(|word| is_fixed(word));
        is_closed.then_some(words)
    };

    let [first, second] = commands else {
        return false;
    };
    let (Some(first), Some(second)) = (fixed_words(first), fixed_words(second)) else {
        return false;
    };
    let second: Vec<&str> = second.iter().map(String::as_str).collect();
    match (&first[..], &second[..]) {
        ([program, printed @ ..], ["grep", sought] | ["grep", "-q", sought]) => {
            program == "echo" && printed.join(" ").contains(sought)
        }
        _ => false,
    }
}
