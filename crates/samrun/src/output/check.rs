//! What `samrun check` shows besides its lines: a progress bar, annotations and the HTML page.

use super::annotations::{Annotation, Annotations};
use super::progress::Progress;
use super::{Output, holds_other_work, locked, void_named, write_named};
use samrun_core::event::{CheckEvent, CheckStatus, CheckSummary, CheckedCommand};
use samrun_core::{Error, Result};
use samrun_report::check_html;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

/// Does `work`, which emits every event but the summary. However it ends, even by a kill, `page` is
/// this check's and not an earlier one's.
pub fn report(
    out: &Output,
    page: Option<&Path>,
    work: impl FnOnce(&(dyn Fn(&CheckEvent) + Sync)) -> Result<CheckSummary>,
) -> Result<CheckSummary> {
    if let Some(page) = page {
        let unfinished = check_html(&[]);
        if holds_other_work(page, &unfinished) {
            return Err(
                Error::input("--report would overwrite this file, which is no HTML page")
                    .in_file(page.display())
                    .hint("name the page to write, as in `--report check.html`"),
            );
        }
        void_named(page, &unfinished);
    }

    let started = Instant::now();
    let state = Mutex::new((Progress::new(out), Vec::new()));
    let ended = work(&|event| {
        let (progress, events) = &mut *locked(&state);
        match event {
            CheckEvent::Start(start) => progress.start(start.commands),
            CheckEvent::Command(command) => {
                progress.set_message(|| format!("{}:{}", command.doc, command.line));
                progress.advance();
            }
            _ => {}
        }
        events.push(event.clone());
    });
    let (progress, events) = &mut *locked(&state);
    progress.clear();

    let mut summary = ended.clone().unwrap_or_else(|error| CheckSummary {
        stopped: Some(error.to_string()),
        ..CheckSummary::default()
    });
    summary.duration_ms = started.elapsed().as_millis() as u64;
    annotate(events, &summary, out);

    events.push(CheckEvent::Summary(summary));
    let written = page.map_or(Ok(()), |page| write_named(page, &check_html(events)));
    ended.and_then(|summary| written.map(|()| summary))
}

fn annotate(events: &[CheckEvent], summary: &CheckSummary, out: &Output) {
    // Documents are named from the current folder.
    let here = std::env::current_dir().unwrap_or_default();
    let Some(annotations) = Annotations::detect(&here) else {
        return;
    };

    for event in events {
        let CheckEvent::Command(command) = event else {
            continue;
        };
        let print = |level, title: &str, message| {
            let annotation = Annotation {
                level,
                file: &command.doc,
                line: command.line,
                title: title.to_owned(),
                message,
            };
            annotations.print(&annotation, out);
        };

        if command.status == CheckStatus::Broken {
            print("error", "broken command", why_broken(command));
        }
        for note in &command.notes {
            let level = if summary.deny.contains(note) {
                "error"
            } else {
                "warning"
            };
            print(
                level,
                note.word(),
                format!("{}: {}", command.text, note.meaning()),
            );
        }
    }
}

fn why_broken(command: &CheckedCommand) -> String {
    let reason = command.reason.as_deref().unwrap_or("it is broken");
    let mut message = format!("{}: {reason}", command.text);
    if let Some(said) = &command.said {
        message += &format!("\n{}", said.trim_end());
    }
    if let Some(suggestion) = &command.suggestion {
        message += &format!("\nThis works: {suggestion}");
    }
    message
}
