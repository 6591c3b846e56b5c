//! The format of a subtask's file.
//!
//! aios-core's program and its documentation name an attempt's fields differently. Either set is
//! read, the program's winning, and both are written.

use super::history::{Attempt, Outcome, Status};
use crate::json;
use samrun_core::error::refuse_newer;
use samrun_core::{Error, Result, text};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

pub const FORMAT_VERSION: u64 = 1;

/// The parts of a file that samrun reads. The rest stays in the parsed JSON.
#[derive(Deserialize)]
#[serde(expecting = "an object with `attempts`")]
struct StoredFile {
    attempts: Vec<Checked>,
    status: Option<Status>,
}

/// An attempt that is checked while it is parsed, so that an error has its line.
#[derive(Deserialize)]
#[serde(try_from = "StoredAttempt")]
struct Checked(Attempt);

/// An attempt under either set of names.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an attempt")]
struct StoredAttempt {
    number: Option<u32>,
    attempt_number: Option<u32>,
    timestamp: Option<String>,
    start_time: Option<String>,
    completed_at: Option<String>,
    end_time: Option<String>,
    approach: Value,
    changes: Option<Vec<String>>,
    /// Null while the attempt is open, and absent from the documented set.
    #[serde(default, deserialize_with = "present")]
    success: Option<Option<bool>>,
    status: Option<String>,
    abandoned: Option<bool>,
    error: Option<String>,
    duration: Option<String>,
    notes: Option<String>,
    rollback_target: Option<String>,
}

/// Tells a null, `Some(None)`, from an absent field.
fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<bool>>, D::Error> {
    Option::deserialize(field).map(Some)
}

impl TryFrom<StoredAttempt> for Checked {
    type Error = &'static str;

    fn try_from(stored: StoredAttempt) -> Result<Self, Self::Error> {
        let outcome = match (stored.success, stored.status.as_deref()) {
            (Some(Some(true)), _) => Outcome::Succeeded,
            _ if stored.abandoned == Some(true) => Outcome::Abandoned,
            (Some(Some(false)) | None, Some("abandoned")) => Outcome::Abandoned,
            (Some(Some(false)), _) | (None, Some("failed")) => Outcome::Failed,
            (None, Some("completed")) if stored.error.is_some() => Outcome::Failed,
            (None, Some("completed" | "success")) => Outcome::Succeeded,
            (Some(None), _) | (None, None | Some("in-progress" | "in_progress")) => Outcome::Open,
            (None, Some(_)) => return Err("an attempt has an unknown `status`"),
        };

        let number = stored
            .number
            .or(stored.attempt_number)
            .filter(|&number| number > 0);
        // The documentation allows an object here.
        let approach = stored
            .approach
            .get("description")
            .unwrap_or(&stored.approach);

        Ok(Checked(Attempt {
            number: number.ok_or("an attempt has no `number` from 1 up")?,
            started: stored
                .timestamp
                .or(stored.start_time)
                .ok_or("an attempt has no `timestamp`")?,
            ended: stored.completed_at.or(stored.end_time),
            approach: approach
                .as_str()
                .map_or_else(|| approach.to_string(), str::to_owned),
            changes: stored.changes.unwrap_or_default(),
            outcome,
            error: stored.error,
            duration: stored.duration,
            notes: stored.notes,
            rollback_target: stored.rollback_target,
        }))
    }
}

pub fn write_attempt(stored: &mut Value, attempt: &Attempt) {
    // The program refuses an approach that is not text.
    if !stored["approach"].is_null() && !stored["approach"].is_string() {
        stored["approachDetails"] = stored["approach"].take();
    }

    let (success, status) = match attempt.outcome {
        Outcome::Open => (None, "in-progress"),
        Outcome::Succeeded => (Some(true), "completed"),
        Outcome::Failed => (Some(false), "completed"),
        Outcome::Abandoned => (Some(false), "abandoned"),
    };

    let always = [
        ("number", json!(attempt.number)),
        ("timestamp", json!(attempt.started)),
        ("approach", json!(attempt.approach)),
        ("changes", json!(attempt.changes)),
        ("success", json!(success)),
        ("error", json!(attempt.error)),
        ("duration", json!(attempt.duration)),
        ("notes", json!(attempt.notes)),
        ("attemptNumber", json!(attempt.number)),
        ("status", json!(status)),
        ("startTime", json!(attempt.started)),
    ];
    let once_known = [
        ("completedAt", json!(attempt.ended)),
        ("endTime", json!(attempt.ended)),
        (
            "abandoned",
            json!((attempt.outcome == Outcome::Abandoned).then_some(true)),
        ),
        ("rollbackTarget", json!(attempt.rollback_target)),
    ];

    for (key, value) in always {
        stored[key] = value;
    }
    for (key, value) in once_known {
        if !value.is_null() {
            stored[key] = value;
        }
    }
}

/// The document, its attempts and its status. The error has a line but no file.
pub fn parse(source: &str) -> Result<(Value, Vec<Attempt>, Status)> {
    let json::Parsed { value, repeats } = json::parse(source).map_err(unparsed)?;
    check_version(source, &value)?;
    if let Some(repeat) = repeats.first() {
        return Err(damaged(repeat.line, "a key is given twice"));
    }

    let stored: StoredFile =
        serde_json::from_str(source).map_err(|error| unparsed(error.into()))?;

    // serde would also take an array for a struct.
    if !value["attempts"]
        .as_array()
        .is_some_and(|attempts| attempts.iter().all(Value::is_object))
    {
        return Err(damaged(
            line_of(source, "attempts"),
            "`attempts` is not a list of objects",
        ));
    }

    let attempts: Vec<Attempt> = stored
        .attempts
        .into_iter()
        .map(|Checked(attempt)| attempt)
        .collect();
    let status = stored
        .status
        .unwrap_or(match attempts.last().map(|last| last.outcome) {
            None => Status::Pending,
            Some(Outcome::Succeeded) => Status::Completed,
            Some(_) => Status::InProgress,
        });
    Ok((value, attempts, status))
}

fn check_version(source: &str, document: &Value) -> Result<()> {
    let Some(version) = document.get("formatVersion") else {
        return Ok(());
    };
    let line = || line_of(source, "formatVersion");

    match version.as_u64() {
        None => Err(damaged(line(), "`formatVersion` is not a whole number")),
        Some(version) => {
            refuse_newer("the attempt file", version, FORMAT_VERSION).map_err(|error| Error {
                line: Some(line()),
                ..error
            })
        }
    }
}

/// The line that first names the key, or else the first.
fn line_of(source: &str, key: &str) -> usize {
    let offset = source.find(&format!("\"{key}\"")).unwrap_or(0);
    text::line_at(source.as_bytes(), offset)
}

fn unparsed(fault: json::Fault) -> Error {
    damaged(fault.line, &fault.message)
}

fn damaged(line: usize, cause: &str) -> Error {
    let message = format!("the attempt file is damaged: {}", text::one_line(cause));
    Error {
        line: Some(line),
        ..Error::input(message).hint("fix it or move it away; samrun has not changed it")
    }
}
