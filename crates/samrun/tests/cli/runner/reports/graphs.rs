//! What a failure's commit graphs call undone.

use crate::common::Sandbox;
use crate::runner::support::text;
use serde_json::Value;

/// `main` has one, two and three; `ahead` has 15 more after one.
const SETUP: &str = "setup = '''
commit() { git commit -q --allow-empty -m $1; }
commit one; git tag -am note v1; git checkout -qb ahead
for n in $(seq 15); do commit a$n; done
git checkout -q main; commit two; commit three
'''";

/// The history of a unit that runs these steps and then fails.
fn history(steps: &[&str]) -> Value {
    let steps: String = steps
        .iter()
        .map(|step| format!("[[step]]\nrun = '{step}'\n"))
        .collect();
    let root = Sandbox::new();
    root.scenario("a", format!("{SETUP}\n{steps}[[step]]\nrun = 'false'"));
    root.json(&["run"]).exits(1).unit("a")["failure"]["history"].clone()
}

fn subjects(side: &Value, wanted: impl Fn(&Value) -> bool) -> Vec<String> {
    let commits = side
        .as_array()
        .unwrap()
        .iter()
        .filter(|commit| wanted(commit));
    commits.map(|commit| text(&commit["subject"])).collect()
}

fn has_ref(name: &str) -> impl Fn(&Value) -> bool {
    move |commit| commit["refs"].as_array().unwrap().contains(&name.into())
}

#[test]
fn undone_is_what_a_branch_or_every_ref_lost() {
    let reset = "git reset -q --hard HEAD~1";
    let cases: [(&[&str], &[&str], &str); 7] = [
        (&[reset], &["three"], "two"),
        (&["git branch backup", reset], &["three"], "two"),
        (&[reset, reset], &["three", "two"], "one"),
        (
            &[reset, "git commit -q --allow-empty -m later"],
            &["three"],
            "two",
        ),
        (
            &["git checkout -q ahead; git branch -D main"],
            &["three", "two"],
            "a15",
        ),
        (&["git checkout -q ahead"], &[], "a15"),
        (&["git commit -q --allow-empty -m four"], &[], "four"),
    ];

    for (steps, undone, head) in cases {
        let history = history(steps);
        assert_eq!(history["undone"], undone.len(), "{steps:?}");
        assert_eq!(
            subjects(&history["before"], |commit| commit["undone"] == true),
            undone,
            "{steps:?}"
        );
        assert_eq!(
            subjects(&history["after"], has_ref("HEAD")),
            [head],
            "{steps:?}"
        );
    }
}

#[test]
fn a_long_rollback_is_counted_whole_and_head_stays_in_view() {
    let history = history(&["git branch -f ahead v1"]);

    assert_eq!(history["undone"], 15);
    assert_eq!(subjects(&history["before"], has_ref("HEAD")), ["three"]);
    assert_eq!(subjects(&history["before"], has_ref("ahead")), ["a15"]);
    assert_eq!(subjects(&history["after"], has_ref("tag: v1")), ["one"]);
}
