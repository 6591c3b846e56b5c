//! `samrun phase diff`

use super::Here;
use crate::cli::Exit;
use crate::output::Format;
use samrun_core::text::{count, one_line};
use samrun_core::{Error, Result};
use samrun_recovery::diff::{self, Direction, FileDiff, GitDiff};
use serde::Serialize;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Diff {
    /// A point's id or label [default: the newest point]
    from: Option<String>,
    /// Another [default: the present]
    to: Option<String>,
    /// List the files with their numbers of lines, and not the lines
    #[arg(long)]
    stat: bool,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(Default, Serialize)]
struct DiffSummary<'a> {
    from: &'a str,
    to: Option<&'a str>,
    files: usize,
    insertions: usize,
    deletions: usize,
}

fn word(change: Direction) -> &'static str {
    match change {
        Direction::Added => "added",
        Direction::Removed => "removed",
        Direction::Modified => "changed",
    }
}

fn stat_line(file: &FileDiff) -> String {
    let lines = match file.binary {
        true => "binary".to_owned(),
        false => format!("+{} -{}", file.insertions, file.deletions),
    };
    format!("{:7}  {} | {lines}", word(file.change), file.path)
}

fn git_line(difference: &GitDiff) -> String {
    let short = |value: &str| {
        if value.contains('/') {
            value.to_owned()
        } else {
            format!("{value:.12}")
        }
    };
    let (change, what) = match difference {
        GitDiff::Ref { name, from, to } => {
            match (from.as_deref().map(short), to.as_deref().map(short)) {
                (Some(from), Some(to)) => {
                    (Direction::Modified, format!("{name} from {from} to {to}"))
                }
                (Some(from), None) => (Direction::Removed, format!("{name}, which was {from}")),
                (None, to) => (
                    Direction::Added,
                    format!("{name} at {}", to.unwrap_or_default()),
                ),
            }
        }
        GitDiff::Commit {
            change,
            id,
            subject,
        } => (*change, format!("commit {id:.12} {subject}")),
        GitDiff::Stash {
            change,
            id,
            message,
        } => (*change, format!("stash entry {id:.12} {message}")),
        GitDiff::GitFile { change, path } => (*change, path.clone()),
    };
    format!("{:7}  {what}", word(change))
}

impl Diff {
    pub(super) fn run(self, here: &Here) -> Result<Exit> {
        let service = here.open_read_only()?;
        let points = service.home.points();
        let none_yet = || {
            Error::input("there is no point to compare with")
                .hint("make one with `samrun phase save`")
        };
        let from = match &self.from {
            Some(name) => points.find(name)?,
            None => points.read(points.list()?.last().ok_or_else(none_yet)?)?,
        };
        let to = self
            .to
            .as_deref()
            .map(|name| points.find(name))
            .transpose()?;
        let diff =
            diff::Diff::between(&service.home, &from, to.as_ref(), &here.paths(&self.paths)?)?;

        let out = &here.context.out;
        let mut summary = DiffSummary {
            from: &from.id,
            to: to.as_ref().map(|to| to.id.as_str()),
            ..DiffSummary::default()
        };

        for file in diff.files()? {
            let mut file = file?;
            summary.files += 1;
            summary.insertions += file.insertions;
            summary.deletions += file.deletions;

            if self.stat {
                out.say(one_line(&stat_line(&file)));
                file.patch.clear();
            } else if out.format == Format::Human {
                out.patch(file.patch.strip_suffix('\n').unwrap_or(&file.patch));
            }
            out.event("file", &file);
        }

        if self.stat {
            let files = count(summary.files, "file");
            out.say(format!(
                "{files} changed, +{} -{}",
                summary.insertions, summary.deletions
            ));
        }

        for difference in diff.in_git()? {
            out.say(one_line(&git_line(&difference)));
            out.json(&difference);
        }
        out.event("summary", &summary);
        Ok(Exit::Passed)
    }
}
