//! Outwaits a process that changes files under samrun, such as the maintenance that git detaches.

use samrun_core::Error;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(10);
/// However long each takes.
const LEAST_TRIES: usize = 3;
const PAUSE: Duration = Duration::from_millis(20);

/// Repeats `work` for as long as it is `disturbed` and patience lasts, and gives its last result.
pub(crate) fn again<T, E>(
    mut work: impl FnMut() -> Result<T, E>,
    disturbed: impl Fn(&E) -> bool,
) -> Result<T, E> {
    let (start, mut tries) = (Instant::now(), 1);
    loop {
        match work() {
            Err(cause)
                if disturbed(&cause) && (tries < LEAST_TRIES || start.elapsed() < PATIENCE) =>
            {
                tries += 1;
                std::thread::sleep(PAUSE);
            }
            result => return result,
        }
    }
}

/// Notes that a file went between its listing and its reading. Its bytes may have moved to one that
/// was not listed, as when git packs objects, so it is not enough to leave it out.
#[derive(Default)]
pub(crate) struct Vanished(AtomicBool);

impl Vanished {
    pub fn watch<T>(&self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|cause| {
            self.0
                .fetch_or(cause.kind() == io::ErrorKind::NotFound, Ordering::Relaxed);
        })
    }

    /// Repeats `work` until nothing vanishes under it.
    pub fn outwait<T>(mut work: impl FnMut(&Self) -> Result<T, Error>) -> Result<T, Error> {
        let attempt = || {
            let vanished = Self::default();
            work(&vanished).map_err(|error| (error, vanished.0.into_inner()))
        };
        again(attempt, |(_, vanished)| *vanished).map_err(|(error, vanished)| match vanished {
            true => error
                .hint("another process keeps removing files here; let it finish, then try again"),
            false => error,
        })
    }
}
