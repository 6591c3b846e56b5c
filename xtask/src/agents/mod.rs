//! The real coding agents.

#[derive(clap::Args)]
pub struct Options {}

pub fn check(_: &Options) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
