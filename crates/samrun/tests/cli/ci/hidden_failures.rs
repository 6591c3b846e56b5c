//! Failures that something else could cover up.

use crate::common::Sandbox;

#[test]
fn a_failed_run_further_down_stays_in_a_shared_junit_file_until_it_passes() {
    let sandbox = Sandbox::repo();
    let scenario = |script: &str| format!("[[step]]\nrun = '{script}'");
    let run = ["run", "--root", "sub", "--junit", "../junit.xml"];
    let exec = ["exec", "--junit", "../junit.xml", "true"];

    sandbox.write("sub/scenarios/inner.toml", scenario("false"));
    sandbox.run(&run).exits(1);
    sandbox.run(&exec).exits(0);
    assert_eq!(sandbox.read("../junit.xml").matches("<failure").count(), 1);
    assert_eq!(sandbox.sh("git status --porcelain -- _build"), "");

    sandbox.write("sub/scenarios/inner.toml", scenario("true"));
    sandbox.run(&run).exits(0);
    sandbox.run(&exec).exits(0);
    assert!(!sandbox.read("../junit.xml").contains("<failure"));
}

#[test]
fn a_search_of_a_missing_file_is_no_test_that_held() {
    let sandbox = Sandbox::repo();
    sandbox.write("notes", "good\n");
    sandbox.sh("git add .");

    for (command, status) in [
        ("! grep bad typo", 1),
        ("! echo bad | grep -f - typo", 1),
        ("test -z \"$(grep bad typo)\"", 1),
        ("! cmp notes typo", 1),
        ("! grep bad notes", 0),
        ("! grep -s bad optional", 0),
        ("grep good optional || grep good notes", 0),
    ] {
        sandbox.write("samrun.toml", format!("gate.commands = ['{command}']"));
        sandbox.run(&["gate"]).exits(status);
    }
}
