//! `samrun exec`

use super::Context;
use crate::cli::Exit;
use samrun_core::{Error, Result};

#[derive(clap::Args)]
pub struct Exec {}

impl Exec {
    pub fn run(self, _: &Context) -> Result<Exit> {
        Err(Error::input("`exec` is not built yet"))
    }
}
