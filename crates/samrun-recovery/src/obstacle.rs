//! Why samrun stops. Callers branch on these types; only the command line turns them into exit codes.

use samrun_core::Error;
use std::fmt;
use std::path::PathBuf;

const BY_HAND: &str = "compare with `git reflog`, repair by hand, then run `samrun phase end`";

/// Why a rollback or restore must be left to a person. Nothing has been changed when one is returned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Pushed {
        commit: String,
        /// The remote branches that changed.
        to: Vec<String>,
    },
    /// A submodule or a nested repository, by its git directory.
    PushedInside(String),
    ForcePushed {
        branch: String,
        from: String,
        to: String,
    },
    RemoteBranchDeleted {
        branch: String,
        was: String,
    },
    ForeignCommit {
        commit: String,
        committer: String,
    },
    /// The branch to go back to is checked out in another worktree.
    BranchInUse(String),
    Locked(PathBuf),
    /// `git refs migrate` has run; this is the format to go back to.
    RefsMigrated(&'static str),
    /// The saved state cannot be read, for this cause.
    PointGone(String),
    /// Later edits collide with the change that is to be taken back or made again.
    Conflicts(Vec<String>),
    /// Git could not answer, for this cause.
    Undetermined(String),
}

impl Obstacle {
    /// What a person should do.
    pub fn advice(&self) -> String {
        match self {
            Self::Pushed { .. } | Self::PushedInside(_) => {
                "others may have it: undo it with `git revert` or fix forward, then run `samrun phase end`"
                    .into()
            }
            Self::ForcePushed { from: was, .. } | Self::RemoteBranchDeleted { was, .. } => format!(
                "if that was a mistake, push {was:.12} to that branch again and roll back; \
                 if not, run `samrun phase end`"
            ),
            Self::ForeignCommit { .. } => {
                "keep that commit: undo the phase's own with `git revert`, then run `samrun phase end`; \
                 if it is your agent's, list its address in `agent-emails`"
                    .into()
            }
            Self::BranchInUse(_) => "switch that work tree to another branch, then try again".into(),
            Self::Locked(_) => "when no git is running, remove that file and try again".into(),
            Self::RefsMigrated(format) => {
                format!("run `git refs migrate --ref-format={format}`, then try again")
            }
            Self::Conflicts(_) => {
                "edit those files by hand; `samrun phase diff` shows what changed between two points"
                    .into()
            }
            Self::PointGone(_) | Self::Undetermined(_) => BY_HAND.into(),
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pushed { commit, to } => {
                write!(f, "commit {commit:.12} is pushed ({})", to.join(", "))
            }
            Self::PushedInside(place) => {
                write!(f, "a submodule or nested repository was pushed ({place})")
            }
            Self::ForcePushed { branch, from, to } => {
                write!(f, "{branch} was force-pushed from {from:.12} to {to:.12}")
            }
            Self::RemoteBranchDeleted { branch, was } => {
                write!(
                    f,
                    "{branch}, at {was:.12}, is gone, as when a push deletes it"
                )
            }
            Self::ForeignCommit { commit, committer } => {
                write!(
                    f,
                    "commit {commit:.12} was made by someone else, <{committer}>"
                )
            }
            Self::BranchInUse(branch) => write!(f, "another work tree has checked out {branch}"),
            Self::Locked(file) => {
                write!(f, "{} exists: a git is running, or crashed", file.display())
            }
            Self::RefsMigrated(format) => {
                write!(f, "the refs were migrated from the format `{format}`")
            }
            Self::PointGone(cause) => write!(f, "the baseline is gone: {cause}"),
            Self::Conflicts(paths) => {
                write!(
                    f,
                    "later edits collide with that change in {}",
                    paths.join(", ")
                )
            }
            Self::Undetermined(cause) => write!(f, "the state cannot be determined: {cause}"),
        }
    }
}

impl From<Obstacle> for Error {
    fn from(obstacle: Obstacle) -> Self {
        Self::refused(obstacle.to_string()).hint(obstacle.advice())
    }
}

/// Why a rollback or restore was not taken.
#[derive(Debug)]
pub enum Stopped {
    /// It is not safe, and nothing was changed.
    Obstacle(Obstacle),
    Error(Error),
}

impl From<Obstacle> for Stopped {
    fn from(obstacle: Obstacle) -> Self {
        Self::Obstacle(obstacle)
    }
}

impl From<Error> for Stopped {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Stopped> for Error {
    fn from(stopped: Stopped) -> Self {
        match stopped {
            Stopped::Obstacle(obstacle) => obstacle.into(),
            Stopped::Error(error) => error,
        }
    }
}
