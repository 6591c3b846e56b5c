//! `samrun hook` on a large repository.

pub fn nothing_to_save(_: &super::Bench) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
