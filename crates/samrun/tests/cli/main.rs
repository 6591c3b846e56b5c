//! The `samrun` binary, used as people use it: with real git, processes and signals.

mod bundles;
mod check;
mod checkout;
mod ci;
mod common;
mod confinement;
mod documents;
mod faults;
mod first_minute;
mod hook;
mod interface;
mod limits;
mod logging;
mod pipelines;
mod readme;
mod recovery;
mod runner;
mod secrets;
mod tests;
mod twin;
mod variants;
