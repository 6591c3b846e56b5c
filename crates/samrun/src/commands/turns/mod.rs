//! `samrun log`, `undo` and `redo`: an agent's turns, as its hooks saved them.

mod log;
mod undo;

pub use log::Log;
pub use undo::{Redo, Undo};
pub(super) use undo::{last_turn, write};
