//! What the guard does to a command's output, and what it must leave alone.

use crate::common::Sandbox;

const LOGS: &str = "cat _build/samrun/runs/*/*.log";

#[test]
fn exec_passes_output_through_whole_and_logs_it_masked() {
    let sandbox = Sandbox::repo();
    let script =
        "echo $API_TOKEN https://ci:pw@host; echo ::add-mask::minted; echo minted $USE_TOKEN";
    sandbox.write("print.sh", script);

    let passed = sandbox.sh("API_TOKEN=hunter2 USE_TOKEN=true samrun exec -- sh print.sh");
    assert!(passed.contains("hunter2 https://ci:pw@host\n::add-mask::minted\nminted true"));
    let log = sandbox.sh(LOGS);
    assert!(
        log.contains("*** https://ci:***@host\n::add-mask::***\n*** true"),
        "{log}"
    );
}

#[test]
fn a_declared_value_is_masked_line_by_line_in_what_exec_passes_through() {
    let sandbox = Sandbox::repo();
    let passed = sandbox.sh(
        r#"PEM=$(printf 'first-line\nsecond-line') samrun exec --secret-env PEM -- \
            sh -c 'echo "$PEM" | sed "s/^/> /"; echo x://u:pw@h'"#,
    );
    assert!(passed.contains("> ***\n> ***\nx://u:pw@h"), "{passed}");
}

#[test]
fn a_later_command_of_the_job_masks_an_announced_value_that_is_stored_nowhere() {
    let sandbox = Sandbox::repo();
    sandbox.sh(r#"export RUNNER_TEMP=$TMPDIR
        samrun exec -- sh -c 'echo ::add-mask::mint$((6*7))'
        samrun exec -- sh -c 'printf "got mi"; sleep 0.1; echo "${1#mi}."' sh mint42
        samrun exec -- sh -c 'printf ci:mint$((6*7)) | base64'"#);

    assert!(sandbox.sh(LOGS).contains("Y2k6***"));
    assert!(sandbox.sh(LOGS).contains("got ***."));
    sandbox.try_sh("grep -r mint42 . $TMPDIR").exits(1);
}

#[test]
fn github_still_learns_what_a_task_announces() {
    let sandbox = Sandbox::repo();
    let task = "{ id = 't', run = 'echo ::add-mask::mint$((6*7)); exit 1' }";
    sandbox.write(
        "../p.toml",
        format!("phase = [{{ id = 'p', task = [{task}] }}]"),
    );

    let applied = sandbox.try_sh("GITHUB_ACTIONS=true samrun apply ../p.toml");
    applied.exits(1).says("\n::add-mask::mint42\n");
    sandbox.try_sh("grep -r mint42 .").exits(1);
}

#[test]
fn a_pattern_judges_the_output_as_it_was_printed() {
    let sandbox = Sandbox::new();
    for (name, pattern) in [("printed", "ci:pw@"), ("masked", r"ci:\*")] {
        let step = format!("[[step]]\nrun = 'echo; echo https://ci:pw@host'\noutput = '{pattern}'");
        sandbox.write(&format!("scenarios/{name}.toml"), step);
    }

    let ran = sandbox.json(&["run"]).exits(1);
    assert_eq!(ran.unit("printed")["status"], "passed");
    assert_eq!(ran.unit("masked")["status"], "failed");
}

#[test]
fn a_command_with_another_password_is_not_resumed() {
    let sandbox = Sandbox::repo();
    sandbox.write("login.sh", "test $1 = https://ci:right@host");
    let login = |url| sandbox.run(&["exec", "--name", "login", "--", "sh", "login.sh", url]);

    login("https://ci:right@host").exits(0);
    let why = sandbox.run(&["checkpoint", "why", "login"]);
    why.says("would be resumed");
    login("https://ci:wrong@host").exits(1);
}

#[test]
fn a_value_in_base64_is_in_no_log_report_or_bundle() {
    let sandbox = Sandbox::repo();
    let script = r#"for user in '' a ab; do echo "got $(printf %s "$user$API_TOKEN" | base64 | tr -d '\n')"; done
        echo "got $(printf %s "$API_TOKEN" | base64)"; false"#;
    sandbox.write("print.sh", script);

    let token = "hunter2".repeat(12);
    let exec = format!("API_TOKEN={token} samrun exec --junit ../junit.xml -- sh print.sh");
    sandbox.try_sh(&exec).exits(1);
    for read in [
        LOGS,
        "cat ../junit.xml",
        "gzip -dc _build/samrun/runs/*/*.tar.gz | tr -cd '\\n -~'",
    ] {
        let written = sandbox.sh(read);
        let masked = "got ***\ngot YW***g==\ngot YWJ***I=\ngot ***\n";
        assert!(written.contains(masked), "{read}: {written}");
    }
}
