//! One git repository: its baseline, a commit for each task, and the way back.
//!
//! Internal to samrun: nothing here is a stable interface.

mod commit;
mod crash;
mod escalation;
mod export;
pub mod gate;
mod git;
mod history;
mod ledger;
mod phase;
mod refs;
mod removal;
mod repo;
mod rollback;
mod saved;
mod settle;
mod snapshot;
mod staging;
mod store;

pub use commit::{Committed, TaskCommit};
pub use git::{Call, Git, LOCATION_VARIABLES, Starter};
pub use phase::{Done, Open, Recovery, Settings};
pub use removal::remove_tree;
pub use repo::Repo;
pub use rollback::{Ending, Failed, Preview};
pub use saved::{Reason, Saved};
pub use snapshot::describe_uncovered;

/// This crate's source, which joins every unit's identity.
pub static SOURCE: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src");
