//! The policy under which processes start, enforced by Linux's Landlock.
//!
//! Landlock binds a thread and all that it starts, for good. So a sandbox has a thread that has bound
//! itself, and starts its processes there. That keeps `posix_spawn`, where `pre_exec` would force a
//! slow `fork`.

#[cfg_attr(target_os = "linux", path = "landlock.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod kernel;

use samrun_core::Result;
use samrun_core::error::Cannot;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::sync::mpsc::{Sender, channel, sync_channel};

/// What a confined unit may do beyond its own workspace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Confinement {
    /// Absolute paths of files and folders that exist.
    pub writable: Vec<PathBuf>,
    /// Whether it may use TCP.
    pub network: bool,
}

/// Whether this system can confine processes, or else why not.
pub fn can_confine() -> Result<(), String> {
    static ANSWER: LazyLock<Result<(), String>> = LazyLock::new(kernel::probe);
    ANSWER.clone()
}

/// Starts processes under one policy. The default confines nothing.
///
/// Its thread ends when the last clone is dropped.
#[derive(Clone, Debug, Default)]
pub struct Sandbox(Option<Sender<Job>>);

/// Work for the thread, which tells it whether the thread is bound.
type Job = Box<dyn FnOnce(&io::Result<()>) + Send>;

impl Sandbox {
    /// Lets processes change what is under `workspace`, and add to the files that are in `evidence`.
    ///
    /// The rules hold for these very folders: one made later under the same name is not covered.
    pub fn confined(workspace: &Path, evidence: &Path, confinement: &Confinement) -> Result<Self> {
        let rules = kernel::Rules::new(workspace, evidence, confinement)?;
        let (sender, jobs) = channel::<Job>();
        let serve = move || {
            let bound = rules.bind_this_thread();
            for job in jobs {
                job(&bound);
            }
        };

        let started = std::thread::Builder::new().spawn(serve);
        started.cannot("confine to", workspace)?;
        Ok(Self(Some(sender)))
    }

    pub fn is_confined(&self) -> bool {
        self.0.is_some()
    }

    /// Calls `start` under the policy, which then binds the process that it starts.
    pub(super) fn enter<T: Send + 'static>(
        &self,
        start: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let Some(thread) = &self.0 else {
            return start();
        };

        let (reply, result) = sync_channel(1);
        // If the thread has panicked, the job is dropped, and the wait below says so.
        let _ = thread.send(Box::new(move |bound| {
            let _ = reply.send(match bound {
                Ok(()) => start(),
                Err(cause) => Err(io::Error::other(cause.to_string())),
            });
        }));
        result.recv().map_err(io::Error::other)?
    }
}

/// Starts processes under a policy, such as a unit's confinement.
pub trait Starter: std::fmt::Debug + Send + Sync {
    fn start(&self, command: Command) -> io::Result<Child>;
}

impl Starter for Sandbox {
    fn start(&self, mut command: Command) -> io::Result<Child> {
        self.enter(move || super::start(&mut command))
    }
}

/// Does samrun's own `work` under the rules of [`Sandbox::confined`], with all that it starts.
pub fn confine_work<T: Send>(
    workspace: &Path,
    evidence: &Path,
    confinement: &Confinement,
    work: impl FnOnce() -> T + Send,
) -> Result<T> {
    let rules = kernel::Rules::new(workspace, evidence, confinement)?;

    // A pool of its own: the threads of rayon's global one are not bound, and must never become so.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    let pool = pool.cannot("confine to", workspace)?;
    let done = pool.install(|| rules.bind_this_thread().map(|()| work()));
    done.cannot("confine to", workspace)
}
