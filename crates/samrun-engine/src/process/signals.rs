//! Ctrl-C, SIGTERM and a closed terminal. Once they are watched, they ask samrun to stop in order.

use samrun_core::{Error, Result};
use std::sync::OnceLock;
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch::{Receiver, Sender};

static WATCHER: OnceLock<Result<Handle>> = OnceLock::new();

fn stop() -> &'static Sender<Option<i32>> {
    static STOP: OnceLock<Sender<Option<i32>>> = OnceLock::new();
    STOP.get_or_init(|| Sender::new(None))
}

/// Stops all work, as that signal would.
pub fn raise(signal: i32) {
    stop().send_modify(|stop| *stop = stop.or(Some(signal)));
}

/// Fails once samrun has been asked to stop.
pub fn check() -> Result<()> {
    stop()
        .borrow()
        .map_or(Ok(()), |signal| Err(Error::interrupted(signal)))
}

pub(super) fn subscribe() -> Receiver<Option<i32>> {
    stop().subscribe()
}

/// Like [`check`], for where a git has just failed: Ctrl-C reaches that git too, and its death may be
/// seen before the signal is. This waits until the watching thread has caught up.
pub fn check_settled() -> Result<()> {
    if let Some(Ok(watcher)) = WATCHER.get() {
        let (reply, caught_up) = std::sync::mpsc::channel();
        watcher.spawn(async move {
            // Each yield lets the runtime poll for signals and run what they woke.
            for _ in 0..3 {
                tokio::task::yield_now().await;
            }
            reply.send(())
        });
        let _ = caught_up.recv();
    }
    check()
}

/// Whether samrun was started under `nohup`. Only Linux says.
fn ignores_hangup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored
        .and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & 1 == 1)
}

/// Takes over the signals for the rest of the process.
pub fn watch() -> Result<()> {
    let start = || -> std::io::Result<Handle> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()?;
        let hangup = (!ignores_hangup()).then(SignalKind::hangup);
        for kind in [SignalKind::interrupt(), SignalKind::terminate()]
            .into_iter()
            .chain(hangup)
        {
            let mut signals = runtime.block_on(async { signal(kind) })?;
            runtime.spawn(async move {
                signals.recv().await;
                raise(kind.as_raw_value());
            });
        }
        let handle = runtime.handle().clone();
        std::thread::Builder::new()
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(handle)
    };
    let failed = |cause| Error::system(format!("cannot watch for signals: {cause}"));
    WATCHER
        .get_or_init(|| start().map_err(failed))
        .clone()
        .map(drop)
}
