//! Picks the files of a phase that go into its bundle, and names those that do not.

use crate::recording::LIMIT;
use samrun_core::Result;
use samrun_core::text::MIB;
use samrun_recovery::export::{self, File};
use samrun_recovery::{Repo, WorkTree};
use samrun_store::{Id, as_path};
use samrun_unit::privacy::{LARGEST_READ, Privacy, Private, Reason};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// In the store: the paths that git ignored when an `apply` last began.
const IGNORED: &str = "ignored.json";

#[derive(Default, Serialize, Deserialize)]
struct Ignored {
    paths: Vec<String>,
}

/// What is private in the user's work tree, over all the phases of one `apply`.
pub(super) struct Judge {
    pub privacy: Privacy,
    /// A file stays private, whatever a later task does to the rules.
    known: Private,
}

/// The files at the start of a phase.
pub(super) struct StartFiles {
    /// The number of the point that has them.
    pub point: u64,
    /// Those that go in.
    pub paths: Vec<Vec<u8>>,
    /// The hash and size of each private file that no public one equals.
    pub private: Vec<(Id, u64)>,
    /// What is left out though git does not ignore it, each with the reason.
    pub omitted: Vec<String>,
}

/// What one attempt at a task did to the work tree.
#[derive(Default)]
pub(super) struct Changes {
    pub written: Vec<File>,
    pub removed: Vec<Vec<u8>>,
    /// Files in the watched folders that have the same bytes as before, and another time.
    pub touched: Vec<File>,
    /// A file in the watched folders is private.
    pub lacks_watched: bool,
    pub moved_head: bool,
    /// How many ignored files it changed.
    pub ignored: usize,
    /// The other changes that are left out, each with the reason.
    pub omitted: Vec<String>,
}

impl Judge {
    /// A run that pauses or fails goes on in another `apply`, after its tasks have changed the rules.
    /// So what an earlier one found ignored stays so.
    pub fn new(home: &WorkTree) -> Result<Self> {
        let earlier: Ignored = home.folder.read_json(IGNORED)?.unwrap_or_default();
        let earlier_paths: Vec<PathBuf> = earlier.paths.iter().map(PathBuf::from).collect();
        let privacy = Privacy::of(&home.home, &earlier_paths);

        let paths = privacy.ignored().map(|path| path.display().to_string());
        let paths: Vec<String> = paths.collect();
        if !paths.is_empty() && paths != earlier.paths {
            home.folder.write_json(IGNORED, &Ignored { paths })?;
        }
        Ok(Self {
            privacy,
            known: Private::new(),
        })
    }

    pub fn start_files(&mut self, home: &WorkTree) -> Result<StartFiles> {
        let start = export::start(home)?;
        let files = start.files.iter().map(|(path, _)| path);
        self.learn(
            &start.repo,
            files.chain(start.unsaved.iter().map(|it| &it.0)),
        )?;

        let mut files = StartFiles {
            point: start.point,
            paths: Vec::new(),
            private: Vec::new(),
            omitted: Vec::new(),
        };
        let mut public = HashSet::new();
        for (path, entry) in start.files {
            let Some(&reason) = self.known.get(as_path(&path)) else {
                public.insert(entry.id);
                files.paths.push(path);
                continue;
            };
            files.private.push((entry.id, entry.size));
            if reason != Reason::Ignored {
                files.omitted.push(reason.of(as_path(&path)));
            }
        }
        files.private.retain(|(hash, _)| !public.contains(hash));

        for (path, why) in start.unsaved {
            let path = as_path(&path);
            if !self.known.contains_key(path) {
                files.omitted.push(format!("{}: {why}", path.display()));
            }
        }
        Ok(files)
    }

    /// What has changed since the present task began.
    pub fn changes(&mut self, home: &WorkTree, watched: &[&str]) -> Result<Changes> {
        let found = export::changes(home, watched)?;
        let written = found.written.iter().map(|(path, _)| path);
        let in_watched = found.watched.iter().map(|file| &file.path);
        self.learn(&found.repo, written.chain(in_watched))?;

        let mut changes = Changes {
            moved_head: found.moved_head,
            ..Changes::default()
        };
        for file in found.watched {
            if self.known.contains_key(as_path(&file.path)) {
                changes.lacks_watched = true;
            } else if file.is_touched {
                let file = export::read(home, file.path, &file.entry)?;
                changes.touched.push(file);
            }
        }

        for path in found.removed {
            if !self.leaves_out(as_path(&path), &mut changes) {
                changes.removed.push(path);
            }
        }

        let mut bytes_left = LIMIT;
        for (path, entry) in found.written {
            if self.leaves_out(as_path(&path), &mut changes) {
                if entry.size <= LARGEST_READ {
                    let file = export::read(home, path, &entry)?;
                    self.privacy.add_written(as_path(&file.path), &file.bytes);
                }
                continue;
            }
            if entry.size > bytes_left {
                let name = as_path(&path).display();
                let line = format!("{name}: past the limit of {} MiB", LIMIT / MIB);
                changes.omitted.push(line);
                continue;
            }
            bytes_left -= entry.size;
            changes.written.push(export::read(home, path, &entry)?);
        }
        Ok(changes)
    }

    fn learn<'a>(&mut self, repo: &Repo, paths: impl Iterator<Item = &'a Vec<u8>>) -> Result<()> {
        let paths: Vec<&Path> = paths.map(|path| as_path(path)).collect();
        for path in &paths {
            if let Some(reason @ Reason::Ignored) = self.known.get_mut(*path) {
                // Unless it turns out to be ignored still.
                *reason = Reason::IgnoredEarlier;
            }
        }
        self.known.extend(self.privacy.judge(repo, &paths)?);
        Ok(())
    }

    /// Whether a changed file is private. If so, `changes` says that it is left out.
    fn leaves_out(&self, path: &Path, changes: &mut Changes) -> bool {
        match self.known.get(path) {
            None => return false,
            Some(Reason::Ignored) => changes.ignored += 1,
            Some(reason) => changes.omitted.push(reason.of(path)),
        }
        true
    }
}
