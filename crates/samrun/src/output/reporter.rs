//! Sends the event stream to the terminal, and keeps it for JUnit and `samrun report`.

use super::annotations::Annotations;
use super::human::Human;
use super::progress::Progress;
use super::{Format, LastRun, Output, locked};
use samrun_core::event::{Event, Status};
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

/// Workers emit from their own threads, and each event is printed whole.
pub struct Reporter<'a> {
    out: &'a Output,
    annotations: Option<Annotations>,
    last_run: Option<LastRun>,
    state: Mutex<State>,
}

struct State {
    human: Human,
    progress: Progress,
    running: Vec<String>,
    /// Every event so far, as JSON lines.
    stream: Vec<u8>,
    /// The stored last run, and how much of `stream` it has.
    journal: Option<File>,
    journaled: usize,
}

impl<'a> Reporter<'a> {
    /// With the folder of a root, the events are also stored there as they come.
    pub fn new(out: &'a Output, root: Option<&Path>) -> Self {
        Self {
            out,
            annotations: root.and_then(Annotations::detect),
            last_run: root.map(LastRun::of),
            state: Mutex::new(State {
                human: Human::default(),
                progress: Progress::new(out),
                running: Vec::new(),
                stream: Vec::new(),
                journal: None,
                journaled: 0,
            }),
        }
    }

    pub fn emit(&self, event: Event) {
        let state = &mut *locked(&self.state);
        state.advance(&event);

        let json = serde_json::to_string(&event).expect("events have text keys");
        state.stream.extend_from_slice(json.as_bytes());
        state.stream.push(b'\n');
        self.journal(state, &event);

        if let Event::Warning { message } = &event {
            return state.progress.suspend(|| self.out.warn(message));
        }
        let line = match (self.out.format, &event) {
            (Format::Json, _) => event.is_printed().then_some(json),
            (Format::Human, _) => state.human.describe(&event),
        };
        if let Some(line) = line {
            state.progress.suspend(|| self.print(&line, &event));
        }
    }

    fn print(&self, line: &str, event: &Event) {
        self.out.raw(line);
        if let Some(annotations) = &self.annotations {
            annotations.print_for(event, self.out);
        }

        // Resumed units come by the thousand, and at once.
        if !is_resumed(event) {
            self.out.flush();
        }
    }

    /// Stores the events so far whenever something slow may follow. The whole run is saved at its end,
    /// and a fault is reported then.
    fn journal(&self, state: &mut State, event: &Event) {
        match event {
            Event::Start(_) => {
                state.journal = self.last_run.as_ref().and_then(|run| run.begin().ok());
            }
            Event::Running { .. } | Event::Attempt(_) | Event::Mutant(_) => {}
            Event::Unit(_) if !is_resumed(event) => {}
            _ => return,
        }

        if let Some(file) = &mut state.journal
            && file.write_all(&state.stream[state.journaled..]).is_err()
        {
            state.journal = None;
        }
        state.journaled = state.stream.len();
    }

    /// Hands over every event so far, as JSON lines, once nothing more is to be stored as it comes.
    pub fn take_stream(&self) -> Vec<u8> {
        let state = &mut *locked(&self.state);
        state.journal = None;
        state.journaled = 0;
        std::mem::take(&mut state.stream)
    }
}

fn is_resumed(event: &Event) -> bool {
    matches!(event, Event::Unit(unit) if unit.status == Status::Resumed)
}

impl State {
    /// Keeps the progress bar true.
    fn advance(&mut self, event: &Event) {
        match event {
            Event::Start(start) => self.progress.start(start.units),
            Event::Running { unit } => self.running.push(unit.clone()),
            Event::Unit(unit) => {
                self.running.retain(|name| *name != unit.label());
                self.progress.advance();
            }
            Event::Mutant(_) => self.progress.count("mutants tried"),
            Event::Document(_) | Event::Summary(_) => self.progress.clear(),
            _ => {}
        }
        self.progress.set_message(|| self.running.join(", "));
    }
}
