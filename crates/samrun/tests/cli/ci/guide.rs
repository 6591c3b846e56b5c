//! `docs/ci.md` does what it says.

use crate::common::follow_guide;

#[test]
fn resuming_retrying_replaying_and_sharding() {
    follow_guide("docs/ci.md")
        .says("resumed `lint`: it passed on these files")
        .says("files: app.sh changed")
        .says("flaky `seed`: it passed after 1 failed attempt")
        .says("no file differs from the recording")
        .says("ok: 4 units, 4 resumed");
}
