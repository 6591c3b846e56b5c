//! Result files that the user names: `--junit`, `--report` and `--out`.

use samrun_core::Result;
use samrun_core::error::Cannot;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

/// A device, a pipe or a link is written through, never replaced.
pub fn write_named(path: &Path, text: &str) -> Result<()> {
    if path.symlink_metadata().is_ok_and(|facts| !facts.is_file()) {
        fs::write(path, text).cannot("write", path)
    } else {
        samrun_sys::durable::write(path, text.as_bytes())
    }
}

/// Replaces what an earlier run wrote with `placeholder`. A pipe or a device holds nothing old, and its
/// reader expects one document.
pub fn void_named(path: &Path, placeholder: &str) {
    let is_stream = path.metadata().is_ok_and(|facts| !facts.is_file());
    if is_stream || holds_other_work(path, placeholder) {
        return;
    }

    // The write at the end of the run meets the same fault, and reports it.
    if write_named(path, placeholder).is_err() {
        let _ = File::create(path);
    }
}

/// Whether the path is a file of another kind than `sample`, as when a flag took the wrong word for
/// its value. The kind shows in the first bytes: `<?xml` or `<!DOC`.
pub fn holds_other_work(path: &Path, sample: &str) -> bool {
    if !path.is_file() {
        return false;
    }

    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(5).read_to_end(&mut start));
    read.is_err() || !sample.as_bytes().starts_with(&start)
}
