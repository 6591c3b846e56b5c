//! What `check` shows a person: what is broken, then the notes, then one line of counts.

use crate::output::{Format, Output};
use console::style;
use samrun_core::event::{CheckStatus, CheckSummary, CheckedCommand, Note};
use samrun_core::text::{count, one_line, printable};

/// `oldest_git` is the oldest under test. A command that needs a newer one is listed with the notes.
pub fn print(
    out: &Output,
    commands: &[CheckedCommand],
    summary: &CheckSummary,
    oldest_git: &str,
    verbose: bool,
) {
    if out.format != Format::Human {
        return;
    }
    let with = |status| {
        commands
            .iter()
            .filter(move |command| command.status == status)
    };

    if verbose {
        for status in [
            CheckStatus::Runs,
            CheckStatus::Waived,
            CheckStatus::Unchecked,
        ] {
            for command in with(status) {
                out.raw(&format!(
                    "{} {}",
                    style(status.word()).bold(),
                    place(command)
                ));
                let ran = command.ran.as_ref().filter(|ran| **ran != command.text);
                detail(out, "ran: ", ran);
                detail(out, "", command.reason.as_ref());
            }
        }
        if commands.len() > summary.broken {
            out.raw("");
        }
    }

    for command in with(CheckStatus::Broken) {
        out.raw(&format!(
            "{} {}",
            style("broken").red().bold(),
            place(command)
        ));
        detail(out, "", command.reason.as_ref());
        detail(out, "try: ", command.suggestion.as_ref());
        detail(out, "it runs under git ", command.oldest_git.as_ref());
        out.raw("");
    }

    for note in Note::ALL {
        print_note(out, commands, note, summary.deny.contains(&note));
    }
    print_versions(out, commands, oldest_git);
    out.raw(&counts(summary, verbose));
}

fn place(command: &CheckedCommand) -> String {
    printable(&one_line(&format!(
        "{}:{}: {}",
        command.doc, command.line, command.text
    )))
}

fn detail(out: &Output, label: &str, text: Option<&String>) {
    if let Some(text) = text {
        out.say(format!("    {label}{}", one_line(text)));
    }
}

fn print_note(out: &Output, commands: &[CheckedCommand], note: Note, is_denied: bool) {
    let noted: Vec<_> = commands
        .iter()
        .filter(|command| command.notes.contains(&note))
        .collect();
    if noted.is_empty() {
        return;
    }

    let word = style(note.word()).bold();
    let title = if is_denied {
        format!("{} (denied)", word.red())
    } else {
        word.yellow().to_string()
    };
    out.raw(&format!("{title}: {}", note.meaning()));
    for command in noted {
        out.raw(&format!("  {}", place(command)));
        if note != Note::Destroys {
            detail(out, "  ", command.said.as_ref());
        }
    }
    out.raw("");
}

fn print_versions(out: &Output, commands: &[CheckedCommand], oldest_git: &str) {
    let mut is_first = true;
    for command in commands
        .iter()
        .filter(|command| command.status == CheckStatus::Runs)
    {
        let Some(version) = command
            .oldest_git
            .as_ref()
            .filter(|version| *version != oldest_git)
        else {
            continue;
        };
        if std::mem::take(&mut is_first) {
            let title = style("newer git").yellow().bold();
            out.raw(&format!(
                "{title}: it does not run under git {}",
                printable(oldest_git)
            ));
        }
        out.raw(&format!(
            "  {} (runs under {})",
            place(command),
            printable(version)
        ));
    }
    if !is_first {
        out.raw("");
    }
}

fn counts(summary: &CheckSummary, verbose: bool) -> String {
    let mut line = format!(
        "{}: {} {}, {} broken, {} unchecked",
        count(summary.commands, "command"),
        summary.runs,
        if summary.runs == 1 { "runs" } else { "run" },
        summary.broken,
        summary.unchecked
    );

    if summary.waived > 0 {
        line += &format!(", {} waived", summary.waived);
    }
    if summary.denied > 0 {
        line += &format!("; {} with a denied note", summary.denied);
    }
    if summary.unchecked > 0 && !verbose {
        line += " (--verbose says why)";
    }
    line
}
