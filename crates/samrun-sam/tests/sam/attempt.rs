use crate::saved_variants;
use clap::Parser;
use samrun_core::{ErrorKind, Result};
use samrun_sam::attempt::{Command, Outcome, Reply, Start, Tracker, is_log};
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub const SAMPLE: &str = include_str!("samples/attempts-1.json");

#[derive(Parser)]
struct Line {
    #[command(subcommand)]
    command: Command,
}

/// A project with the story `S`.
pub struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn tracker(&self) -> Tracker {
        Tracker::new(self.0.path(), "S").unwrap()
    }

    pub fn run(&self, line: &str) -> Result<Reply> {
        Line::try_parse_from(["attempt"].into_iter().chain(line.split(' ')))
            .unwrap()
            .command
            .run(self.0.path())
    }

    /// Writes the file of subtask 2.1.
    pub fn store(&self, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.tracker().path("2.1").unwrap();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }
}

#[test]
fn three_failures_are_stuck_and_an_abandoned_subtask_waits_for_a_start() {
    let project = Project::new();
    let history = || project.tracker().history("2.1").unwrap();
    for number in 1..=3 {
        assert!(!history().stuck);
        assert_eq!(
            project.run("start S 2.1 -a try -c a,b").unwrap().json["number"],
            number
        );
        assert_eq!(
            project
                .run(&format!("complete S 2.1 --fail -e e{number} -c b,c -q"))
                .unwrap()
                .text,
            ""
        );
    }
    assert_eq!(
        history().failures(),
        [(1, "e1".into()), (2, "e2".into()), (3, "e3".into())]
    );
    assert_eq!(history().attempts[0].changes, ["a", "b", "c"]);
    assert!(project.run("complete S 2.1 --success").is_err());

    project
        .run("abandon S 2.1 --reason hopeless --rollback-target 2.0")
        .unwrap();
    project.run("start S 2.10 -a other").unwrap();
    assert!(
        project
            .run("history S 2.1")
            .unwrap()
            .text
            .contains("Error: e3; abandoned: hopeless\n")
    );
    assert_eq!(
        project.run("summary S").unwrap().text,
        "S: 2 subtasks, 4 attempts\n  2.1: abandoned, 3 attempts, stuck after 3 failures in a row\n  2.10: in progress, 1 attempt\n"
    );

    project.run("start S 2.1 --approach again").unwrap();
    assert!(history().stuck && !history().abandoned);
    project.run("complete S 2.1 --success").unwrap();
    assert!(!history().stuck);
    assert_eq!(
        project.run("json S 2.1").unwrap().json["status"],
        "completed"
    );
}

#[test]
fn twenty_starts_at_once_get_twenty_numbers() {
    let project = Project::new();
    let start = || {
        project.tracker().start(
            "1.1",
            Start {
                approach: "a".into(),
                ..Start::default()
            },
        )
    };
    let mut numbers = std::thread::scope(|scope| {
        [(); 20]
            .map(|()| scope.spawn(start))
            .map(|thread| thread.join().unwrap().unwrap())
    });
    numbers.sort();
    assert!(numbers.into_iter().eq(1..=20));
    assert_eq!(
        fs::read_dir(project.0.path().join("docs/stories/S/recovery"))
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn the_stored_format_is_read_and_written() {
    let sample: Value = serde_json::from_str(SAMPLE).unwrap();
    for bytes in saved_variants(SAMPLE) {
        let project = Project::new();
        project.store(bytes);
        assert!(project.tracker().history("2.1").unwrap().abandoned);
        project.run("start S 2.1 -a next").unwrap();
        project
            .run("abandon S 2.1 why --rollback-target 2.0")
            .unwrap();
        let written = project.run("json S 2.1").unwrap().json;
        let keys = |value: &Value| {
            value
                .as_object()
                .unwrap()
                .keys()
                .cloned()
                .collect::<Vec<_>>()
        };
        assert_eq!(written["attempts"][0], sample["attempts"][0]);
        assert_eq!(keys(&written["attempts"][1]), keys(&sample["attempts"][0]));
    }
}

#[test]
fn either_set_of_fields_is_read_and_unknown_ones_are_kept() {
    let project = Project::new();
    let attempts = json!([
        { "attemptNumber": 1, "status": "completed", "startTime": "t", "approach": { "description": "a" }, "error": "e" },
        { "number": 2, "timestamp": "t", "approach": "b", "success": true, "status": "in-progress", "cost": 3 },
    ]);
    project.store(json!({ "owner": "me", "attempts": attempts }).to_string());
    project.run("start S 2.1 -a c").unwrap();
    let outcomes: Vec<_> = project
        .tracker()
        .history("2.1")
        .unwrap()
        .attempts
        .iter()
        .map(|one| one.outcome)
        .collect();
    assert_eq!(
        outcomes,
        [Outcome::Failed, Outcome::Succeeded, Outcome::Open]
    );
    let written = project.run("json S 2.1").unwrap().json;
    for (pointer, value) in [
        ("/owner", json!("me")),
        ("/attempts/0/number", json!(1)),
        ("/attempts/0/approachDetails/description", json!("a")),
        ("/attempts/1/status", json!("completed")),
        ("/attempts/1/cost", json!(3)),
    ] {
        assert_eq!(written.pointer(pointer), Some(&value), "{pointer}");
    }
}

#[test]
fn a_damaged_or_newer_file_is_reported_and_left_alone() {
    for (content, line) in [
        (String::new(), 1),
        ("[[], null]".to_owned(), 1),
        (SAMPLE[..40].to_owned(), 3),
        (SAMPLE.replace("\"number\": 1", "\"number\": \"one\""), 6),
        (
            SAMPLE.replace("\"formatVersion\": 1", "\"formatVersion\": 2"),
            29,
        ),
    ] {
        let project = Project::new();
        let path = project.store(&content);
        for command in [
            "start S 2.1 -a a",
            "abandon S 2.1",
            "history S 2.1",
            "summary S",
        ] {
            let error = project.run(command).unwrap_err();
            assert_eq!(
                (error.kind, error.line),
                (ErrorKind::Input, Some(line)),
                "{error}"
            );
        }
        assert_eq!(fs::read_to_string(path).unwrap(), content);
    }
}

#[test]
fn an_id_cannot_lead_out_and_a_refusal_creates_nothing() {
    let (project, outside) = (Project::new(), tempfile::tempdir().unwrap());
    for ids in [".. 1.1", "a/b 1.1", "S ../1.1", "S 1", "S 1.1.1", "S +1.1"] {
        assert_eq!(
            project.run(&format!("start {ids} -a a")).unwrap_err().kind,
            ErrorKind::Input
        );
    }
    assert!(project.run("complete S 1.1 --fail").is_err() && project.run("summary S").is_ok());
    assert_eq!(fs::read_dir(project.0.path()).unwrap().count(), 0);

    for link in Path::new("docs/stories/S/recovery/subtask-1.1.json")
        .ancestors()
        .take(5)
    {
        let project = Project::new();
        let link = project.0.path().join(link);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(outside.path(), link).unwrap();
        assert!(
            project
                .run("start S 1.1 -a a")
                .unwrap_err()
                .message
                .contains("symbolic link")
        );
    }
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
}

#[test]
fn logs_are_known_by_their_path() {
    assert!(is_log(Path::new(
        "docs/stories/S/recovery/subtask-1.2.json"
    )));
    assert!(!is_log(Path::new(
        "docs/stories/S/T/recovery/subtask-1.2.json"
    )));
    assert!(!is_log(Path::new("docs/stories/S/recovery/notes.json")));
}
