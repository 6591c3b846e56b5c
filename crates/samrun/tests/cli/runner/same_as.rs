//! The state oracle, refusals and hazards.

use super::support::text;
use crate::common::Sandbox;

/// Whether `damage` shows as a difference whose `aspect path: detail` starts and ends so.
#[test]
fn each_aspect_is_compared_and_losses_are_traced() {
    const LOST: &str = "is lost";
    const KEPT: &str = "under a ref";
    let cases = [
        ("rm tracked", "", Some(("files tracked:", KEPT))),
        ("rm draft", "", Some(("files draft:", LOST))),
        ("mv draft moved", "", Some(("files draft:", "in moved"))),
        ("git stash -uq", "", Some(("files draft:", KEPT))),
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
        "git tag v1; echo 1 >tracked; echo ignored >.gitignore; git add .; git commit -qm one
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
        let found = unit["failure"]["differences"]
            .as_array()
            .expect(damage)
            .iter()
            .any(|one| {
                let line = format!(
                    "{} {}: {}",
                    text(&one["aspect"]),
                    text(&one["path"]),
                    text(&one["detail"])
                );
                line.starts_with(start) && line.ends_with(end) && one["lost"] == (end == LOST)
            });
        assert!(found, "{damage}: {}", unit["failure"]);
    }
}

#[test]
fn a_refusal_exits_non_zero_and_changes_nothing() {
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
        ("refuses = ['own']\ntimeout = '2s'", "sleep 60", None),
        ("may-refuse = ['own']", "false", Some("refused")),
        ("may-refuse = ['own']", "test -s mine", Some("restored")),
        ("may-refuse = ['T-2']", "false", None),
    ];
    for (at, (keys, script, _)) in cases.iter().enumerate() {
        let steps = format!(
            "step = [{{ hazard = 'before' }}, {{ snapshot = 's' }}, {{ run = '{script}' }}]"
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
    root.run(&["list", "--hazards", "own"])
        .exits(0)
        .says("My own");
}

#[test]
fn reports_list_the_hazards_left_out() {
    let root = Sandbox::new();
    root.scenario(
        "a",
        "hazards = ['clean', 'staged']\nexcept-hazards.staged = 'not yet'\n[[step]]\nhazard = 'before'",
    );
    root.run(&["run"])
        .exits(0)
        .says("left out: staged in scenarios/a.toml: not yet")
        .says("1 unit");
    assert_eq!(
        root.json(&["run"]).events("excepted")[0]["hazard"],
        "staged"
    );
    root.run(&["report", "--out", "report.html"]).exits(0);
    assert!(root.read("report.html").contains("not yet"));
}
