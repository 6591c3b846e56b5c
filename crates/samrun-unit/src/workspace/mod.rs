//! Where units run: an [`Area`] for each run, and in it a [`Slot`] for each worker.
//!
//! ```text
//! samrun-work-XXXXXX/
//!   bin-N/, shim/        git and samrun, for PATH
//!   0/                   a slot
//!     control/           what samrun gives to commands, which a confined unit can only read
//!     evidence/          files that a confined unit can add to, but not empty or remove
//!     unit-N/            all that a confined unit can change
//!       home/, tmp/, inputs/, tools/
//!       work space/      `repo` and its siblings
//! ```
//!
//! Nothing here knows of scenarios: a [`Blueprint`] says what a unit is given.

mod area;
mod environment;
mod leftovers;
mod maintenance;
mod slot;
mod stat_cache;
mod template;

pub use area::Area;
pub use environment::{EMAIL, Shell, search_path};
pub use slot::Slot;
pub use template::BrokenFixture;

use samrun_sys::process::Confinement;
use samrun_sys::tree::Tree;
use std::path::{Path, PathBuf};

/// All that a unit's workspace is made from.
#[derive(Clone, Copy)]
pub struct Blueprint<'a> {
    pub programs: &'a Programs,
    /// Its folders are kept off PATH, since a unit gets the project's files only by declaring them.
    pub project: &'a Path,
    /// Without one, the repository has a single empty commit.
    pub fixture: Option<Fixture<'a>>,
    /// Copied to `$SAMRUN_INPUTS`.
    pub inputs: Option<&'a Tree>,
    /// Copied to a folder on PATH.
    pub tools: Option<&'a Tree>,
    pub confinement: Option<&'a Confinement>,
}

/// The git under test, and the bash that runs commands.
#[derive(Clone, Debug)]
pub struct Programs {
    pub git: PathBuf,
    pub bash: PathBuf,
    /// This git's place among those of the run.
    pub number: usize,
}

/// What a repository is built from. Within an area, one name always means the same files.
#[derive(Clone, Copy)]
pub struct Fixture<'a> {
    pub name: &'a str,
    /// `fixtures/NAME/` or `fixtures/NAME.bundle`, and `fixtures/NAME.sh`.
    pub files: &'a Tree,
}
