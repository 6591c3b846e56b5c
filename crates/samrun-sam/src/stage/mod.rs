//! What a SAM stage's artifact says: its token, its verdict and its missing prerequisites. No I/O.

mod markdown;
mod prerequisites;
mod token;
mod unknown;
mod verdict;

pub use prerequisites::{lists_prerequisites, missing_prerequisites};
pub use token::{Token, token};
pub use verdict::{Verdict, verdict};

use serde::{Deserialize, Serialize};

/// The folders, from the repository's top, that may hold artifacts.
pub const ARTIFACT_DIRS: [&str; 2] = [".sam/artifacts", ".planning/harness"];
/// Where SAM's own harness keeps them. A project may have other things there too.
pub const HARNESS_DIR: &str = "plan";

/// What a stage wrote. It decides which words count as its verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ArtifactKind {
    Discovery,
    Plan,
    Task,
    Execution,
    Review,
    Verification,
}

impl ArtifactKind {
    const ALL: [Self; 6] = [
        Self::Discovery,
        Self::Plan,
        Self::Task,
        Self::Execution,
        Self::Review,
        Self::Verification,
    ];

    /// The `TYPE` of `ARTIFACT:TYPE(ID)`.
    pub fn token_name(self) -> &'static str {
        match self {
            Self::Discovery => "DISCOVERY",
            Self::Plan => "PLAN",
            Self::Task => "TASK",
            Self::Execution => "EXECUTION",
            Self::Review => "REVIEW",
            Self::Verification => "VERIFICATION",
        }
    }
}
