//! Finds the fewest changes that make shown lines match printed ones.
//!
//! This is an edit distance and no library's diff, because lines are alike by a pattern rather than
//! equal, and `...` takes any number of lines for nothing.

use super::line::{PrintedLine, ShownLine};

/// The most pairs of lines that are weighed. Past that, the lines between the first and the last
/// difference are all replaced.
const MAX_PAIRS: usize = 4_000_000;
const REMOVE_OR_ADD: u32 = 2;

/// A shown line to replace or remove, or a printed line to add in front of it.
pub(super) struct Step {
    pub shown: usize,
    pub removes: bool,
    pub printed: Option<usize>,
}

/// None if the lines match.
pub(super) fn steps(shown: &[ShownLine], printed: &[PrintedLine]) -> Vec<Step> {
    if matches(shown, printed) {
        return Vec::new();
    }

    let is_same = |(shown, printed): &(&ShownLine, &PrintedLine)| {
        !shown.is_ellipsis && printed.is_like(shown)
    };
    let head = shown.iter().zip(printed).take_while(is_same).count();
    let (shown, printed) = (&shown[head..], &printed[head..]);
    let tail = shown
        .iter()
        .rev()
        .zip(printed.iter().rev())
        .take_while(is_same)
        .count();
    let (shown, printed) = (
        &shown[..shown.len() - tail],
        &printed[..printed.len() - tail],
    );

    let mut steps = if shown.len() * printed.len() <= MAX_PAIRS {
        cheapest(shown, printed)
    } else {
        replace_all(shown.len(), printed.len())
    };
    for step in &mut steps {
        step.shown += head;
        step.printed = step.printed.map(|index| index + head);
    }
    steps
}

/// Matches as a glob does, with `...` for its star.
pub(super) fn matches(shown: &[ShownLine], mut printed: &[PrintedLine]) -> bool {
    let fits = |run: &[ShownLine], lines: &[PrintedLine]| {
        run.len() == lines.len()
            && lines
                .iter()
                .zip(run)
                .all(|(line, shown)| line.is_like(shown))
    };
    let runs: Vec<_> = shown.split(|line| line.is_ellipsis).collect();
    let [first, middle @ .., last] = &runs[..] else {
        return fits(shown, printed);
    };

    let Some(inner_length) = printed.len().checked_sub(first.len() + last.len()) else {
        return false;
    };
    let inner = first.len()..first.len() + inner_length;
    if !fits(first, &printed[..inner.start]) || !fits(last, &printed[inner.end..]) {
        return false;
    }

    printed = &printed[inner];
    for run in middle.iter().filter(|run| !run.is_empty()) {
        match printed
            .windows(run.len())
            .position(|lines| fits(run, lines))
        {
            Some(at) => printed = &printed[at + run.len()..],
            None => return false,
        }
    }
    true
}

fn replace_all(shown: usize, printed: usize) -> Vec<Step> {
    let step = |index: usize| Step {
        shown: index.min(shown),
        removes: index < shown,
        printed: (index < printed).then_some(index),
    };
    (0..shown.max(printed)).map(step).collect()
}

/// One way on from a pair of positions: how many lines of each side it takes, and at what cost.
#[derive(Clone, Copy, Default)]
struct Move {
    takes_shown: bool,
    takes_printed: bool,
    cost: u32,
}

fn cheapest(shown: &[ShownLine], printed: &[PrintedLine]) -> Vec<Step> {
    // From each pair of positions, the cost of the rest and the first move.
    let width = printed.len() + 1;
    let mut best = vec![(0, Move::default()); (shown.len() + 1) * width];
    for row in (0..=shown.len()).rev() {
        for column in (0..width).rev() {
            let totals = moves(shown.get(row), printed.get(column)).map(|next| {
                let row = row + usize::from(next.takes_shown);
                let column = column + usize::from(next.takes_printed);
                (next.cost + best[row * width + column].0, next)
            });
            best[row * width + column] = totals.min_by_key(|&(total, _)| total).unwrap_or_default();
        }
    }

    let mut steps = Vec::new();
    let (mut row, mut column) = (0, 0);
    while row < shown.len() || column < printed.len() {
        let (_, next) = best[row * width + column];
        if next.cost > 0 {
            steps.push(Step {
                shown: row,
                removes: next.takes_shown,
                printed: next.takes_printed.then_some(column),
            });
        }
        row += usize::from(next.takes_shown);
        column += usize::from(next.takes_printed);
    }
    steps
}

/// In the order of preference among moves of one cost.
fn moves(shown: Option<&ShownLine>, printed: Option<&PrintedLine>) -> impl Iterator<Item = Move> {
    let at_ellipsis = shown.is_some_and(|line| line.is_ellipsis);
    let one_sided = if at_ellipsis { 0 } else { REMOVE_OR_ADD };
    let new = |takes_shown, takes_printed, cost| Move {
        takes_shown,
        takes_printed,
        cost,
    };

    let pair = match (shown, printed) {
        (Some(shown), Some(printed)) if !at_ellipsis => {
            Some(new(true, true, pairing_cost(shown, printed)))
        }
        _ => None,
    };
    let remove = shown.map(|_| new(true, false, one_sided));
    let add = printed.map(|_| new(false, true, one_sided));
    [pair, remove, add].into_iter().flatten()
}

/// Lines that begin alike are cheaper to pair, so a wrong line between two `...` is replaced by
/// the one that it was meant to be.
fn pairing_cost(shown: &ShownLine, printed: &PrintedLine) -> u32 {
    if printed.is_like(shown) {
        0
    } else if shown.text.split_whitespace().next() == printed.text.split_whitespace().next() {
        1
    } else {
        2
    }
}
