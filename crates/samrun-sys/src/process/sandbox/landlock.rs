//! The rules of confinement, as Linux's Landlock takes them. It can only allow: all else is denied.

use super::Confinement;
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

pub struct Rules(RulesetCreated);

/// Tries it for real: a container may forbid the calls of a kernel that has them.
pub fn probe() -> Result<(), String> {
    let rules = deny_all(false).map(Rules).map_err(|_| {
        "Landlock 4 (Linux 6.7) or newer is needed, and it is missing or turned off".to_owned()
    })?;

    // Only 16 sets of rules can be stacked, and a rehearsal needs two: samrun's and the unit's.
    let bind_twice = move || rules.bind_this_thread().and(rules.bind_this_thread());
    std::thread::Builder::new()
        .spawn(bind_twice)
        .and_then(|thread| thread.join().expect("binding does not panic"))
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
