//! What a unit shows of the git commands that it ran.
//!
//! A call proves its command if it ran as printed and succeeded, and afterwards an assertion that
//! could have failed held. The one other way is to fail just as its step expects.

use samrun_core::text::shell_quote;
use samrun_sys::secrets;
use samrun_unit::load::paste::Site;
use samrun_unit::shim::Call;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Verbs whose next word is a verb too.
const WITH_SUBCOMMANDS: [&str; 19] = [
    "bisect",
    "bundle",
    "commit-graph",
    "credential",
    "flow",
    "hook",
    "lfs",
    "maintenance",
    "multi-pack-index",
    "notes",
    "refs",
    "remote",
    "rerere",
    "sparse-checkout",
    "stash",
    "submodule",
    "subtree",
    "svn",
    "worktree",
];
/// The subcommands of verbs that may be followed by a name instead, as in `git reflog main`.
const OPTIONAL_SUBCOMMANDS: [(&str, &[&str]); 2] = [
    (
        "reflog",
        &["show", "list", "exists", "expire", "delete", "drop"],
    ),
    (
        "config",
        &[
            "list",
            "get",
            "set",
            "unset",
            "edit",
            "rename-section",
            "remove-section",
        ],
    ),
];

/// One call of a document's git command.
pub(super) struct ObservedCall {
    step: usize,
    site: usize,
    /// `None` for a call that ran as printed and succeeded.
    caveat: Option<Caveat>,
    ran: Option<String>,
    /// Why the `check` after it tested nothing.
    pub vacuous_check: Option<String>,
}

/// An assertion that could have failed, and held.
pub(super) struct Assertion {
    /// The calls whose effect it could see, by their index.
    pub covers: Range<usize>,
}

/// What one unit shows of one git command. The checkpoint stores it, so that a resumed unit gives the
/// same proof as a fresh one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// The step, and the command's index among its sites: neither moves when prose is edited.
    pub step: usize,
    pub site: usize,
    pub proves: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caveat: Option<Caveat>,
    /// The command line that git got, where `vars` changed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ran: Option<String>,
}

/// Why a call proves nothing, or only so much.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Caveat {
    /// Git did not know the verb or a flag, and said this.
    Rejected(String),
    /// This verb or flag of the printed command never reached git.
    Replaced(String),
    /// It failed with the status and the output that its step expects.
    ExpectedFailure(i32),
    /// It failed with this status, and no step expects that of it.
    Failed(i32),
    /// It succeeded, but no assertion looked at what it did.
    Unchecked,
    /// It succeeded, but the `check` tested nothing, for this reason.
    VacuousCheck(String),
}

impl ObservedCall {
    /// `failed_as_expected` says that the step held, and that it expects this call's status and output.
    pub fn new(
        (step, index): (usize, usize),
        site: &Site,
        call: &Call,
        failed_as_expected: bool,
    ) -> Self {
        let command = site.command();
        let replaced = missing_word(&command.words, command.verb.as_deref(), &call.args);
        let was_changed = replaced.is_some() || (site.filled && call.args != command.words[1..]);

        let caveat = if let Some(word) = replaced {
            Some(Caveat::Replaced(word))
        } else if call.rejected {
            let said = call.stderr.lines().next().unwrap_or_default();
            Some(Caveat::Rejected(secrets::mask_text(said)))
        } else if call.succeeded() {
            None
        } else if failed_as_expected {
            Some(Caveat::ExpectedFailure(call.status))
        } else {
            Some(Caveat::Failed(call.status))
        };

        let ran = was_changed.then(|| {
            // Masked first, since quoting can hide a secret from the mask.
            let args = call
                .args
                .iter()
                .map(|arg| shell_quote(&secrets::mask_text(arg)));
            args.fold("git".to_owned(), |line, arg| line + " " + &arg)
        });
        Self {
            step,
            site: index,
            caveat,
            ran,
            vacuous_check: None,
        }
    }
}

/// One entry for each command and each way in which it ended.
pub(super) fn weigh(calls: &[ObservedCall], assertions: &[Assertion]) -> Vec<Evidence> {
    let mut all = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        let checked = assertions
            .iter()
            .any(|assertion| assertion.covers.contains(&index));
        let caveat = match &call.caveat {
            None if !checked => {
                let why = call.vacuous_check.clone();
                Some(why.map_or(Caveat::Unchecked, Caveat::VacuousCheck))
            }
            caveat => caveat.clone(),
        };
        all.push(Evidence {
            step: call.step,
            site: call.site,
            proves: checked && matches!(caveat, None | Some(Caveat::ExpectedFailure(_))),
            caveat,
            ran: call.ran.clone(),
        });
    }

    let key = |evidence: &Evidence| (evidence.step, evidence.site, evidence.caveat.clone());
    all.sort_by_key(key);
    all.dedup_by_key(|evidence| key(evidence));
    all
}

/// The first verb or flag of a printed command that is not among the arguments that git got.
///
/// It looks at the call and not at `vars`, so a shell function or an alias named `git` is caught too.
fn missing_word(words: &[String], verb: Option<&str>, args: &[String]) -> Option<String> {
    let mut rest = args;
    let mut verb_seen = false;
    let mut subcommand_is_next = false;

    for word in words[1..].iter().take_while(|word| *word != "--") {
        let is_verb = !verb_seen && Some(word.as_str()) == verb;
        let is_quoted = word.starts_with(['\'', '"']);
        let word = word.trim_matches(['\'', '"']);
        let is_flag = word.starts_with('-') && !(is_quoted && word.contains(' '));
        let is_subcommand = subcommand_is_next && !is_flag;
        subcommand_is_next = false;
        if !(is_verb || is_flag || is_subcommand) {
            continue;
        }

        // What follows the name is a value, a placeholder or an expansion.
        let is_in_name = |ch: char| ch.is_alphanumeric() || ch == '-';
        let name = word.split(|ch| !is_in_name(ch)).next().unwrap_or_default();
        let is_placeholder = !is_flag && name == name.to_uppercase();
        if is_placeholder {
            continue;
        }

        let fits = |arg: &String| match &word[name.len()..] {
            "" => arg == name,
            value if value.starts_with('=') => arg.starts_with(&word[..=name.len()]),
            _ => arg.starts_with(name),
        };
        let Some(found) = rest.iter().position(fits) else {
            return Some(word.to_owned());
        };
        rest = &rest[found + 1..];

        if is_verb {
            verb_seen = true;
            subcommand_is_next = takes_subcommand(word, rest.first());
        }
    }
    None
}

fn takes_subcommand(verb: &str, next_arg: Option<&String>) -> bool {
    let mut optional = OPTIONAL_SUBCOMMANDS.iter();
    WITH_SUBCOMMANDS.contains(&verb)
        || optional.any(|(name, subcommands)| {
            *name == verb && next_arg.is_some_and(|arg| subcommands.contains(&arg.as_str()))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verb_or_flag_must_reach_git_and_a_value_need_not() {
        let words = |line: &str| line.split(' ').map(str::to_owned).collect::<Vec<_>>();
        for (printed, ran, missing) in [
            ("git reset --hrad HEAD", "reset --hard HEAD", Some("--hrad")),
            ("git comit -m x", "commit -m x", Some("comit")),
            ("git stash ppo", "stash pop", Some("ppo")),
            ("git reflog expier", "reflog expire", Some("expier")),
            ("git log --form=%s", "log --format=%s", Some("--form=%s")),
            ("git log '--onelin'", "log --oneline", Some("--onelin")),
            ("git clean -n", "clean", Some("-n")),
            ("git reset --hard <sha>", "reset --hard 1a2b", None),
            ("git reflog my-branch", "reflog main", None),
            ("git log --author=<name> -<n>", "log --author=me -3", None),
            ("git {{command}} -h", "status -h", None),
            ("git stash $how", "stash", None),
            ("git add -- -odd", "add -- file", None),
        ] {
            let printed = words(printed);
            let found = missing_word(&printed, Some(&printed[1]), &words(ran));
            assert_eq!(found.as_deref(), missing, "{printed:?}");
        }
    }
}
