//! The calls that name paths.

use super::super::calls::{Follow, PathArg, at};
use super::super::paths::{Act, Found, Id, ROOT, list};
use super::super::program::{gains_privileges, interpreter_of};
use super::super::resolve::{Walk, is_file_name};
use super::{Caller, Recorder};
use crate::{FileType, Unseen};
use std::io;
use std::path::{Path, PathBuf};

/// The kernel follows no longer a chain of `#!` lines and a loader.
const MOST_INTERPRETERS: usize = 6;

impl Recorder {
    pub(super) fn touch(&mut self, caller: Caller, path: PathArg, act: Act) -> io::Result<()> {
        if let Some(found) = self.find(caller, path, act)? {
            self.note(caller, found, act);
        }
        Ok(())
    }

    pub(super) fn note(&mut self, caller: Caller, found: Found, act: Act) {
        self.paths.record(found, act);
        self.paths.note_program(found, act, caller.program);
    }

    pub(super) fn open(&mut self, caller: Caller, mut path: PathArg, flags: i32) -> io::Result<()> {
        let has = |flag| flags & flag == flag;
        let writes = flags & libc::O_ACCMODE != libc::O_RDONLY;
        let act = if has(libc::O_PATH) {
            Act::Stat
        } else if has(libc::O_DIRECTORY) {
            Act::Probe
        } else if has(libc::O_CREAT | libc::O_EXCL) {
            Act::Create
        } else if has(libc::O_TRUNC) {
            Act::Truncate
        } else if has(libc::O_APPEND | libc::O_WRONLY) {
            Act::Append
        } else if writes || has(libc::O_CREAT) {
            Act::Edit
        } else {
            Act::Read
        };
        if has(libc::O_NOFOLLOW) || act == Act::Create {
            path.follow = Follow::Never;
        }

        let Some(found) = self.find(caller, path, act)? else {
            return Ok(());
        };
        let needs_file = matches!(act, Act::Truncate | Act::Append | Act::Edit);
        if needs_file && !has(libc::O_CREAT) {
            self.note(caller, found, Act::Probe);
            if found.now.is_none() {
                return Ok(());
            }
        }
        let only_reads = act == Act::Edit && !writes && found.now.is_some();
        self.note(caller, found, if only_reads { Act::Read } else { act });
        Ok(())
    }

    pub(super) fn open_how(&mut self, caller: Caller) -> io::Result<()> {
        let how = caller.args[2];
        let resolve = how.wrapping_add(std::mem::offset_of!(libc::open_how, resolve) as u64);
        if caller.thread.word(resolve)?.unwrap_or(0) & libc::RESOLVE_IN_ROOT != 0 {
            self.note_unseen(Unseen::Call("openat2 with a root of its own".to_owned()));
        }
        match caller.thread.word(how)? {
            Some(flags) => self.open(caller, at(0, Follow::Always), flags as i32),
            None => Ok(()),
        }
    }

    pub(super) fn rename(
        &mut self,
        caller: Caller,
        from: PathArg,
        to: PathArg,
        flags: u32,
    ) -> io::Result<()> {
        let from = self.find(caller, from, Act::Remove)?;
        let to = self.find(caller, to, Act::Replace)?;
        let (Some(from), Some(to)) = (from, to) else {
            if let Some(found) = from.or(to) {
                self.note(caller, found, Act::Probe);
            }
            return Ok(());
        };

        let exchanges = flags & libc::RENAME_EXCHANGE != 0;
        let spares_target = flags & libc::RENAME_NOREPLACE != 0;
        // A folder can take the place only of a folder, and a file only of a file.
        let is_folder = from.is(FileType::Directory);
        let is_mismatch = to.now.is_some() && is_folder != to.is(FileType::Directory);
        if exchanges || spares_target || is_folder || is_mismatch {
            self.note(caller, to, Act::Probe);
        }

        let is_refused = match to.now {
            Some(_) => spares_target || (is_mismatch && !exchanges),
            None => exchanges,
        };
        let nodes = &self.paths.nodes;
        let is_into_itself = nodes[to.id].path.starts_with(&nodes[from.id].path);
        if from.now.is_none() || is_refused || is_into_itself {
            self.note(caller, from, Act::Probe);
            return Ok(());
        }

        if exchanges {
            self.note_move(caller, to, from);
        }
        self.note_move(caller, from, to);
        Ok(())
    }

    /// A folder takes along all that is in it, which later calls will find under other names.
    fn note_move(&mut self, caller: Caller, from: Found, to: Found) {
        self.note(caller, from, Act::Read);
        self.note(caller, from, Act::Remove);
        self.note(caller, to, Act::Replace);
        if !from.is(FileType::Directory) {
            return;
        }

        let folder = self.paths.nodes[from.id].path.clone();
        let moved = list(&folder).and_then(|listing| {
            for name in listing.keys() {
                let [from, to] = [from, to].map(|parent| self.paths.child(parent.id, name));
                self.note_move(caller, self.paths.find(from)?, self.paths.find(to)?);
            }
            Ok(())
        });
        if moved.is_err() {
            self.note_unseen(Unseen::Path(folder.to_path_buf()));
        }
    }

    pub(super) fn execute(&mut self, caller: Caller, path: PathArg) -> io::Result<()> {
        self.threads.note_exec(caller.thread.0);

        let mut next = self.find(caller, path, Act::Execute)?;
        for _ in 0..=MOST_INTERPRETERS {
            let Some(found) = next else { break };
            self.note(caller, found, Act::Execute);
            if !found.is(FileType::RegularFile) {
                break;
            }

            let program = self.paths.nodes[found.id].path.to_path_buf();
            let interpreter = interpreter_of(&program);
            if !self.keeps_privileges && gains_privileges(&program) {
                self.observation.denied_privileges.insert(program);
            }
            let Some(interpreter) = interpreter else {
                break;
            };
            next = self.find_named(caller, libc::AT_FDCWD, &interpreter, true, Act::Execute)?;
        }
        Ok(())
    }

    /// Where a call's path leads.
    fn find(&mut self, caller: Caller, path: PathArg, act: Act) -> io::Result<Option<Found>> {
        let folder = path.folder.map_or(libc::AT_FDCWD, |at| caller.int(at));
        let name = match path.name.map(|name| caller.args[name]) {
            None => Some(PathBuf::new()),
            // This is how `futimens` is made.
            Some(0) if act == Act::SetTimes => Some(PathBuf::new()),
            Some(address) => caller.thread.path(address)?,
        };
        let follows = match path.follow {
            Follow::Always => true,
            Follow::Never => false,
            Follow::UnlessTold(flags) => caller.int(flags) & libc::AT_SYMLINK_NOFOLLOW == 0,
            Follow::IfTold(flags) => caller.int(flags) & libc::AT_SYMLINK_FOLLOW != 0,
        };

        match name {
            Some(name) if !name.as_os_str().is_empty() || folder != libc::AT_FDCWD => {
                self.find_named(caller, folder, &name, follows, act)
            }
            _ => Ok(None),
        }
    }

    pub(super) fn find_named(
        &mut self,
        caller: Caller,
        folder: i32,
        name: &Path,
        follows: bool,
        act: Act,
    ) -> io::Result<Option<Found>> {
        let start = match name.is_absolute() {
            true => Some(ROOT),
            false => self.folder_behind(caller, folder, name)?,
        };
        let Some(start) = start else {
            return Ok(None);
        };

        let mut walk = Walk {
            paths: &mut self.paths,
            thread: caller.thread,
            program: caller.program,
            follows,
            creates: matches!(
                act,
                Act::Create | Act::Replace | Act::Truncate | Act::Edit | Act::Append
            ),
            descriptor: None,
        };
        let found = walk.resolve(start, name);
        if let Some(link) = walk.descriptor {
            self.note_use(&link);
        }
        Ok(found)
    }

    /// Where the relative `name` starts.
    fn folder_behind(
        &mut self,
        caller: Caller,
        folder: i32,
        name: &Path,
    ) -> io::Result<Option<Id>> {
        let is_current = folder == libc::AT_FDCWD;
        if is_current
            && let Some(known) = self.threads.folder_of(caller.thread.0)
            && self.paths.nodes[known].is_in_place()
        {
            return Ok(Some(known));
        }

        let will_stay = is_current && self.threads.are_settled();
        match caller.thread.target_of(folder)? {
            // The kernel names it with no link on the way.
            Some(path) if is_file_name(&path) => {
                let id = self.paths.descendant(ROOT, path.iter().skip(1));
                if will_stay {
                    self.threads.remember_folder(caller.thread.0, id);
                }
                Ok(Some(id))
            }
            // A folder that has been removed holds nothing, but still has a parent.
            Some(removed) if name.starts_with("..") => {
                self.note_unseen(Unseen::Path(removed));
                Ok(None)
            }
            _ => Ok(None),
        }
    }
}
