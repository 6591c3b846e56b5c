//! Random tests, stops and edits over several jobs.

use super::{job, project};
use std::collections::{BTreeMap, HashSet};

const TESTS: [&str; 3] = ["a", "b", "c"];
const IN_FILES: [&str; 8] = [
    "passes", "passes", "passes", "passes", "passes", "passes", "skips", "wrong",
];
const BY_CHANCE: [&str; 5] = ["lost", "lost", "lost", "wrong", "crashes"];

#[test]
fn a_job_is_green_only_where_every_test_has_passed_on_its_files() {
    let mut narrowed_passes = 0;
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let sandbox = project();
        let command = ["bash runner.sh", "bash runner.sh -x"][rng.usize(..2)];
        let mut files = BTreeMap::from(TESTS.map(|test| (test, "passes")));
        // Each test reads only its own file.
        let mut passed = HashSet::new();

        for number in 0..6 {
            if rng.u8(..3) == 0 {
                let (test, outcome) = (TESTS[rng.usize(..3)], IN_FILES[rng.usize(..8)]);
                sandbox.write(&format!("tests/{test}"), format!("{outcome} {number}\n"));
                files.insert(test, outcome);
                passed.remove(test);
            }

            let mut plan = String::new();
            for (attempt, test) in (1..=3).flat_map(|attempt| TESTS.map(|test| (attempt, test))) {
                if rng.u8(..3) == 0 {
                    plan += &format!("{attempt} {test} {}\n", BY_CHANCE[rng.usize(..5)]);
                }
            }

            let (ran, runs) = job(&sandbox, &plan, "", command);
            let passes = runs.iter().filter_map(|run| run.strip_suffix(" passes"));
            passed.extend(passes.map(str::to_owned));
            if ran.status != 0 {
                ran.exits(1);
                continue;
            }

            let is_settled = |test: &&str| passed.contains(*test) || files[test] == "skips";
            assert!(
                TESTS.iter().all(is_settled),
                "seed {seed}, job {number}: {runs:?}"
            );
            narrowed_passes += usize::from(ran.stderr.contains(" of `test`"));
        }
    }
    assert!(narrowed_passes > 0, "no job went on from an earlier one");
}
