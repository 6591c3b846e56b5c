//! The pipelines that a new user meets first.

use crate::common::{Sandbox, follow_guide};

const EVERY_KEY: &str = r#"
description = "The notes get written on the second try"
fixture = "skills"
setup = "git tag before"
inputs = ["agents/**"]
tools = ["awk"]
env = { MODE = "strict" }
pass-env = ["CI"]
secret-env = ["API_TOKEN"]
timeout = "60s"

[retry]
extra-attempts = 2
on = ["coding_cli.timeout", "net.reset"]
backoff = "10ms"

[[classify]]
exit = 75
output = "connection reset"
code = "net.reset"

[[phase]]
id = "execution"
max-failures = 5
max-runtime = "10m"

[[phase.task]]
id = "write-notes"
timeout = "5m"
run = '''
if [ "$SAMRUN_ATTEMPT" = 1 ]; then echo "connection reset"; exit 75; fi
echo notes > notes.md
'''

[expect]
outcome = "completed"
attempts = { write-notes = 2 }
check = "test -s notes.md"
"#;

#[test]
fn one_file_is_rehearsed_and_then_applied() {
    let root = Sandbox::repo();
    root.write("scenarios/notes.toml", EVERY_KEY)
        .write("fixtures/skills/README.md", "skills\n");
    root.write("agents/writer.md", "Write the notes.\n");
    let unit = root.json(&["run"]).exits(0).unit("notes");
    assert_eq!(
        (&unit["status"], &unit["retries"]),
        (&"passed".into(), &1.into())
    );
    root.run(&["apply", "scenarios/notes.toml"]).exits(0);
    assert_eq!(
        (root.committed(), root.sh("git tag")),
        ("write-notes".into(), "".into())
    );
}

#[test]
fn the_sam_template_passes_run_and_apply() {
    let root = Sandbox::repo();
    root.sh("samrun init --sam");
    assert_eq!(root.json(&["run"]).exits(0).unit("sam")["status"], "passed");
    root.run(&["apply", "scenarios/sam.toml"]).exits(0);
    assert_eq!(
        root.sh("git rev-list --count HEAD; git ls-files src"),
        "10\nsrc/farewell.txt\nsrc/greeting.txt"
    );
}

#[test]
fn the_sam_template_retries_an_overload_and_no_denial() {
    let root = Sandbox::new();
    root.sh("samrun init --sam");
    let pipeline = root.read("scenarios/sam.toml") + "\n[retry]\nbackoff = '1ms'\n";
    root.write("scenarios/sam.toml", pipeline);
    for (agent, code, attempts) in [
        ("echo 'Invalid API key'; exit 1", "agent.auth", 1),
        ("echo 'Usage limit reached'; exit 1", "agent.quota", 1),
        ("echo 'I need permission to write'", "agent.permission", 1),
        (
            "echo 'Overloaded'; exit 1",
            "coding_cli.generation_failed",
            3,
        ),
    ] {
        let ran = root
            .write("agents/scripted.sh", agent)
            .json(&["run"])
            .exits(1);
        assert_eq!(
            (
                ran.unit("sam")["code"].as_str(),
                ran.events("attempt").len()
            ),
            (Some(code), attempts)
        );
    }
}

#[test]
fn the_pipelines_guide_works_as_written() {
    follow_guide("docs/pipelines.md")
        .says("rolled-back")
        .says("reused");
}

#[test]
fn the_stages_guide_works_as_written() {
    follow_guide("docs/stages.md").says("completed");
}

#[test]
fn the_agents_guide_works_as_written() {
    follow_guide("docs/agents.md")
        .says("paused")
        .says("Credit balance is too low")
        .says("completed");
}

#[test]
fn the_plans_guide_works_as_written() {
    follow_guide("docs/plans.md")
        .says("verify: grep hello greeting.txt")
        .says("not verified: 1 verification step");
}
