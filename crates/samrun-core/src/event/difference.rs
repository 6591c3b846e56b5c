//! What the oracle found between a snapshot and the repository now.

use serde::{Deserialize, Serialize};

/// One way in which a repository differs from a snapshot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// `files`, `modes`, `head`, `index`, `stash`, `refs` or `config`.
    pub aspect: String,
    pub path: String,
    pub detail: String,
    /// Bytes that the snapshot had are nowhere on disk and under no ref.
    pub lost: bool,
}
