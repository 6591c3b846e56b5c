//! `apply`, SAM's stages, attempts and processes.

mod attempts;
mod guides;
mod isolation;
mod pauses;
mod processes;
mod reports;
mod resume;
mod rollback;
mod support;
