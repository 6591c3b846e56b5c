//! Shows a run's events on the terminal.

use super::annotations::Annotations;
use super::human::Human;
use super::progress::Progress;
use super::{Format, Output};
use samrun_core::event::{Event, Status};
use samrun_sys::durable::locked;
use std::path::Path;
use std::sync::Mutex;

/// Workers emit from their own threads, and each event is printed whole.
pub struct Reporter<'a> {
    out: &'a Output,
    annotations: Option<Annotations>,
    state: Mutex<State>,
}

struct State {
    human: Human,
    progress: Progress,
    running: Vec<String>,
}

impl<'a> Reporter<'a> {
    /// With the folder of a root, failures are also annotations on its files.
    pub fn new(out: &'a Output, root: Option<&Path>) -> Self {
        Self {
            out,
            annotations: root.and_then(Annotations::detect),
            state: Mutex::new(State {
                human: Human::default(),
                progress: Progress::new(out),
                running: Vec::new(),
            }),
        }
    }

    pub fn emit(&self, event: Event) {
        let state = &mut *locked(&self.state);
        state.advance(&event);

        match (&event, self.out.format) {
            (Event::Warning { message }, _) => state.progress.suspend(|| self.out.warn(message)),
            (_, Format::Json) if event.is_printed() => {
                self.out.json(&event);
                self.annotate_and_flush(&event);
            }
            (_, Format::Json) => {}
            (_, Format::Human) => {
                if let Some(line) = state.human.describe(&event) {
                    state.progress.suspend(|| {
                        self.out.raw(&line);
                        self.annotate_and_flush(&event);
                    });
                }
            }
        }
    }

    fn annotate_and_flush(&self, event: &Event) {
        if let Some(annotations) = &self.annotations {
            annotations.print_for(event, self.out);
        }

        // Resumed units come by the thousand, and at once.
        if !matches!(event, Event::Unit(unit) if unit.status == Status::Resumed) {
            self.out.flush();
        }
    }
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
