//! Snapshots of a work tree and its git directory, kept by content, and the safe way to write one back.
//!
//! ```text
//! objects    bytes by their hash, compressed, in packs
//! tree       folders as shared nodes: look-ups, differences and edits
//! links      git's objects and LFS content, as hard links
//! snapshot   disk → tree, and what is left out
//! write      tree → disk, losing nothing that was there
//! ```
//!
//! This crate never runs git: it is told where things are and what is ignored.
//! Internal to samrun: nothing here is a stable interface.

mod collect;
mod contents;
pub mod crash;
mod disk;
mod id;
mod left_out;
mod links;
mod needs;
mod objects;
mod place;
mod relink;
mod snapshot;
mod state;
mod store;
mod sweep;
mod tree;
pub mod v1;
mod write;

pub use contents::Contents;
pub use disk::as_path;
pub use id::Id;
pub use left_out::{LeftOut, Move, Why, family, leave_alone};
pub use place::{Area, Place};
pub use snapshot::{Coverage, Large};
pub use state::Snapshot;
pub use store::{Saved, Store};
pub use sweep::{Sweep, Trial};
pub use tree::{Change, Entry, Kind};
pub use write::{Job, Written};

/// Joins every unit's identity.
pub const SOURCE_HASH: &str = samrun_source::hash!();
