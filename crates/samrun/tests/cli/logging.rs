//! `-v` and `SAMRUN_LOG`.

use crate::common::Sandbox;

const FLAKY: &str = r#"
retry = { on = ["flaky"], backoff = "1ms" }
classify = [{ exit = 7, code = "flaky" }]
[[step]]
run = 'test "$SAMRUN_ATTEMPT" = 2 || exit 7'
"#;

#[test]
fn the_log_shows_each_process_and_each_decision() {
    let sandbox = Sandbox::new();
    sandbox.write("scenarios/flaky.toml", FLAKY);

    let first = sandbox.run(&["-v", "run"]).exits(0).stderr;
    for line in [
        "run flaky: no pass can be resumed",
        "git --version`",
        "|| exit 7",
        "flaky: attempt 1 failed with flaky: retry",
    ] {
        assert!(first.contains(line), "{line:?} is not in {first}");
    }

    let resumed = "resume flaky: it has a pass with this identity";
    assert!(sandbox.run(&["run", "-v"]).stderr.contains(resumed));
    assert!(!sandbox.run(&["run"]).stderr.contains(resumed));
}
