//! Sends the event stream to the terminal, and keeps it for `samrun report`.

use super::annotations::Annotations;
use super::human::Human;
use super::{Format, Output, locked, to_stderr};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::event::{Event, Status};
use samrun_engine::root::Root;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

pub struct Reporter<'a> {
    out: &'a Output,
    annotations: Option<Annotations>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    human: Human,
    bar: Option<ProgressBar>,
    running: Vec<String>,
    /// Every event so far, as JSON lines.
    stream: Vec<u8>,
}

impl<'a> Reporter<'a> {
    pub fn new(out: &'a Output, root: Option<&Root>) -> Self {
        Self {
            out,
            annotations: root.and_then(|root| Annotations::detect(&root.dir)),
            state: Mutex::default(),
        }
    }

    pub fn emit(&self, event: Event) {
        let state = &mut *locked(&self.state);
        self.advance(state, &event);
        if matches!(event, Event::Running { .. }) {
            return;
        }
        let start = state.stream.len();
        serde_json::to_writer(&mut state.stream, &event).expect("events have text keys");
        let line = match (self.out.format, &event) {
            (_, Event::Warning { .. }) | (Format::Json, Event::Document(_)) => None,
            (Format::Json, _) => Some(String::from_utf8_lossy(&state.stream[start..]).into_owned()),
            (Format::Human, _) => state.human.describe(&event),
        };
        state.stream.push(b'\n');
        let annotation = self
            .annotations
            .as_ref()
            .and_then(|annotations| annotations.of(&event));
        let print = || {
            if let Event::Warning { message } = &event {
                self.out.warn(message);
            }
            line.iter().for_each(|line| self.out.raw(line));
            match (&annotation, self.out.format) {
                (Some(annotation), Format::Human) => self.out.raw(annotation),
                (Some(annotation), Format::Json) => to_stderr(format!("{annotation}\n").as_bytes()),
                (None, _) => {}
            }
            // Resumed units come by the thousand, and at once.
            if !matches!(&event, Event::Unit(unit) if unit.status == Status::Resumed) {
                self.out.flush();
            }
        };
        match &state.bar {
            Some(bar) if line.is_some() || matches!(event, Event::Warning { .. }) => {
                bar.suspend(print)
            }
            _ => print(),
        }
    }

    /// Keeps the progress bar true. There is none without a terminal, where plain lines serve.
    fn advance(&self, state: &mut State, event: &Event) {
        let show = |bar: ProgressBar, template: &str| {
            bar.set_style(
                ProgressStyle::with_template(template)
                    .expect("the template is valid")
                    .progress_chars("=> "),
            );
            bar.enable_steady_tick(Duration::from_millis(200));
            Some(bar)
        };
        let is_watched = || self.out.format == Format::Human && std::io::stderr().is_terminal();
        match (event, &state.bar) {
            (Event::Start(start), _) if is_watched() => {
                let bar = ProgressBar::with_draw_target(
                    Some(start.units as u64),
                    ProgressDrawTarget::stderr(),
                );
                state.bar = show(bar, "[{elapsed_precise}] [{bar:24}] {pos}/{len} {wide_msg}");
            }
            (Event::Running { unit }, Some(bar)) => {
                state.running.push(unit.clone());
                bar.set_message(state.running.join(", "));
            }
            (Event::Unit(unit), Some(bar)) => {
                state.running.retain(|name| *name != unit.name);
                bar.set_message(state.running.join(", "));
                bar.inc(1);
            }
            (Event::Document(_) | Event::Summary(_), Some(_)) => state
                .bar
                .take()
                .iter()
                .for_each(ProgressBar::finish_and_clear),
            (Event::Mutant(_), Some(bar)) => bar.inc(1),
            (Event::Mutant(_), None) if is_watched() => {
                state.bar = show(
                    ProgressBar::new_spinner().with_position(1),
                    "[{elapsed_precise}] {pos} mutants tried",
                )
            }
            _ => {}
        }
    }

    pub fn last_run(root: &Root) -> PathBuf {
        root.build().join("samrun/last-run.jsonl")
    }

    /// Keeps the stream as the root's last run.
    pub fn save(&self, root: &Root) -> Result<()> {
        let file = Self::last_run(root);
        // Not synced: a report can be made again, and a sync would cost more than a resumed run.
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(file.with_file_name(""))?;
            let draft = file.with_extension(format!("{}.tmp", std::process::id()));
            let written = std::fs::write(&draft, &locked(&self.state).stream)
                .and_then(|()| std::fs::rename(&draft, &file));
            written.inspect_err(|_| drop(std::fs::remove_file(&draft)))
        };
        write().cannot("write", &file)
    }

    pub fn events(&self) -> Vec<Event> {
        let state = locked(&self.state);
        serde_json::Deserializer::from_slice(&state.stream)
            .into_iter()
            .map_while(Result::ok)
            .collect()
    }
}
