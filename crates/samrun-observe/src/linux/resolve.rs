//! Follows a path as the kernel is about to, and records each folder and link on the way.

use super::paths::{Act, Found, Id, Paths, ROOT};
use super::process::Thread;
use crate::{FileType, Unseen};
use rustix::process::Pid;
use samrun_sys::procfs::parse_pid;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// The kernel's limits.
const MOST_LINKS: usize = 40;
const LONGEST_NAME: usize = 255;

pub struct Walk<'a> {
    pub paths: &'a mut Paths,
    pub thread: Thread,
    pub program: usize,
    /// Whether a link at the end is followed.
    pub follows: bool,
    /// Whether the call may make the last name, and so depends on its folder being there.
    pub creates: bool,
    /// A descriptor's link in `/proc` that the path led through.
    pub descriptor: Option<PathBuf>,
}

enum Step {
    /// With nothing if the call will fail on the way, or the path is no file's.
    End(Option<Found>),
    /// A link was met: the walk begins again, in this folder and with this path.
    Again(Id, PathBuf),
}

impl Walk<'_> {
    /// `start` is the folder that a relative path starts in.
    pub fn resolve(&mut self, start: Id, path: &Path) -> Option<Found> {
        let bytes = bytes_of(path);
        self.follows |= bytes.ends_with(b"/") || bytes.ends_with(b"/.");

        let mut step = self.walk(start, path);
        for _ in 0..=MOST_LINKS {
            match step {
                Step::End(found) => return found,
                Step::Again(folder, path) => step = self.walk(folder, &path),
            }
        }
        None
    }

    /// Most calls of a runtime name a path deep in a folder that it has been in before.
    fn walk(&mut self, start: Id, path: &Path) -> Step {
        let Some((folder, name)) = split_absolute(path).filter(|_| !self.creates) else {
            return self.walk_each_name(start, path);
        };
        if let Some(&known) = self.paths.known_folders.get(bytes_of(folder)) {
            return self.walk_each_name(known, name);
        }

        let step = self.walk_each_name(start, path);
        if let Some(id) = self.settled_folder(folder) {
            self.paths
                .known_folders
                .insert(bytes_of(folder).to_vec(), id);
        }
        step
    }

    fn settled_folder(&self, path: &Path) -> Option<Id> {
        let nodes = &self.paths.nodes;
        path.iter().skip(1).try_fold(ROOT, |parent, name| {
            let id = *nodes[parent].children.get(name)?;
            nodes[id].settled()?.is_dir().then_some(id)
        })
    }

    fn walk_each_name(&mut self, mut folder: Id, path: &Path) -> Step {
        let mut components = path.components();
        while let Some(component) = components.next() {
            let name = match component {
                Component::Normal(name) => name,
                Component::RootDir => {
                    folder = ROOT;
                    continue;
                }
                Component::ParentDir => {
                    folder = self.paths.nodes[folder].parent;
                    continue;
                }
                Component::CurDir | Component::Prefix(_) => continue,
            };
            let rest = components.as_path();
            let is_last = rest.as_os_str().is_empty();

            let id = self.paths.child(folder, name);
            if self.creates && folder == ROOT {
                self.note_setting(&Path::new("/").join(name).join(rest));
            }
            if let Some(within) = self.within_proc(id) {
                return self.through_proc(&within.join(rest));
            }
            let Some(found) = self.find(id) else {
                return Step::End(None);
            };

            if found.is(FileType::Symlink) && (self.follows || !is_last) {
                return self.through_link(found, rest);
            }
            if is_last {
                return Step::End(Some(found));
            }
            if found.now.is_none() && !self.creates && is_plain(rest) {
                // The call fails for as long as the whole path is absent, whichever part is missing.
                let id = self.paths.descendant(id, rest.iter());
                return Step::End(Some(Found { id, now: None }));
            }

            self.paths.record(found, Act::Probe);
            if !found.is(FileType::Directory) {
                return Step::End(None);
            }
            folder = id;
        }

        let is_in_proc = self.within_proc(folder).is_some();
        Step::End(self.find(folder).filter(|_| !is_in_proc))
    }

    /// A write to one changes the machine, and leaves no file that shows it.
    fn note_setting(&mut self, path: &Path) {
        if path.starts_with("/proc/sys") || path.starts_with("/sys") {
            let setting = Unseen::Setting(path.components().collect());
            self.paths.unseen.insert(setting);
        }
    }

    fn find(&mut self, id: Id) -> Option<Found> {
        let node = &self.paths.nodes[id];
        if let now @ Some(_) = node.settled() {
            return Some(Found { id, now });
        }

        let error = match self.paths.find(id) {
            Ok(found) => return Some(found),
            Err(error) => error,
        };
        if error.kind() == io::ErrorKind::PermissionDenied && id != ROOT {
            let folder = self.find(node.parent)?;
            self.paths.record(folder, Act::Probe);
        } else if node.path.file_name().map_or(0, OsStr::len) <= LONGEST_NAME {
            let path = node.path.to_path_buf();
            self.paths.unseen.insert(Unseen::Path(path));
        }
        None
    }

    fn through_link(&mut self, link: Found, rest: &Path) -> Step {
        self.paths.record(link, Act::Read);
        self.paths.note_program(link, Act::Read, self.program);

        let node = &self.paths.nodes[link.id];
        let target = match node.settled_target() {
            Some(target) => Ok(target.join(rest)),
            None => node.path.read_link().map(|target| target.join(rest)),
        };
        target.map_or(Step::End(None), |path| Step::Again(node.parent, path))
    }

    fn within_proc(&self, id: Id) -> Option<PathBuf> {
        let path = bytes_of(&self.paths.nodes[id].path);
        let within = path.strip_prefix(b"/proc")?;
        let within = within
            .strip_prefix(b"/")
            .or(within.is_empty().then_some(b""))?;
        Some(OsStr::from_bytes(within).into())
    }

    fn note_in_proc(&mut self, process: Option<Pid>, path: &Path) {
        match process.map(Thread) {
            None => {
                self.paths.in_proc.insert(Path::new("/proc").join(path));
            }
            Some(process) if process.may_be_watched() || process.is_above_command() => {}
            Some(_) => {
                self.paths.saw_other_processes.insert(self.program);
            }
        }
    }

    /// Only a process's links lead from `/proc` to files. Its `self` is not samrun's.
    fn through_proc(&mut self, path: &Path) -> Step {
        let names: Vec<_> = path.iter().collect();
        let [process, names @ ..] = &names[..] else {
            return Step::End(None);
        };
        let mut link = match process.to_str() {
            Some("self" | "thread-self") => self.thread.folder(),
            name => {
                self.note_in_proc(name.and_then(parse_pid), path);
                Path::new("/proc").join(process)
            }
        };

        let length = match names.first().and_then(|name| name.to_str()) {
            Some("cwd" | "root" | "exe") => 1,
            Some("fd") => 2,
            _ => return Step::End(None),
        };
        let Some((own, rest)) = names.split_at_checked(length) else {
            return Step::End(None);
        };
        if rest.is_empty() && !self.follows {
            return Step::End(None);
        }

        link.extend(own);
        let target = link.read_link().ok().filter(|target| is_file_name(target));
        if length == 2 {
            self.descriptor = Some(link);
        }
        target.map_or(Step::End(None), |mut target| {
            target.extend(rest);
            Step::Again(ROOT, target)
        })
    }
}

fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// Its folder and its last name.
fn split_absolute(path: &Path) -> Option<(&Path, &Path)> {
    let name = path.file_name().filter(|_| path.is_absolute())?;
    Some((path.parent()?, name.as_ref()))
}

fn is_plain(path: &Path) -> bool {
    let is_plain = |name: &OsStr| name != ".." && name.len() <= LONGEST_NAME;
    path.iter().all(is_plain)
}

/// Whether what a link in `/proc` says is a path: not `pipe:[7]`, nor a file that has been removed.
pub fn is_file_name(target: &Path) -> bool {
    let seems_removed = bytes_of(target).ends_with(b" (deleted)");
    target.is_absolute() && (!seems_removed || target.exists())
}
