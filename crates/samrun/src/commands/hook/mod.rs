//! `samrun hook`

use super::Context;
use crate::cli::Exit;
use samrun_core::{Error, Result};

#[derive(clap::Args)]
pub struct Hook {}

impl Hook {
    pub fn run(self, _: &Context) -> Result<Exit> {
        Err(Error::input("`hook` is not built yet"))
    }
}
