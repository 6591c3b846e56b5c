//! Under GitHub Actions, what went wrong is shown on the line that it is about.

use super::human::SURVIVOR_ADVICE;
use samrun_core::event::{Event, Fate, Proof, Status};
use samrun_core::text::printable;
use std::path::{Path, PathBuf};

pub struct Annotations {
    /// The root, from the top of the checkout.
    prefix: PathBuf,
}

impl Annotations {
    pub fn detect(root: &Path) -> Option<Self> {
        std::env::var_os("GITHUB_ACTIONS").filter(|value| value == "true")?;
        let workspace = std::env::var_os("GITHUB_WORKSPACE")
            .and_then(|dir| Path::new(&dir).canonicalize().ok());
        let prefix = workspace.and_then(|workspace| root.strip_prefix(workspace).ok());
        Some(Self {
            prefix: prefix.map(Path::to_owned).unwrap_or_default(),
        })
    }

    pub fn of(&self, event: &Event) -> Option<String> {
        let (file, line, title, message) = match event {
            Event::Command(command)
                if matches!(command.status, Proof::Failed | Proof::Unproven) =>
            {
                let message = format!(
                    "{}: {}",
                    command.text,
                    command.reason.as_deref().unwrap_or_default()
                );
                (
                    &command.doc,
                    command.line,
                    format!("{} command", command.status.word()),
                    message,
                )
            }
            Event::Mutant(mutant) if mutant.status == Fate::Survived => (
                &mutant.doc,
                mutant.line,
                "surviving mutant".to_owned(),
                format!("{}: {SURVIVOR_ADVICE}", mutant.text),
            ),
            Event::Unit(unit) if unit.status == Status::Failed => {
                let failure = unit.failure.as_ref()?;
                (
                    &failure.file,
                    failure.line,
                    unit.name.clone(),
                    format!("{}: {}", failure.code, failure.message),
                )
            }
            _ => return None,
        };
        let data = |text: &str| printable(text).replace('%', "%25").replace('\n', "%0A");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let file = property(&self.prefix.join(file).to_string_lossy());
        Some(format!(
            "::error file={file},line={line},title={}::{}",
            property(&title),
            data(&message)
        ))
    }
}
