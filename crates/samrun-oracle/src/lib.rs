//! The judge of `same-as` and of "nothing changed".
//!
//! It shares no code with the rollback that it judges, so that one mistake cannot be made on both
//! sides. It reads the disk itself where it can, and asks git, in the unit's sandbox, for the rest.

mod compare;
mod files;
mod git_dir;
mod losses;
mod roots;
mod state;
mod workspace;

pub use state::State;
pub use workspace::WorkspaceState;

use samrun_sys::process::Spawn;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Joins every unit's identity.
pub const SOURCE_HASH: &str = samrun_source::hash!();

/// Looks at the repository in one folder, and changes nothing.
pub struct Oracle {
    /// The git under test, to run in a folder.
    git: Box<dyn Fn(&Path) -> Spawn + Sync>,
    /// A folder of samrun's own, outside the repository.
    scratch: PathBuf,
    top: PathBuf,
}

impl Oracle {
    pub fn new(git: impl Fn(&Path) -> Spawn + Sync + 'static, scratch: &Path, top: &Path) -> Self {
        Self {
            git: Box::new(git),
            scratch: scratch.to_owned(),
            top: top.to_owned(),
        }
    }

    fn git(&self, dir: &Path, args: &[&str]) -> Spawn {
        let mut git = (self.git)(dir);
        git.args(args)
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_NO_REPLACE_OBJECTS", "1");
        git
    }
}

/// What git prints, or else why it failed.
fn answer(git: Spawn) -> Result<Vec<u8>, String> {
    let output = git.output().map_err(|cause| cause.to_string())?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(String::from_utf8_lossy(&output.stderr).trim().to_owned())
    }
}

/// What git prints; nothing if it fails.
fn text(git: Spawn) -> String {
    let printed = answer(git).unwrap_or_default();
    String::from_utf8_lossy(&printed).trim_end().to_owned()
}

/// Each key whose value differs, with what it was and what it is.
fn changed<'a, K: Ord, V: PartialEq>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>, Option<&'a V>)> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    keys.into_iter()
        .map(|key| (key, old.get(key), new.get(key)))
        .filter(|(_, was, is)| was != is)
}
