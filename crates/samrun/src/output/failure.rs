//! A failure, with all that is needed to find its cause.

use console::style;
use samrun_core::event::{Difference, Excerpt, Failure, UnitReport};
use samrun_core::text::{one_line, printable};
use samrun_report::plain_output;

const COMMAND_LINES: usize = 12;
const DIFFERENCES: usize = 30;

pub const SAME_FAILURE: &str =
    "every attempt failed in the same way, which points to a mistake and not to bad luck";

pub fn of_unit(report: &UnitReport) -> String {
    let mut text = Vec::new();
    if let Some(hazard) = &report.hazard {
        let mut line = format!("  under the hazard {}", style(one_line(hazard)).bold());
        if let Some(description) = &report.hazard_description {
            line += &format!(": {}", one_line(description));
        }
        text.push(line);
    }

    text.extend(report.failure.iter().flat_map(lines));
    if report.same_failure {
        text.push(format!("  {SAME_FAILURE}"));
    }

    if let Some(log) = &report.log {
        text.push(format!("  log: {log}"));
    }
    if let Some(replay) = report.replay_command() {
        text.push(format!("  replay: {replay}"));
    }
    text.join("\n")
}

pub fn lines(failure: &Failure) -> Vec<String> {
    let (first, rest) = failure
        .message
        .split_once('\n')
        .unwrap_or((&failure.message, ""));
    let mut lines = vec![format!(
        "  {}{}: {}",
        one_line(&failure.place()),
        style(&failure.code).red(),
        one_line(first)
    )];
    lines.extend(quoted(rest));

    if let Some(command) = &failure.command {
        lines.push("  command:".into());
        lines.extend(shortened(command.trim()));
    }
    for fault in &failure.faults {
        let command = style(one_line(&fault.text)).bold();
        let doc = one_line(&fault.doc);
        lines.push(format!(
            "  {doc}:{}: exit {}: {command}",
            fault.line, fault.exit
        ));
        lines.extend(shortened(&plain_output(&fault.said)));
    }

    if failure.output != Excerpt::default() {
        lines.push("  output:".into());
        lines.extend(output(&failure.output));
    }
    if !failure.differences.is_empty() {
        lines.push("  differences:".into());
        lines.extend(differences(&failure.differences));
    }
    if let Some(hint) = &failure.hint {
        lines.push(format!("  {} {}", style("hint:").cyan(), one_line(hint)));
    }
    lines
}

/// Text behind a bar, so that none of its lines can pass for samrun's or for a CI command.
fn quoted(text: &str) -> Vec<String> {
    let quote = |line| format!("    {} {}", style("|").dim(), printable(line));
    text.lines().map(quote).collect()
}

fn shortened(text: &str) -> Vec<String> {
    let mut lines = quoted(text);
    if lines.len() > COMMAND_LINES {
        lines.truncate(COMMAND_LINES);
        lines.push("    …".into());
    }
    lines
}

pub fn output(excerpt: &Excerpt) -> Vec<String> {
    let mut lines = quoted(&plain_output(&excerpt.head));
    if excerpt.omitted > 0 {
        let gap = format!("… {} bytes more in the log …", excerpt.omitted);
        lines.push(format!("    {}", style(gap).dim()));
    }
    lines.extend(quoted(&plain_output(&excerpt.tail)));
    lines
}

fn differences(all: &[Difference]) -> Vec<String> {
    // Lost work first: it must never be what is cut off.
    let mut sorted: Vec<_> = all.iter().collect();
    sorted.sort_by_key(|difference| !difference.lost);

    let mut lines = Vec::new();
    for difference in sorted.into_iter().take(DIFFERENCES) {
        let line = one_line(&format!(
            "    {:6} {}: {}",
            difference.aspect, difference.path, difference.detail
        ));
        lines.push(if difference.lost {
            style(line).red().to_string()
        } else {
            line
        });
    }

    if all.len() > DIFFERENCES {
        lines.push(format!("    … {} more in the log", all.len() - DIFFERENCES));
    }
    lines
}
