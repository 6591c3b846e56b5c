//! Removing the folders that samrun made, whatever a command did to their modes.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(10);

/// Removes a folder and all in it, read-only folders too. One that is not there is no error.
pub fn remove_tree(dir: &Path) -> io::Result<()> {
    fn open_up(dir: &Path) {
        // Whatever stays shut fails the removal, with its cause.
        let _ = fs::set_permissions(dir, fs::Permissions::from_mode(0o700));
        let children = fs::read_dir(dir).into_iter().flatten().flatten();
        children
            .filter(|child| child.file_type().is_ok_and(|kind| kind.is_dir()))
            .for_each(|child| open_up(&child.path()));
    }
    let remove = || match fs::remove_dir_all(dir) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
            open_up(dir);
            fs::remove_dir_all(dir)
        }
        removed => removed,
    };

    // Outwaits a process that still writes there, such as the maintenance that git detaches.
    let deadline = Instant::now() + PATIENCE;
    loop {
        match remove() {
            Err(cause)
                if cause.kind() == ErrorKind::DirectoryNotEmpty && Instant::now() < deadline =>
            {
                std::thread::sleep(Duration::from_millis(20));
            }
            removed => return removed,
        }
    }
}
