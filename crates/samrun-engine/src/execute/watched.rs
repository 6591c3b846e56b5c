//! Watches each attempt of a unit in the checkout, for the facts that its verdict rests on.

use samrun_core::Result;
use samrun_pass::{Mode, Site, Trace, Unsaved, Watch, tracked_files};
use samrun_sys::durable::locked;
use samrun_sys::process::{Console, End, Ran, Spawn};
use samrun_unit::load::{InCheckout, Unit};
use samrun_unit::runner::Witness;
use std::path::Path;
use std::sync::Mutex;

pub(crate) struct Watched<'a> {
    unit: &'a Unit,
    in_checkout: &'a InCheckout,
    /// The folder of samrun's files for the unit.
    private: &'a Path,
    console: Option<Console>,
    /// `None` where no pass is to be saved.
    mode: Option<Mode>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The work tree before the attempt, until that is finished.
    before: Option<Site>,
    watch: Option<Watch>,
    end: Option<End>,
    finished: Option<Finished>,
}

/// What was seen of one attempt.
pub(crate) struct Finished {
    pub before: Site,
    pub after: Site,
    pub trace: Result<Trace, Unsaved>,
    /// For a failure that samrun itself may have caused.
    pub hint: Option<String>,
}

impl<'a> Watched<'a> {
    pub fn new(unit: &'a Unit, private: &'a Path, console: Option<Console>, saves: bool) -> Self {
        let in_checkout = unit.spec.checkout.as_ref();
        let in_checkout = in_checkout.expect("only a unit of the checkout runs there");
        Self {
            unit,
            in_checkout,
            private,
            console,
            mode: saves.then_some(in_checkout.mode),
            state: Mutex::default(),
        }
    }

    pub fn begin_attempt(&self) -> Result<()> {
        let site = self.in_checkout.site()?;
        if self.mode.is_none() {
            // Nothing will say which files it is about to change.
            site.survey.finish();
        }
        let has_input = self.console.is_some();
        let begin = |mode| Watch::begin(site.clone(), mode, self.private, has_input);

        // The observer of an earlier attempt must be gone first.
        let mut state = locked(&self.state);
        *state = State::default();
        state.watch = self.mode.map(begin);
        state.before = Some(site);
        Ok(())
    }

    /// How the last command ended.
    pub fn end(&self) -> Option<End> {
        locked(&self.state).end
    }

    /// Ends the attempt, unless that is done, and hands `look` what was seen. There is nothing before the first.
    pub fn finish<T>(&self, look: impl FnOnce(&mut Option<Finished>) -> T) -> Result<T> {
        let mut state = locked(&self.state);
        if let Some(before) = state.before.take() {
            // After a scenario, the next one is looked up by this scan, whoever has changed the files.
            let has_only_read = state.watch.as_ref().is_some_and(Watch::has_only_read);
            if has_only_read && self.in_checkout.command_line.is_some() {
                before.survey.finish();
            } else {
                self.in_checkout.checkout.rescan()?;
            }
            let after = self.in_checkout.site()?;

            let script = match self.unit.spec.command_line() {
                Some(line) => line.text(),
                None => self.unit.spec.source.text.clone(),
            };
            let (trace, hint) = match state.watch.take() {
                Some(watch) => watch.finish(&after, &script),
                None => (Err(Unsaved::Fresh), None),
            };
            state.finished = Some(Finished {
                before,
                after,
                trace,
                hint,
            });
        }
        Ok(look(&mut state.finished))
    }

    /// A file of the project that the attempt rewrote or removed. The next one would not test the commit.
    pub fn rewritten(&self) -> Result<Option<String>> {
        self.finish(|finished| {
            let Some(Finished {
                before,
                after,
                trace,
                ..
            }) = finished
            else {
                return Ok(None);
            };
            let mut changes = before.files.changes(&after.files);
            changes.retain(|(_, how)| *how != "added");
            if changes.is_empty() {
                return Ok(None);
            }

            // A report that git merely does not ignore is no part of the commit.
            let tracked = tracked_files(&self.in_checkout.checkout.repo)?;
            let tracked: Vec<_> = tracked
                .iter()
                .map(|name| String::from_utf8_lossy(name))
                .collect();
            let was_read = |name: &str| trace.as_ref().is_ok_and(|it| it.has_read(name.as_bytes()));
            let mut names = changes.into_iter().map(|(name, _)| name);
            Ok(names.find(|name| tracked.iter().any(|it| it == name) || was_read(name)))
        })?
    }
}

impl Witness for Watched<'_> {
    fn starting(&self, command: &mut Spawn) {
        let mut state = locked(&self.state);
        if let Some(console) = &self.console {
            let recording = state.watch.as_ref().map(|watch| watch.console(console));
            command.attach(recording.as_ref().unwrap_or(console));
        }
        if let Some(watch) = &mut state.watch {
            watch.starting(command);
        }
    }

    fn ended(&self, ran: &Ran) {
        let mut state = locked(&self.state);
        state.end = Some(ran.end);
        if let Some(watch) = &mut state.watch {
            watch.ended(ran);
        }
    }
}
