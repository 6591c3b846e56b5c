//! JUnit and HTML from made-up events. Real runs are in the `samrun` crate's tests.

use roxmltree::{Document, Node};
use samrun_core::event::*;
use samrun_core::scenario::Outcome;
use samrun_report::{check_html, html, junit};
use std::cell::RefCell;

const HOSTILE: &str = "</script><!--<img src=x>\"'&]]>\u{0}\u{1b}[31m\r\u{FFFE}\u{FFFF}\u{202E}end";
const SHOWN: &str = r#"</script><!--<img src=x>"'&]]>\u{0}\u{1b}[31m\r\u{fffe}\u{ffff}\u{202e}end"#;

fn report(name: &str, git: &str, status: Status) -> UnitReport {
    let log = Some(format!("{name}.log"));
    UnitReport {
        name: name.into(),
        git: git.into(),
        status,
        log,
        ..Default::default()
    }
}

fn unit(name: &str, status: Status) -> Event {
    Event::Unit(Box::new(report(name, "2.47", status)))
}

fn attempt(unit: &str, git: &str, code: Option<&str>, retry: bool) -> Event {
    let (git, code) = (Some(git.into()), code.map(Into::into));
    Event::Attempt(Attempt {
        unit: unit.into(),
        git,
        code,
        retry,
        ..Default::default()
    })
}

fn command(line: usize, text: &str, status: Proof) -> Event {
    let (doc, text, units) = ("R.md".into(), text.into(), vec!["a".into()]);
    Event::Command(CommandReport {
        doc,
        line,
        text,
        status,
        units,
        ..Default::default()
    })
}

fn mutant(status: Fate) -> Event {
    let (doc, text, git) = ("R.md".into(), "git a".into(), "2.47".into());
    Event::Mutant(MutantReport {
        doc,
        line: 1,
        text,
        status,
        unit: None,
        git,
    })
}

fn finished(events: impl IntoIterator<Item = Event>) -> Vec<Event> {
    events
        .into_iter()
        .chain([Event::Summary(Summary::default())])
        .collect()
}

/// Each test case as `name: child(type) child(type)`.
fn cases(events: &[Event]) -> Vec<String> {
    let xml = junit(events);
    let document = Document::parse(&xml).unwrap();
    let verdict = |node: &Node| !["", "properties", "system-out"].contains(&node.tag_name().name());
    let describe = |case: Node| {
        let children = case.children().filter(verdict).map(|child| {
            format!(
                " {}({})",
                child.tag_name().name(),
                child.attribute("type").unwrap_or("")
            )
        });
        format!(
            "{}:{}",
            case.attribute("name").unwrap(),
            children.collect::<String>()
        )
    };
    document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"))
        .map(describe)
        .collect()
}

fn hostile() -> Vec<Event> {
    let text = || HOSTILE.to_owned();
    let commit = Commit {
        id: text(),
        parents: vec![],
        subject: text(),
        refs: vec![text()],
        ..Default::default()
    };
    let failure = Failure {
        hint: Some(text()),
        code: text(),
        message: text(),
        file: text(),
        line: 1,
        command: Some(text()),
        output: Excerpt {
            head: text(),
            omitted: 1,
            tail: text(),
        },
        faults: vec![Fault {
            doc: text(),
            line: 1,
            text: text(),
            exit: 1,
            said: text(),
        }],
        differences: vec![Difference {
            aspect: text(),
            path: text(),
            detail: text(),
            lost: true,
            ..Difference::default()
        }],
        history: Some(History {
            before: vec![commit],
            after: vec![],
            undone: Some(1),
        }),
    };
    let plan = PipelinePlan {
        name: text(),
        phases: vec![PlannedPhase {
            id: text(),
            tasks: vec![text()],
        }],
    };
    let ending = PipelineEnding {
        outcome: Outcome::RolledBack,
        undone: vec![],
        commits: vec![DroppedCommit {
            id: text(),
            subject: text(),
        }],
        files: vec![UndoneFile {
            path: text(),
            removed: true,
        }],
        other_changes: vec![text()],
        left_alone: vec![text()],
        history: None,
        bring_back: Some(text()),
        problems: vec![text()],
        advice: Some(text()),
    };
    finished([
        Event::Pipeline(plan),
        Event::Ending(Box::new(ending)),
        Event::Warning { message: text() },
        Event::Excepted(Excepted {
            scenario: text(),
            hazard: text(),
            reason: text(),
        }),
        attempt(HOSTILE, HOSTILE, Some(HOSTILE), true),
        Event::Unit(Box::new(UnitReport {
            scenario: text(),
            code: Some(text()),
            replay: Some(text()),
            failure: Some(failure),
            ..report(HOSTILE, HOSTILE, Status::Failed)
        })),
        Event::Document(DocumentText {
            doc: "R.md".into(),
            text: format!("{HOSTILE}\n{HOSTILE}"),
        }),
        command(2, HOSTILE, Proof::Unproven),
    ])
}

#[test]
fn only_a_unit_that_ran_is_a_success() {
    let events = finished([
        attempt("b", "2.47", Some("one"), true),
        attempt("c", "2.47", Some("first"), true),
        attempt("b", "2.47", Some("two"), true),
        attempt("a", "2.47", Some("expected"), true),
        attempt("c", "2.47", Some("last"), false),
        attempt("b", "2.47", None, false),
        unit("e", Status::NotRun),
        unit("d", Status::Resumed),
        unit("c", Status::Failed),
        unit("b", Status::Flaky),
        unit("a", Status::Passed),
    ]);
    let expected = [
        "a:",
        "b: flakyFailure(one) flakyFailure(two)",
        "c: failure(failed) rerunFailure(first)",
        "d: skipped()",
        "e: skipped()",
    ];
    assert_eq!(cases(&events), expected);
}

#[test]
fn attempts_stay_with_their_version_of_git() {
    let events = finished([
        attempt("a", "2.25", Some("old"), true),
        attempt("a", "2.47", Some("new"), true),
        unit("a", Status::Flaky),
        Event::Unit(Box::new(report("a", "2.25", Status::Flaky))),
    ]);
    let expected = [
        "a (git 2.25): flakyFailure(old)",
        "a (git 2.47): flakyFailure(new)",
    ];
    assert_eq!(cases(&events), expected);
}

#[test]
fn a_failed_proof_is_red_although_every_unit_passed() {
    let proofs = [
        Proof::Proven,
        Proof::Failed,
        Proof::Unproven,
        Proof::Waived,
        Proof::Mentioned,
    ];
    let commands = (1..)
        .zip(proofs)
        .map(|(line, proof)| command(line, "git a", proof));
    let rest = [
        unit("a", Status::Passed),
        mutant(Fate::Killed),
        mutant(Fate::Survived),
    ];
    let summary = Event::Summary(Summary {
        passed: 1,
        commands: 4,
        proven: 1,
        waived: 1,
        mutants: 2,
        survived: 1,
        ..Summary::default()
    });
    let events: Vec<_> = commands.chain(rest).chain([summary]).collect();

    let expected = [
        "a:",
        "R.md:2: git a: failure(command.failed)",
        "R.md:3: git a: failure(command.unproven)",
        "R.md:1: mutant of git a (git 2.47): failure(mutant.survived)",
    ];
    assert_eq!(cases(&events), expected);
    let headline = "2 commands not proven, 1 mutant survived";
    assert!(html(&events, &|_| None).contains(headline));
}

#[test]
fn junit_fails_when_the_run_fails_and_no_unit_does() {
    let summary = Summary {
        not_run: 1,
        ..Summary::default()
    };
    let events = [unit("a", Status::NotRun), Event::Summary(summary)];

    assert_eq!(
        cases(&events),
        ["a: skipped()", "the run passed: failure(run.failed)"]
    );
}

#[test]
fn an_outdated_failure_stays_a_failure_and_is_marked() {
    let outdated = UnitReport {
        outdated: true,
        ..report("a", "2.47", Status::Failed)
    };
    let events = finished([Event::Unit(Box::new(outdated))]);

    assert_eq!(cases(&events), ["a: failure(failed)"]);
    assert!(junit(&events).contains(r#"message="failed (outdated by an edit)""#));
    assert!(html(&events, &|_| None).contains(">outdated<"));
}

#[test]
fn junit_has_what_ran_and_the_output_that_differs() {
    let command = CommandReport {
        status: Proof::Failed,
        ran: Some("git log main".into()),
        shown: Some(ShownDifference {
            line: 3,
            shown: "same\nold\n".into(),
            printed: "same\n\u{1b}[33mnew\u{1b}[m\n".into(),
        }),
        ..CommandReport::default()
    };

    let xml = junit(&finished([Event::Command(command)]));
    assert!(
        xml.contains("ran as: git log main\n  same\n- old\n+ new"),
        "{xml}"
    );
}

#[test]
fn a_killed_run_says_so_and_names_what_was_running() {
    let running = |unit: &str| Event::Running { unit: unit.into() };
    let events = [running("a"), running("b"), unit("a", Status::Passed)];
    assert_eq!(
        cases(&events),
        ["a:", "b: skipped()", "the run finished: error(interrupted)"]
    );
    assert!(html(&events, &|_| None).contains("The run did not finish"));
    assert!(html(&[], &|_| None).contains("The run did not finish"));
}

#[test]
fn hostile_text_stays_text_in_xml() {
    let xml = junit(&hostile());
    let document = Document::parse(&xml).unwrap();
    let first = |tag| {
        document
            .descendants()
            .find(|node| node.has_tag_name(tag))
            .unwrap()
    };
    assert_eq!(first("testcase").attribute("name"), Some(SHOWN));
    assert_eq!(first("failure").attribute("message"), Some(SHOWN));
    assert!(
        first("failure")
            .text()
            .unwrap()
            .contains(&format!("LOST {SHOWN}"))
    );
}

#[test]
fn hostile_text_stays_text_in_html() {
    let page = html(&hostile(), &|_| {
        Some(Excerpt {
            head: HOSTILE.into(),
            ..Default::default()
        })
    });
    assert_eq!(page.matches("</script>").count(), 1);
    for raw in [
        "<!--", "<img", "\"'&", "\0", "\u{1b}", "\r", "\u{FFFE}", "\u{202E}",
    ] {
        assert!(!page.contains(raw), "{raw:?}");
    }
}

#[test]
fn hostile_text_stays_text_in_the_page_of_a_check() {
    let text = || HOSTILE.to_owned();
    let command = CheckedCommand {
        doc: text(),
        text: text(),
        status: CheckStatus::Broken,
        ran: Some(format!("git {HOSTILE}")),
        reason: Some(text()),
        said: Some(text()),
        suggestion: Some(text()),
        oldest_git: Some(text()),
        ..CheckedCommand::default()
    };

    let page = check_html(&[CheckEvent::Command(Box::new(command))]);
    assert!(page.contains("img src=x") && page.contains("The check did not finish"));
    assert_eq!(page.matches("</script>").count(), 1);
    for raw in ["<!--", "<img", "\0", "\u{1b}", "proven"] {
        assert!(!page.contains(raw), "{raw:?}");
    }
}

#[test]
fn logs_are_read_only_for_failed_and_flaky_units() {
    let statuses = [
        Status::Passed,
        Status::Flaky,
        Status::Failed,
        Status::Resumed,
        Status::NotRun,
    ];
    let asked = RefCell::new(Vec::new());
    let page = html(
        &finished(statuses.map(|status| unit(status.word(), status))),
        &|path| {
            asked.borrow_mut().push(path.to_owned());
            None
        },
    );
    assert_eq!(asked.into_inner(), ["failed.log", "flaky.log"]);
    assert!(page.contains("The log has been pruned."));
}

#[test]
fn commands_may_share_a_line_span_lines_or_lie_outside_the_text() {
    let text = "intro\ngit a && git b\ngit c \\\n  --flag\noutro".into();
    let events = finished([
        Event::Document(DocumentText {
            doc: "R.md".into(),
            text,
        }),
        unit("a", Status::Passed),
        command(2, "git a", Proof::Proven),
        command(2, "git b", Proof::Proven),
        command(3, "git c --flag", Proof::Proven),
        command(0, "git d", Proof::Proven),
        command(99, "git e", Proof::Proven),
    ]);
    let page = html(&events, &|_| None);
    assert!(page.contains("<mark>git c \\\n  --flag</mark>"));
    assert_eq!(page.matches("<mark>").count(), 5);
    assert_eq!(page.matches(r##"<a href="#u0">"##).count(), 5);
    assert_eq!(
        (page.matches("intro").count(), page.matches("outro").count()),
        (1, 1)
    );
}

#[test]
fn junit_lists_the_hazards_left_out() {
    let left = Excepted {
        scenario: "s.toml".into(),
        hazard: "staged".into(),
        reason: "not yet".into(),
    };
    let unit = UnitReport {
        scenario: "s.toml".into(),
        ..report("s::clean", "2.47", Status::Passed)
    };
    let xml = junit(&finished([
        Event::Excepted(left),
        Event::Unit(Box::new(unit)),
    ]));
    assert!(
        xml.contains(r#"<property name="left out: staged" value="not yet"/>"#),
        "{xml}"
    );
}
