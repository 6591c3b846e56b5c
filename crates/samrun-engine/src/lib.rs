//! Runs, resumes, proves and replays units. It never prints; it emits events.
//!
//! Internal to samrun: nothing here is a stable interface.

pub mod apply;
pub mod checkpoint;
mod execute;
pub mod flaky;
#[cfg(test)]
mod fuzz;
pub mod proof;
mod recording;
pub mod replay;
pub mod suite;

/// Joins every unit's identity.
pub const SOURCE_HASH: &str = samrun_source::hash!();
