//! Secrets that are typed on a command line, and excluded files that git does not ignore.

use crate::common::Sandbox;

const BUNDLES: &str = "tar xzOf _build/samrun/runs/*/*.tar.gz | tr -cd '[:print:]\\n'";

#[test]
fn a_secret_that_is_typed_in_a_command_is_stored_nowhere() {
    let sandbox = Sandbox::repo();
    let script =
        "DB_PASSWORD=first-4711 true; echo $2; echo Authorization: Bearer x-$((4700+11)); false";
    let command = [
        "exec",
        "--",
        "sh",
        "-c",
        script,
        "sh",
        "--token",
        "other-4711",
    ];
    sandbox.run(&command).exits(1);

    sandbox.try_sh("grep -re '[trx]-4711' _build").exits(1);
    assert!(!sandbox.sh(BUNDLES).contains("-4711"));
}

#[test]
fn a_secret_that_an_agent_types_in_a_command_is_in_no_label() {
    let sandbox = Sandbox::repo();
    sandbox.sh(
        r#"echo '{"hook_event_name": "UserPromptSubmit", "prompt": "Go"}' | samrun hook
        echo x >new
        echo '{"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input":
            {"command": "PGPASSWORD=first-4711 psql; curl -u ci:other-4711 x"}}' | samrun hook"#,
    );

    let log = sandbox.run(&["log", "1"]).exits(0);
    log.says("PGPASSWORD=*** psql; curl -u ci:*** x");
    sandbox.try_sh("grep -re '[tr]-4711' .git").exits(1);
}

#[test]
fn a_secret_in_the_name_of_a_phase_or_a_task_is_stored_nowhere() {
    let sandbox = Sandbox::repo();
    sandbox.sh("export API_TOKEN=key-4711
        samrun phase begin p-$API_TOKEN; echo x >new; samrun phase commit t-$API_TOKEN");

    sandbox.try_sh("grep -r key-4711 .git").exits(1);
}

#[test]
fn a_commands_bundle_holds_no_excluded_file() {
    let sandbox = Sandbox::repo();
    sandbox.write("samrun.toml", "exclude = ['*.key']");
    sandbox.write("deploy.key", "only-copy-4711\n");
    let script = "cp deploy.key copy; echo kept-$((6*7)) >other; false";
    sandbox.run(&["exec", "--", "sh", "-c", script]).exits(1);

    let held = sandbox.sh(BUNDLES);
    assert!(held.contains("kept-42") && held.contains("`exclude` names it"));
    assert!(!held.contains("only-copy"), "{held}");
}
