//! `cargo xtask network`

pub fn check() -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
