//! Writes a pass's outputs back. A cache is not trusted: nothing is written outside the work tree, into a
//! `.git`, or through a link.

use crate::disk::{Reader, Type, has_usual_attributes};
use crate::output_times::Time;
use crate::record::{Made, Output};
use crate::{Difference, Site, shown};
use rustix::fs::{Access, AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_store::{Contents, as_path};
use samrun_sys::durable::Replace;
use samrun_sys::stat::{Facts, SECOND};
use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

/// Whether an output may have this name.
pub fn is_safe(name: &[u8]) -> bool {
    let is_plain = |part: &[u8]| {
        !matches!(part, b"" | b"." | b"..")
            && !part.eq_ignore_ascii_case(b".git")
            && !part.contains(&0)
    };
    name.split(|byte| *byte == b'/').all(is_plain)
}

/// Outputs that have been found to fit the work tree, each with whether it is there already.
pub struct Plan<'a>(Vec<(&'a Output, bool)>);

impl<'a> Plan<'a> {
    /// The error is the first output that running the command might not leave so.
    pub fn new(
        outputs: &'a [Output],
        site: &Site,
        reader: &Reader,
        contents: &Contents,
    ) -> Result<Self, Difference> {
        let by_name: HashMap<_, _> = outputs.iter().map(|it| (&it.name[..], &it.made)).collect();
        let mut steps = Vec::new();

        for output in outputs {
            let name = &output.name[..];
            let refuse = |how| Difference::new("outputs", Some(shown(name)), how);
            let is_allowed =
                is_safe(name) && !(site.is_own)(name) && by_name.len() == outputs.len();
            if !is_allowed || !has_real_folders(name, &by_name, reader) {
                return Err(refuse("cannot be restored"));
            }

            let is_in_place = output.is_in_place(site, reader);
            if !is_in_place && !can_replace(output, site, reader) {
                return Err(refuse("cannot be restored"));
            }
            if let Made::File { content, .. } = &output.made
                && !is_in_place
                && contents.verify(content.id).is_err()
            {
                return Err(refuse("is not in the cache"));
            }
            steps.push((output, is_in_place));
        }
        Ok(Self(steps))
    }

    /// Whether all is as the command left it.
    pub fn is_in_place(&self) -> bool {
        self.0.iter().all(|(_, is_in_place)| *is_in_place)
    }

    pub fn apply(&self, site: &Site, contents: &Contents) -> Result<()> {
        // Before any is replaced, since an output may keep the time that it has.
        let times = Vec::from_iter(self.0.iter().map(|(output, _)| output.old_time(site)));
        for (output, _) in self.0.iter().filter(|(_, is_in_place)| !is_in_place) {
            let path = site.rules.path(&output.name);
            write(&path, &output.made, contents).cannot("restore", &path)?;
        }
        self.set_times(&times, site)?;

        // Only now, since a folder's mode may forbid writing in it.
        for (output, is_in_place) in self.0.iter().rev() {
            if let (Made::Folder { mode }, false) = (&output.made, is_in_place) {
                let path = site.rules.path(&output.name);
                set_mode(&path, *mode).cannot("restore", &path)?;
            }
        }
        Ok(())
    }

    /// A file that the command would have written again must be newer than its sources. They keep their
    /// order, as make would leave them, though the file system's clock may not tick meanwhile.
    fn set_times(&self, old_times: &[Option<i64>], site: &Site) -> Result<()> {
        let mut now = None;
        for ((output, _), old_time) in self.0.iter().zip(old_times) {
            let path = site.rules.path(&output.name);
            let start = match now {
                Some(now) => now,
                None => *now.insert(touch(&path).cannot("restore", &path)?),
            };

            let time = match output.time {
                Time::New(age) => start + i64::from(age),
                _ => old_time.unwrap_or(start),
            };
            let (seconds, nanos) = (time.div_euclid(SECOND), time.rem_euclid(SECOND));
            set_time(&path, seconds, nanos).cannot("restore", &path)?;
        }
        Ok(())
    }
}

impl Output {
    /// The time that it gets, unless that is a new one.
    fn old_time(&self, site: &Site) -> Option<i64> {
        match &self.time {
            Time::New(_) => None,
            Time::Like(name) => Some(Facts::of_path(&site.rules.path(name)).ok()?.modified),
            Time::Fixed(time) => Some(*time),
        }
    }

    fn is_in_place(&self, site: &Site, reader: &Reader) -> bool {
        let (kind, mode, hash) = match &self.made {
            Made::Folder { mode } => (Type::Folder, *mode, Default::default()),
            Made::File { mode, hash, .. } => (Type::File, *mode, *hash),
            Made::Link { target } => {
                let now = fs::read_link(site.rules.path(&self.name));
                return now.is_ok_and(|now| now.as_os_str() == as_path(target).as_os_str());
            }
        };
        let now = reader.read(&self.name).state;
        (now.kind, now.mode, now.hash) == (kind, mode, hash)
    }
}

/// Whether each folder on the way is one now, or is among the outputs as one.
fn has_real_folders(name: &[u8], outputs: &HashMap<&[u8], &Made>, reader: &Reader) -> bool {
    memchr::memchr_iter(b'/', name).all(|end| {
        let now = reader.probe(&name[..end]).kind;
        match outputs.get(&name[..end]) {
            Some(Made::Folder { .. }) => matches!(now, Type::Folder | Type::Absent),
            Some(_) => false,
            None => now == Type::Folder,
        }
    })
}

fn can_replace(output: &Output, site: &Site, reader: &Reader) -> bool {
    let path = site.rules.path(&output.name);
    let fits = match (reader.stat(&output.name), &output.made) {
        (Err(cause), _) => cause.kind() == io::ErrorKind::NotFound,
        (Ok(now), Made::Folder { .. }) => now.is_dir(),
        // The command may write a file in place, which keeps its attributes and its other names.
        (Ok(now), _) => !now.is_dir() && now.links == 1 && has_usual_attributes(&path, &now),
    };

    let folder = path.with_file_name("");
    let may_write = rustix::fs::access(&folder, Access::WRITE_OK | Access::EXEC_OK);
    fits && matches!(may_write, Ok(()) | Err(rustix::io::Errno::NOENT))
}

fn write(path: &Path, made: &Made, contents: &Contents) -> io::Result<()> {
    match made {
        Made::Folder { .. } => fs::create_dir_all(path),
        Made::File { mode, content, .. } => {
            let replace = Replace {
                sync: false,
                mode: mode & 0o777,
            };
            replace.fill(path, |file| contents.copy(content.id, file))?;
            set_mode(path, mode & 0o777)
        }
        Made::Link { target } => {
            if path.symlink_metadata().is_ok() {
                fs::remove_file(path)?;
            }
            symlink(as_path(target), path)
        }
    }
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode & 0o7777))
}

/// Returns the time that the file system gave it.
fn touch(path: &Path) -> io::Result<i64> {
    set_time(path, 0, UTIME_NOW)?;
    Ok(Facts::of_path(path)?.modified)
}

fn set_time(path: &Path, tv_sec: i64, tv_nsec: i64) -> io::Result<()> {
    let time = Timespec { tv_sec, tv_nsec };
    let times = Timestamps {
        last_access: time,
        last_modification: time,
    };
    Ok(rustix::fs::utimensat(
        CWD,
        path,
        &times,
        AtFlags::SYMLINK_NOFOLLOW,
    )?)
}
