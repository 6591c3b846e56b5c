//! Git's command line as data: what kind of thing each operand and option names.
//!
//! The tables only guide the building of a repository. Whether a command is right is for git to say,
//! so a gap here can leave a command unchecked but cannot make it broken.

mod kind;

pub(crate) use kind::Kind;

use crate::sample::{Content, Need, State};
use std::sync::LazyLock;

/// Flags of the revision walk, of diffs and of `rev-parse`, which no verb's usage lists.
pub(crate) const REVISION_FLAGS: &str = include_str!("revision-flags.txt");

/// The verbs that take those flags, and so the options listed for `*`, short ones included.
const WALKERS: &str = "log show whatchanged diff diff-files diff-index diff-tree difftool rev-list \
    reflog shortlog format-patch range-diff bundle fast-export";

static FORMS: LazyLock<Vec<Form>> =
    LazyLock::new(|| rows(include_str!("forms.txt")).map(Form::parse).collect());

static OPTIONS: LazyLock<Vec<ValueOption>> = LazyLock::new(|| {
    rows(include_str!("options.txt"))
        .flat_map(|(verbs, options)| {
            options
                .split_whitespace()
                .map(move |option| ValueOption::parse(verbs, option))
        })
        .collect()
});

fn rows(table: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    table
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(" :"))
}

fn among(alternatives: &str, word: &str) -> bool {
    alternatives.split('|').any(|one| one == word)
}

/// Whether a list of words that are set apart by blanks has this one.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|one| one == word)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Repeat {
    Once,
    Optional,
    Many,
}

/// One way to call a verb.
#[derive(Debug, Default)]
pub(crate) struct Form {
    verbs: &'static str,
    subcommands: Option<&'static str>,
    /// One flag of each group must be given.
    flags: Vec<&'static str>,
    operands: Vec<(Kind, Repeat)>,
    pub state: State,
    pub needs: Vec<Need>,
    /// What it reads from standard input.
    pub input: Option<Content>,
}

impl Form {
    fn parse((head, body): (&'static str, &'static str)) -> Self {
        let mut head = head.split(' ');
        let mut form = Self {
            verbs: head.next().unwrap_or_default(),
            ..Self::default()
        };
        for word in head {
            if word.starts_with('-') {
                form.flags.push(word);
            } else {
                form.subcommands = Some(word);
            }
        }

        for word in body.split_whitespace() {
            if let Some(name) = word.strip_prefix('@') {
                form.state = State::named(name);
            } else if let Some(name) = word.strip_prefix('+') {
                form.needs.extend(Need::named(name));
            } else if let Some(name) = word.strip_prefix('<') {
                form.input = Some(Content::named(name));
            } else if let Some(name) = word.strip_suffix('?') {
                form.operands.push((Kind::named(name), Repeat::Optional));
            } else if let Some(name) = word.strip_suffix('*') {
                form.operands.push((Kind::named(name), Repeat::Many));
            } else {
                form.operands.push((Kind::named(word), Repeat::Once));
            }
        }
        form
    }

    pub fn find(verb: &str, subcommand: Option<&str>, flags: &[String]) -> Option<&'static Self> {
        FORMS.iter().find(|form| {
            let is_subcommand = match (form.subcommands, subcommand) {
                (Some(known), Some(given)) => among(known, given),
                (known, given) => known.is_none() && given.is_none(),
            };
            let is_given = |group: &&str| flags.iter().any(|flag| among(group, flag));
            among(form.verbs, verb) && is_subcommand && form.flags.iter().all(is_given)
        })
    }

    /// The kind of each of `count` operands. Required ones are served first.
    pub fn kinds(&self, count: usize) -> Vec<Kind> {
        let required = self.operands.iter().filter(|(_, n)| *n == Repeat::Once);
        let mut spare = count.saturating_sub(required.count());

        let mut kinds = Vec::new();
        for &(kind, repeat) in &self.operands {
            let extra = match repeat {
                Repeat::Once => {
                    kinds.push(kind);
                    continue;
                }
                Repeat::Optional => spare.min(1),
                Repeat::Many => spare,
            };
            kinds.extend(std::iter::repeat_n(kind, extra));
            spare -= extra;
        }
        kinds.resize(count, Kind::Any);
        kinds
    }

    pub fn requires_path(&self) -> bool {
        matches!(self.operands.last(), Some((kind, Repeat::Once)) if kind.is_path())
    }

    /// The kind of what follows `--`.
    pub fn path_kind(&self) -> Kind {
        match self.operands.last() {
            Some(&(kind, _)) if kind.is_path() => kind,
            _ => Kind::File,
        }
    }
}

pub(crate) fn knows(verb: &str) -> bool {
    FORMS.iter().any(|form| among(form.verbs, verb))
}

pub(crate) fn subcommands(verb: &str) -> impl Iterator<Item = &'static str> {
    FORMS
        .iter()
        .filter(move |form| among(form.verbs, verb))
        .filter_map(|form| form.subcommands)
        .flat_map(|names| names.split('|'))
}

/// Whether any verb has this subcommand.
pub(crate) fn is_subcommand(word: &str) -> bool {
    FORMS
        .iter()
        .any(|form| form.subcommands.is_some_and(|names| among(names, word)))
}

/// Whether the verb takes [`REVISION_FLAGS`].
pub(crate) fn walks_revisions(verb: &str) -> bool {
    listed(WALKERS, verb)
}

/// An option that takes a value.
#[derive(Debug)]
pub(crate) struct ValueOption {
    verbs: &'static str,
    flags: &'static str,
    pub kind: Kind,
    /// The value is optional, so the next word is not it.
    pub attached: bool,
}

impl ValueOption {
    fn parse(verbs: &'static str, option: &'static str) -> Self {
        let (flags, kind) = option.split_once(':').expect("an option has a kind");
        Self {
            verbs,
            flags,
            kind: Kind::named(kind.trim_start_matches('?')),
            attached: kind.starts_with('?'),
        }
    }

    pub fn find(verb: &str, flag: &str) -> Option<&'static Self> {
        // A short flag means something else to each verb, as `-n` does.
        let is_shared = flag.starts_with("--") || listed(WALKERS, verb);
        OPTIONS.iter().find(|option| {
            among(option.flags, flag)
                && (among(option.verbs, verb) || option.verbs == "*" && is_shared)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn required_operands_are_served_first() {
        let rename = Form::find("branch", None, &["-m".into()]).unwrap();
        assert_eq!(rename.kinds(1), [Kind::NewBranch]);
        assert_eq!(rename.kinds(2), [Kind::Branch, Kind::NewBranch]);

        let mv = Form::find("mv", None, &[]).unwrap();
        assert_eq!(mv.kinds(3), [Kind::File, Kind::File, Kind::NewPath]);
    }

    #[test]
    fn a_short_flag_belongs_to_its_verb() {
        assert_eq!(ValueOption::find("log", "-n").unwrap().kind, Kind::Number);
        assert!(ValueOption::find("clean", "-n").is_none());
    }
}
