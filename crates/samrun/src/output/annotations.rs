//! Under GitHub Actions, what went wrong is shown on the line that it is about.

use super::human::SURVIVOR_ADVICE;
use super::{Format, Output, pass_to_stderr, shown};
use samrun_core::event::{Event, Fate, Proof, Status};
use std::path::{Path, PathBuf};

pub struct Annotations {
    /// The folder that files are named from, itself from the top of the checkout.
    prefix: PathBuf,
}

/// One workflow command.
pub struct Annotation<'a> {
    /// `error` or `warning`.
    pub level: &'a str,
    pub file: &'a str,
    pub line: usize,
    pub title: String,
    pub message: String,
}

pub fn is_github_actions() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

impl Annotations {
    pub fn detect(folder: &Path) -> Option<Self> {
        if !is_github_actions() {
            return None;
        }

        let workspace = std::env::var_os("GITHUB_WORKSPACE")
            .and_then(|dir| Path::new(&dir).canonicalize().ok());
        let prefix = workspace.and_then(|workspace| folder.strip_prefix(workspace).ok());
        Some(Self {
            prefix: prefix.map(Path::to_owned).unwrap_or_default(),
        })
    }

    pub fn print_for(&self, event: &Event, out: &Output) {
        if let Some(annotation) = annotation(event) {
            self.print(&annotation, out);
        }
    }

    /// The workflow command for an event, if it has one.
    pub fn command_for(&self, event: &Event) -> Option<String> {
        Some(self.command(&annotation(event)?))
    }

    /// The runner reads both streams, and under `--format json` standard output is taken.
    pub fn print(&self, annotation: &Annotation, out: &Output) {
        let command = self.command(annotation);
        match out.format {
            Format::Human => out.write_line(&command),
            Format::Json => pass_to_stderr(format!("{command}\n").as_bytes()),
        }
    }

    fn command(&self, annotation: &Annotation) -> String {
        let data = |text: &str| shown(text).replace('%', "%25").replace('\n', "%0A");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");

        let mut place = String::new();
        if !annotation.file.is_empty() {
            let file = property(&self.prefix.join(annotation.file).to_string_lossy());
            place = format!("file={file},line={},", annotation.line);
        }
        format!(
            "::{} {place}title={}::{}",
            annotation.level,
            property(&annotation.title),
            data(&annotation.message)
        )
    }
}

fn annotation(event: &Event) -> Option<Annotation<'_>> {
    match event {
        Event::Command(command) if matches!(command.status, Proof::Failed | Proof::Unproven) => {
            let reason = command.reason.as_deref().unwrap_or_default();
            Some(Annotation {
                level: "error",
                file: &command.doc,
                line: command.line,
                title: format!("{} command", command.status.word()),
                message: format!("{}: {reason}", command.text),
            })
        }
        Event::Mutant(mutant) if mutant.status == Fate::Survived => Some(Annotation {
            level: "error",
            file: &mutant.doc,
            line: mutant.line,
            title: "surviving mutant".to_owned(),
            message: format!("{}: {SURVIVOR_ADVICE}", mutant.text),
        }),
        Event::Unit(unit) if unit.status == Status::Failed => {
            let failure = unit.failure.as_ref()?;
            Some(Annotation {
                level: "error",
                file: &failure.file,
                line: failure.line,
                title: unit.label(),
                message: format!("{}: {}", failure.code, failure.message),
            })
        }
        _ => None,
    }
}
