//! Reads the log of one work tree as turns. A turn is what an agent does from a prompt to its stop.

use crate::points::{Cause, Point, TookBack};
use std::collections::HashMap;

/// Its first and last points, as positions in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Turn {
    pub start: usize,
    /// Without a stop this is its last tool, so that what a person did afterwards is not counted in.
    pub end: usize,
}

impl Turn {
    fn at(point: usize) -> Self {
        Self {
            start: point,
            end: point,
        }
    }
}

/// The turns of all conversations, in the order of their ends.
pub(super) fn turns(log: &[Point]) -> Vec<Turn> {
    let mut ended = Vec::new();
    let mut open: HashMap<Option<&str>, Turn> = HashMap::new();

    for (at, point) in log.iter().enumerate() {
        let conversation = point.about.conversation.as_deref();
        match (point.about.cause, open.get_mut(&conversation)) {
            (Cause::TurnStart, _) => ended.extend(open.insert(conversation, Turn::at(at))),
            (Cause::BeforeTool | Cause::Tool, Some(turn)) => turn.end = at,
            (Cause::TurnEnd, Some(turn)) => {
                turn.end = at;
                ended.extend(open.remove(&conversation));
            }

            // An agent can go on with no prompt, as when another hook refuses its stop.
            (Cause::BeforeTool, None) => {
                open.insert(conversation, Turn::at(at));
            }
            (Cause::Tool, None) if at > 0 && log[at - 1].about.cause.is_from_hook() => {
                let start = at - 1;
                open.insert(conversation, Turn { start, end: at });
            }
            _ => {}
        }
    }

    ended.extend(open.into_values());
    ended.sort_by_key(|turn| turn.end);
    ended
}

/// What has been taken back and not brought back since.
pub(super) struct Undone(Vec<TookBack>);

impl Undone {
    pub fn of(log: &[Point]) -> Self {
        let mut standing = Vec::new();
        for point in log.iter().rev() {
            let is_reversed = standing.iter().any(|later| match *later {
                TookBack::Span { from, to } => (from..to).contains(&point.number),
                TookBack::Turn { .. } => false,
            });
            if !is_reversed {
                standing.extend(point.about.took_back);
            }
        }
        Self(standing)
    }

    pub fn covers(&self, first: &Point, last: &Point) -> bool {
        self.0.iter().any(|taken| match *taken {
            TookBack::Turn { start, end } => (start, end) == (first.number, last.number),
            TookBack::Span { from, to } => from <= first.number && last.number <= to,
        })
    }
}

impl Turn {
    /// Whether what changed from the point at `step` to the next is this turn's doing. A change
    /// counts for the conversation that first reports it after a tool or at a stop.
    pub fn owns(self, log: &[Point], step: usize) -> bool {
        let (before, after) = (&log[step].about, &log[step + 1].about);
        let is_anothers = matches!(after.cause, Cause::Tool | Cause::TurnEnd)
            && after.conversation != log[self.end].about.conversation;

        // An agent that is asked to undo twice must not undo its first undo.
        let undoes_earlier_turn = matches!(
            before.took_back,
            Some(TookBack::Turn { end, .. }) if end <= log[self.start].number
        );
        !is_anothers && !undoes_earlier_turn
    }
}
