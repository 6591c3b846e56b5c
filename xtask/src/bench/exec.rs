//! `samrun exec` on a large repository.

pub fn resumed(_: &super::Bench) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
