//! What a plan says to people and to programs.

use serde::Serialize;
use std::fmt;

/// One thing that a rollback or restore does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Step {
    Restore {
        path: String,
    },
    Remove {
        path: String,
    },
    /// A large ignored path, of which there is no copy.
    MoveBack {
        from: String,
        to: String,
    },
    MoveHead {
        to: String,
    },
    SetRef {
        name: String,
        to: String,
        was: Option<String>,
    },
    DeleteRef {
        name: String,
        was: String,
    },
    DropCommit {
        id: String,
        subject: String,
    },
    DropStash {
        id: String,
        message: String,
    },
    RestoreStash {
        id: String,
        message: String,
    },
}

impl Step {
    /// The verb as an order and as a report, and its object.
    fn words(&self) -> (&'static str, &'static str, String) {
        match self {
            Self::Restore { path } => ("restore", "restored", path.clone()),
            Self::Remove { path } => ("remove", "removed", path.clone()),
            Self::MoveBack { from, to } => ("move", "moved", format!("{from} back to {to}")),
            Self::MoveHead { to } => ("move", "moved", format!("HEAD to {to}")),
            Self::SetRef { name, to, was } => {
                let was = was.as_ref().map(|was| format!(" (it was {was:.12})"));
                (
                    "set",
                    "set",
                    format!("{name} to {to}{}", was.unwrap_or_default()),
                )
            }
            Self::DeleteRef { name, was } => {
                ("delete", "deleted", format!("{name} (it was {was:.12})"))
            }
            Self::DropCommit { id, subject } => {
                ("drop", "dropped", format!("commit {id:.12} {subject}"))
            }
            Self::DropStash { id, message } => {
                ("drop", "dropped", format!("stash entry {id:.12} {message}"))
            }
            Self::RestoreStash { id, message } => (
                "restore",
                "restored",
                format!("stash entry {id:.12} {message}"),
            ),
        }
    }

    /// As in "removed notes.md".
    pub fn done(&self) -> String {
        let (_, verb, object) = self.words();
        format!("{verb} {object}")
    }

    pub fn is_about_a_file(&self) -> bool {
        matches!(self, Self::Restore { .. } | Self::Remove { .. })
    }
}

/// As in "remove notes.md".
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (verb, _, object) = self.words();
        write!(f, "{verb} {object}")
    }
}

/// Something that a rollback or restore leaves as it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Left {
    /// A path, a ref or a stash entry.
    pub name: String,
    pub why: String,
    pub effect: Effect,
}

/// What leaving it means for the rollback or restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It is not ours to move, and the rollback or restore is complete without it.
    None,
    /// The rollback or restore is incomplete, and trying again will not help.
    Incomplete,
    /// The rollback or restore is incomplete until the cause is fixed and it is run again.
    Unfinished,
}

impl Left {
    pub(crate) fn new(name: impl Into<String>, why: impl ToString, effect: Effect) -> Self {
        Self {
            name: name.into(),
            why: why.to_string(),
            effect,
        }
    }
}

impl fmt::Display for Left {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.why)
    }
}
