//! What a failed phase's bundle must not hold.

use super::support::{BUNDLE, pipeline};
use crate::common::Sandbox;

#[test]
fn a_bundle_has_no_history_and_no_ignored_file() {
    let sandbox = Sandbox::repo();
    sandbox.sh("echo private-old > old; git add .; git commit -qm private-subject; git rm -q old
        printf '.env\n*.log\n' > .gitignore; echo private-env > .env; echo tracked > kept.log
        git add -f .gitignore kept.log; git commit -qm ignore
        echo own > .git/info/exclude; echo private-own > own
        git init -q inner; echo key > inner/.git/info/exclude; echo private-key > inner/key; touch inner/code");
    sandbox.write("../more", "private-more\n");

    let first = "cp ../more new.log; cp .env copy; echo 1 > one";
    let second = "rm .gitignore; cat ../more | tee -a .env >> new.log; exit 1";
    let text = pipeline("", &[("first", first), ("second", second)]);
    sandbox.fail_and_replay(&text, "rolled-back");

    let listed = sandbox.run(&["phase", "bundle", "--out", BUNDLE]).exits(0);
    insta::assert_snapshot!(listed.stdout, @r"
    the phase `work` of `pipeline`, which ended as rolled-back
    the tree at its start: 4 files
      .gitignore
      README.md
      inner/code
      kept.log
    attempt 1 of `first`, with its output: exited with status 0 (committed)
      one
      left out: 1 ignored file that it changed
      left out: copy: a copy of an ignored file
    attempt 1 of `second`, with its output: exited with status 1 (task.failed)
      .gitignore (removed)
      left out: 2 ignored files that it changed
    it holds no history, no ignored file and no value of `secret-env`
    wrote ../failure.tar.gz; `samrun replay ../failure.tar.gz` plays it
    ");
    assert!(!sandbox.unpack().contains(".git/"));
    sandbox.try_sh("grep -r private- ../unpacked").exits(1);
}

#[test]
fn a_secret_is_masked_everywhere_though_it_is_not_set_when_the_bundle_is_written() {
    let sandbox = Sandbox::repo();
    sandbox.sh("echo key=hunter2 > config; touch hunter2.pem; git add .; git commit -qm config");

    let leak = r#"echo "got $TOKEN"; printf '\0%s' "$TOKEN" > binary; echo 1 > "to-$TOKEN"
        ln -s "$TOKEN" link; rm hunter2.pem; echo "$TOKEN" | tee "$SAMRUN_ERROR_FILE" > "$SAMRUN_MESSAGE_FILE""#;
    let keys = "secret-env = ['TOKEN']\ngate.commands = ['echo \"gate $TOKEN\"; false # hunter2']";
    sandbox.write("../pipeline.toml", pipeline(keys, &[("leak", leak)]));
    let applied = sandbox.try_sh("TOKEN=hunter2 samrun apply ../pipeline.toml");
    applied.exits(1);

    sandbox.run(&["phase", "bundle", "--out", BUNDLE]).exits(0);
    let raw = sandbox.sh(&format!("gzip -dc {BUNDLE}"));
    assert!(!raw.contains("hunter2") && raw.contains("key=***"));
    let played = sandbox.colleague().run(&["replay", BUNDLE]);
    played.exits(1).says("got ***").says("gate ***");
}
