//! What the oracle found between a snapshot and the repository now.

use serde::{Deserialize, Serialize};

/// One way in which a repository differs from a snapshot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// `files`, `modes`, `head`, `index`, `stash`, `refs` or `config`. A procedure that was to change
    /// nothing may also differ in `git-dir` and, outside the repository, in `workspace`.
    pub aspect: String,
    pub path: String,
    pub detail: String,
    /// Bytes that the snapshot had are nowhere on disk, not in the index and under no ref.
    pub lost: bool,
    /// Of a loss: true if the bytes were still there when the procedure under test began, so that it
    /// destroyed them; false if it only failed to bring them back. Left out where that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destroyed: Option<bool>,
}
