//! What the globs of `--unaffected-by` and `--outputs` name.

use super::{exec, status};
use crate::common::Sandbox;

#[test]
fn a_change_is_seen_unless_the_globs_leave_it_out() {
    let (filter, outputs) = ("--unaffected-by", "--outputs");
    for (flags, changed, expected) in [
        (&[filter, "*.yml"][..], "docs/api.yml", "resumed"),
        (&[filter, "/*.yml"], "docs/api.yml", "passed"),
        (
            &[filter, "docs", filter, "!api.yml"],
            "docs/api.yml",
            "passed",
        ),
        (
            &[filter, "docs", filter, "!api.yml"],
            "docs/other",
            "resumed",
        ),
        (&[outputs, "dist"], "dist/cache", "passed"),
        (&[outputs, "dist"], "docs/dist", "resumed"),
        (
            &[outputs, "dist", outputs, "!dist/cache"],
            "dist/cache",
            "resumed",
        ),
    ] {
        let repo = Sandbox::repo();
        repo.sh("mkdir docs dist; echo dist > .gitignore; touch docs/api.yml dist/app");
        let flags = &[flags, &["--unobserved"]].concat();
        exec(&repo, flags, "true").exits(0);

        repo.write(changed, "changed");
        let again = exec(&repo, flags, "true");
        assert_eq!(status(&again), expected, "{flags:?} {changed}");
    }
}
