//! `phase`, `gate` and `packet` on real repositories.

mod background;
mod bisect;
mod commit;
mod copies;
mod coverage;
mod gate;
mod history;
mod in_use;
mod kills;
mod only_copy;
mod permissions;
mod points;
mod property;
mod refusals;
mod rollback;
mod state;
mod store;
mod version_1;

#[test]
fn the_guide_works_as_written() {
    crate::common::follow_guide("docs/recovery.md").says("rolled-back (T-2)");
}
