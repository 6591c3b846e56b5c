//! `exec`, `checkout = true` and `run --repeat`.
