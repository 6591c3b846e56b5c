//! `samrun phase bundle`

use super::Here;
use crate::cli::Exit;
use samrun_core::{Error, Result};

#[derive(clap::Args)]
pub struct Bundle {}

impl Bundle {
    pub(super) fn run(self, _: &Here) -> Result<Exit> {
        Err(Error::input("`phase bundle` is not built yet"))
    }
}
