//! The guard: no secret is in anything that samrun writes or says.

mod output;
mod planted;
