//! The files behind each pass in a checkout, so that `checkpoint why` can name the one that changed.
//!
//! A list is far too large for `checkpoint.json`, which every run reads. Each lies in a file of its
//! own, named by its hash. No verdict rests on them, and they are written under the checkpoint's lock.

use samrun_sys::durable::write_unsynced;
use samrun_sys::secrets;
use samrun_unit::checkout::FileList;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub(super) struct FileLists(PathBuf);

impl FileLists {
    pub fn beside(checkpoint: &Path) -> Self {
        Self(checkpoint.with_file_name("samrun/file-lists"))
    }

    pub fn get(&self, hash: &str) -> Option<FileList> {
        if !hash.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return None;
        }
        let list = FileList::from_bytes(fs::read(self.0.join(hash)).ok()?)?;
        (list.hash == hash).then_some(list)
    }

    pub fn put(&self, list: &FileList) {
        let file = self.0.join(&list.hash);
        // Masked, a list would no longer have its hash.
        if !file.exists() && !secrets::found_in(list.as_bytes()) {
            let _ = write_unsynced(&file, list.as_bytes());
        }
    }

    pub fn keep_only(&self, used: &HashSet<&str>) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if !name.to_str().is_some_and(|hash| used.contains(hash)) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
