//! What `samrun check` found, as annotations under GitHub Actions.

use crate::output::Output;
use crate::output::annotations::{Annotation, Annotations};
use samrun_core::event::{CheckStatus, CheckedCommand, LostWork, Note};

pub fn print(out: &Output, commands: &[CheckedCommand], losses: &[LostWork], deny: &[Note]) {
    // Documents are named from the current folder.
    let here = std::env::current_dir().unwrap_or_default();
    let Some(annotations) = Annotations::detect(&here) else {
        return;
    };

    for loss in losses {
        let annotation = Annotation {
            level: "error",
            file: &loss.doc,
            line: loss.line,
            title: "lost work".to_owned(),
            message: format!("{}: {}", loss.text, loss.message()),
        };
        annotations.print(&annotation, out);
    }
    for command in commands {
        let print = |level, title: &str, message| {
            let annotation = Annotation {
                level,
                file: &command.doc,
                line: command.line,
                title: title.to_owned(),
                message,
            };
            annotations.print(&annotation, out);
        };

        if command.status == CheckStatus::Broken {
            print("error", "broken command", why_broken(command));
        }
        for note in &command.notes {
            let level = if deny.contains(note) {
                "error"
            } else {
                "warning"
            };
            let slip = command.reason.as_deref().filter(|_| *note == Note::Slip);
            let why = slip.unwrap_or(note.meaning());
            print(level, note.word(), format!("{}: {why}", command.text));
        }
    }
}

fn why_broken(command: &CheckedCommand) -> String {
    let reason = command.reason.as_deref().unwrap_or("it is broken");
    let mut message = format!("{}: {reason}", command.text);
    if let Some(said) = &command.said {
        message += &format!("\n{}", said.trim_end());
    }
    if let Some(suggestion) = &command.suggestion {
        message += &format!("\nThis works: {suggestion}");
    }
    message
}
