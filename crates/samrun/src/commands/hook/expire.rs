//! `samrun hook expire`, which a hook also starts in the background when it is due.

use super::failures;
use crate::cli::Exit;
use crate::commands::Context;
use indicatif::HumanBytes;
use samrun_core::error::Cannot;
use samrun_core::text::{MIB, count};
use samrun_core::{Error, Result, config};
use samrun_pipeline::service::{Options, Service};
use samrun_recovery::{Repo, WorkTree, upkeep};
use samrun_turns::expiry::{self, Limits};
use serde::Serialize;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

const SECONDS_A_DAY: u64 = 24 * 60 * 60;
const DEFAULT_AGE: Duration = Duration::from_secs(14 * SECONDS_A_DAY);
const DEFAULT_MIB: u64 = 512;

#[derive(clap::Args)]
pub struct Expire {
    /// A hook started it, so a failure is kept for `phase saved`
    #[arg(long, hide = true)]
    background: bool,
}

#[derive(Serialize)]
struct ExpirySummary<'a> {
    expired: &'a [String],
    bytes: u64,
}

fn limits(keys: &config::Hook) -> Limits {
    Limits {
        age: keys.keep_for.map_or(DEFAULT_AGE, |age| age.0),
        bytes: keys.keep_mib.unwrap_or(DEFAULT_MIB).saturating_mul(MIB),
    }
}

/// The limits in words, for the end of `install` and of `phase saved`.
pub fn describe_limits(keys: &config::Hook) -> String {
    let limits = limits(keys);
    let age = match limits.age.as_secs() {
        seconds @ 1.. if seconds.is_multiple_of(SECONDS_A_DAY) => {
            count((seconds / SECONDS_A_DAY) as usize, "day")
        }
        _ => humantime::format_duration(limits.age).to_string(),
    };
    format!(
        "points made by hooks expire after {age} or beyond {} MiB (`[hook]` in samrun.toml)",
        limits.bytes / MIB
    )
}

pub(super) fn start_if_due(home: &WorkTree, keys: &config::Hook, context: &Context) -> Result<()> {
    // A pipeline uses the store throughout, and ends whatever its task leaves running.
    let is_in_a_task = std::env::var_os("SAMRUN_TASK").is_some();
    if is_in_a_task || !expiry::is_due(home, limits(keys))? {
        return Ok(());
    }

    let program = std::env::current_exe().cannot("find", "samrun")?;
    let mut command = Command::new(&program);
    command.args(["hook", "expire", "--background", "--repo"]);
    command.arg(&home.repo.top);
    if let Some(root) = &context.root {
        command.arg("--root").arg(root);
    }

    // The agent waits for the hook's pipes to close, and may then end its process group.
    command.stdin(Stdio::null()).stdout(Stdio::null());
    command.stderr(Stdio::null()).process_group(0);
    samrun_sys::process::start(&mut command)
        .map(drop)
        .cannot("start", &program)
}

impl Expire {
    pub(super) fn run(self, repo: Repo, context: &Context) -> Result<Exit> {
        let outcome = self.expire(&repo, context);
        if self.background
            && let Err(error) = &outcome
        {
            failures::note(&repo, &format!("old points did not expire: {error}"));
        }
        outcome
    }

    fn expire(&self, repo: &Repo, context: &Context) -> Result<Exit> {
        let limits = limits(&super::config(repo, context)?.hook);
        let home = Service::open_read_only(repo.clone(), Options::default())?.home;
        let expired = match expiry::expire(&home, limits)? {
            Some(expired) => expired,
            None if self.background => return Ok(Exit::Passed),
            None => return Err(Error::refused("another samrun is expiring points already")),
        };

        let out = &context.out;
        if !expired.is_swept {
            out.warn("another samrun is using the store, so their bytes stay until the next time");
        }
        let bytes = upkeep::size(&home);
        out.say(format!(
            "{} expired; the store takes {}",
            count(expired.points.len(), "point"),
            HumanBytes(bytes)
        ));
        let expired = &expired.points;
        out.event("summary", &ExpirySummary { expired, bytes });
        Ok(Exit::Passed)
    }
}
