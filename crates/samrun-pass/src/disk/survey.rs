//! The files of a work tree at one moment, which may be read while a command already runs.

use super::{Disk, FILES_PER_THREAD, Found, OpenFolder, Reader, Type};
use crate::{Lazy, lazy};
use rayon::prelude::*;
use samrun_core::Result;
use samrun_sys::durable::locked;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

type Files = Vec<(Vec<u8>, Found)>;

/// Nothing is read until it is asked for. The first to ask must not be one of rayon's threads, since
/// those do the reading.
#[derive(Debug)]
pub struct Survey {
    files: Lazy<Files>,
    reading: Arc<Reading>,
}

#[derive(Debug)]
struct Reading {
    reader: Reader,
    /// Whether someone waits for the files.
    is_awaited: AtomicBool,
    /// What was at each path that a command has set out to change. `None` once all is read.
    read_early: Mutex<Option<HashMap<Vec<u8>, Found>>>,
}

impl Survey {
    /// Of the files with these names. For each folder among them, `inside` gives more.
    pub fn new(
        disk: &Arc<Disk>,
        names: Vec<Vec<u8>>,
        inside: impl Fn(&[u8]) -> Vec<Vec<u8>> + Send + 'static,
    ) -> Result<Self> {
        let reading = Arc::new(Reading {
            reader: disk.reader()?,
            is_awaited: AtomicBool::new(false),
            read_early: Mutex::new(Some(HashMap::new())),
        });
        Ok(Self {
            reading: reading.clone(),
            files: lazy(move || reading.read_all(names, inside)),
        })
    }

    /// Reads on this thread alone until another waits, which leaves the other processors to the command.
    pub fn read_ahead(&self) {
        LazyLock::force(&self.files);
    }

    /// Reads what is left, or waits for the thread that does.
    pub fn finish(&self) {
        self.files();
    }

    /// Reads a path that is about to change, so that the survey has it as it was.
    pub(crate) fn read_early(&self, name: &[u8]) {
        if let Some(early) = &mut *locked(&self.reading.read_early) {
            let read = || self.reading.reader.read(name);
            early.entry(name.to_vec()).or_insert_with(read);
        }
    }

    /// In the order of their names.
    pub(crate) fn files(&self) -> &Files {
        self.reading.is_awaited.store(true, Ordering::Relaxed);
        &self.files
    }

    pub(crate) fn get(&self, name: &[u8]) -> Option<&Found> {
        let files = self.files();
        let at = files.binary_search_by(|(path, _)| path[..].cmp(name));
        Some(&files[at.ok()?].1)
    }
}

impl Reading {
    fn read_all(&self, mut names: Vec<Vec<u8>>, inside: impl Fn(&[u8]) -> Vec<Vec<u8>>) -> Files {
        let mut files = Files::new();
        while !names.is_empty() {
            let mut read = self.read_each(std::mem::take(&mut names));
            read.retain(|(name, found)| match found.state.kind {
                Type::Absent | Type::OutOfReach => false,
                Type::Folder => {
                    names.extend(inside(name));
                    false
                }
                _ => true,
            });
            // The first list is the long one, and so is not copied.
            read.append(&mut files);
            files = read;
        }
        *locked(&self.read_early) = None;

        // This sort is quick on git's list, which is two sorted runs and has each side of a conflict.
        files.sort_by(|a, b| a.0.cmp(&b.0));
        files.dedup_by(|a, b| a.0 == b.0);
        files
    }

    fn read_each(&self, names: Vec<Vec<u8>>) -> Files {
        let read = |folder: &mut OpenFolder, name: Vec<u8>| {
            let found = self.reader.read_in(folder, &name);
            (name, found)
        };

        let mut files = Files::with_capacity(names.len());
        let mut names = names.into_iter();
        let mut folder = OpenFolder::default();
        while !self.is_awaited.load(Ordering::Relaxed)
            && let Some(name) = names.next()
        {
            files.push(read(&mut folder, name));
        }
        let rest = Vec::from_iter(names).into_par_iter();
        files.par_extend(
            rest.with_min_len(FILES_PER_THREAD)
                .map_init(OpenFolder::default, read),
        );

        // A path that is not here by now had not been changed when it was read.
        if let Some(early) = &*locked(&self.read_early) {
            for (name, found) in &mut files {
                *found = *early.get(name).unwrap_or(found);
            }
        }
        files
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use samrun_recovery::{Git, Repo};
    use std::fs;

    #[test]
    fn a_file_that_was_read_early_stays_as_it_was() {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        let mut init = std::process::Command::new("git");
        assert!(
            init.args(["init", "-q"])
                .arg(&top)
                .status()
                .unwrap()
                .success()
        );
        let repo = Repo::at(&top, Git::default()).unwrap();
        let disk = Arc::new(Disk::new(&repo, top.join("stamps")));

        let names = ["edited", "removed", "added"];
        let survey = || Survey::new(&disk, names.map(Vec::from).into(), |_| Vec::new()).unwrap();
        let hash = |survey: Survey| crate::FileList::of_survey(&survey).hash;
        fs::write(top.join("edited"), "old").unwrap();
        fs::write(top.join("removed"), "old").unwrap();
        let before = hash(survey());

        let unfinished = survey();
        for name in names {
            unfinished.read_early(name.as_bytes());
        }
        fs::write(top.join("edited"), "new").unwrap();
        fs::write(top.join("added"), "new").unwrap();
        fs::remove_file(top.join("removed")).unwrap();
        unfinished.read_early(b"edited");

        assert_eq!(hash(unfinished), before);
        assert_ne!(hash(survey()), before);
    }
}
