//! Changes to one subtask's file.
//!
//! They go to the parsed JSON itself, so that the fields of other tools survive.

use super::history::{Attempt, History, Outcome, Status};
use super::stored::{FORMAT_VERSION, parse, write_attempt};
use super::{Finish, Start};
use samrun_core::text::DOCUMENT_LIMIT;
use samrun_core::{Error, Result};
use samrun_sys::durable;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::SystemTime;

/// A subtask's file in memory. Nothing reaches the disk before [`Log::save`].
pub struct Log {
    path: PathBuf,
    story: String,
    subtask: String,
    /// An object whose `attempts` are objects, one for each of `self.attempts`.
    document: Value,
    attempts: Vec<Attempt>,
    status: Status,
}

impl Log {
    /// Reads the file; an absent one is a subtask with no attempts.
    pub fn load(path: PathBuf, story: &str, subtask: &str) -> Result<Log> {
        let (document, attempts, status) = if path.try_exists().is_ok_and(|exists| !exists) {
            let now = now();
            let document = json!({
                "subtaskId": subtask, "storyId": story, "attempts": [], "currentAttempt": 0,
                "status": Status::Pending, "createdAt": now, "updatedAt": now,
            });
            (document, Vec::new(), Status::Pending)
        } else {
            let source = durable::read_text(&path, DOCUMENT_LIMIT)?;
            parse(&source).map_err(|error| error.in_file(path.display()))?
        };

        Ok(Log {
            path,
            story: story.to_owned(),
            subtask: subtask.to_owned(),
            document,
            attempts,
            status,
        })
    }

    pub fn start(&mut self, start: Start) -> Result<u32> {
        let highest = self
            .attempts
            .iter()
            .map(|attempt| attempt.number)
            .max()
            .unwrap_or(0);
        let number = highest.max(self.attempts.len() as u32).checked_add(1);
        let number = number.ok_or_else(|| self.refusal("the attempts' numbers have run out"))?;

        self.attempts.push(Attempt {
            number,
            started: now(),
            approach: start.approach,
            changes: start.changes,
            notes: start.notes,
            ..Attempt::default()
        });
        if let Some(attempts) = self.document["attempts"].as_array_mut() {
            attempts.push(json!({}));
        }
        self.status = Status::InProgress;
        Ok(number)
    }

    pub fn complete(&mut self, finish: Finish) -> Result<u32> {
        let attempt = match self.attempts.last_mut() {
            Some(last) if last.outcome == Outcome::Open => last,
            _ => {
                let error = self.refusal("no attempt is open");
                return Err(error.hint("start one with `samrun attempt start`"));
            }
        };

        if finish.success {
            end(attempt, Outcome::Succeeded);
            self.status = Status::Completed;
        } else {
            end(attempt, Outcome::Failed);
            self.status = Status::InProgress;
        }

        attempt.error = finish.error;
        if finish.notes.is_some() {
            attempt.notes = finish.notes;
        }

        let given_at_start: HashSet<String> = attempt.changes.iter().cloned().collect();
        for path in finish.changes {
            if !given_at_start.contains(&path) {
                attempt.changes.push(path);
            }
        }
        Ok(attempt.number)
    }

    pub fn abandon(&mut self, reason: &str, rollback_target: Option<&str>) -> Result<u32> {
        let Some(attempt) = self.attempts.last_mut() else {
            return Err(self.refusal("there is no attempt to abandon"));
        };

        end(attempt, Outcome::Abandoned);
        // The tracker shows `error` alone, so the reason joins how the attempt failed.
        attempt.error = Some(match attempt.error.take() {
            Some(error) if error.ends_with(reason) => error,
            Some(error) => format!("{error}; abandoned: {reason}"),
            None => reason.to_owned(),
        });
        if let Some(target) = rollback_target {
            attempt.rollback_target = Some(target.to_owned());
        }

        self.status = Status::Failed;
        Ok(attempt.number)
    }

    pub fn save(mut self) -> Result<()> {
        self.document["updatedAt"] = now().into();
        self.write_both_sets();
        // Earlier attempts are stored already, and may be another tool's.
        if let Some(last) = self.attempts.len().checked_sub(1) {
            samrun_sys::secrets::mask_json(&mut self.document["attempts"][last]);
        }

        let content = format!("{:#}\n", self.document);
        if content.len() as u64 > DOCUMENT_LIMIT {
            let limit = durable::size(DOCUMENT_LIMIT);
            return Err(self.refusal(&format!("the file would be over the limit of {limit}")));
        }

        durable::write(&self.path, content.as_bytes())
    }

    /// The document as the file has it.
    pub fn into_stored(self) -> Value {
        self.document
    }

    pub fn into_history(mut self) -> History {
        self.write_both_sets();
        History::new(
            self.story,
            self.subtask,
            self.status,
            self.attempts,
            self.document,
        )
    }

    /// Brings the document up to date, under both sets of aios-core's field names.
    fn write_both_sets(&mut self) {
        let document = &mut self.document;
        document["subtaskId"] = self.subtask.as_str().into();
        document["storyId"] = self.story.as_str().into();
        document["currentAttempt"] = self.attempts.last().map_or(0, |last| last.number).into();
        document["status"] = json!(self.status);
        document["formatVersion"] = FORMAT_VERSION.into();

        for (index, attempt) in self.attempts.iter().enumerate() {
            write_attempt(&mut document["attempts"][index], attempt);
        }
    }

    fn refusal(&self, message: &str) -> Error {
        Error::input(message).in_file(self.path.display())
    }
}

/// Sets the outcome, and the time of the end unless the attempt had already ended.
fn end(attempt: &mut Attempt, outcome: Outcome) {
    let was_open = attempt.outcome == Outcome::Open;
    attempt.outcome = outcome;

    if was_open {
        attempt.ended = Some(now());
        attempt.duration = time_since(&attempt.started);
    }
}

/// As in "45s", "12m" or "1h 5m".
fn time_since(started: &str) -> Option<String> {
    let started = humantime::parse_rfc3339_weak(started).ok()?;
    let seconds = started.elapsed().unwrap_or_default().as_secs();

    Some(match (seconds / 3600, seconds / 60 % 60) {
        (0, 0) => format!("{seconds}s"),
        (0, minutes) => format!("{minutes}m"),
        (hours, 0) => format!("{hours}h"),
        (hours, minutes) => format!("{hours}h {minutes}m"),
    })
}

fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}
