//! The state oracle, refusals and hazards.

use super::support::text;
use crate::common::{Sandbox, say_skipped};
use insta::assert_snapshot;
use serde_json::Value;

/// What starts a fixture's script, for each kind of repository that this git can make.
pub(super) fn formats() -> Vec<&'static str> {
    let newest = "export GIT_DEFAULT_REF_FORMAT=reftable GIT_DEFAULT_HASH=sha256
                  rm -rf .git; git init -q -b main; git commit -q --allow-empty -m first
                  git config gc.auto 0; mkdir -p .git/hooks .git/info\n";
    if Sandbox::new()
        .try_sh("git init --ref-format=reftable")
        .status
        == 0
    {
        return vec!["", newest];
    }
    say_skipped("this git has no reftable");
    vec![""]
}

/// `aspect path: detail` for each difference of a unit's failure.
fn differences(unit: &Value) -> Vec<(String, &Value)> {
    let all = unit["failure"]["differences"]
        .as_array()
        .into_iter()
        .flatten();
    all.map(|one| {
        let [aspect, path, detail] = ["aspect", "path", "detail"].map(|key| text(&one[key]));
        (format!("{aspect} {path}: {detail}"), one)
    })
    .collect()
}

#[test]
fn each_aspect_is_compared_and_losses_are_traced() {
    formats().into_iter().for_each(compare_each_aspect);
}

/// Whether `damage` shows as a difference whose line starts and ends so.
fn compare_each_aspect(format: &str) {
    const LOST: &str = "is lost";
    const KEPT: &str = "under a ref";
    let cases = [
        ("rm tracked", "", Some(("files tracked:", KEPT))),
        ("rm draft", "", Some(("files draft:", LOST))),
        ("mv draft moved", "", Some(("files draft:", "in moved"))),
        ("git stash push -uq", "", Some(("files draft:", KEPT))),
        ("rm ignored", "", Some(("files ignored:", LOST))),
        (
            "mkdir empty",
            "",
            Some(("files empty:", "a new folder is left")),
        ),
        ("ln -sf draft link", "", Some(("files link:", LOST))),
        (
            "chmod +x draft",
            "compare = ['files']",
            Some(("files draft:", "is 755")),
        ),
        ("chmod 600 draft", "", Some(("modes draft:", "is 600"))),
        ("chmod 600 draft", "compare = ['files']", None),
        (
            "chmod 600 draft; echo >>draft",
            "compare = ['modes']",
            Some(("modes draft:", "is 600")),
        ),
        ("echo >>draft", "compare = ['modes']", None),
        (
            "git checkout -qb other",
            "",
            Some(("head branch:", "refs/heads/other")),
        ),
        (
            "git commit -q --amend -m other",
            "",
            Some(("head commit:", LOST)),
        ),
        (
            "git bisect start",
            "",
            Some(("head operation in progress:", "BISECT_START")),
        ),
        (
            "git update-ref CHERRY_PICK_HEAD HEAD",
            "",
            Some(("head operation in progress:", "CHERRY_PICK_HEAD")),
        ),
        (
            "git update-ref REVERT_HEAD $(git commit-tree -m gone HEAD^{tree}); git prune",
            "",
            Some(("head operation in progress:", "REVERT_HEAD")),
        ),
        (
            "git add draft; rm draft",
            "",
            Some(("files draft:", "in the index")),
        ),
        ("rm -r .git/objects/??", "", Some(("head commit:", LOST))),
        ("rm -rf .git", "compare = ['files']", None),
        ("git pack-refs --all", "", None),
        ("git add staged", "", Some(("index staged:", LOST))),
        (
            "git add -N draft",
            "",
            Some(("index draft:", "intent-to-add")),
        ),
        (
            "git update-index --assume-unchanged tracked",
            "",
            Some(("index tracked:", "0")),
        ),
        ("git stash drop", "", Some(("stash On main: mine:", LOST))),
        ("git tag -d v1", "", Some(("refs refs/tags/v1:", KEPT))),
        ("git config a.b c", "", Some(("config a.b:", "is c"))),
        ("git config a.b c", "compare = ['files', 'head']", None),
        (
            "git branch new; touch tracked; git status; git gc -q",
            "",
            None,
        ),
        (
            "mkdir -p logs/a; touch logs/a/b; git add logs; rm draft",
            "except = ['logs/a/b', 'dr*']",
            None,
        ),
        (
            "mkdir logs; touch logs/a logs/b",
            "except = ['logs/a']",
            Some(("files logs/b:", "is left")),
        ),
    ];
    let root = Sandbox::new();
    root.write(
        "fixtures/f.sh",
        format.to_owned() + "git tag v1; echo 1 >tracked; echo ignored >.gitignore; git add .; git commit -qm one
         echo 2 >tracked; git stash push -qm mine; git commit -q --allow-empty -m two
         echo 3 >staged; git add staged; echo 4 >staged; echo 5 >draft; echo 6 >ignored; ln -s tracked link",
    );
    for (at, (damage, keys, _)) in cases.iter().enumerate() {
        let steps = format!("[[step]]\nsnapshot = 's'\n[[step]]\nrun = '{damage}'");
        root.scenario(
            &at.to_string(),
            format!("fixture = 'f'\n{steps}\n[expect]\nsame-as = 's'\n{keys}"),
        );
    }
    let ran = root.json(&["run"]).exits(1);
    for (at, (damage, _, expected)) in cases.into_iter().enumerate() {
        let unit = ran.unit(&at.to_string());
        let Some((start, end)) = expected else {
            assert_eq!(unit["status"], "passed", "{damage}: {unit}");
            continue;
        };
        let found = differences(&unit).iter().any(|(line, one)| {
            line.starts_with(start) && line.ends_with(end) && one["lost"] == (end == LOST)
        });
        assert!(found, "{format}{damage}: {}", unit["failure"]);
    }
}

#[test]
fn only_what_git_keeps_nowhere_is_lost() {
    for format in formats() {
        trace_what_git_keeps(format);
    }
}

fn trace_what_git_keeps(format: &str) {
    const FIXTURE: &str = "
        echo base >notes; git add .; git commit -qm base
        git checkout -qb side; echo side >notes; git commit -qam side; git checkout -q -
        git init -q ../library; (cd ../library; echo code >code; git add .; git commit -qm code)
        git -c protocol.file.allow=always submodule -q add \"$PWD/../library\" deps/lib
        echo main >notes; echo old >edited; git add .; git commit -qm main
        echo mine >edited; echo draft >deps/lib/draft; echo planned >planned";
    // The damage, the path that it takes, and where that is now.
    let cases = [
        (
            "rm deps/lib/code",
            "deps/lib/code",
            "under a ref of .git/modules/deps/lib",
        ),
        (
            "rm -rf deps",
            "deps/lib/code",
            "under a ref of .git/modules/deps/lib",
        ),
        ("rm -rf deps", "deps/lib/draft", "is lost"),
        ("rm -rf deps .git/modules", "deps/lib/code", "is lost"),
        ("rm -rf deps .git/modules", "deps/lib/.git", "is lost"),
        (
            "cd deps/lib; git stash -q -u; echo >code; git stash -q",
            "deps/lib/draft",
            "under a ref of .git/modules/deps/lib",
        ),
        (
            "cd deps/lib; git add draft; rm draft",
            "deps/lib/draft",
            "in the index of .git/modules/deps/lib",
        ),
        (
            "git clone -q ../library inner; mv planned inner; cd inner; git add .; git commit -qm x; rm planned",
            "planned",
            "under a ref of inner/.git",
        ),
        (
            "git worktree add -q ../linked; mv planned ../linked; cd ../linked; git add .; rm planned",
            "planned",
            "in the index of .git/worktrees/linked",
        ),
        (
            "git rebase --merge --autostash side || true",
            "edited",
            "in a pending autostash",
        ),
        (
            "git -c rebase.backend=apply rebase --autostash side || true",
            "edited",
            "in a pending autostash",
        ),
        (
            "git update-ref MERGE_AUTOSTASH $(git stash create); git checkout -q edited",
            "edited",
            "in a pending autostash",
        ),
        (
            "git rebase --merge --autostash side || rm -r .git/rebase-merge",
            "edited",
            "is lost",
        ),
        (
            "git checkout -q --detach; git add edited; git commit -qm x; git rebase side || true",
            "edited",
            "kept by an unfinished operation",
        ),
    ];

    let root = Sandbox::new();
    root.write("fixtures/f.sh", format!("{format}{FIXTURE}"));
    for (at, (damage, ..)) in cases.iter().enumerate() {
        let steps = format!("[[step]]\nsnapshot = 's'\n[[step]]\nrun = '{damage}'");
        root.scenario(
            &at.to_string(),
            format!("fixture = 'f'\n{steps}\n[expect]\nsame-as = 's'"),
        );
    }

    let ran = root.json(&["run"]).exits(1);
    for (at, (damage, path, place)) in cases.into_iter().enumerate() {
        let unit = ran.unit(&at.to_string());
        let found = differences(&unit).iter().any(|(line, one)| {
            line.starts_with(&format!("files {path}:"))
                && line.ends_with(place)
                && one["lost"] == (place == "is lost")
        });
        assert!(found, "{format}{damage}: {}", unit["failure"]);
    }
}

#[test]
fn an_index_entry_with_no_content_is_no_loss() {
    let root = Sandbox::new();
    root.scenario(
        "a",
        "setup = 'echo x >planned; git add -N planned; \
         git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,lib'\n\
         [[step]]\nsnapshot = 's'\n[[step]]\nrun = 'git reset -q'\n[expect]\nsame-as = 's'",
    );

    let unit = root.json(&["run"]).exits(1).unit("a");
    let differences = differences(&unit);
    assert_eq!(differences.len(), 2, "{unit}");
    assert!(
        differences.iter().all(|(_, one)| one["lost"] != true),
        "{unit}"
    );
}

#[test]
fn a_loss_says_whether_the_procedure_destroyed_it() {
    let root = Sandbox::new();
    root.write(
        "fixtures/hazards/own.toml",
        "description = 'x'\ntier = 'T-2'\n\
         before = 'put deleted 1; put left 2; put committed 3; put staged 4'\n\
         during = 'commit_paths phase committed; git add staged; rm deleted committed staged'",
    );
    root.write(
        "R.md",
        "# Undo\n```sh\ngit reset -q --hard HEAD~1\ngit clean -qfd\n```\n",
    );
    root.scenario(
        "a",
        "hazards = ['own']\nexpect.same-as = 's'\n\
         step = [{ hazard = 'before' }, { snapshot = 's' }, { hazard = 'during' }, { doc = 'R.md#undo' }]",
    );

    let unit = root.json(&["run"]).exits(1).unit("a::own");
    let losses: Vec<_> = differences(&unit)
        .iter()
        .map(|(_, one)| {
            format!(
                "{} {} {}",
                text(&one["path"]),
                one["lost"],
                one["destroyed"]
            )
        })
        .collect();
    let expected = [
        "committed true true",
        "deleted true false",
        "left true true",
        "staged true true",
    ];
    assert_eq!(losses, expected);
}

/// Whether a procedure that does this and exits 1 has changed something, and the path that says so.
#[test]
fn nothing_changed_covers_the_git_directory_and_the_remotes() {
    let cases = [
        ("git branch new", Some(".git/refs/heads/new")),
        ("git update-ref refs/keep/x HEAD", Some(".git/refs/keep/x")),
        ("git notes add -m x", Some(".git/refs/notes/commits")),
        (
            "git update-ref -d refs/remotes/origin/main",
            Some(".git/refs/remotes/origin/main"),
        ),
        ("git update-ref ORIG_HEAD HEAD~1", Some(".git/ORIG_HEAD")),
        (
            "git reflog expire --expire=now --all",
            Some(".git/refs/heads/main"),
        ),
        ("rm .git/hooks/mine", Some(".git/hooks/mine")),
        ("chmod +x .git/hooks/mine", Some(".git/hooks/mine")),
        ("echo x >>.git/info/exclude", Some(".git/info/exclude")),
        ("touch .git/index.lock", Some(".git/index.lock")),
        ("git prune", Some(".git/objects")),
        (
            "git push -qf ../origin.git HEAD~1:main",
            Some("../origin.git/refs/heads/main"),
        ),
        (
            "git -C ../origin.git config a.b c",
            Some("../origin.git/config"),
        ),
        ("rm -rf ../origin.git", Some("../origin.git")),
        ("git clone -q --bare . ../new.git", Some("../new.git")),
        ("touch ../linked/new", Some("../linked/new")),
        (
            "git -C ../linked rm -q --cached a",
            Some(".git/worktrees/linked/index"),
        ),
        ("git -C inner tag new", Some("inner/.git/refs/tags/new")),
        ("rm ../backup", Some("../backup")),
        (
            "touch a ../linked/a; git status; git -C ../linked status",
            None,
        ),
        (
            "git fetch -q . main; git hash-object -w --stdin <<<new",
            None,
        ),
        ("git status >../said; touch $HOME/x $TMPDIR/x", None),
        ("git update-ref --create-reflog refs/allowed/x HEAD", None),
    ];
    let fixture = "echo a >a; git add a; git commit -qm a; git hash-object -w --stdin <<<dangling
        git init -q --bare ../origin.git; git remote add origin ../origin.git; git push -q origin main
        git worktree add -q ../linked; git clone -q . inner; touch .git/hooks/mine ../backup";

    for format in formats() {
        let root = Sandbox::new();
        root.write("fixtures/f.sh", format!("{format}{fixture}"));
        for (at, (script, _)) in cases.iter().enumerate() {
            let steps = format!(
                "step = [{{ hazard = 'before' }}, {{ snapshot = 's' }}, {{ run = '{script}; exit 1' }}]"
            );
            let keys = "fixture = 'f'\nhazards = ['clean']\nrefuses = 'all'";
            let expect = "expect = { same-as = 's', except = ['.git/refs/allowed/**'] }";
            root.scenario(&at.to_string(), format!("{keys}\n{steps}\n{expect}"));
        }

        let ran = root.json(&["run"]).exits(1);
        for (at, (script, path)) in cases.into_iter().enumerate() {
            let unit = ran.unit(&format!("{at}::clean"));
            let as_expected = match path {
                Some(path) => differences(&unit)
                    .iter()
                    .any(|(_, one)| text(&one["path"]).starts_with(path)),
                None => unit["recovery"] == "refused",
            };
            assert!(as_expected, "{format}{script}: {unit}");
        }
    }
}

#[test]
fn a_refusal_exits_non_zero_and_changes_nothing() {
    const HANG: &str = "sleep 600";
    let root = Sandbox::new();
    root.write(
        "fixtures/hazards/own.toml",
        "description = 'My own'\ntier = 'T-3'\nbefore = 'echo x >mine'",
    );
    let cases = [
        ("refuses = ['T-3']", "false", Some("refused")),
        (
            "refuses = ['own']",
            "touch STATE.md; false",
            Some("refused"),
        ),
        ("refuses = ['own']", "true", None),
        ("refuses = ['own']", "rm mine; false", None),
        ("refuses = ['own']", "kill -9 $$", None),
        ("refuses = ['own']", HANG, None),
        ("may-refuse = ['own']", "false", Some("refused")),
        ("may-refuse = ['own']", "test -s mine", Some("restored")),
        ("may-refuse = ['T-2']", "false", None),
    ];
    for (at, (keys, script, _)) in cases.iter().enumerate() {
        let limit = if *script == HANG { "50ms" } else { "10m" };
        let steps = format!(
            "step = [{{ hazard = 'before' }}, {{ snapshot = 's' }}, \
                     {{ run = '{script}', timeout = '{limit}' }}]"
        );
        let expect = "expect = { same-as = 's', except = ['STATE.md'] }";
        root.scenario(
            &at.to_string(),
            format!("hazards = ['own']\n{keys}\n{steps}\n{expect}"),
        );
    }
    let ran = root.json(&["run"]).exits(1);
    for (at, (keys, script, recovery)) in cases.into_iter().enumerate() {
        let unit = ran.unit(&format!("{at}::own"));
        assert_eq!(
            (unit["recovery"].as_str(), unit["status"] == "failed"),
            (recovery, recovery.is_none()),
            "{keys}: {script}"
        );
    }
    root.run(&["run", "0", "7"])
        .exits(0)
        .says("2 resumed")
        .says("hazards: 1 restored, 1 refused");
    let printed = root.run(&["list", "--hazards", "own"]).exits(0);
    assert_snapshot!(printed.transcript(), @"own                  T-3       My own");
}

#[test]
fn reports_list_the_hazards_left_out() {
    let root = Sandbox::new();
    root.scenario(
        "a",
        "hazards = ['clean', 'staged']\nexcept-hazards.staged = 'not yet'\n[[step]]\nhazard = 'before'",
    );
    assert_snapshot!(root.run(&["run"]).exits(0).transcript(), @r"
    passed  a::clean ([SECONDS])

    left out: staged in scenarios/a.toml: not yet
    hazards: 1 restored, 0 refused
    ok: 1 unit, 1 passed in [SECONDS]
    ");

    assert_eq!(
        root.json(&["run"]).events("excepted")[0]["hazard"],
        "staged"
    );
    root.run(&["report", "--out", "report.html"]).exits(0);
    assert!(root.read("report.html").contains("not yet"));
}

/// There `CHERRY_PICK_HEAD` and `REVERT_HEAD` are not files.
#[test]
fn the_appendix_refuses_a_stopped_operation_under_reftable() {
    if formats().len() == 1 {
        return;
    }
    let root = Sandbox::new();
    root.sh(&format!(
        "here=$PWD; cd {}; tar c docs/appendix-b.md fixtures scenarios/appendix/cleared | tar x -C \"$here\"",
        samrun_core::text::shell_quote(&crate::common::project().to_string_lossy())
    ));
    let formats = "export GIT_DEFAULT_REF_FORMAT=reftable GIT_DEFAULT_HASH=sha256";
    let git = root.other_git("new", "3.0.0", formats);

    let ran = root.run(&["run", "cherry-pick", "revert", "--git", &git]);
    ran.exits(0).says("2 passed");
}
