//! Runs units and pipelines: workspaces, processes, the checkpoint, the proof and replay.
//!
//! Internal to samrun: nothing here is a stable interface. The library never prints; it emits events.

pub mod apply;
pub mod checkout;
pub mod checkpoint;
pub mod documents;
mod execute;
#[cfg(test)]
mod fuzz;
pub mod gate;
mod oracle;
mod pipeline;
pub mod plan;
pub mod pool;
pub mod process;
pub mod proof;
mod recording;
pub mod recovery;
pub mod replay;
pub mod root;
mod run_folder;
mod runner;
pub mod shim;
pub mod suite;
pub mod tree;
pub mod workspace;

use samrun_core::event::Event;

/// Where events go. Workers call it from their own threads.
pub type Emit<'a> = &'a (dyn Fn(Event) + Sync);

/// Joins every unit's identity.
const SOURCE_HASH: &str = samrun_source::hash!();

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

fn warn(emit: Emit, message: impl Into<String>) {
    emit(Event::Warning {
        message: message.into(),
    });
}
