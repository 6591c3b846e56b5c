//! The guides do what they say.

use crate::common::follow_guide;

#[test]
fn from_an_unproven_runbook_to_a_green_proof() {
    follow_guide("docs/prove.md")
        .says("work is lost under: unstaged")
        .says("mutants: 2 of 2 killed");
}

#[test]
fn replaying_a_failure() {
    follow_guide("docs/replay.md")
        .says("stopped before `publish`")
        .says("half a draft")
        .says("rolled-back, as recorded: the phase `cart` of `feature`, after 3 attempts")
        .says("  changed README.md");
}
