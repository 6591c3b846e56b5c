//! A pack being written. Its objects can be read at once, and are lost unless it is sealed.

use super::pack::{self, MAGIC, SUFFIX, Span};
use crate::disk::{create_private_folder, locked, sync_folder};
use crate::{Id, crash};
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use tempfile::NamedTempFile;

pub(super) const DRAFT_PREFIX: &str = "draft-";
/// How much is gathered in memory for one write. A smaller draft needs no file until it is sealed.
const BUFFER: usize = 1 << 20;

/// Any number of threads may add to it. None waits while another writes.
pub(super) struct Draft {
    folder: PathBuf,
    durable: bool,
    contents: Mutex<Contents>,
}

struct Contents {
    spans: HashMap<Id, Span>,
    file: Option<NamedTempFile>,
    /// Full buffers that are being written, or whose writing failed, by their offset.
    unwritten: BTreeMap<u64, Arc<Vec<u8>>>,
    buffer: Vec<u8>,
    buffer_start: u64,
}

impl Default for Contents {
    fn default() -> Self {
        Self {
            spans: HashMap::new(),
            file: None,
            unwritten: BTreeMap::new(),
            buffer: MAGIC.to_vec(),
            buffer_start: 0,
        }
    }
}

impl Draft {
    pub fn new(folder: &Path, durable: bool) -> Self {
        Self {
            folder: folder.to_owned(),
            durable,
            contents: Mutex::default(),
        }
    }

    pub fn contains(&self, id: Id) -> bool {
        locked(&self.contents).spans.contains_key(&id)
    }

    pub fn add(&self, id: Id, stored: &[u8]) -> Result<()> {
        let mut contents = locked(&self.contents);
        if contents.spans.contains_key(&id) {
            return Ok(());
        }
        let span = Span {
            offset: contents.buffer_start + contents.buffer.len() as u64,
            len: u32::try_from(stored.len()).cannot("write to", &self.folder)?,
        };
        contents.buffer.extend_from_slice(stored);
        contents.spans.insert(id, span);
        if contents.buffer.len() < BUFFER {
            return Ok(());
        }

        let file = self.take_file(&mut contents)?;
        let file = contents.file.insert(file).as_file().try_clone();
        let file = file.cannot("write to", &self.folder)?;
        let start = contents.buffer_start;
        let next = Vec::with_capacity(BUFFER + BUFFER / 8);
        let full = Arc::new(std::mem::replace(&mut contents.buffer, next));
        contents.buffer_start += full.len() as u64;
        contents.unwritten.insert(start, full.clone());
        drop(contents);

        self.write(&file, &full, start)?;
        if self.durable {
            start_writeback(&file, start, full.len());
        }
        locked(&self.contents)
            .unwritten
            .retain(|_, other| !Arc::ptr_eq(other, &full));
        Ok(())
    }

    pub fn read(&self, id: Id) -> Result<Option<Vec<u8>>> {
        let contents = locked(&self.contents);
        let Some(span) = contents.spans.get(&id) else {
            return Ok(None);
        };

        let unwritten = contents
            .unwritten
            .iter()
            .map(|(start, bytes)| (*start, &**bytes));
        for (start, bytes) in unwritten.chain([(contents.buffer_start, &contents.buffer)]) {
            if (start..start + bytes.len() as u64).contains(&span.offset) {
                let stored = &bytes[(span.offset - start) as usize..][..span.len as usize];
                return Ok(Some(stored.to_vec()));
            }
        }

        let read = |file: &NamedTempFile| {
            pack::read_at(file.as_file(), span.offset, span.len as usize)
                .cannot("read", file.path())
        };
        contents.file.as_ref().map(read).transpose()
    }

    fn take_file(&self, contents: &mut Contents) -> Result<NamedTempFile> {
        if let Some(file) = contents.file.take() {
            return Ok(file);
        }
        create_private_folder(&self.folder)?;
        let created = tempfile::Builder::new()
            .prefix(DRAFT_PREFIX)
            .tempfile_in(&self.folder);
        let file = created.cannot("create a file in", &self.folder)?;

        // The lock tells a draft in use from one that a killed process left.
        let _ = file.as_file().try_lock();
        Ok(file)
    }

    fn write(&self, file: &File, bytes: &[u8], offset: u64) -> Result<()> {
        crash::point();
        file.write_all_at(bytes, offset)
            .cannot("write to", &self.folder)
    }

    pub fn discard(&self) {
        *locked(&self.contents) = Contents::default();
    }

    /// Makes what was added a pack, and starts anew. Returns the pack's path; `None` if there was nothing.
    pub fn seal(&self) -> Result<Option<PathBuf>> {
        // Held throughout, so that a reader who misses an object here finds it in the pack.
        let mut held = locked(&self.contents);
        let mut contents = std::mem::take(&mut *held);
        if contents.spans.is_empty() {
            return Ok(None);
        }

        let ending = pack::ending(contents.spans.drain().collect());
        let path = self.folder.join(format!("{:.32}{SUFFIX}", Id::of(&ending)));
        contents.buffer.extend(ending);

        let file = self.take_file(&mut contents)?;
        for (start, bytes) in &contents.unwritten {
            self.write(file.as_file(), bytes, *start)?;
        }
        self.write(file.as_file(), &contents.buffer, contents.buffer_start)?;
        if self.durable {
            file.as_file().sync_data().cannot("write", &path)?;
        }

        // A pack of the same name has the same objects, so nothing is lost in replacing it.
        crash::point();
        file.persist(&path).cannot("write", &path)?;
        if self.durable {
            sync_folder(&self.folder)?;
        }
        Ok(Some(path))
    }
}

/// Has the disk begin now, so that little is left for the sync at the end, which reports any failure.
#[cfg(target_os = "linux")]
fn start_writeback(file: &File, start: u64, len: usize) {
    use std::os::fd::AsRawFd;

    #[allow(unsafe_code, reason = "neither std nor rustix has this call")]
    // SAFETY: the descriptor is open, and the call takes only integers.
    unsafe {
        libc::sync_file_range(
            file.as_raw_fd(),
            start as _,
            len as _,
            libc::SYNC_FILE_RANGE_WRITE,
        );
    }
}

#[cfg(not(target_os = "linux"))]
fn start_writeback(_: &File, _: u64, _: usize) {}
