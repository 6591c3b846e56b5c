//! One attempt, from before its first process starts to the facts that it rested on.

use crate::caches::{is_in_node_cache, lists_failures};
use crate::classify::{Given, classify, is_of_the_system};
use crate::hints::Hints;
use crate::input::{InputFact, Waiting};
use crate::job::variables_in;
use crate::moved::{Tie, names_top, without_top};
use crate::site::is_inside;
use crate::streams::Recorder;
use crate::unsaved::take_marker;
use crate::{Site, Trace, Unsaved, blame, bytes_of, output_times, trace};
use samrun_observe::{CannotObserve, Observation, Observer};
use samrun_sys::process::{Console, Ran, Spawn};
use samrun_sys::stat::nanos_since_epoch;
use serde_bytes::ByteBuf;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

/// Tells a samrun inside an observed command not to try: the attempt would look like a use of its descriptors.
const OBSERVED: &str = "SAMRUN_OBSERVED";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Observed,
    /// Its facts are the files that git does not ignore.
    Unobserved,
}

pub struct Watch {
    site: Site,
    observer: Option<Observer>,
    recorder: Recorder,
    input: Option<Waiting>,
    /// The folder of samrun's files for this command.
    private: PathBuf,
    start: i64,
    refused: Option<Unsaved>,
    /// Whether a call has set out to change the work tree, or may have unseen.
    has_changed: Arc<AtomicBool>,
}

impl From<CannotObserve> for Unsaved {
    fn from(cause: CannotObserve) -> Self {
        match cause {
            CannotObserve::Nested => Self::Nested,
            cause => Self::Unobservable(cause.to_string()),
        }
    }
}

fn start_observer(site: &Site, has_changed: Arc<AtomicBool>) -> Result<Observer, CannotObserve> {
    if std::env::var_os(OBSERVED).is_some() {
        return Err(CannotObserve::Nested);
    }

    let (rules, survey) = (site.rules.clone(), site.survey.clone());
    let (site, clock) = (site.clone(), site.disk.clock());
    let observer = Observer::start(Box::new(move |path, facts| {
        let name = site.rules.name(path);
        // What turns out to count all the same is hashed afterwards, unless it is rewritten, as these are.
        let may_count = || is_in_node_cache(name) || lists_failures(path);
        site.disk.stamps.get(name, facts).is_none()
            && !is_of_the_system(path)
            && !site.is_left_out(name, false)
            && (!site.rules.caches.is_own(path, &[], true) || may_count())
            && !site.disk.learn(path, name, facts, clock)
    }))?;

    observer.before_each_change(Box::new(move |path| {
        match path.map(|path| rules.name(path)) {
            Some(name) if is_inside(name) => survey.read_early(name),
            Some(_) => return,
            None => survey.finish(),
        }
        has_changed.store(true, Ordering::Relaxed);
    }));
    Ok(observer)
}

impl Watch {
    /// `private` holds the command's `$SAMRUN_ERROR_FILE`. With `has_input`, it reads samrun's own.
    pub fn begin(site: Site, mode: Mode, private: &Path, has_input: bool) -> Self {
        let has_changed = Arc::new(AtomicBool::new(false));
        let started = (mode == Mode::Observed).then(|| start_observer(&site, has_changed.clone()));
        let (observer, refused) = match started.transpose() {
            Ok(observer) => (observer, None),
            Err(cause) => (None, Some(cause.into())),
        };

        take_marker(private);
        Self {
            observer,
            recorder: Recorder::begin(&site.rules.environment),
            input: has_input.then(Waiting::now),
            private: private.to_owned(),
            start: nanos_since_epoch(SystemTime::now()),
            refused,
            has_changed,
            site,
        }
    }

    /// The console that the command must be given in place of this one.
    pub fn console(&self, console: &Console) -> Console {
        self.recorder.around(console)
    }

    pub fn starting(&mut self, spawn: &mut Spawn) {
        match self.observer.as_ref().map(|observer| observer.watch(spawn)) {
            Some(Ok(())) => {
                spawn.env(OBSERVED, "1");
                return;
            }
            Some(Err(cause)) => self.refuse(cause.into()),
            None => {}
        }
        // Nothing will say which files it is about to change.
        self.site.survey.finish();
    }

    pub fn ended(&mut self, ran: &Ran) {
        if let Some(names) = ran.leaked.as_ref().or(ran.survivors.as_ref()) {
            self.refuse(Unsaved::LeftBehind(names.clone()));
        }
    }

    /// Whether the command is known to have left the work tree alone.
    pub fn has_only_read(&self) -> bool {
        let has_seen_all = self.observer.is_some() && self.refused.is_none();
        has_seen_all && !self.has_changed.load(Ordering::Relaxed)
    }

    /// The first reason stays.
    pub fn refuse(&mut self, reason: Unsaved) {
        self.refused.get_or_insert(reason);
    }

    /// `after` is the work tree as the command left it, and `script` the command's own text.
    ///
    /// Also gives a hint for a failure that samrun itself may have caused.
    pub fn finish(
        mut self,
        after: &Site,
        script: &str,
    ) -> (Result<Trace, Unsaved>, Option<String>) {
        let seen = self.observer.take().map(Observer::finish);
        let hint = seen.as_ref().and_then(|seen| blame::hint(seen, after));

        // Every file has been hashed by now.
        let trace = std::thread::scope(|scope| {
            scope.spawn(|| after.disk.save_stamps());
            self.trace(seen.as_ref(), after, script)
        });
        rayon::spawn(move || drop(seen));
        (trace, hint)
    }

    fn trace(
        self,
        seen: Option<&Observation>,
        after: &Site,
        script: &str,
    ) -> Result<Trace, Unsaved> {
        if take_marker(&self.private) {
            return Err(Unsaved::InnerExec);
        }
        if let Some(reason) = self.refused {
            return Err(reason);
        }

        let site = &self.site;
        let given = Given {
            // The slot and the area around it are named anew for each run.
            folders: Vec::from_iter(self.private.ancestors().nth(2).map(Path::to_owned)),
            step_files: self.recorder.step_files(),
        };
        let hints = seen.map(|seen| Hints::find(seen, site, script));
        let hints = hints.unwrap_or_default();
        let sort = |seen| classify(seen, site, &given, &hints);
        let sorted = seen.map(sort).transpose()?;
        let mut trace = match &sorted {
            Some(sorted) => trace::of_observed(sorted, &hints, site)?,
            None => trace::of_unobserved(site, after)?,
        };
        let sorted = sorted.unwrap_or_default();
        trace.times = output_times::not_new(&sorted, site, self.start);
        trace.streams = self.recorder.finish(&sorted.replaced)?;

        let facts = &mut trace.facts;
        let used_input = seen.map(|seen| seen.descriptors.contains(&0));
        let input = self.input.as_ref();
        facts.input = input.map(|input| input.fact(used_input)).transpose()?;
        facts.top = ByteBuf::from(bytes_of(site.top()));
        facts.outputs = after
            .outputs
            .as_ref()
            .map(|list| ByteBuf::from(list.as_bytes()));

        facts.tie = match names_top(script.as_bytes(), site.top()) {
            true => Tie::Path,
            false => facts.tie.max(Tie::of_script(script.as_bytes())),
        };
        let mut named = variables_in(script.as_bytes());
        named.extend(site.rules.environment.named_in_values());
        if let Some(input) = self.input
            && facts.input.as_ref().is_some_and(InputFact::is_used)
        {
            named.extend(input.named);
        }
        for text in trace.streams.texts() {
            let text = without_top(&text, site.top());
            named.extend(site.rules.environment.shown_in(&text));
            facts.tie = facts.tie.max(Tie::of_output(&text, site.top()));
        }
        facts.count_variables(named, site);
        Ok(trace)
    }
}
