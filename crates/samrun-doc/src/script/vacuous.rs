//! Finds the parts of a script that tested nothing in one run: a loop over an empty list, and a
//! command whose file was missing.
//!
//! Neither need leave a sign in the output. So the script runs with probes, each of which writes a
//! note: a file that is named for the probe's offset in the script.

use std::collections::{BTreeMap, BTreeSet};

use super::{Script, status};
use crate::shell::{Block, Item, ItemId, Node};

pub const NO_SUCH_FILE: &str = "No such file or directory";
/// These exit 2 if they cannot read a file, and may be told to say nothing of it.
const COMPARERS: [&str; 6] = ["cmp", "diff", "egrep", "fgrep", "grep", "rg"];
/// For these, a missing file is an answer.
const ASK_FOR_A_FILE: [&str; 7] = ["[", "cd", "ls", "readlink", "realpath", "stat", "test"];

/// What tested nothing in one run.
#[derive(Default)]
pub(super) struct Vacuous {
    /// The loops whose body never ran, by the body's offset.
    pub loops: BTreeSet<usize>,
    /// The commands that failed for lack of a file.
    pub commands: BTreeSet<ItemId>,
    /// The commands that have one of those in a substitution.
    pub owners: BTreeSet<ItemId>,
}

impl Script<'_> {
    /// The script with its probes, on the same lines. `folder` is for the notes, and is quoted.
    pub fn with_probes(&self, folder: &str) -> String {
        if !self.is_parsed() {
            return self.text.to_owned();
        }

        let mut inserts = Vec::new();
        for at in self.loops_over_lists() {
            inserts.push((at, format!(" : >>{folder}/{at}; ")));
        }
        for (_, item) in self.lexed.simple_commands() {
            let note = format!("{folder}/{}", item.span.start);
            if COMPARERS.contains(&self.program_name(item).as_str()) {
                let probe = format!("s=$?; [ $s != 2 ] || echo {NO_SUCH_FILE} >>{note}; exit $s");
                inserts.push((item.span.start, "{ ".to_owned()));
                inserts.push((item.span.end, format!(" || ({probe}); }}")));
            } else if let Some(at) = self.end_of_silencer(item) {
                inserts.push((at, format!(" 2>>{note}")));
            }
        }
        inserts.sort_by_key(|(at, _)| *at);

        let mut probed = String::new();
        let mut copied = 0;
        for (at, insert) in inserts {
            probed += &self.text[copied..at];
            probed += &insert;
            copied = at;
        }
        probed + &self.text[copied..]
    }

    /// Why a run that succeeded could not have failed, though the script [can](Self::can_fail).
    /// `notes` are what the probes wrote, and `output` is what the script printed.
    pub fn why_vacuous(&self, notes: &BTreeMap<usize, String>, output: &str) -> Option<String> {
        if !self.is_parsed() {
            return None;
        }

        let mut vacuous = Vacuous {
            loops: self.loops_over_lists(),
            ..Vacuous::default()
        };
        vacuous.loops.retain(|at| !notes.contains_key(at));

        let lines = output.lines();
        let complaints: Vec<_> = lines.filter(|line| line.contains(NO_SUCH_FILE)).collect();
        for (id, item) in self.lexed.simple_commands() {
            let note = notes.get(&item.span.start);
            let lacked_file = note.is_some_and(|note| note.contains(NO_SUCH_FILE))
                || complaints.iter().any(|line| self.is_about(item, line));
            if lacked_file && !ASK_FOR_A_FILE.contains(&self.program_name(item).as_str()) {
                let owner = |id: &ItemId| self.lexed.lists[id.0].owner;
                let owners = std::iter::successors(owner(&id), owner);
                vacuous.owners.extend(owners);
                vacuous.commands.insert(id);
            }
        }

        if status::can_fail(self, &vacuous) {
            return None;
        }
        Some(match vacuous.commands.first() {
            Some(id) => format!(
                "`{}` could not read its input; to assert that a file is gone, write `test ! -e FILE`",
                self.program_name(self.lexed.item(*id))
            ),
            None => "its loop ran over nothing".to_owned(),
        })
    }

    fn program_name(&self, item: &Item) -> String {
        let program = self.program(item);
        program.rsplit('/').next().unwrap_or_default().to_owned()
    }

    /// Whether a line about a missing file may be this command's.
    fn is_about(&self, item: &Item, complaint: &str) -> bool {
        let (speaker, said) = complaint.split_once(": ").unwrap_or_default();
        let program = self.program_name(item);

        if said.starts_with("line ") {
            self.reads_file(item)
        } else if program == "git" {
            let names_file = |word: String| said.contains(&format!("'{word}'"));
            matches!(speaker, "fatal" | "error") && self.words(item).any(names_file)
        } else {
            speaker.rsplit('/').next() == Some(&program)
        }
    }

    /// The end of the redirection that sends a command's errors to /dev/null.
    fn end_of_silencer(&self, item: &Item) -> Option<usize> {
        let mut drops_output = false;
        let mut end = None;
        for (operator, target) in &item.redirections {
            match (&self.text[operator.clone()], &self.text[target.clone()]) {
                ("2>" | "2>>" | "&>" | "&>>" | ">&", "/dev/null") => end = Some(target.end),
                (">" | ">>" | "1>", target) => drops_output = target == "/dev/null",
                ("2>&", "1") if drops_output => end = Some(target.end),
                _ => {}
            }
        }
        end
    }

    /// Where the body starts of each `for` and each `while read`.
    fn loops_over_lists(&self) -> BTreeSet<usize> {
        let mut bodies = BTreeSet::new();
        let mut pending: Vec<&Node> = self.usage.blocks.iter().flat_map(commands).collect();
        while let Some(node) = pending.pop() {
            match node {
                Node::Simple(_) => {}
                Node::Function { body, .. } => pending.push(body),
                Node::Group(body) | Node::Subshell(body) => pending.extend(commands(body)),
                Node::Case(arms) => pending.extend(arms.iter().flat_map(commands)),
                Node::If {
                    branches,
                    otherwise,
                } => {
                    let blocks = branches.iter().flat_map(|(test, body)| [test, body]);
                    pending.extend(blocks.chain([otherwise]).flat_map(commands));
                }
                Node::Loop {
                    condition,
                    body,
                    body_start,
                } => {
                    if commands(condition).next().is_none_or(|it| self.is_read(it)) {
                        bodies.insert(*body_start);
                    }
                    pending.extend(commands(condition).chain(commands(body)));
                }
            }
        }
        bodies
    }

    fn is_read(&self, command: &Node) -> bool {
        matches!(command, Node::Simple(id) if self.program(self.lexed.item(*id)) == "read")
    }
}

pub(super) fn commands(block: &Block) -> impl Iterator<Item = &Node> {
    let pipelines = block.iter().flat_map(|list| &list.pipelines);
    pipelines.flat_map(|pipeline| &pipeline.commands)
}
