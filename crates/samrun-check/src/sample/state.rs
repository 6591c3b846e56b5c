//! What the work tree is in the middle of when a command starts.

use super::{Action, CONFLICTED};

const RIVAL: &str = "sample-conflict";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum State {
    /// With staged and unstaged changes, as the sample repository is.
    #[default]
    Dirty,
    Clean,
    /// The tracked files are in the index alone.
    Emptied,
    /// In a folder that is no repository.
    Outside,
    /// A merge has stopped, and its conflict is not resolved.
    Conflict,
    /// In this and the next four, the conflict is resolved and staged, so that `--continue` works.
    Merging,
    Rebasing,
    Picking,
    Reverting,
    Applying,
    Bisecting,
}

impl State {
    /// # Panics
    ///
    /// On a mistake in the grammar's tables.
    pub fn named(name: &str) -> Self {
        match name {
            "clean" => Self::Clean,
            "emptied" => Self::Emptied,
            "outside" => Self::Outside,
            "conflict" => Self::Conflict,
            "merging" => Self::Merging,
            "rebasing" => Self::Rebasing,
            "picking" => Self::Picking,
            "reverting" => Self::Reverting,
            "applying" => Self::Applying,
            "bisecting" => Self::Bisecting,
            _ => panic!("the grammar names an unknown state, `{name}`"),
        }
    }

    pub(super) fn before_needs(self) -> Vec<Action> {
        match self {
            Self::Dirty => Vec::new(),
            Self::Outside => vec![Action::Enter("../new".into())],
            _ => vec![Action::git(&["reset", "-q", "--hard"])],
        }
    }

    pub(super) fn after_needs(self) -> Vec<Action> {
        let resolved = |stop: &[&str]| {
            vec![
                Action::attempt(stop),
                Action::append(CONFLICTED, "resolved\n"),
                Action::git(&["add", CONFLICTED]),
            ]
        };

        match self {
            Self::Dirty | Self::Clean | Self::Outside => Vec::new(),
            Self::Emptied => vec![
                Action::git(&["rm", "-q", "-r", "."]),
                Action::git(&["reset", "-q"]),
            ],
            Self::Conflict => vec![Action::attempt(&["merge", RIVAL])],
            Self::Merging => resolved(&["merge", RIVAL]),
            Self::Rebasing => resolved(&["rebase", RIVAL]),
            Self::Picking => resolved(&["cherry-pick", RIVAL]),
            Self::Reverting => resolved(&["revert", RIVAL]),
            Self::Applying => {
                let patch = "../conflict.patch";
                let mut actions = vec![Action::save(
                    &["format-patch", "-1", "--stdout", RIVAL],
                    patch,
                )];
                actions.extend(resolved(&["am", patch]));
                actions
            }
            Self::Bisecting => vec![Action::git(&["bisect", "start", "HEAD", "HEAD~9"])],
        }
    }
}
