//! The made-up runs whose reports `made-up.mjs` checks.

use samrun_core::event::*;

/// The driver looks for this text, and for any element or request that comes of it.
const HOSTILE: &str = "</script><!--\"><img src=x onerror=\"window.injected=1\">\u{1b}[31m\u{FFFE}";
const GITS: [&str; 2] = ["2.39.5", "2.47.3"];
const TIMEOUT: &str = "coding_cli.timeout";

/// A run with one of everything, under two versions of git.
pub fn small() -> Vec<Event> {
    let mut events = vec![
        start(10),
        Event::Warning {
            message: "a damaged checkpoint was set aside; every unit ran".into(),
        },
        Event::Excepted(Excepted {
            scenario: "scenarios/undo.toml".into(),
            hazard: "submodule".into(),
            reason: "Submodules are out of scope".into(),
        }),
    ];
    for (git, start_ms) in GITS.into_iter().zip([0, 4_000]) {
        let unit = |name: &str, status, after: u64| UnitReport {
            git: git.into(),
            ..report(name, status, start_ms + after)
        };
        let attempt = |number: u32, code: Option<&str>| Attempt {
            unit: "pipeline::notes".into(),
            task: Some("write-notes".into()),
            number,
            code: code.map(Into::into),
            retry: code.is_some(),
            message: code.map(|_| "ran past its timeout of 1s".into()),
            git: Some(git.into()),
            start_ms: start_ms + u64::from(number - 1) * 1_300,
            duration_ms: if code.is_some() { 1_000 } else { 240 },
            wait_ms: if code.is_some() { 300 } else { 0 },
        };
        let attempts = [
            attempt(1, Some(TIMEOUT)),
            attempt(2, Some(TIMEOUT)),
            attempt(3, None),
        ];
        events.extend(attempts.map(Event::Attempt));
        let flaky = unit("pipeline::notes", Status::Flaky, 0);
        let met = |name, recovery, after| UnitReport {
            recovery: Some(recovery),
            ..unit(name, Status::Passed, after)
        };
        let units = [
            UnitReport {
                code: Some(TIMEOUT.into()),
                duration_ms: 2_840,
                ..flaky
            },
            met("undo::clean", Recovery::Restored, 900),
            met("undo::pushed", Recovery::Refused, 1_800),
            if git == GITS[0] {
                UnitReport {
                    code: Some("expect.failed".into()),
                    replay: Some("samrun replay undo::untracked".into()),
                    hazard: Some("untracked".into()),
                    hazard_description: Some("The user has untracked files.".into()),
                    failure: Some(failure()),
                    ..unit("undo::untracked", Status::Failed, 2_700)
                }
            } else {
                met("undo::untracked", Recovery::Restored, 2_700)
            },
            unit(&format!("odd::{HOSTILE}"), Status::Resumed, 0),
        ];
        events.extend(units.map(|unit| Event::Unit(Box::new(unit))));
    }
    events.extend(document(&["undo::clean".into(), "undo::untracked".into()]));
    events.push(Event::Summary(Summary {
        passed: 5,
        flaky: 2,
        failed: 1,
        resumed: 2,
        commands: 7,
        proven: 3,
        waived: 1,
        checked: 1,
        mutants: 1,
        survived: 1,
        duration_ms: 7_600,
        ..Summary::default()
    }));
    events
}

/// A run of 10,000 units that was killed before its summary.
pub fn large() -> Vec<Event> {
    let names: Vec<_> = (0..10_000)
        .map(|number| format!("many::{number:05}"))
        .collect();
    let mut events = vec![start(12_000)];
    for (number, name) in (0..).zip(&names) {
        let failure = (number % 100 == 0).then(failure);
        let status = if failure.is_some() {
            Status::Failed
        } else {
            Status::Passed
        };
        let (unit, start_ms) = (name.clone(), number * 30);
        let attempt = Attempt {
            unit,
            number: 1,
            start_ms,
            duration_ms: 820,
            ..Attempt::default()
        };
        events.push(Event::Attempt(attempt));
        events.push(Event::Unit(Box::new(UnitReport {
            failure,
            ..report(name, status, start_ms)
        })));
    }
    events.extend(document(&names[9_999..]));
    events
}

/// A check with a command of each status, under `--deny destroys`, and 200 warnings.
pub fn check() -> Vec<CheckEvent> {
    let doc = || "documentation/getting_started/everyday_commands.md".to_owned();
    let text = format!(
        "# Every day\n\n{HOSTILE}\n\n```sh\ngit switch <branch>\ngit reset --hard <sha>\n\
         git comit -m 'Start'\ngit send-email HEAD~1\n```\n"
    );
    let command = |line, text: &str, status| CheckedCommand {
        doc: doc(),
        line,
        text: text.into(),
        status,
        ..CheckedCommand::default()
    };
    let commands = [
        CheckedCommand {
            ran: Some("git switch topic".into()),
            oldest_git: Some(GITS[0].into()),
            ..command(6, "git switch <branch>", CheckStatus::Runs)
        },
        CheckedCommand {
            ran: Some("git reset --hard 1a2b3c4".into()),
            notes: vec![Note::Destroys],
            ..command(7, "git reset --hard <sha>", CheckStatus::Runs)
        },
        CheckedCommand {
            reason: Some("git has no such verb".into()),
            said: Some("git: 'comit' is not a git command. See 'git --help'.".into()),
            suggestion: Some("git commit -m 'Start'".into()),
            ..command(8, "git comit -m 'Start'", CheckStatus::Broken)
        },
        CheckedCommand {
            reason: Some("it needs a mail server".into()),
            ..command(9, "git send-email HEAD~1", CheckStatus::Unchecked)
        },
    ];

    let mut summary = CheckSummary {
        deny: vec![Note::Destroys],
        duration_ms: 310,
        ..CheckSummary::default()
    };
    let mut events = vec![CheckEvent::Document(DocumentText { doc: doc(), text })];
    events.extend((1..=200).map(|number| CheckEvent::Warning {
        message: format!("notes/{number}.md: a code block is never closed"),
    }));
    for command in commands {
        summary.add(&command);
        events.push(CheckEvent::Command(Box::new(command)));
    }
    events.push(CheckEvent::Summary(summary));
    events
}

pub fn log() -> Excerpt {
    let head = format!("== step undo\n$ git stash\nNo local changes to save\n{HOSTILE}");
    Excerpt {
        head,
        omitted: 48_211,
        tail: "== expect\nsame-as start: no\n".into(),
    }
}

fn start(units: usize) -> Event {
    let (time, gits) = ("2026-03-01T09:30:00Z".into(), GITS.map(Into::into).into());
    Event::Start(Start {
        version: 1,
        samrun: "0.1.0".into(),
        time,
        units,
        gits,
    })
}

fn report(name: &str, status: Status, start_ms: u64) -> UnitReport {
    UnitReport {
        name: name.into(),
        status,
        identity: "5e1f09c3".repeat(8),
        log: Some("_build/samrun/runs/1/unit.log".into()),
        scenario: "scenarios/undo.toml".into(),
        git: GITS[1].into(),
        start_ms,
        duration_ms: 820,
        ..UnitReport::default()
    }
}

fn failure() -> Failure {
    let commit = |id: &str, parents: &[&str], subject: &str, refs: &[&str]| Commit {
        id: id.repeat(10),
        parents: parents.iter().map(|parent| parent.repeat(10)).collect(),
        subject: subject.into(),
        refs: refs.iter().map(|&name| name.into()).collect(),
        undone: id != "7a10",
        new: false,
    };
    let difference = |aspect: &str, path: &str, detail: &str, lost| Difference {
        aspect: aspect.into(),
        path: path.into(),
        detail: detail.into(),
        lost,
        destroyed: lost.then_some(true),
    };
    let before = vec![
        commit(
            "9f2c",
            &["41be", "c07d"],
            "Merge the review",
            &["HEAD", "main"],
        ),
        commit("41be", &["7a10"], "Write the notes", &[]),
        commit("c07d", &["7a10"], HOSTILE, &[]),
        commit("7a10", &["02e6"], "Add the plan", &["baseline"]),
    ];
    let after = vec![commit(
        "7a10",
        &["02e6"],
        "Add the plan",
        &["HEAD", "main", "baseline"],
    )];
    let (doc, text) = ("RUNBOOK.md".into(), "git stash pop".into());
    Failure {
        hint: None,
        code: "expect.failed".into(),
        message: "the repository differs from the snapshot `start`".into(),
        file: "scenarios/undo.toml".into(),
        line: 18,
        command: Some("git reset --hard \"$BASE\" && git clean -fd".into()),
        output: Excerpt {
            head: "Removing draft.md".into(),
            ..Excerpt::default()
        },
        faults: vec![Fault {
            doc,
            line: 7,
            text,
            exit: 1,
            said: "No stash entries found.".into(),
        }],
        differences: vec![
            difference("index", HOSTILE, "was staged, and is not", false),
            difference("files", "draft.md", "is missing, and under no ref", true),
        ],
        history: Some(History {
            before,
            after,
            undone: Some(3),
        }),
    }
}

fn document(units: &[String]) -> Vec<Event> {
    let doc = || "RUNBOOK.md".to_owned();
    let text = format!(
        "# Roll back the phase\n\n{HOSTILE}\n\n```sh\ngit reset --hard <base> && git clean -fd\n\
         git stash pop\n```\n{}Check with `git status --short`.\nThen `git push` the record.\n\
         `git rm --cached draft.md` now fails.\nSee `git log`.\n",
        "\nMore about the procedure.\n".repeat(5)
    );

    let command = |line, text: &str, status, reason: Option<&str>| {
        let newer = if status == Proof::Failed {
            Proof::Proven
        } else {
            status
        };
        let ran = matches!(status, Proof::Proven | Proof::Failed);
        CommandReport {
            doc: doc(),
            line,
            text: text.into(),
            status,
            units: if ran { units.to_vec() } else { Vec::new() },
            reason: reason.map(Into::into),
            gits: [(GITS[0].into(), status), (GITS[1].into(), newer)].into(),
            ..CommandReport::default()
        }
    };
    let commands = [
        CommandReport {
            ran: Some("git reset --hard 7a107a1".into()),
            ..command(6, "git reset --hard <base>", Proof::Proven, None)
        },
        command(6, "git clean -fd", Proof::Proven, None),
        CommandReport {
            shown: Some(ShownDifference {
                line: 8,
                shown: "On branch main\nDropped the stash\n".into(),
                printed: "On branch main\nNo stash entries found.\n".into(),
            }),
            ..command(
                7,
                "git stash pop",
                Proof::Failed,
                Some("it ran only in units that failed"),
            )
        },
        command(
            19,
            "git status --short",
            Proof::Unproven,
            Some("no unit runs it"),
        ),
        command(
            20,
            "git push",
            Proof::Waived,
            Some("needs the team's server"),
        ),
        CommandReport {
            expected_failure: Some(128),
            ..command(21, "git rm --cached draft.md", Proof::Proven, None)
        },
        command(
            22,
            "git log",
            Proof::Checked,
            Some("no unit reaches it; it runs"),
        ),
    ];

    let mut events = vec![Event::Document(DocumentText { doc: doc(), text })];
    events.extend(commands.map(Event::Command));
    events.push(Event::Mutant(MutantReport {
        doc: doc(),
        line: 6,
        text: "git clean -fd".into(),
        status: Fate::Survived,
        unit: None,
        git: GITS[1].into(),
    }));
    events
}
