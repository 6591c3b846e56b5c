//! From a command's words to a plan: real arguments, and the repository that suits them. No I/O.
//!
//! `synopsis` settles choices and optional parts, `arguments` gives each word its kind from the
//! grammar, and `values` with its three helpers turns each into a value and notes what that needs.

mod arguments;
mod names;
mod paths;
mod remotes;
mod revisions;
mod synopsis;
#[cfg(test)]
mod tests;
mod values;

pub(crate) use names::{is_revision_name, is_self_describing};
pub(crate) use revisions::{ids_in, with_ids};
pub(crate) use synopsis::flag_choices;

use crate::grammar::{Form, Kind, ValueOption, listed};
use crate::guard;
use crate::line::{Input, Invocation};
use crate::sample::{Content, Need, State};
use crate::verbs::{Aliases, Verbs};
use arguments::{Argument, Arguments};
use values::Values;

const READERS: &str = "status log show diff diff-index diff-files diff-tree blame grep shortlog \
    describe rev-parse rev-list ls-files ls-tree ls-remote cat-file merge-base show-ref for-each-ref \
    check-ignore cherry help version";

/// Which of the ways to read a command is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reading {
    /// The alternative to take from each choice.
    pub choice: usize,
    pub guess: Guess,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Guess {
    #[default]
    Likeliest,
    /// Each placeholder's name is itself a sample value, as in `{{column}}`.
    Verbatim,
    /// Optional parts are left out, and what was taken for a revision is a file, and the reverse.
    Contrary,
}

/// A placeholder or a sample word, and the shell text that took its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Binding {
    pub written: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stdin {
    #[default]
    Empty,
    Text(String),
    File(&'static str),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Plan {
    /// Git's arguments. The ids in them are known only once the repository is there: see [`with_ids`].
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub stdin: Stdin,
    pub state: State,
    pub needs: Vec<Need>,
    pub bindings: Vec<Binding>,
    pub verb: String,
    pub subcommand: Option<String>,
    /// The verb's flags, without their values. `-am` is `-a` and `-m`.
    pub flags: Vec<String>,
    /// The words that are neither flags nor their values.
    pub operands: Vec<String>,
    /// The flags before the verb.
    pub own_flags: Vec<String>,
    /// The first operand, if the verb has subcommands and this is none of them.
    pub odd_subcommand: Option<String>,
    /// A placeholder for a name stands where the subcommand belongs.
    pub lacks_subcommand: bool,
    /// Why a placeholder cannot be what it says that it is.
    pub misfit: Option<String>,
    /// The document leaves open how many arguments there are.
    pub is_open_ended: bool,
    /// Why it must not be started, as the end of "it …".
    pub refusal: Option<&'static str>,
    /// It sets something that would have later commands start a program.
    pub arms_repository: bool,
}

impl Plan {
    pub fn has_flag(&self, flags: &[&str]) -> bool {
        self.flags.iter().any(|flag| flags.contains(&flag.as_str()))
    }

    /// Whether it changes nothing in the repository, whatever that holds.
    pub fn only_reads(&self) -> bool {
        listed(READERS, &self.verb) && !self.has_flag(&["--output"])
    }

    /// Adds a need in its place. False if it was there.
    pub fn add(&mut self, need: Need) -> bool {
        let is_new = !self.needs.contains(&need);
        if is_new {
            self.needs.push(need);
            self.needs.sort_by_key(Need::rank);
        }
        is_new
    }
}

/// Why there is no plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    UnknownVerb(String),
    /// With the reason.
    Unchecked(String),
}

impl From<String> for Obstacle {
    fn from(reason: String) -> Self {
        Self::Unchecked(reason)
    }
}

pub(crate) fn plan(
    invocation: &Invocation,
    reading: Reading,
    verbs: &Verbs,
    aliases: &Aliases,
) -> Result<Plan, Obstacle> {
    let mut values = Values::new(invocation.holes.clone(), reading);
    let words = synopsis::settle(&invocation.words, &mut values);
    let arguments = Arguments::parse(words, verbs, aliases, &mut values)?;
    let form = Form::find(
        &arguments.verb,
        arguments.subcommand.as_deref(),
        &arguments.flags,
    );

    let refusal = guard::refusal(
        &arguments.verb,
        arguments.subcommand.as_deref(),
        &arguments.flags,
    );
    if refusal.is_none() && verbs.has(&arguments.verb) && !verbs.is_gits_own(&arguments.verb) {
        return Err(format!(
            "`git {}` is an extension, and only git itself is run",
            arguments.verb
        )
        .into());
    }

    let mut args = Vec::new();
    for Argument { prefix, kind, text } in arguments.with_kinds(form, &mut values) {
        let value = match kind {
            Some(kind) => values.value(kind, &text),
            None => text,
        };
        let is_inert = kind.is_some_and(Kind::is_inert) || kind == Some(Kind::Setting);
        if !is_inert && guard::leaves_workspace(&value) && !values.is_url(&value) {
            values.refuse("it names a path outside the repository".into());
        }
        args.push(prefix + &value);
    }
    arguments.vet(&args, &mut values);

    let mut plan = values.finish(refusal.is_some())?;
    plan.arms_repository |= args.iter().any(|arg| guard::is_off_limits(arg));
    plan.operands = arguments.operands_of(&args);
    plan.args = args;
    plan.env.clone_from(&invocation.env);
    plan.refusal = refusal;

    if let Some(form) = form {
        plan.state = form.state;
        let has_submodule = plan
            .needs
            .iter()
            .any(|need| matches!(need, Need::Submodule(_)));
        for need in &form.needs {
            if !(has_submodule && matches!(need, Need::Submodule(_))) {
                plan.add(need.clone());
            }
        }
    }

    if arguments.flags.iter().any(|flag| flag == "--help") {
        for need in Need::named("manual") {
            plan.add(need);
        }
    }
    plan.stdin = stdin(
        &invocation.input,
        form.and_then(|form| form.input),
        &mut plan,
    );

    plan.verb = arguments.verb;
    plan.subcommand = arguments.subcommand;
    plan.odd_subcommand = arguments.odd_subcommand;
    plan.flags = arguments.flags;
    plan.own_flags = arguments.own_flags;
    Ok(plan)
}

fn stdin(given: &Input, wanted: Option<Content>, plan: &mut Plan) -> Stdin {
    const FILE: &str = "../input.pack";
    match (given, wanted) {
        (Input::Text(text), _) => Stdin::Text(text.clone()),
        (_, Some(Content::Answers(text))) => Stdin::Text(text.into()),
        (Input::Stream, Some(content)) => {
            plan.add(Need::Input {
                path: FILE.into(),
                content,
            });
            Stdin::File(FILE)
        }
        _ => Stdin::Empty,
    }
}

/// Whether the word after this flag is its value.
fn takes_next(verb: &str, flag: &str) -> Option<Kind> {
    ValueOption::find(verb, flag)
        .filter(|option| !option.attached)
        .map(|option| option.kind)
}
