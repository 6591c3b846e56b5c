//! Lets the tests kill samrun at each of its writes. A release build has none of this.

/// Marks a write. The process dies at the mark whose number, from 1, is in `SAMRUN_CRASH_AT`.
#[cfg(debug_assertions)]
pub fn point() {
    use rustix::process::{Signal, getpid, kill_process};
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicUsize, Ordering};

    static FATAL: LazyLock<Option<usize>> =
        LazyLock::new(|| std::env::var("SAMRUN_CRASH_AT").ok()?.parse().ok());
    static PASSED: AtomicUsize = AtomicUsize::new(0);
    if *FATAL == Some(PASSED.fetch_add(1, Ordering::Relaxed) + 1) {
        let _ = kill_process(getpid(), Signal::KILL);
    }
}

#[cfg(not(debug_assertions))]
pub fn point() {}
