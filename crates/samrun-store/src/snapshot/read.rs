//! Turns a listing into a stored tree. It enters only the folders whose stamp is not the last
//! tree's, and there reads only the files whose stamp is not.

use super::walk::{Found, Listing};
use super::{Findings, Trouble};
use crate::disk::{self, Facts, join, locked};
use crate::left_out::database_of;
use crate::objects::Objects;
use crate::tree::{self, Children};
use crate::write::lease_finds_writer;
use crate::{Area, Entry, Id, Kind};
use rayon::prelude::*;
use rustix::fs::FileType;
use samrun_core::Result;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Mutex;

/// Below this many files, handing work to other threads costs more than it saves.
pub(super) const PARALLEL_FROM: u64 = 500;
/// How often a file is read before it counts as changing.
const TRIES: usize = 3;

pub(super) struct Reader<'a> {
    pub objects: &'a Objects,
    pub area: Area,
    pub findings: &'a Mutex<Findings>,
    pub began: i64,
    pub force: bool,
}

impl Reader<'_> {
    /// Stores a folder that may have changed since `earlier`, and returns its node and its stamp.
    pub fn folder(
        &self,
        folder: BorrowedFd,
        path: &[u8],
        listing: &Listing,
        earlier: Id,
    ) -> Result<(Id, Option<u64>)> {
        // An earlier folder that is damaged only means that more is read.
        let earlier = self.objects.read_folder(earlier).unwrap_or_default();
        let read =
            |found: &Found| self.child(folder, path, found, tree::child(&earlier, found.name()));
        let entries: Vec<Option<Entry>> = if listing.files >= PARALLEL_FROM {
            listing
                .children
                .par_iter()
                .map(read)
                .collect::<Result<_>>()?
        } else {
            listing.children.iter().map(read).collect::<Result<_>>()?
        };
        self.check_databases(folder, path, listing);

        let can_vouch = entries
            .iter()
            .all(|entry| entry.is_some_and(|entry| entry.stamp.is_some()));
        let named = listing.children.iter().zip(entries);
        let children: Children = named
            .filter_map(|(found, entry)| Some((found.name().to_vec(), entry?)))
            .collect();

        let stamp = if can_vouch { listing.stamp } else { None };
        Ok((self.objects.put_folder(&children)?, stamp))
    }

    /// `None` if the path cannot be read, which is noted.
    fn child(
        &self,
        parent: BorrowedFd,
        folder: &[u8],
        found: &Found,
        earlier: Option<Entry>,
    ) -> Result<Option<Entry>> {
        let facts = &found.facts;
        let stamp = match &found.below {
            Some(listing) => listing.stamp,
            None => (facts.changed < self.began).then(|| crate::disk::short_stamp(facts)),
        };
        if let Some(mut same) = earlier.filter(|earlier| stamp.is_some() && earlier.stamp == stamp)
        {
            // A folder's stamp is of what it holds.
            if same.is_dir() {
                same.mode = facts.mode;
            }
            return Ok(Some(same));
        }

        let path = join(folder, found.name());
        let read = match (&found.below, facts.file_type) {
            (Some(listing), _) => match disk::open_folder(parent, found.name()) {
                Ok(opened) => {
                    let (id, stamp) =
                        self.folder(opened.as_fd(), &path, listing, tree::below(earlier))?;
                    let entry = Entry::new(Kind::Dir, facts.mode, id, 0);
                    Ok(Entry { stamp, ..entry })
                }
                Err(cause) => Err(cause),
            },
            (None, FileType::RegularFile) => match self.open(parent, found) {
                Ok(file) => self.file(file, &path, *facts, stamp)?,
                Err(cause) => Err(cause),
            },
            (None, FileType::Symlink) => match disk::read_link(parent, found.name()) {
                Ok(target) => {
                    let entry =
                        Entry::on_disk(facts, self.objects.put(&target)?, target.len() as u64);
                    Ok(Entry { stamp, ..entry })
                }
                // It is no link any more.
                Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => {
                    Err(io::ErrorKind::NotFound.into())
                }
                Err(cause) => Err(cause),
            },
            (None, _) => Ok(Entry {
                stamp,
                ..Entry::on_disk(facts, Id::default(), 0)
            }),
        };

        match read {
            Ok(entry) => Ok(Some(entry)),
            Err(cause) => {
                locked(self.findings).note(self.area, path, cause.into());
                Ok(None)
            }
        }
    }

    fn open(&self, parent: BorrowedFd, found: &Found) -> io::Result<File> {
        if self.force {
            disk::force_open_file(parent, found.name(), found.facts.mode)
        } else {
            disk::open_file(parent, found.name())
        }
    }

    /// Reads a file until it has held still for one whole reading. If it never does, the last
    /// reading stands. The inner error is the file's; the outer one is the store's.
    fn file(
        &self,
        mut file: File,
        path: &[u8],
        mut before: Facts,
        mut stamp: Option<u64>,
    ) -> Result<io::Result<Entry>> {
        // A write through a mapping that is there already need not change the file's times.
        if lease_finds_writer(&file) == Some(true) {
            stamp = None;
        }

        let mut tries = 1;
        loop {
            let read = self.objects.put_stream(&file, before.size)?;
            let after = match Facts::of_open(&file) {
                Ok(after) if after.is_file() => after,
                Ok(_) => return Ok(Err(io::ErrorKind::NotFound.into())),
                Err(cause) => return Ok(Err(cause)),
            };

            if after != before {
                stamp = None;
            }
            let entry = read.map(|(id, size)| Entry {
                stamp,
                ..Entry::on_disk(&before, id, size)
            });
            if after == before || entry.is_err() {
                return Ok(entry);
            }
            if tries == TRIES || file.rewind().is_err() {
                locked(self.findings).note(self.area, path.to_vec(), Trouble::Changing);
                return Ok(entry);
            }

            before = after;
            tries += 1;
        }
    }

    /// The files of a database are a sound copy only if none changed while the others were read.
    fn check_databases(&self, folder: BorrowedFd, path: &[u8], listing: &Listing) {
        let names = listing.children.iter().map(Found::name);
        let with_side_files = names.filter(|name| database_of(name) != *name);
        let databases: HashSet<_> = with_side_files.map(database_of).collect();
        if databases.is_empty() {
            return;
        }

        for found in &listing.children {
            let is_member = found.facts.is_file() && databases.contains(database_of(found.name()));
            if is_member && !Facts::at(folder, found.name()).is_ok_and(|now| now == found.facts) {
                locked(self.findings).note(self.area, join(path, found.name()), Trouble::Changing);
            }
        }
    }
}
