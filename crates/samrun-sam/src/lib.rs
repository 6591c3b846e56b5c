//! SAM's gate rules, stage artifacts, failure records, attempt logs and rollback packets.
//!
//! Internal to samrun: nothing here is a stable interface.

pub mod attempt;
pub mod gate;
mod json;
pub mod packet;
pub mod record;
pub mod stage;

/// Joins every unit's identity.
pub const SOURCE_HASH: &str = samrun_source::hash!();
