//! Ctrl-C, SIGTERM and a closed terminal. Once they are watched, they ask samrun to stop in order.
//!
//! The handler itself notes the signal, so a thread that finds its git dead of the same Ctrl-C does
//! not have to wait for another thread to learn why.

use samrun_core::{Error, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

/// The signal that asked samrun to stop, or 0.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static WAKER: OnceLock<Result<Waker>> = OnceLock::new();

/// A socket pair that a signal makes readable. Nothing reads it, so it wakes every waiter, for good.
struct Waker {
    reader: UnixStream,
    writer: UnixStream,
}

/// Takes over the signals for the rest of the process.
pub fn watch() -> Result<()> {
    waker().map(drop)
}

/// Stops all work, as that signal would.
pub fn raise(signal: i32) {
    let first = RECEIVED.compare_exchange(0, signal as usize, Ordering::SeqCst, Ordering::SeqCst);
    if first.is_ok()
        && let Some(Ok(waker)) = WAKER.get()
    {
        let _ = (&waker.writer).write(&[0]);
    }
}

/// Fails once samrun has been asked to stop.
pub fn check() -> Result<()> {
    received().map_or(Ok(()), |signal| Err(Error::interrupted(signal)))
}

pub(super) fn received() -> Option<i32> {
    let signal = RECEIVED.load(Ordering::SeqCst);
    (signal != 0).then_some(signal as i32)
}

/// Lets one event loop wait for the request to stop.
pub(super) struct StopRequest(tokio::net::UnixStream);

impl StopRequest {
    pub fn new(runtime: &tokio::runtime::Runtime) -> Result<Self> {
        let _entered = runtime.enter();
        waker()?
            .reader
            .try_clone()
            .and_then(tokio::net::UnixStream::from_std)
            .map(Self)
            .map_err(cannot_watch)
    }

    pub async fn arrives(&self) {
        if check().is_ok() {
            let _ = self.0.readable().await;
        }
    }
}

fn waker() -> Result<&'static Waker> {
    let waker = WAKER.get_or_init(|| register().map_err(cannot_watch));
    waker.as_ref().map_err(Error::clone)
}

fn register() -> io::Result<Waker> {
    let mut signals = vec![SIGINT, SIGTERM];
    if !ignores_hangup() {
        signals.push(SIGHUP);
    }

    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    for signal in signals {
        // Actions run in this order, so whoever is woken finds the signal noted.
        signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal as usize)?;
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    Ok(Waker { reader, writer })
}

fn cannot_watch(cause: io::Error) -> Error {
    Error::system(format!("cannot watch for signals: {cause}"))
}

/// Whether samrun was started under `nohup`. Only Linux says.
fn ignores_hangup() -> bool {
    crate::procfs::is_ignored(rustix::process::getpid(), SIGHUP)
}
