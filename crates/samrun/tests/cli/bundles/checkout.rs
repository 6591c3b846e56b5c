//! The bundle of a failed `exec`, and of a unit with `checkout = true`.

use super::support::BUNDLE;
use crate::common::{Ran, Sandbox, project};
use insta::assert_snapshot;

/// Fails unless `notes` says "fine".
const LINT: &str =
    "samrun exec -- sh -c 'echo \"linted in $(basename \"$(pwd)\")\"; grep fine notes'";

/// A repository with `notes`, and its clone at `$OUTSIDE/clone`.
fn cloned() -> Sandbox {
    let sandbox = Sandbox::repo();
    sandbox.sh(
        "echo fine > notes; echo .env > .gitignore; git add .; git commit -qm notes
        git clone -q . ../clone",
    );
    sandbox
}

/// Runs a script that must fail, and copies the one bundle that it leaves.
#[track_caller]
fn keep_bundle(sandbox: &Sandbox, script: &str) {
    sandbox.try_sh(script).exits(1);
    sandbox.sh(&format!("cp _build/samrun/runs/*/*.samrun.tar.gz {BUNDLE}"));
}

fn replay_in_clone(sandbox: &Sandbox, flags: &str) -> Ran {
    sandbox.try_sh(&format!("cd ../clone; samrun replay {BUNDLE} {flags}"))
}

#[test]
fn the_printed_command_works_on_the_artifact_in_another_clone() {
    let sandbox = cloned();
    sandbox.sh("mkdir sub; echo broken > sub/notes; git add .; git commit -qm sub; git -C ../clone pull -q");
    let failed = sandbox.try_sh(&format!("cd sub; {LINT} 2>&1")).exits(1);
    let printed = failed.stdout.split_once("samrun replay ").unwrap().1;
    let path = printed.lines().next().unwrap();

    sandbox.sh("cp -R _build ../clone; rm -r sub _build");
    let replayed = sandbox.try_sh(&format!("cd ../clone/sub; samrun replay {path}"));
    assert_snapshot!(replayed.exits(1).transcript(), @r#"
    [samrun] $ sh -c 'echo "linted in $(basename "$(pwd)")"; grep fine notes'
    linted in sub
    [samrun] attempt 1 failed with step.failed: the command exited with status 1
    [samrun] failed with step.failed: the command exited with status 1
    failed  sh -c 'echo "linted in $(basename "$(pwd)")"; grep fine notes' ([SECONDS])
      step.failed: the command exited with status 1
      command:
        | sh -c 'echo "linted in $(basename "$(pwd)")"; grep fine notes'
    no file differs from the recording, which was made at [ID]
    "#);
}

#[test]
fn a_command_that_failed_here_is_replayed_by_its_name() {
    let sandbox = cloned();
    keep_bundle(&sandbox, "samrun exec --name lint -- grep better notes");
    sandbox.run(&["replay", "lint"]).exits(1);

    let fixed = sandbox.write("notes", "better").run(&["replay", "lint"]);
    assert_snapshot!(fixed.exits(0).transcript(), @r"
    [samrun] $ grep better notes
    better
    passed  lint ([SECONDS])
    the files here differ from the recording, which was made at [ID]:
      changed notes
    `--into DIR` makes a new clone with the recorded files
    ");

    sandbox.run(&["replay", "other"]).exits(2);
}

#[test]
fn replay_names_what_differs_and_changes_none_of_it() {
    let sandbox = cloned();
    sandbox.sh("echo broken > notes; rm README.md; touch new");
    keep_bundle(&sandbox, LINT);
    sandbox.write("../clone/notes", "fine, and mine\n");

    let replayed = replay_in_clone(&sandbox, "--format json").exits(0);
    let differences = replayed.events("difference").into_iter();
    let differences: Vec<_> = differences.map(|it| it.to_string()).collect();
    assert_snapshot!(differences.join("\n"), @r#"
    {"event":"difference","path":"README.md","change":"added"}
    {"event":"difference","path":"new","change":"removed"}
    {"event":"difference","path":"notes","change":"changed"}
    "#);

    let again = replay_in_clone(&sandbox, "--into ../again");
    assert_snapshot!(again.exits(1).transcript(), @r#"
    [samrun] $ sh -c 'echo "linted in $(basename "$(pwd)")"; grep fine notes'
    linted in repo
    [samrun] attempt 1 failed with step.failed: the command exited with status 1
    [samrun] failed with step.failed: the command exited with status 1
    failed  sh -c 'echo "linted in $(basename "$(pwd)")"; grep fine notes' ([SECONDS])
      step.failed: the command exited with status 1
      command:
        | sh -c 'echo "linted in $(basename "$(pwd)")"; grep fine notes'
    no file differs from the recording, which was made at [ID]
    the repository is at [OUTSIDE]/again/repo
    "#);

    assert_eq!(sandbox.read("../again/repo/notes"), "broken\n");
    replay_in_clone(&sandbox, "--into ../again").exits(2);
    assert_eq!(sandbox.sh("git -C ../clone status --porcelain"), " M notes");
    assert_eq!(sandbox.read("../clone/notes"), "fine, and mine\n");
}

#[test]
fn a_new_clone_gets_every_kind_of_change() {
    let sandbox = cloned();
    sandbox.sh(r#"git init -q ../library; (cd ../library; touch same edited; git add .; git commit -qm one)
        git -c protocol.file.allow=always submodule -q add ../library library
        mkdir folder; touch folder/in tool; ln -s "$OUTSIDE" was-link; git add .; git commit -qm more
        echo 1 > library/edited; chmod +x tool; rm -r folder was-link; ln -s nowhere folder
        mkdir was-link; printf '\0\377' > $'was-link/odd\nname'"#);
    keep_bundle(&sandbox, "samrun exec -- false");
    assert!(!sandbox.unpack().contains("library/same"));

    let again = sandbox.run(&["replay", BUNDLE, "--into", "../again"]);
    assert_snapshot!(again.exits(1).transcript(), @r"
    [samrun] $ false
    [samrun] attempt 1 failed with step.failed: the command exited with status 1
    [samrun] failed with step.failed: the command exited with status 1
    failed  false ([SECONDS])
      step.failed: the command exited with status 1
      command:
        | false
    no file differs from the recording, which was made at [ID]
    the repository is at [OUTSIDE]/again/repo
    ");

    assert!(!sandbox.outside("odd\nname").exists());
}

#[test]
fn it_holds_every_attempts_log_and_nothing_private() {
    let sandbox = cloned();
    sandbox.sh(
        "echo private-env > .env; git add -f .env; git commit -qm oops; git rm -q --cached .env
        echo private-more >> .env; echo key=private-token > config",
    );
    let exec = r#"TOKEN=private-token samrun exec --secret-env TOKEN --retry-exit 9 --extra-attempts 1 \
        --backoff 1ms -- sh -c 'echo "try $SAMRUN_ATTEMPT with $1"; exit 9' sh private-token || exit 1"#;
    keep_bundle(&sandbox, exec);
    assert!(
        !sandbox
            .sh(&format!("gzip -dc {BUNDLE}"))
            .contains("private-")
    );

    let colleague = sandbox.colleague();
    let shown = colleague.run(&["replay", BUNDLE, "--recorded", "--into", "."]);
    let shown = shown.exits(0).says("only the uncommitted files");
    shown.says("try 1 with ***").says("try 2 with ***");
    assert_eq!(colleague.read("repo/config"), "key=***\n");

    let refused = colleague.run(&["replay", BUNDLE]);
    assert_snapshot!(refused.exits(2).transcript(), @r"
    warning: masked in the bundle: a secret, in changed/config
    error: [OUTSIDE]/my prøject is not in a git work tree
    hint: go to a clone of the project; `--recorded` shows the log anywhere
    ");

    let refused = replay_in_clone(&sandbox, "--into ../again");
    assert_snapshot!(refused.exits(2).transcript(), @r"
    warning: masked in the bundle: a secret, in changed/config
    error: this clone lacks the recorded commit [ID]
    hint: get it with `git fetch origin [ID]`
    ");
}

#[test]
fn a_scenario_in_the_checkout_is_replayed_in_the_clone() {
    let sandbox = cloned();
    let scenario = "checkout = true\n[[step]]\nid = 'where'\nrun = 'echo \"in ${PWD##*/}\"'\n\
                    [[step]]\nid = 'lint'\nrun = 'grep fine notes'";
    sandbox
        .write("scenarios/gate.toml", scenario)
        .write("notes", "broken");
    keep_bundle(&sandbox, "samrun run");

    assert_snapshot!(sandbox.run(&["replay", "gate"]).exits(1).transcript(), @r"
    [samrun] step where
    in my prøject
    [samrun] step lint
    [samrun] attempt 1 failed with step.failed: the step `lint` exited with status 1
    [samrun] failed with step.failed: the step `lint` exited with status 1
    failed  gate ([SECONDS])
      scenarios/gate.toml:7: step.failed: the step `lint` exited with status 1
      command:
        | grep fine notes
    ");

    let in_place = replay_in_clone(&sandbox, "").exits(0);
    assert_snapshot!(in_place.transcript(), @r"
    [samrun] step where
    in clone
    [samrun] step lint
    fine
    passed  gate ([SECONDS])
    the files here differ from the recording, which was made at [ID]:
      changed notes
      removed scenarios/gate.toml
    `--into DIR` makes a new clone with the recorded files
    ");

    let stopped = replay_in_clone(&sandbox, "--until lint");
    assert_snapshot!(stopped.exits(0).transcript(), @r"
    [samrun] step where
    in clone
    the files here differ from the recording, which was made at [ID]:
      changed notes
      removed scenarios/gate.toml
    `--into DIR` makes a new clone with the recorded files
    stopped before `lint`
    ");

    let again = replay_in_clone(&sandbox, "--into ../again");
    assert_snapshot!(again.exits(1).transcript(), @r"
    [samrun] step where
    in repo
    [samrun] step lint
    [samrun] attempt 1 failed with step.failed: the step `lint` exited with status 1
    [samrun] failed with step.failed: the step `lint` exited with status 1
    failed  gate ([SECONDS])
      scenarios/gate.toml:7: step.failed: the step `lint` exited with status 1
      command:
        | grep fine notes
    no file differs from the recording, which was made at [ID]
    the repository is at [OUTSIDE]/again/repo
    ");
}

#[test]
fn a_confined_command_cannot_reach_the_users_clone() {
    let sandbox = cloned();
    let wreck = r#"samrun exec -- sh -c 'touch new "$TMPDIR/new" && echo "may $0"; rm "$OUTSIDE/clone/notes"; false' write"#;
    keep_bundle(&sandbox, wreck);
    sandbox.sh("git -C ../clone checkout -q notes");

    let confined = replay_in_clone(&sandbox, "--confine");
    match samrun_sys::process::can_confine() {
        Ok(()) => confined
            .exits(1)
            .says("may write")
            .says("Permission denied"),
        Err(_) => confined.exits(2).says("cannot confine"),
    };
    assert_eq!(sandbox.sh("git -C ../clone status --porcelain"), "");
}

#[test]
fn a_checkout_bundle_of_version_2_opens() {
    let sample = project().join("crates/samrun/tests/cli/bundles/samples/checkout-2.samrun.tar.gz");
    let replayed = Sandbox::repo().run(&["replay", sample.to_str().unwrap()]);
    replayed.exits(1).says("removed notes");
}
