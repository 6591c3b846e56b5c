//! `run --repeat`

use crate::common::Sandbox;
use insta::assert_snapshot;
use serde_json::json;

/// Fails the second and the fifth time that it runs.
const UNSTEADY: &str = "pass-env = ['OUTSIDE']\n[[step]]\n\
                        run = 'echo >> $OUTSIDE/runs; n=$(grep -c \"\" $OUTSIDE/runs); test $((n % 3)) != 2'";

#[test]
fn each_run_counts_and_each_failure_keeps_its_bundle() {
    let root = Sandbox::new();
    root.scenario("unsteady", UNSTEADY);
    root.scenario("steady", "[[step]]\nrun = 'true'");
    root.run(&["run"]).exits(0);
    root.sh("rm ../runs");
    let checkpoint = root.read("_build/checkpoint.json");

    let ran = root
        .json(&["run", "--repeat", "5", "-j", "1", "--junit", "junit.xml"])
        .exits(1);
    let repeated = ran.summary()["repeated"].as_array().unwrap().clone();
    let tallies: Vec<_> = repeated
        .iter()
        .map(|unit| json!([unit["name"], unit["runs"], unit["failed"]]))
        .collect();
    assert_eq!(
        tallies,
        [json!(["steady", 5, 0]), json!(["unsteady", 5, 2])]
    );

    let mut failed = ran.events("unit");
    failed.retain(|unit| unit["status"] == "failed");
    assert_eq!([&failed[0]["repetition"], &failed[1]["repetition"]], [2, 5]);
    assert_ne!(failed[0]["bundle"], failed[1]["bundle"]);
    for unit in &failed {
        assert!(root.dir.join(unit["bundle"].as_str().unwrap()).is_file());
    }
    root.run(&["replay", "unsteady", "--recorded"])
        .says("step.failed");

    assert!(
        root.read("junit.xml")
            .contains(r#"<testcase name="unsteady (run 5)""#)
    );
    assert_eq!(root.read("_build/checkpoint.json"), checkpoint);
}

#[test]
fn the_tally_is_said_and_fail_fast_stops_at_the_first_failure() {
    let root = Sandbox::new();
    root.scenario("unsteady", UNSTEADY);
    root.run(&["run", "--repeat", "9", "--fail-fast", "-j", "1"])
        .exits(1)
        .says("repeated: unsteady failed 1 of 2 runs\n")
        .says("7 not run");

    assert!(!root.dir.join("_build/checkpoint.json").exists());
    root.run(&["run", "--repeat", "0"]).exits(2);
    assert_snapshot!(root.run(&["run", "--repeat", "1000001"]).exits(2).transcript(), @r"
    error: the run is over the limit of 1,000,000 units
    hint: repeat fewer units, or fewer times
    ");
}
