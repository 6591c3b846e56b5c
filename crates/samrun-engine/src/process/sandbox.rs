//! The policy under which processes start, enforced by Linux's Landlock.
//!
//! Landlock binds a thread and all that it starts, for good. So each start is made from a short-lived
//! thread that has bound itself. That keeps `posix_spawn`, where `pre_exec` would force a slow `fork`.

use samrun_core::Result;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Arc, LazyLock};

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
#[derive(Clone, Debug, Default)]
pub struct Sandbox(Option<Arc<kernel::Rules>>);

impl Sandbox {
    /// Lets processes change what is under `workspace`, and add to the files that are in `evidence`.
    ///
    /// The rules hold for these very folders: one made later under the same name is not covered.
    pub fn confined(workspace: &Path, evidence: &Path, confinement: &Confinement) -> Result<Self> {
        let rules = kernel::Rules::new(workspace, evidence, confinement)?;
        Ok(Self(Some(Arc::new(rules))))
    }

    pub fn is_confined(&self) -> bool {
        self.0.is_some()
    }

    /// Does `work` under the policy, which also binds every thread and process that `work` starts.
    pub(crate) fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> io::Result<T> {
        match &self.0 {
            Some(rules) => on_own_thread(|| rules.bind_this_thread().map(|()| work())),
            None => Ok(work()),
        }
    }
}

impl samrun_recovery::Starter for Sandbox {
    fn start(&self, mut command: Command) -> io::Result<Child> {
        self.enter(move || command.spawn())?
    }
}

fn on_own_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work)?;
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[cfg(target_os = "linux")]
mod kernel {
    use super::{Confinement, on_own_thread};
    use landlock::{
        ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
        RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError,
    };
    use samrun_core::error::Cannot;
    use samrun_core::{Error, Result};
    use std::fs::File;
    use std::io;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    /// The first that covers truncation and TCP. What later ones add is left out, so that a scenario
    /// has one verdict on every kernel that can confine it.
    const LANDLOCK: ABI = ABI::V4;
    const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty"];

    #[derive(Debug)]
    pub struct Rules(RulesetCreated);

    /// Tries it for real: a container may forbid the calls of a kernel that has them.
    pub fn probe() -> Result<(), String> {
        let rules = deny_all(false).map(Rules).map_err(|_| {
            "Landlock 4 (Linux 6.7) or newer is needed, and it is missing or turned off".to_owned()
        })?;
        // Only 16 sets of rules can be stacked, and a rehearsal needs two: samrun's and the unit's.
        on_own_thread(|| rules.bind_this_thread().and(rules.bind_this_thread()))
            .map_err(|cause| format!("Landlock refuses: {cause}"))
    }

    fn deny_all(network: bool) -> Result<RulesetCreated, RulesetError> {
        let mut ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(LANDLOCK))?;
        if !network {
            ruleset = ruleset.handle_access(AccessNet::from_all(LANDLOCK))?;
        }
        ruleset.create()
    }

    impl Rules {
        pub fn new(workspace: &Path, evidence: &Path, confinement: &Confinement) -> Result<Self> {
            let any_change = AccessFs::from_write(LANDLOCK);
            let write_only = BitFlags::from(AccessFs::WriteFile);
            let mut rules = deny_all(confinement.network)
                .map(Self)
                .cannot("confine to", workspace)?;

            rules.allow(workspace, any_change)?;
            rules.allow(evidence, write_only)?;
            for device in DEVICES {
                // A small container may lack one.
                let _ = rules.allow(Path::new(device), write_only);
            }
            for path in &confinement.writable {
                let access = if path.is_dir() {
                    any_change
                } else {
                    any_change & AccessFs::from_file(LANDLOCK)
                };
                rules.allow(path, access).map_err(Error::into_input)?;
            }
            Ok(rules)
        }

        fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) -> Result<()> {
            let place = File::options()
                .read(true)
                .custom_flags(libc::O_PATH)
                .open(path)
                .cannot("allow writing to", path)?;
            (&mut self.0)
                .add_rule(PathBeneath::new(place, access))
                .map(drop)
                .cannot("allow writing to", path)
        }

        pub fn bind_this_thread(&self) -> io::Result<()> {
            let bound = self.0.try_clone()?.restrict_self();
            bound.map(drop).map_err(io::Error::other)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    use super::Confinement;
    use samrun_core::{Error, Result};
    use std::path::Path;

    const NOT_LINUX: &str = "confinement needs Landlock, which only Linux has";

    #[derive(Debug)]
    pub enum Rules {}

    pub fn probe() -> Result<(), String> {
        Err(NOT_LINUX.to_owned())
    }

    impl Rules {
        pub fn new(_: &Path, _: &Path, _: &Confinement) -> Result<Self> {
            Err(Error::input(NOT_LINUX))
        }

        pub fn bind_this_thread(&self) -> std::io::Result<()> {
            match *self {}
        }
    }
}
