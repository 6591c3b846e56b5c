//! Internal to samrun: what a test runner reported by test, and what is left to run.
//!
//! A [`Preset`] holds all that is particular to a runner: a few scripts that select its tests and
//! write its [`Results`]. A [`Ledger`] adds up the attempts, and decides when a part of the tests can
//! stand for all. Only [`Exchange`] touches the disk.

mod exchange;
mod ledger;
mod preset;
mod results;
mod selection;

pub use exchange::Exchange;
pub use ledger::{Failed, FailedTest, Ledger, OtherFailure, Suite, Test, Verdict};
pub use preset::Preset;
pub use results::{Results, Status};

/// The hash of this crate's source, which joins every identity.
pub const SOURCE_HASH: &str = samrun_source::hash!();
