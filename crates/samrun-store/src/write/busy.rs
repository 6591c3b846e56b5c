//! Finds the files that another process is writing. Such a process goes on writing to the old inode
//! when its file is replaced, and those bytes would be nowhere.

use crate::disk::{self, Facts, as_bytes, as_path, nanos_since_epoch};
use crate::left_out::family;
use crate::{LeftOut, Place, Store, Why};
use rustix::fs::CWD;
use std::collections::BTreeMap;
use std::fs::File;
use std::time::{Duration, Instant, SystemTime};

/// A file that has not changed for this long is taken to be at rest.
const QUIET: Duration = Duration::from_millis(250);
/// How long a process that only has a line to append gets to close the file.
const MOMENT: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_millis(2);

/// Whether any process has the file open for writing.
#[cfg(target_os = "linux")]
pub(super) fn has_writer(file: &File) -> bool {
    lease_finds_writer(file).unwrap_or_else(|| {
        Facts::of_open(file).is_ok_and(|facts| samrun_sys::procfs::has_writer(&facts))
    })
}

/// The kernel refuses a read lease on a file that is open or mapped for writing, whatever container
/// the process is in. `None` where it gives no leases: on some file systems, and on others' files.
#[cfg(target_os = "linux")]
pub(crate) fn lease_finds_writer(file: &File) -> Option<bool> {
    use std::os::fd::AsRawFd;
    const F_SETSIG: libc::c_int = 10;

    #[allow(unsafe_code, reason = "neither std nor rustix has leases")]
    // SAFETY: the descriptor is open, and these commands take an integer.
    let fcntl = |command, argument: libc::c_int| match unsafe {
        libc::fcntl(file.as_raw_fd(), command, argument)
    } {
        -1 => Err(std::io::Error::last_os_error()),
        _ => Ok(()),
    };

    // A writer that comes during the lease has a signal sent to us. This one is ignored by default.
    let leased =
        fcntl(F_SETSIG, libc::SIGURG).and_then(|()| fcntl(libc::F_SETLEASE, libc::F_RDLCK));
    match leased {
        Ok(()) => {
            let _ = fcntl(libc::F_SETLEASE, libc::F_UNLCK);
            Some(false)
        }
        Err(cause) if cause.kind() == std::io::ErrorKind::WouldBlock && !is_remote(file) => {
            Some(true)
        }
        Err(_) => None,
    }
}

/// NFS and SMB refuse a lease on any file that the server has not handed over.
#[cfg(target_os = "linux")]
fn is_remote(file: &File) -> bool {
    const NFS_CIFS_AND_SMB2: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
    rustix::fs::fstatfs(file)
        .is_ok_and(|system| NFS_CIFS_AND_SMB2.contains(&(system.f_type as u32)))
}

/// Other systems have no call that tells.
#[cfg(not(target_os = "linux"))]
pub(super) fn has_writer(_: &File) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn lease_finds_writer(_: &File) -> Option<bool> {
    None
}

/// Whether the file is still open for writing at the deadline.
pub(super) fn keeps_writer(file: &File, deadline: Instant) -> bool {
    while has_writer(file) {
        if Instant::now() >= deadline {
            return true;
        }
        std::thread::sleep(POLL);
    }
    false
}

fn is_own_output(file: &Facts) -> bool {
    let outputs = [
        Facts::of_open(std::io::stdout()),
        Facts::of_open(std::io::stderr()),
    ];
    let mut outputs = outputs.iter().flatten();
    outputs.any(|output| output.device == file.device && output.inode == file.inode)
}

/// The regular files at these paths of the work tree, and the other files of their databases.
fn with_families<'a>(
    place: &Place,
    paths: impl Iterator<Item = &'a [u8]>,
) -> BTreeMap<Vec<u8>, Facts> {
    let files = paths.flat_map(family).filter_map(|path| {
        let facts = Facts::of_path(&place.top.join(as_path(&path))).ok()?;
        facts.is_file().then_some((path, facts))
    });
    files.collect()
}

fn held(place: &Place, files: &BTreeMap<Vec<u8>, Facts>) -> BTreeMap<Vec<u8>, Why> {
    let mut held = BTreeMap::new();
    let mut deadline = None;

    for (path, facts) in files {
        let Ok(file) = disk::open_file(CWD, as_bytes(&place.top.join(as_path(path)))) else {
            continue;
        };
        if is_own_output(facts) {
            held.insert(path.clone(), Why::OwnOutput);
        } else if has_writer(&file)
            && keeps_writer(
                &file,
                *deadline.get_or_insert_with(|| Instant::now() + MOMENT),
            )
        {
            held.insert(path.clone(), Why::OpenForWriting);
        }
    }
    held
}

/// The busy files, and with them the other files of their databases.
fn left_out(mut busy: BTreeMap<Vec<u8>, Why>, files: &BTreeMap<Vec<u8>, Facts>) -> Vec<LeftOut> {
    let members: Vec<_> = busy.keys().flat_map(|path| family(path)).collect();
    for member in members
        .into_iter()
        .filter(|member| files.contains_key(member))
    {
        busy.entry(member).or_insert(Why::Database);
    }
    busy.into_iter()
        .map(|(path, why)| LeftOut::new(path, why))
        .collect()
}

/// Those of these paths that are held open for writing.
pub(super) fn held_open<'a>(place: &Place, paths: impl Iterator<Item = &'a [u8]>) -> Vec<LeftOut> {
    let files = with_families(place, paths);
    left_out(held(place, &files), &files)
}

impl Store {
    /// Those of these work tree paths that another process has open for writing or keeps changing.
    /// A file that has only just changed is watched for a moment, unless the store is a throwaway.
    pub fn busy(&self, place: &Place, paths: &[Vec<u8>]) -> Vec<LeftOut> {
        let files = with_families(place, paths.iter().map(Vec::as_slice));
        let mut busy = held(place, &files);

        if self.durable
            && let Some(newest) = files.values().map(|facts| facts.changed).max()
        {
            let age = nanos_since_epoch(SystemTime::now()).saturating_sub(newest);
            std::thread::sleep(QUIET.saturating_sub(Duration::from_nanos(age.max(0) as u64)));
        }
        for (path, before) in &files {
            if !Facts::of_path(&place.top.join(as_path(path))).is_ok_and(|now| now == *before) {
                busy.entry(path.clone()).or_insert(Why::Changing);
            }
        }
        left_out(busy, &files)
    }
}
