//! Events as lines for people.

use super::failure::{self, SAME_FAILURE};
use console::{StyledObject, style};
use samrun_core::event::{
    Attempt, CommandReport, Event, Fate, Proof, Recovery, Status, Summary, TaskReport, TaskStatus,
    UnitReport,
};
use samrun_core::text::{count, one_line};
use std::collections::{BTreeMap, BTreeSet};

pub const SURVIVOR_ADVICE: &str =
    "no unit noticed that it did nothing: either the command is needless, or a check is missing";

/// What the closing summary needs from the events before it.
#[derive(Default)]
pub struct Human {
    gits: Vec<String>,
    /// The codes of the attempts that were retried, by unit.
    retried: BTreeMap<String, BTreeSet<String>>,
    closing: Vec<String>,
    lossy_hazards: BTreeSet<String>,
}

fn seconds(ms: u64) -> String {
    format!("{:.2}s", ms as f64 / 1000.0)
}

fn proof(status: Proof, width: usize) -> StyledObject<String> {
    let word = style(format!("{:width$}", status.word()));
    match status {
        Proof::Proven => word.green(),
        Proof::Failed | Proof::Unproven => word.red().bold(),
        Proof::Waived | Proof::Checked => word.yellow(),
        Proof::Mentioned => word.dim(),
    }
}

impl Human {
    pub fn describe(&mut self, event: &Event) -> Option<String> {
        match event {
            Event::Start(start) => self.gits.clone_from(&start.gits),
            Event::Excepted(left) => self.closing.push(one_line(&format!(
                "left out: {} in {}: {}",
                left.hazard, left.scenario, left.reason
            ))),
            Event::Attempt(attempt) if attempt.retry => return Some(self.retry(attempt)),
            Event::Unit(unit) => return self.unit(unit),
            Event::Document(document) => return Some(self.heading(&document.doc)),
            Event::Command(command) => return Some(self.command(command)),
            Event::Mutant(mutant) if mutant.status == Fate::Survived => {
                let place = one_line(&format!(
                    "{}:{}: {}{}",
                    mutant.doc,
                    mutant.line,
                    mutant.text,
                    self.under(&mutant.git)
                ));
                return Some(format!(
                    "{} {place}\n  {SURVIVOR_ADVICE}",
                    style("survived").red().bold()
                ));
            }
            Event::Task(task) => return Some(task_line(task)),
            Event::Summary(summary) => return Some(self.summary(summary)),
            Event::Attempt(_)
            | Event::Mutant(_)
            | Event::Running { .. }
            | Event::Warning { .. } => {}
        }
        None
    }

    fn under(&self, git: &str) -> String {
        if self.gits.len() > 1 {
            format!(" [git {git}]")
        } else {
            String::new()
        }
    }

    fn retry(&mut self, attempt: &Attempt) -> String {
        let code = attempt.code.clone().unwrap_or_default();
        let what = format!(
            "{}: attempt {} of `{}` failed with {code}",
            attempt.unit,
            attempt.number,
            attempt.task.as_deref().unwrap_or_default()
        );
        self.retried
            .entry(attempt.unit.clone())
            .or_default()
            .insert(code);
        format!(
            "{} {}; again in {}",
            style("retry  ").dim(),
            one_line(&what),
            seconds(attempt.wait_ms)
        )
    }

    fn unit(&mut self, unit: &UnitReport) -> Option<String> {
        let name = format!("{}{}", unit.name, self.under(&unit.git));
        let word = style(format!("{:7}", unit.status.word()));
        let refused = if unit.recovery == Some(Recovery::Refused) {
            ", refused"
        } else {
            ""
        };
        let line = |word| {
            format!(
                "{word} {name} {}",
                style(format!("({}{refused})", seconds(unit.duration_ms))).dim()
            )
        };
        match unit.status {
            Status::Passed => Some(line(word.green())),
            Status::Flaky => {
                let codes = self
                    .retried
                    .get(&unit.name)
                    .into_iter()
                    .flatten()
                    .cloned()
                    .collect::<Vec<_>>()
                    .join(", ");
                self.closing.push(format!("flaky: {name}, after {codes}"));
                Some(
                    line(word.yellow())
                        + &unit
                            .replay_command()
                            .iter()
                            .map(|replay| format!("\n  replay: {replay}"))
                            .collect::<String>(),
                )
            }
            Status::Failed => {
                let alike = if unit.same_failure {
                    format!("; {SAME_FAILURE}")
                } else {
                    String::new()
                };
                self.closing.push(format!(
                    "failed: {name}, with {}{alike}",
                    unit.code.as_deref().unwrap_or_default()
                ));
                let lost = unit
                    .failure
                    .iter()
                    .flat_map(|failure| &failure.differences)
                    .any(|difference| difference.lost);
                self.lossy_hazards
                    .extend(unit.hazard.clone().filter(|_| lost));
                Some(format!(
                    "{}\n{}",
                    line(word.red().bold()),
                    failure::of_unit(unit)
                ))
            }
            Status::Resumed | Status::NotRun => {
                self.closing.extend(
                    unit.was_flaky
                        .then(|| format!("flaky: {name}, when it last ran")),
                );
                None
            }
        }
    }

    fn heading(&self, doc: &str) -> String {
        let columns: String = if self.gits.len() > 1 {
            self.gits.iter().map(|git| format!("{git:10}")).collect()
        } else {
            format!("{:10}", "status")
        };
        format!(
            "\n{}\n{}",
            style(one_line(doc)).bold(),
            style(format!(" line  {columns}command")).dim()
        )
    }

    fn command(&mut self, command: &CommandReport) -> String {
        let statuses: Vec<_> = match self.gits.len() {
            0 | 1 => vec![command.status],
            _ => self
                .gits
                .iter()
                .filter_map(|git| command.gits.get(git).copied())
                .collect(),
        };
        let columns: String = statuses
            .into_iter()
            .map(|status| proof(status, 10).to_string())
            .collect();
        let units = match command.units.as_slice() {
            [] => String::new(),
            [first, rest @ ..] if rest.len() > 1 => format!("  ({first} and {} more)", rest.len()),
            few => format!("  ({})", few.join(", ")),
        };
        let mut line = format!(
            "{:>5}  {columns}{}{}",
            command.line,
            one_line(&command.text),
            style(units).dim()
        );
        let place = format!("{}:{}", command.doc, command.line);
        line.extend(
            command
                .reason
                .iter()
                .map(|reason| format!("\n       {}", one_line(&format!("{place}: {reason}")))),
        );
        line
    }

    fn summary(&mut self, summary: &Summary) -> String {
        let mut lines = vec![String::new()];
        lines.append(&mut self.closing);
        if !self.lossy_hazards.is_empty() {
            let hazards = self
                .lossy_hazards
                .iter()
                .cloned()
                .collect::<Vec<_>>()
                .join(", ");
            lines.push(
                style(one_line(&format!("work is lost under: {hazards}")))
                    .red()
                    .bold()
                    .to_string(),
            );
        }
        if summary.restored + summary.refused > 0 {
            lines.push(format!(
                "hazards: {} restored, {} refused",
                summary.restored, summary.refused
            ));
        }
        if summary.commands > 0 {
            lines.push(format!(
                "commands: {} of {} proven, {} waived",
                summary.proven, summary.commands, summary.waived
            ));
        }
        if summary.mutants > 0 {
            lines.push(format!(
                "mutants: {} of {} killed",
                summary.mutants - summary.survived,
                summary.mutants
            ));
        }
        let counts = [
            (Status::Passed, summary.passed),
            (Status::Flaky, summary.flaky),
            (Status::Failed, summary.failed),
            (Status::Resumed, summary.resumed),
            (Status::NotRun, summary.not_run),
        ];
        let total = count(counts.iter().map(|(_, number)| number).sum(), "unit");
        let counts: Vec<_> = counts
            .iter()
            .filter(|(_, number)| *number > 0)
            .map(|(status, number)| format!(", {number} {}", status.word()))
            .collect();
        let verdict = if summary.holds() && summary.stopped.is_none() {
            style("ok").green().bold()
        } else {
            style("not ok").red().bold()
        };
        lines.push(format!(
            "{verdict}: {total}{} in {}",
            counts.concat(),
            seconds(summary.duration_ms)
        ));
        lines.join("\n")
    }
}

fn task_line(task: &TaskReport) -> String {
    let (word, detail) = match task.status {
        TaskStatus::Committed => (style("committed").green(), None),
        TaskStatus::Resumed => (style("resumed  ").dim(), None),
        TaskStatus::Reused => (style("reused   ").green(), None),
        TaskStatus::WouldRun => (style("would run").yellow(), Some(task.command.trim())),
    };
    let detail = detail.map_or_else(
        || format!("{:.12}", task.commit.as_deref().unwrap_or_default()),
        str::to_owned,
    );
    format!(
        "{word} {}",
        one_line(&format!("{}/{}: {detail}", task.phase, task.task))
    )
}
