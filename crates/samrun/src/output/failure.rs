//! A failure, with all that is needed to find its cause.

use console::style;
use samrun_core::event::{Excerpt, Failure, UnitReport};
use samrun_core::text::{one_line, printable};

const COMMAND_LINES: usize = 12;
const DIFFERENCES: usize = 30;

/// Text behind a bar, so that none of its lines can pass for samrun's or for a CI command.
fn quoted(text: &str) -> impl Iterator<Item = String> {
    text.lines()
        .map(|line| format!("    {} {}", style("|").dim(), printable(line)))
}

fn output(excerpt: &Excerpt) -> impl Iterator<Item = String> {
    let gap = (excerpt.omitted > 0).then(|| {
        format!(
            "    {}",
            style(format!("… {} bytes more in the log …", excerpt.omitted)).dim()
        )
    });
    quoted(&excerpt.head)
        .chain(gap)
        .chain(quoted(&excerpt.tail))
}

pub fn lines(failure: &Failure) -> Vec<String> {
    let (first, rest) = failure
        .message
        .split_once('\n')
        .unwrap_or((&failure.message, ""));
    let mut lines = vec![format!(
        "  {}:{}: {}: {}",
        one_line(&failure.file),
        failure.line,
        style(&failure.code).red(),
        one_line(first)
    )];
    lines.extend(quoted(rest));
    if let Some(command) = &failure.command {
        lines.push("  command:".into());
        lines.extend(quoted(command.trim()).take(COMMAND_LINES));
        lines.extend((command.trim().lines().count() > COMMAND_LINES).then(|| "    …".into()));
    }
    for fault in &failure.faults {
        lines.push(format!(
            "  {}:{}: exit {}: {}",
            one_line(&fault.doc),
            fault.line,
            fault.exit,
            style(one_line(&fault.text)).bold()
        ));
        lines.extend(quoted(&fault.said).take(COMMAND_LINES));
    }
    if failure.output != Excerpt::default() {
        lines.push("  output:".into());
        lines.extend(output(&failure.output));
    }
    // Lost work first: it must never be what is cut off.
    let mut differences: Vec<_> = failure.differences.iter().collect();
    differences.sort_by_key(|difference| !difference.lost);
    lines.extend((!differences.is_empty()).then(|| "  differences:".into()));
    for difference in differences.iter().take(DIFFERENCES) {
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
    lines.extend(
        (differences.len() > DIFFERENCES)
            .then(|| format!("    … {} more in the log", differences.len() - DIFFERENCES)),
    );
    lines
}

pub const SAME_FAILURE: &str =
    "every attempt failed in the same way, which points to a mistake and not to bad luck";

pub fn of_unit(report: &UnitReport) -> String {
    let mut lines = Vec::from_iter(
        report
            .hazard
            .as_ref()
            .map(|hazard| format!("  under the hazard {}", style(one_line(hazard)).bold())),
    );
    lines.extend(report.failure.iter().flat_map(self::lines));
    lines.extend(report.same_failure.then(|| format!("  {SAME_FAILURE}")));
    lines.extend(report.log.iter().map(|log| format!("  log: {log}")));
    lines.extend(
        report
            .replay
            .iter()
            .map(|replay| format!("  replay: {replay}")),
    );
    lines.join("\n")
}
