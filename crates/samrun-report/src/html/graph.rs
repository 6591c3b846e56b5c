//! A commit graph: lanes drawn in SVG, beside a list that holds the words.

use crate::text::short_id;
use maud::{Markup, html};
use samrun_core::event::{Commit, History};
use samrun_core::text::{count, one_line};
use std::collections::HashMap;

/// In pixels. The style sheet stretches the drawing to the height of the list beside it.
const ROW: usize = 28;
const LANE: usize = 16;

#[derive(Debug, Default, PartialEq)]
struct Layout {
    /// Each commit's lane.
    lanes: Vec<usize>,
    edges: Vec<Edge>,
}

#[derive(Debug, PartialEq)]
struct Edge {
    child: usize,
    /// The lane that it runs down, which holds no commit until the parent.
    via: usize,
    /// `None` when the parent is past the end of the list.
    parent: Option<usize>,
}

fn layout(commits: &[Commit]) -> Layout {
    let rows: HashMap<&str, usize> = commits.iter().map(|commit| &*commit.id).zip(0..).collect();
    // The commit that each lane leads to.
    let mut next_in_lane: Vec<Option<&str>> = Vec::new();
    let mut layout = Layout::default();

    for (row, commit) in commits.iter().enumerate() {
        let own = Some(commit.id.as_str());
        let lane = lane_of(&next_in_lane, own).unwrap_or_else(|| free_lane(&mut next_in_lane));
        for id in next_in_lane.iter_mut().filter(|id| **id == own) {
            *id = None;
        }
        layout.lanes.push(lane);

        for (index, parent) in commit.parents.iter().enumerate() {
            let via = match index {
                0 => lane,
                _ => lane_of(&next_in_lane, Some(parent))
                    .unwrap_or_else(|| free_lane(&mut next_in_lane)),
            };
            next_in_lane[via] = Some(parent);
            let parent = rows
                .get(parent.as_str())
                .copied()
                .filter(|&parent| parent > row);
            layout.edges.push(Edge {
                child: row,
                via,
                parent,
            });
        }
    }
    layout
}

fn lane_of(next_in_lane: &[Option<&str>], id: Option<&str>) -> Option<usize> {
    next_in_lane.iter().position(|&other| other == id)
}

fn free_lane(next_in_lane: &mut Vec<Option<&str>>) -> usize {
    lane_of(next_in_lane, None).unwrap_or_else(|| {
        next_in_lane.push(None);
        next_in_lane.len() - 1
    })
}

fn x(lane: usize) -> usize {
    lane * LANE + LANE / 2
}

fn y(row: usize) -> usize {
    row * ROW + ROW / 2
}

impl Layout {
    /// Out to the edge's lane within half a row, down it, and in to the parent likewise.
    fn path(&self, edge: &Edge) -> String {
        let (from, top) = (x(self.lanes[edge.child]), y(edge.child));
        let via = x(edge.via);
        let out = format!("M{from} {top}Q{via} {top} {via} {}", top + ROW / 2);
        let Some(parent) = edge.parent else {
            return format!("{out}V{}", self.lanes.len() * ROW);
        };
        let (to, bottom) = (x(self.lanes[parent]), y(parent));
        format!("{out}V{}Q{via} {bottom} {to} {bottom}", bottom - ROW / 2)
    }
}

/// Both sides of a rollback, or nothing where there was none.
pub fn figures(history: &History) -> Markup {
    let before = match history.undone {
        Some(0) => return html! {},
        Some(undone) => format!("Before the rollback: {} undone", count(undone, "commit")),
        None => "Before the rollback".to_owned(),
    };
    html! {
        div .graphs {
            (figure(&before, &history.before))
            (figure("After the rollback", &history.after))
        }
    }
}

fn figure(title: &str, commits: &[Commit]) -> Markup {
    let layout = layout(commits);
    let passed_through = layout.edges.iter().map(|edge| edge.via);
    let last_lane = layout.lanes.iter().copied().chain(passed_through).max();
    let width = (last_lane.unwrap_or_default() + 1) * LANE;

    html! {
        figure {
            figcaption { (title) }
            @if commits.is_empty() { p .quiet { "No commits." } }
            div .graph {
                svg width=(width) viewBox={ "0 0 " (width) " " (commits.len() * ROW) }
                    preserveAspectRatio="none" style={ "--rows:" (commits.len()) } aria-hidden="true" {
                    @for edge in &layout.edges { path .cut[edge.parent.is_none()] d=(layout.path(edge)) {} }
                    @for (row, commit) in commits.iter().enumerate() {
                        circle .changed[commit.undone || commit.new] cx=(x(layout.lanes[row])) cy=(y(row)) r="4.5" {}
                    }
                }
                ol { @for commit in commits { (row(commit)) } }
            }
        }
    }
}

fn row(commit: &Commit) -> Markup {
    html! {
        li {
            code .quiet { (short_id(&commit.id)) }
            @if !commit.refs.is_empty() {
                span .refs title=(commit.refs.join(", ")) {
                    @for name in &commit.refs { small .tag { (one_line(name)) } " " }
                }
            }
            span .subject title=(commit.subject) { (one_line(&commit.subject)) }
            @if commit.undone { small .changed { "undone" } }
            @if commit.new { small .changed { "new" } }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a commit's letter followed by its parents' letters.
    fn commits(words: &str) -> Vec<Commit> {
        let commit = |word: &str| Commit {
            id: word[..1].to_owned(),
            parents: word[1..].chars().map(String::from).collect(),
            ..Commit::default()
        };
        words.split(' ').map(commit).collect()
    }

    #[test]
    fn a_merge_opens_a_lane_and_the_fork_closes_it() {
        assert_eq!(layout(&commits("mab ac bc cd d")).lanes, [0, 0, 1, 0, 0]);
    }

    #[test]
    fn no_edge_runs_through_another_commit() {
        for words in ["mabc ad be cd ed d", "xc mab ac yz bc c", "ab cd b d"] {
            let Layout { lanes, edges } = layout(&commits(words));
            for edge in edges {
                let between = &lanes[edge.child + 1..edge.parent.unwrap_or(lanes.len())];
                assert!(!between.contains(&edge.via), "{words}: {edge:?}");
            }
        }
    }
}
