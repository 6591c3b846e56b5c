//! Real failures as bundles: those of `exec` and of `apply`.
