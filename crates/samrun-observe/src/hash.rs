//! The hash of a file as it was at one moment.

use rustix::buffer::spare_capacity;
use rustix::fs::{Mode, OFlags};
use samrun_sys::stat::Facts;
use std::path::Path;

const BUFFER: u64 = 128 << 10;

/// Says whether a file that the command looked at is worth hashing.
pub type WantsHash = Box<dyn Fn(&Path, &Facts) -> bool + Send + Sync>;

/// `None` if the file cannot be read, or is no longer as `facts` says.
pub fn hash_file(path: &Path, facts: &Facts) -> Option<blake3::Hash> {
    // It may have become a FIFO, which must not be waited for.
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let file = rustix::fs::open(path, flags, Mode::empty()).ok()?;

    let mut hasher = blake3::Hasher::new();
    let mut buffer = Vec::with_capacity(facts.size.min(BUFFER) as usize);
    while hasher.count() < facts.size {
        buffer.clear();
        if rustix::io::read(&file, spare_capacity(&mut buffer)).ok()? == 0 {
            break;
        }
        hasher.update(&buffer);
    }

    let now = Facts::of_open(&file).ok()?;
    is_same_file(facts, &now).then(|| hasher.finalize())
}

/// To add or remove another name of a file moves its change time, and changes nothing in it.
pub(crate) fn is_same_file(before: &Facts, now: &Facts) -> bool {
    let relinked = Facts {
        changed: now.changed,
        links: now.links,
        ..*before
    };
    before == now || (before.links != now.links && relinked == *now)
}
