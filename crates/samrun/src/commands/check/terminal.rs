//! What `check` shows a person: what is broken, losses, slips, the other notes, then the counts.

use crate::output::{Format, Output};
use console::style;
use samrun_core::event::{CheckStatus, CheckSummary, CheckedCommand, LostWork, Note};
use samrun_core::text::{count, one_line, printable};

/// How many places the one line of a note names.
const MAX_PLACES: usize = 8;

/// `oldest_git` is the oldest under test. A command that needs a newer one is listed with the notes.
pub fn print(
    out: &Output,
    commands: &[CheckedCommand],
    losses: &[LostWork],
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
                detail(out, "did: ", command.effect.as_ref());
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

    for loss in losses {
        print_loss(out, loss);
    }
    for command in noted(commands, Note::Slip) {
        out.raw(&format!(
            "{} {}",
            title(Note::Slip, summary),
            place(command)
        ));
        detail(out, "", command.reason.as_ref());
        detail(out, "try: ", command.suggestion.as_ref());
        out.raw("");
    }
    print_other_notes(out, commands, summary, verbose);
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

fn print_loss(out: &Output, loss: &LostWork) {
    let place = one_line(&format!("{}:{}: {}", loss.doc, loss.line, loss.text));
    out.raw(&format!(
        "{} {}",
        style("loss").red().bold(),
        printable(&place)
    ));
    detail(out, "", Some(&loss.message()));

    let hazards = [std::slice::from_ref(&loss.hazard), &loss.also].concat();
    detail(out, "under: ", Some(&hazards.join(", ")));
    out.raw("    to see it, run this with bash:");
    for line in loss.script.lines() {
        out.raw(&format!("      {}", printable(line)));
    }
    out.raw("");
}

fn noted(commands: &[CheckedCommand], note: Note) -> Vec<&CheckedCommand> {
    let has_note = |command: &&CheckedCommand| command.notes.contains(&note);
    commands.iter().filter(has_note).collect()
}

fn title(note: Note, summary: &CheckSummary) -> String {
    let word = style(note.word()).bold();
    if summary.deny.contains(&note) {
        format!("{} (denied)", word.red())
    } else {
        word.yellow().to_string()
    }
}

/// One line for each kind of note, or all its commands if they fail the run or were asked for.
fn print_other_notes(
    out: &Output,
    commands: &[CheckedCommand],
    summary: &CheckSummary,
    verbose: bool,
) {
    let mut has_any = false;
    for note in Note::ALL.into_iter().filter(|note| *note != Note::Slip) {
        let noted = noted(commands, note);
        if noted.is_empty() {
            continue;
        }

        has_any = true;
        let heading = format!("{}: {}", title(note, summary), note.meaning());
        if !verbose && !summary.deny.contains(&note) {
            out.raw(&format!("{heading} ({})", places(&noted)));
            continue;
        }
        out.raw(&heading);
        for command in noted {
            out.raw(&format!("  {}", place(command)));
            if matches!(note, Note::OutOfOrder | Note::Deprecated) {
                detail(out, "  ", command.said.as_ref());
            }
        }
    }
    if has_any {
        out.raw("");
    }
}

/// `a.md:3, 9, b.md:1, and 2 more`
fn places(commands: &[&CheckedCommand]) -> String {
    let mut places = Vec::new();
    for (at, command) in commands.iter().enumerate().take(MAX_PLACES) {
        if at > 0 && commands[at - 1].doc == command.doc {
            places.push(command.line.to_string());
        } else {
            places.push(format!("{}:{}", command.doc, command.line));
        }
    }
    if commands.len() > MAX_PLACES {
        places.push(format!("and {} more", commands.len() - MAX_PLACES));
    }
    printable(&one_line(&places.join(", ")))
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
    if let Some(procedures) = summary.procedures {
        let losses = if summary.losses == 1 {
            "loss"
        } else {
            "losses"
        };
        let tried = count(procedures, "procedure");
        line += &format!("; {tried} tried under hazards, {} {losses}", summary.losses);
    } else if summary.unchecked > 0 && !verbose {
        line += " (--verbose says why)";
    }
    line
}
