//! One recorded attempt as a script for `play.sh`, with the files that the script names.

use super::manifest::{Attempt, End};
use super::{ERROR, FILES, GATE, MESSAGE, OUTPUT, REMOVED, files_of};
use crate::replay::archive::listed_paths;
use samrun_core::policy::{TASK_FAILED, TIMEOUT};
use samrun_core::text::{one_line, shell_quote};
use samrun_sys::tree::{Kind, Node, Tree};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The folder from which `play` does what the attempt did. A file's name is only ever a word of the
/// script, so no name, link or `.gitignore` of the attempt lies on disk until it is played.
pub(super) fn folder(attempt: &Attempt, recorded: &Tree, blocks_rollback: bool) -> Tree {
    let mut nodes = Vec::new();
    let mut lines = vec![comment(&format!(
        "Attempt {} of `{}`, which {}.",
        attempt.number,
        attempt.label(),
        attempt.ended
    ))];

    for path in listed_paths(recorded, REMOVED) {
        lines.push(format!("remove {}", word(path.as_os_str().as_bytes())));
    }
    for node in files_of(&recorded.under(Path::new(FILES))) {
        let path = word(node.path.as_os_str().as_bytes());
        if node.kind == Kind::Link {
            lines.push(format!("link {path} {}", word(&node.bytes)));
            continue;
        }

        let name = format!("file-{}", nodes.len() + 1);
        let verb = match node.mode & 0o100 {
            0 => "write",
            _ => "write_executable",
        };
        lines.push(format!("{verb} {path} {name}"));
        nodes.push(Node::file(name, node.bytes.clone()));
    }
    if attempt.made_commits {
        lines.push("commit_all".into());
    }
    if blocks_rollback {
        lines.push("block_rollback".into());
    }

    for (name, redirection) in [
        (OUTPUT, ""),
        (ERROR, r#" >"$SAMRUN_ERROR_FILE""#),
        (MESSAGE, r#" >"${SAMRUN_MESSAGE_FILE:-/dev/null}""#),
    ] {
        if let Some(text) = recorded.get(name) {
            lines.push(format!(r#"cat "$attempt/{name}"{redirection}"#));
            nodes.push(Node::file(name, text.bytes.clone()));
        }
    }
    lines.push(last_line(attempt));

    if let Some(text) = recorded.get(GATE) {
        nodes.push(Node::file(GATE, text.bytes.clone()));
    }
    if attempt.gate_refused {
        nodes.push(Node::file("gate-refused", []));
    }
    nodes.push(Node::file("play.sh", (lines.join("\n") + "\n").as_bytes()));
    Tree(nodes)
}

fn last_line(attempt: &Attempt) -> String {
    let code = attempt.code.as_deref();
    let fail_with = |code: &str| {
        let cause = attempt.message.as_deref().unwrap_or(&attempt.ended);
        format!(
            "fail_with {} {}",
            word(code.as_bytes()),
            word(cause.as_bytes())
        )
    };

    match attempt.end {
        // Waiting for a real limit would be slow, and would race with the attempts that had time.
        End::TimeLimit => fail_with(code.unwrap_or(TIMEOUT)),
        // What kept it from being committed, such as a lock or the user's own edit, is not in the bundle.
        End::Exit(0) if code == Some(TASK_FAILED) => fail_with(TASK_FAILED),
        End::Stated => fail_with(code.unwrap_or(TASK_FAILED)),
        End::Exit(status) => format!("exit {status}"),
        End::Signal(signal) => format!("kill -n {} $$; exit 1", signal.unsigned_abs()),
        End::Reused | End::Earlier => "exit 0".into(),
        End::NotStarted => "unrecorded".into(),
    }
}

/// Any text as the comments of a script.
pub(super) fn comment(text: &str) -> String {
    let lines = text.lines().map(|line| format!("# {}", one_line(line)));
    lines.collect::<Vec<_>>().join("\n")
}

/// Any bytes as one word of bash, on one line.
pub(super) fn word(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains(char::is_control) => shell_quote(text),
        _ => format!("$'{}'", bytes.escape_ascii()),
    }
}
