//! Judges each command in its place in the page: what fails there, and what is safe there.
//!
//! The sample is not the reader's repository, so most failures in a story say nothing of the page. One
//! counts only if git's error is about a name, and an earlier line of the page did that to the name.

use super::{Cue, Judge, Passage, Player};
use crate::alone::{self, Checker};
use crate::answer;
use crate::finding::Finding;
use crate::grammar::listed;
use crate::infer::Plan;
use crate::prose::{self, Prose};
use crate::sample::{Action, Need};
use crate::unit::{Ran, Unit};
use crate::work::Work;
use samrun_core::Result;
use samrun_core::event::{CheckStatus, Note};
use samrun_doc::SnippetKind;

const GONE: [&str; 10] = [
    "did not match",
    "not found",
    "unknown revision",
    "bad revision",
    "no such remote",
    "does not appear to be a git",
    "not something we can merge",
    "invalid reference",
    "does not match any",
    "invalid upstream",
];
const IN_USE: [&str; 3] = [
    "used by worktree",
    "checked out at",
    "refusing to fetch into",
];
const NOTHING_STAGED: [&str; 3] = [
    "nothing to commit",
    "no changes added",
    "nothing added to commit",
];

/// A passage's index among the snippets, and a command's index in it.
type Place = (usize, usize);

enum Change {
    Runs(Box<Finding>),
    /// What it ran as and did with the page's own values.
    Ran(String, Option<String>),
    OutOfOrder(String),
    Add(Note),
    Remove(Note),
}

/// Something that an earlier command did.
struct Act {
    passage: usize,
    line: usize,
    /// `None` for a file command.
    command: Option<usize>,
    verb: String,
    names: Vec<String>,
    /// The names that were there only because samrun made them.
    made: Vec<String>,
    /// What stood in the page for the names that are samples.
    placeholders: Vec<String>,
    removes: bool,
    makes_branch: bool,
}

#[derive(Default)]
struct Order {
    describes_effects: bool,
    changes: Vec<(Place, Change)>,
    acts: Vec<Act>,
    work: Work,
    /// The sample's work has gone without the page's having saved it, so its absence proves nothing.
    has_lost_work: bool,
    is_guarded: bool,
    /// The page has listed the ignored files, so its guard can see them.
    sees_ignored: bool,
    /// The `git add` that has staged everything, until a commit takes that.
    gathered_by: Option<Place>,
    /// The passages before which the text, and no command, takes the reader to another branch.
    branch_changes: Vec<usize>,
}

/// Plays one story, and changes the findings of its commands by what that shows.
pub(crate) fn judge_in_place(
    checker: &mut Checker,
    prose: &Prose,
    passages: &mut [Passage],
    story: &[usize],
) -> Result<()> {
    let told: Vec<_> = story.iter().map(|&index| &passages[index]).collect();
    let findings = || told.iter().flat_map(|passage| &passage.findings);
    let lines: usize = told.iter().map(|passage| passage.lines.len()).sum();
    let only_reads = findings()
        .filter_map(|finding| finding.plan.as_ref())
        .all(Plan::only_reads);
    if lines < 2 || only_reads && findings().all(|finding| finding.is(CheckStatus::Runs)) {
        return Ok(());
    }

    let unit = checker.worker.unit(checker.git)?;
    let branch_changes = told
        .windows(2)
        .filter(|pair| prose.changes_branch(pair[0].last_line() + 1, pair[1].snippet.line))
        .map(|pair| pair[1].at);
    let order = Order {
        branch_changes: branch_changes.collect(),
        describes_effects: checker.describes_effects,
        work: Work::of_sample(&unit),
        ..Order::default()
    };
    let mut player = Player::new(unit, order, checker.git, checker.aliases);
    player.play(&told)?;
    let changes = player.judge.changes;

    let first = passages[0].at;
    for ((at, index), change) in changes {
        let finding = &mut passages[at - first].findings[index];
        match change {
            Change::Runs(runs) => *finding = *runs,
            _ if !finding.is(CheckStatus::Runs) => {}
            Change::Ran(ran, effect) => (finding.ran, finding.effect) = (Some(ran), effect),
            Change::OutOfOrder(said) => {
                finding.notes.insert(Note::OutOfOrder);
                finding.said = Some(said);
            }
            Change::Add(note) => drop(finding.notes.insert(note)),
            Change::Remove(note) => drop(finding.notes.remove(&note)),
        }
    }
    Ok(())
}

impl Judge for Order {
    fn wants(&mut self, cue: &Cue) -> bool {
        let is_removed = |name| {
            self.acts
                .iter()
                .any(|act| act.removes && act.names.contains(name))
        };
        !cue.finding().is(CheckStatus::Runs)
            || !cue.own_values.is_empty()
            || cue.plan.operands.iter().any(is_removed)
    }

    fn run(&mut self, cue: &Cue, unit: &mut Unit) -> Result<Ran> {
        let finding = cue.finding();
        let place = (cue.passage.at, cue.index);
        self.sees_ignored |= cue.plan.has_flag(&["--ignored"]);
        let may_destroy = finding.notes.contains(&Note::Destroys);
        if may_destroy {
            self.work.add_marked(unit);
        }

        let is_new = !finding.is(CheckStatus::Runs) || !cue.own_values.is_empty();
        let describes = self.describes_effects && is_new;
        let mut tried = alone::observe(unit, &cue.plan, cue.input.clone(), None, describes)?;
        if !answer::is_success(&cue.plan, &tried.ran) && self.help_out(&tried.ran, unit)? {
            tried = alone::observe(unit, &cue.plan, cue.input.clone(), None, describes)?;
        }

        if !answer::is_success(&cue.plan, &tried.ran) {
            if cue.is_sure && !cue.may_fail {
                self.blame(cue, &tried.ran);
            }
            // What it was to do to its names is not done, so later failures there are not the page's.
            self.acts.retain(|act| {
                !act.names
                    .iter()
                    .any(|name| cue.plan.operands.contains(name))
            });
            return Ok(tried.ran);
        }

        if let Some(plan) = finding
            .plan
            .clone()
            .filter(|_| !finding.is(CheckStatus::Runs))
        {
            let runs = Finding {
                effect: tried.effect,
                ..Finding::runs(plan, &tried.ran)
            };
            self.changes.push((place, Change::Runs(Box::new(runs))));
        } else if is_new && !cue.plan.only_reads() {
            self.changes
                .push((place, Change::Ran(tried.ran.command.clone(), tried.effect)));
        }
        if may_destroy {
            let lost = self.work.take_lost(unit)?;
            self.has_lost_work |= lost.iter().any(|piece| !piece.is_ignored_sample());
            if lost.is_empty() && !self.has_lost_work && self.is_sheltered(cue) {
                self.changes.push((place, Change::Remove(Note::Destroys)));
            }
        }
        self.follow_staging(cue);
        self.remember(cue);
        Ok(tried.ran)
    }

    fn file_command(
        &mut self,
        passage: &Passage,
        line: usize,
        words: &[String],
        _: &Unit,
    ) -> Result<()> {
        let removes = listed("rm mv", &words[0]);
        let end = words.len() - usize::from(words[0] == "mv");
        self.acts.push(Act {
            passage: passage.at,
            line,
            command: None,
            verb: words[0].clone(),
            names: words[1..end.max(1)].to_vec(),
            made: Vec::new(),
            placeholders: Vec::new(),
            removes,
            makes_branch: false,
        });
        Ok(())
    }

    /// The reader does as a guard says, puts the work away and starts again.
    fn stops(&mut self, _: usize, is_guard: bool, unit: &mut Unit) -> Result<bool> {
        if is_guard && !self.is_guarded {
            let scope = if self.sees_ignored {
                "--all"
            } else {
                "--include-untracked"
            };
            unit.git(&["stash", "-q", scope])?;
            self.is_guarded = true;
        }
        Ok(false)
    }

    fn guarded(&mut self, passage: &Passage, index: usize) {
        let place = (passage.at, index);
        self.changes.push((place, Change::Remove(Note::Sweeps)));
        if self.sees_ignored || !passage.findings[index].destroys_ignored {
            self.changes.push((place, Change::Remove(Note::Destroys)));
        }
    }
}

impl Order {
    /// Does what a page leaves to its reader: an edit before a commit, or a tidy work tree.
    fn help_out(&mut self, ran: &Ran, unit: &mut Unit) -> Result<bool> {
        let actions = if answer::says(ran, &NOTHING_STAGED) {
            vec![
                Action::append("edited.txt", "an edit\n"),
                Action::git(&["add", "-f", "edited.txt"]),
            ]
        } else if answer::says(ran, &answer::DIRTY) {
            self.has_lost_work = true;
            vec![Action::git(&["reset", "-q", "--hard"])]
        } else {
            return Ok(false);
        };
        Ok(unit.prepare(&[], &actions)?.is_none())
    }

    /// Whether the page has put the reader's work out of harm's way.
    fn is_sheltered(&self, cue: &Cue) -> bool {
        let shelters = |act: &Act| {
            act.verb == "stash" || act.verb == "commit" && act.passage == cue.passage.at
        };
        self.is_guarded || self.acts.iter().any(shelters)
    }

    /// A commit sweeps if it, or a `git add` before it, takes all that lies about.
    fn follow_staging(&mut self, cue: &Cue) {
        let place = (cue.passage.at, cue.index);
        let did = |verbs| self.acts.iter().any(|act| listed(verbs, &act.verb));
        let is_own_work = self.is_guarded || did("init clone stash");
        let amends_own = did("add rm mv") && !cue.plan.has_flag(&["-a", "--all"]);

        if cue.plan.verb != "commit" {
            if cue.finding().gathers_work && !is_own_work {
                self.gathered_by = Some(place);
            }
        } else if let Some(add) = self.gathered_by.take() {
            self.changes
                .extend([add, place].map(|place| (place, Change::Add(Note::Sweeps))));
        } else if is_own_work || amends_own {
            self.changes.push((place, Change::Remove(Note::Sweeps)));
        }
    }

    fn remember(&mut self, cue: &Cue) {
        let plan = &cue.plan;
        let new_names: Vec<_> = plan
            .needs
            .iter()
            .filter_map(Need::absent_name)
            .map(str::to_owned)
            .collect();
        let mut names = plan.operands.clone();
        if removes(plan) {
            names.retain(|name| !new_names.contains(name));
        } else {
            names.extend(new_names);
        }

        self.acts.push(Act {
            passage: cue.passage.at,
            line: cue.command().line,
            command: Some(cue.index),
            verb: plan.verb.clone(),
            names: if cue.is_sure { names } else { Vec::new() },
            made: cue.finding().made.clone(),
            placeholders: cue.placeholders(),
            removes: removes(plan) && cue.is_sure,
            makes_branch: listed("checkout switch", &plan.verb)
                && plan.operands.is_empty()
                && plan
                    .needs
                    .iter()
                    .any(|need| matches!(need, Need::NoBranch(_))),
        });
    }

    /// Notes a failure that the page has brought about.
    fn blame(&mut self, cue: &Cue, ran: &Ran) {
        let said = answer::first_error(ran);
        let place = (cue.passage.at, cue.index);
        let is_named = |name: &String| {
            said.contains(&format!("'{name}'")) || said.contains(&format!(" {name} "))
        };

        if cue.own_values.iter().any(is_named) && answer::says(ran, &IN_USE) {
            return self.changes.push((place, Change::OutOfOrder(said)));
        }
        let snippet = cue.passage.snippet;
        if snippet.kind != SnippetKind::Block || prose::is_list(snippet) {
            return;
        }

        let in_block = |act: &&Act| act.passage == cue.passage.at;
        let last = self.acts.last().filter(in_block);
        let lacks_upstream = answer::says(ran, &["no tracking information", "has no upstream"])
            && self
                .acts
                .iter()
                .rfind(|act| listed("checkout switch", &act.verb))
                .filter(in_block)
                .is_some_and(|act| act.makes_branch);
        let lacks_stash = last.is_some_and(|act| act.verb == "stash" && act.removes)
            && answer::says(ran, &["no stash entries"]);
        if lacks_upstream || lacks_stash && !removes(&cue.plan) {
            return self.changes.push((place, Change::OutOfOrder(said)));
        }

        let Some(act) = self.acts.iter().rfind(|act| act.names.iter().any(is_named)) else {
            return;
        };
        // Two placeholders that were given one value may well be two things.
        let placeholders = cue.placeholders();
        let is_same_thing = placeholders.is_empty() && act.placeholders.is_empty()
            || in_block(&act)
                && placeholders
                    .iter()
                    .any(|written| act.placeholders.contains(written));
        if !is_same_thing || act.verb == cue.plan.verb && act.command.is_some() {
            return;
        }

        // Git brings back a deleted file if it was committed, which a page can leave to its reader.
        let restores = act.command.is_none() && cue.plan.verb != "add";
        let is_gone = !restores && act.removes && !removes(&cue.plan) && answer::says(ran, &GONE);
        let since = act.passage + 1..=cue.passage.at;
        let has_left = self.branch_changes.iter().any(|at| since.contains(at));
        let holds_branch =
            act.verb == "worktree" || listed("checkout switch", &act.verb) && !has_left;
        let is_in_use = holds_branch && answer::says(ran, &IN_USE);
        if is_gone || is_in_use {
            self.changes.push((
                place,
                Change::OutOfOrder(format!("after line {}: {said}", act.line)),
            ));
        } else if let Some(index) = act.command
            && in_block(&act)
            && listed("push fetch pull merge", &act.verb)
            && listed("tag remote", &cue.plan.verb)
            && act
                .made
                .iter()
                .any(|name| is_named(name) || said.contains(&format!("remote {name}")))
            && answer::says(ran, &["already exists"])
        {
            let reason = format!("it uses what line {} makes only later", cue.command().line);
            self.changes
                .push(((act.passage, index), Change::OutOfOrder(reason)));
        }
    }
}

/// Whether it takes away what it names.
fn removes(plan: &Plan) -> bool {
    match plan.verb.as_str() {
        "rm" => !plan.has_flag(&["--cached"]),
        "mv" => true,
        "branch" | "tag" => {
            plan.has_flag(&["-d", "-D", "--delete"])
                || plan.verb == "branch" && plan.has_flag(&["-m", "-M", "--move"])
        }
        _ => plan
            .subcommand
            .as_deref()
            .is_some_and(|word| listed("remove rm rename clear drop", word)),
    }
}
