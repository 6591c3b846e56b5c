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

    /// What brings the operation of this state to a conflict, if it has one.
    pub fn stop(self) -> Option<Vec<Action>> {
        let attempt = |verb| vec![Action::attempt(&[verb, RIVAL])];
        Some(match self {
            Self::Conflict | Self::Merging => attempt("merge"),
            Self::Rebasing => attempt("rebase"),
            Self::Picking => attempt("cherry-pick"),
            Self::Reverting => attempt("revert"),
            Self::Applying => {
                let patch = "../conflict.patch";
                vec![
                    Action::save(&["format-patch", "-1", "--stdout", RIVAL], patch),
                    Action::attempt(&["am", patch]),
                ]
            }
            _ => return None,
        })
    }

    pub(super) fn after_needs(self) -> Vec<Action> {
        let mut actions = self.stop().unwrap_or_default();
        match self {
            Self::Dirty | Self::Clean | Self::Outside | Self::Conflict => {}
            Self::Emptied => actions.extend([
                Action::git(&["rm", "-q", "-r", "."]),
                Action::git(&["reset", "-q"]),
            ]),
            Self::Bisecting => actions.push(Action::git(&["bisect", "start", "HEAD", "HEAD~9"])),
            Self::Merging | Self::Rebasing | Self::Picking | Self::Reverting | Self::Applying => {
                actions.extend([
                    Action::append(CONFLICTED, "resolved\n"),
                    Action::git(&["add", CONFLICTED]),
                ]);
            }
        }
        actions
    }
}
