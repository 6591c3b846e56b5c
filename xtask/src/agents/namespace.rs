//! The network namespace in which the programs run, so that none can reach a real provider.

use anyhow::{Context, Result, ensure};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// Set for the second run of the chore. It only prevents a third: `verify` does not trust it.
const ENTERED: &str = "XTASK_AGENTS_IN_NAMESPACE";

/// Proof that this process, and so each that it starts, has no network but loopback.
pub struct Namespace(());

impl Namespace {
    pub fn verify() -> Result<Self> {
        let table = std::fs::read_to_string("/proc/self/net/dev")
            .context("refusing to run the agents: cannot list the network's interfaces")?;
        require_loopback_alone(&table)?;
        Ok(Self(()))
    }
}

pub fn is_entered() -> bool {
    std::env::var_os(ENTERED).is_some()
}

/// Replaces this process with the same chore in a new namespace.
pub fn run_again_inside(samrun: &Path) -> Result<()> {
    let error = Command::new("unshare")
        .args(["--map-root-user", "--net", "sh", "-ec"])
        .arg(r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up; exec "$0" "$@""#)
        .arg(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .env(ENTERED, "1")
        .env("XTASK_SAMRUN", samrun)
        .exec();
    Err(error).context("refusing to run the agents without a network namespace: no `unshare`")
}

/// `table` is the text of `/proc/net/dev`, whose headings have no colon.
fn require_loopback_alone(table: &str) -> Result<()> {
    let interfaces: Vec<&str> = table
        .lines()
        .filter_map(|line| Some(line.split_once(':')?.0.trim()))
        .collect();
    ensure!(
        interfaces == ["lo"],
        "refusing to run the agents: the network has {interfaces:?}, and not loopback alone"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::require_loopback_alone;

    #[test]
    fn any_network_but_loopback_alone_is_refused() {
        let loopback = "Inter-| Receive | Transmit\n face |bytes |bytes\n    lo: 0 0\n";

        assert!(require_loopback_alone(loopback).is_ok());
        assert!(require_loopback_alone(&format!("{loopback}  eth0: 0 0\n")).is_err());
        assert!(require_loopback_alone("").is_err());
    }
}
