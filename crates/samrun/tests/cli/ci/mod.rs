//! The `network` preset, and the guide to resuming CI.
