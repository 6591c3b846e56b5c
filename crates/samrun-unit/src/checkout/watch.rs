//! Notices a file that is changed while a unit runs and put back before it ends, as by `git stash`
//! and `git stash pop`. The unit may have passed on the other bytes.
//!
//! Stat data alone cannot tell that from a formatter which writes the same bytes again, and such a
//! pass is sound. So the files are looked at now and then, and only other bytes count.

use super::scan::{Entry, Pass};
use super::{Checkout, FileList};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const LEAST_PAUSE: Duration = Duration::from_millis(20);
/// A pause is this many times as long as a look, so that watching costs the unit little.
const PAUSE_PER_LOOK: u32 = 50;
/// About what a look takes, for each byte of the file list.
const LOOK_PER_BYTE: Duration = Duration::from_nanos(15);

impl Checkout {
    /// Does `work`, and also returns those of `files` that were seen to differ meanwhile.
    pub fn watching<T>(&self, files: &FileList, work: impl FnOnce() -> T) -> (T, BTreeSet<String>) {
        std::thread::scope(|scope| {
            let (working, work_ends) = mpsc::channel::<()>();
            let watcher = scope.spawn(move || {
                self.watch(files, |pause| {
                    work_ends.recv_timeout(pause) == Err(RecvTimeoutError::Timeout)
                })
            });

            let result = work();
            drop(working);
            (result, watcher.join().expect("watching does not panic"))
        })
    }

    /// `wait` pauses, and says whether the work goes on.
    fn watch(&self, files: &FileList, wait: impl Fn(Duration) -> bool) -> BTreeSet<String> {
        let mut differed = BTreeSet::new();
        let mut known = self.files.known();
        let mut look = LOOK_PER_BYTE * files.as_bytes().len() as u32;

        while wait(LEAST_PAUSE.max(look * PAUSE_PER_LOOK)) {
            let started = Instant::now();
            let paths = files.iter().map(|file| file.path.to_vec()).collect();
            known = Arc::new(Pass::begin(&self.repo, known).read(paths));

            let now = FileList::of(known.iter().map(Entry::listed));
            differed.extend(files.changes(&now).into_iter().map(|(path, _)| path));
            // A look that was held up must not blind the watch for long.
            look = started.elapsed().min(look * 2 + Duration::from_micros(100));
        }
        differed
    }
}
