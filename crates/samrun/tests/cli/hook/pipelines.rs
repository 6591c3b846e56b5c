//! Hooks inside the tasks of `apply`.

use super::{AGENT, points, project};
use crate::common::Sandbox;

/// The second task's first attempt wrecks the tree and is retried. The last runs `ending`.
fn pipeline(isolation: &str, ending: &str) -> Sandbox {
    let repo = project();
    let task = |id: &str, script: &str| {
        format!("[[phase.task]]\nid = '{id}'\nrun = '''\n. \"$HOME/agent\"\n{script}\n'''\n")
    };
    let text = [
        format!("{isolation}\n[retry]\nbackoff = '1ms'\non = ['net.reset']\n"),
        "[[classify]]\nexit = 75\ncode = 'net.reset'\n[[phase]]\nid = 'work'\n".to_owned(),
        task("one", "turn one 'echo x > one'"),
        task(
            "two",
            "[ $SAMRUN_ATTEMPT != 1 ] || { prompt wreck; tool 'rm notes'; exit 75; }
             turn two 'echo x > two'",
        ),
        task("three", &format!("turn three 'echo x > three'; {ending}")),
    ];
    repo.write("../pipeline.toml", text.concat())
        .write("../home/agent", AGENT.replace("$OUTSIDE", "$HOME"));
    repo
}

fn prompts(repo: &Sandbox) -> Vec<String> {
    let points = points(repo);
    let prompts = points
        .iter()
        .filter_map(|it| it.strip_prefix("turn-start "));
    prompts.map(str::to_owned).collect()
}

#[test]
fn a_pipeline_completes_with_hooks_and_their_points_reach_the_users_store() {
    for isolation in ["", "isolation = 'worktree'"] {
        let repo = pipeline(isolation, "true");
        repo.run(&["apply", "../pipeline.toml"]).exits(0);

        let committed = repo.sh("git log --format= --name-only -3 | xargs; git status --porcelain");
        assert_eq!(committed, "three two one");
        assert_eq!(prompts(&repo), ["one", "wreck", "two", "three"]);
    }
}

#[test]
fn a_pipeline_rolls_back_with_hooks_and_a_file_of_any_step_can_be_had() {
    for isolation in ["", "isolation = 'worktree'"] {
        let repo = pipeline(isolation, "exit 1");
        repo.run(&["apply", "../pipeline.toml"])
            .exits(1)
            .says("`three`");
        assert_eq!(repo.sh("git status --porcelain"), "?? STATE.md");

        repo.sh("samrun phase restore 'Bash: echo x > three' -- three; test -e three");
    }
}

#[test]
fn a_rollback_that_is_repeated_after_a_hook_still_knows_that_it_is_done() {
    let repo = project();
    super::play(
        &repo,
        "samrun phase begin work; prompt go; tool 'rm notes'
         samrun phase rollback --reason wrong; stop; samrun phase rollback --reason wrong",
    );
}
