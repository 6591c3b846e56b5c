//! The line of states that led to the present, and whose step made each.

use crate::search::Search;
use samrun_core::{Error, Result};
use samrun_recovery::{Cause, Point, View, WorkTree, restore};
use samrun_store::{Area, Change};
use samrun_turns::{By, History};
use std::collections::HashMap;

pub struct State {
    /// `None` for the present.
    pub point: Option<Point>,
    /// The task that ended here, or that was running.
    pub task: Option<String>,
    follows_way_back: bool,
}

/// Who made a step.
pub enum Author {
    Turn {
        number: u64,
        prompt: String,
        call: Option<String>,
        /// Otherwise it may also be the user's, or another turn's.
        is_certain: bool,
    },
    Task,
    /// A new isolated worktree, which lacks the user's uncommitted work.
    Isolation,
    WayBack,
    User,
}

/// Oldest first. Each differs from the one before in a file or in HEAD.
pub struct States<'a> {
    home: &'a WorkTree,
    history: History,
    has_known_start: bool,
    pub present: View,
    pub all: Vec<State>,
    /// A sentence for each point that cannot be read.
    pub damaged: Vec<String>,
}

impl<'a> States<'a> {
    /// From `good`, a turn's number or a point's name, or else from the oldest point.
    pub fn read(home: &'a WorkTree, good: Option<&str>) -> Result<Self> {
        let history = History::read(home)?;
        let mut log: Vec<_> = home.points().newest_first()?.collect();
        log.reverse();
        if log.is_empty() {
            return Err(Error::input("there is no point to search").hint(
                "`samrun hook install AGENT`, `samrun apply` and `samrun phase save` make them",
            ));
        }

        let mut line = line_to_present(log);
        if let Some(name) = good {
            let good = find(home, &history, name)?;
            let is_good = |point: &Point| point.number == good.number;
            let own_place = line
                .iter()
                .position(|it| it.point.as_ref().is_some_and(is_good));
            if let Some(at) = own_place {
                line.drain(..at);
            } else {
                line.retain(|it| it.point.as_ref().is_none_or(|it| it.number > good.number));
                line.insert(0, State::at(Some(good)));
            }
        }

        let mut states = Self {
            home,
            history,
            has_known_start: good.is_some(),
            present: home.view_now()?,
            all: Vec::new(),
            damaged: Vec::new(),
        };
        states.add_distinct(line)?;
        Ok(states)
    }

    fn add_distinct(&mut self, line: Vec<State>) -> Result<()> {
        let mut last: Option<View> = None;
        for state in line {
            let view = match self.view(&state) {
                Ok(view) => view,
                Err(error) => {
                    self.damaged
                        .push(format!("{} is left out: {error}", state.name()));
                    continue;
                }
            };
            if let Some(last) = &last
                && self.is_same(last, &view)?
            {
                continue;
            }
            last = Some(view);
            self.all.push(state);
        }
        Ok(())
    }

    fn is_same(&self, old: &View, new: &View) -> Result<bool> {
        let left_out = |view: &View| {
            let left_out = view.files().left_out.iter();
            left_out.map(|left| left.path.clone()).collect::<Vec<_>>()
        };
        Ok(old.refs().commit() == new.refs().commit()
            && left_out(old) == left_out(new)
            && self.changes(old, new)?.is_empty())
    }

    fn changes(&self, old: &View, new: &View) -> Result<Vec<Change>> {
        let store = self.home.store();
        store.diff_area(old.files(), new.files(), Area::Work)
    }

    pub fn view(&self, state: &State) -> Result<View> {
        match &state.point {
            Some(point) => self.home.view(point),
            None => Ok(self.present.clone()),
        }
    }

    pub fn search(&self) -> Search {
        let follows_way_back = |at: &usize| self.all[*at].follows_way_back;
        Search {
            states: self.all.len(),
            has_known_start: self.has_known_start,
            fresh_starts: (1..self.all.len()).filter(follows_way_back).collect(),
            turn_ends: self.turn_ends(),
        }
    }

    fn turn_ends(&self) -> HashMap<usize, usize> {
        let turn_by_point: HashMap<u64, u64> = (self.history.steps_here())
            .filter_map(|step| Some((step.to.as_ref()?.number, step.by.turn()?)))
            .collect();
        let turn_of = |state: &State| turn_by_point.get(&state.point.as_ref()?.number).copied();

        let mut last_of_turn = HashMap::new();
        let newest_first = self.all.iter().enumerate().rev();
        newest_first
            .filter_map(|(at, state)| {
                Some((at, *last_of_turn.entry(turn_of(state)?).or_insert(at)))
            })
            .collect()
    }

    /// The files that the step to this state changed.
    pub fn files(&self, at: usize) -> Result<Vec<String>> {
        let changes = self.changes(&self.view(&self.all[at - 1])?, &self.view(&self.all[at])?)?;
        let files = changes.iter().filter_map(Change::for_git);
        Ok(files.map(|file| Area::Work.show(&file.path)).collect())
    }

    pub fn author(&self, at: usize) -> Author {
        let state = &self.all[at];
        let number = state.point.as_ref().map(|point| point.number);
        let mut steps = self.history.steps_here();
        let step = steps.find(|step| step.to.as_ref().map(|to| to.number) == number);

        if let Some(step) = step
            && let Some(turn) = step.by.turn().and_then(|it| self.history.timeline.turn(it))
        {
            return Author::Turn {
                number: turn.number,
                prompt: turn.prompt.clone(),
                call: step.call.clone(),
                is_certain: matches!(step.by, By::Tool(_)),
            };
        }
        if state.task.is_some() {
            Author::Task
        } else if state.point.as_ref().is_some_and(|point| point.isolated) {
            Author::Isolation
        } else if state.follows_way_back || step.is_some_and(|it| matches!(it.by, By::Samrun)) {
            Author::WayBack
        } else {
            Author::User
        }
    }

    /// The id of a point that holds this state. The present is saved for that, unless it has changed.
    pub fn point_id(&self, at: usize) -> Result<Option<String>> {
        if let Some(point) = &self.all[at].point {
            return Ok(Some(point.id.clone()));
        }
        let saved = restore::save(self.home, Cause::Save, Some("bisect"))?.point;
        let is_same = self.is_same(&self.present, &self.home.view(&saved)?)?;
        Ok(is_same.then_some(saved.id))
    }
}

impl State {
    fn at(point: Option<Point>) -> Self {
        let ended = point.as_ref().filter(|it| it.about.cause == Cause::Task);
        Self {
            task: ended.and_then(|point| point.about.task.clone()),
            point,
            follows_way_back: false,
        }
    }

    pub fn name(&self) -> &str {
        self.point.as_ref().map_or("the present", |point| &point.id)
    }

    /// Whether it came after the start of that phase, and is no task's end.
    fn is_within_task_of(&self, phase: &Option<String>) -> bool {
        self.point.as_ref().is_some_and(|point| {
            let is_boundary = matches!(
                point.about.cause,
                Cause::Begin | Cause::Baseline | Cause::Task
            );
            point.about.phase == *phase && !is_boundary
        })
    }
}

fn find(home: &WorkTree, history: &History, name: &str) -> Result<Point> {
    if name.parse::<u64>().is_err() {
        return home.points().find(name);
    }
    match history.end_of(history.turn(name)?) {
        Some(end) => home.points().read(end),
        None => Err(Error::input(format!(
            "turn {name} has no point in this work tree"
        ))),
    }
}

/// Leaves out failed attempts and rolled-back tasks. The points of an isolated phase take their
/// place when it ends, since only then does its work reach the user's work tree.
fn line_to_present(log: Vec<Point>) -> Vec<State> {
    let (mut own, mut isolated) = (Line::default(), Line::default());
    for point in log {
        match (point.isolated, point.about.cause) {
            (false, _) => own.add(point),
            (true, Cause::Isolated) => own.states.append(&mut isolated.states),
            (true, Cause::Begin) => {
                isolated = Line::default();
                isolated.add(point);
            }
            (true, _) => isolated.add(point),
        }
    }
    own.push(State::at(None));
    own.states
}

#[derive(Default)]
struct Line {
    states: Vec<State>,
    has_gone_back: bool,
    /// The phase that was rolled back since the last state.
    rolled_back: Option<String>,
}

impl Line {
    fn add(&mut self, point: Point) {
        match point.about.cause {
            Cause::Rollback => self.rolled_back = point.about.phase,
            Cause::Attempt | Cause::Interrupted => self.has_gone_back = true,
            Cause::Fold | Cause::Concurrent | Cause::Reuse => {}
            cause => {
                self.push(State::at(Some(point)));
                // Such a point holds what a rollback or restore then replaced.
                self.has_gone_back = matches!(cause, Cause::Restore | Cause::Undo | Cause::Redo);
            }
        }
    }

    fn push(&mut self, mut state: State) {
        // After `rollback --to`, the next point is the end of the last task that stays.
        if let Some(phase) = self.rolled_back.take() {
            let is_taken_back = |earlier: &mut State| {
                let about = earlier.point.as_ref().map(|point| &point.about);
                let stays = state.task.is_some() && earlier.task == state.task;
                !stays
                    && about.is_some_and(|it| {
                        it.phase.as_ref() == Some(&phase) && it.cause != Cause::Begin
                    })
            };
            while self.states.pop_if(is_taken_back).is_some() {}
        }

        if let (Some(point), Some(task)) = (&state.point, &state.task) {
            let newest_first = self.states.iter_mut().rev();
            for earlier in newest_first.take_while(|it| it.is_within_task_of(&point.about.phase)) {
                earlier.task = Some(task.clone());
            }
        }
        state.follows_way_back = self.has_gone_back;
        self.states.push(state);
    }
}
