//! `cargo xtask resume`

pub fn check() -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
