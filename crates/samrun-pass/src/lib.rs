//! A command's pass as a list of facts, and what it takes to resume it.
//!
//! ```text
//! command → Watch → hints → classify (no I/O) → Trace { facts, effects }, or why it is Unsaved → Cache
//! Cache → Record → do all its facts hold? → restore its outputs → print its streams
//! ```
//!
//! A needless run is a cost and a wrong resume is a fault, so whatever is in doubt counts.
//! Internal to samrun: nothing here is a stable interface.

mod ages;
mod blame;
mod build_numbers;
mod cache;
mod caches;
mod classify;
mod disk;
mod environment;
mod fact;
mod facts;
mod file_list;
mod git;
mod hints;
mod input;
mod jars;
mod job;
mod machine;
mod moved;
mod output_times;
mod partial;
mod record;
mod restore;
mod sealed;
mod site;
mod streams;
mod targets;
mod trace;
mod unsaved;
mod watch;

pub use cache::Cache;
pub use disk::{Disk, Survey};
pub use environment::Environment;
pub use facts::{Difference, Facts};
pub use file_list::{FileList, Kind, Listed};
pub use git::tracked_files;
pub use partial::Partial;
pub use record::Record;
pub use site::{Rules, Site};
pub use trace::Trace;
pub use unsaved::{Unsaved, tell_outer_exec};
pub use watch::{Mode, Watch};

use std::sync::{Arc, LazyLock};

/// Joins every unit's identity.
pub const SOURCE_HASH: &str = samrun_source::hash!();

/// A value that the first to use it works out, while any others wait.
pub type Lazy<T> = Arc<LazyLock<T, Box<dyn FnOnce() -> T + Send>>>;

pub fn lazy<T>(work: impl FnOnce() -> T + Send + 'static) -> Lazy<T> {
    Arc::new(LazyLock::new(Box::new(work)))
}

/// The first 128 bits of a blake3 hash.
type Hash = [u8; 16];

fn shortened(hash: blake3::Hash) -> Hash {
    *hash.as_bytes().first_chunk().expect("it has 32 bytes")
}

fn hash_of(bytes: &[u8]) -> Hash {
    shortened(blake3::hash(bytes))
}

fn bytes_of(path: &std::path::Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// A path, for people.
fn shown(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}

/// The lines of a data file, without its comments.
fn data_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Whether a name fits a pattern that has at most one `*`.
fn fits(pattern: &str, name: &[u8]) -> bool {
    // This is asked many times of each path, and the first byte mostly settles it.
    let first = pattern.as_bytes().first();
    if first != name.first() && first != Some(&b'*') {
        return false;
    }

    match pattern.split_once('*') {
        Some((start, end)) => name
            .strip_prefix(start.as_bytes())
            .is_some_and(|rest| rest.ends_with(end.as_bytes())),
        None => name == pattern.as_bytes(),
    }
}
