//! Splits a command into git's options, the verb, its subcommand, its options and its operands.

use super::values::Values;
use super::{Obstacle, names, takes_next};
use crate::grammar::{self, Form, Kind, ValueOption, listed};
use crate::guard;
use crate::sample::Need;
use crate::spelling;
use crate::verbs::{Aliases, Verbs};
use crate::words::has_hole;

const MAX_ALIAS_DEPTH: usize = 8;
/// What `git help` knows besides the verbs.
const GUIDES: &str = "attributes cli core-tutorial credentials everyday faq git glossary hooks ignore \
    mailmap modules namespaces repository-layout revisions submodules tutorial tutorial-2 workflows";

/// One word. `prefix` is the flag that the text is attached to, as `--depth=`.
#[derive(Clone, Debug)]
pub(super) struct Argument {
    pub prefix: String,
    /// `None` for a word that is passed as it is.
    pub kind: Option<Kind>,
    pub text: String,
}

#[derive(Debug, Default)]
pub(super) struct Arguments {
    pub verb: String,
    pub subcommand: Option<String>,
    pub odd_subcommand: Option<String>,
    pub flags: Vec<String>,
    pub own_flags: Vec<String>,
    all: Vec<Argument>,
    /// Indexes into `all`, of the operands before `--` and of those after it.
    operands: Vec<usize>,
    paths: Vec<usize>,
    has_separator: bool,
}

type Words = std::vec::IntoIter<String>;

impl Arguments {
    pub fn parse(
        words: Vec<String>,
        verbs: &Verbs,
        aliases: &Aliases,
        values: &mut Values,
    ) -> Result<Self, Obstacle> {
        let mut arguments = Self::default();
        let mut words = words.into_iter();
        for _ in 0..MAX_ALIAS_DEPTH {
            let Some(verb) = arguments.up_to_verb(&mut words, verbs, aliases, values)? else {
                return Ok(arguments);
            };

            let is_known = verbs.has(&verb) || guard::refusal(&verb, None, &[]).is_some();
            let alias = if is_known { None } else { aliases.get(&verb) };
            if let Some(alias) = alias {
                values.need(Need::config(&format!("alias.{verb}"), alias));
                if let Some(script) = alias.strip_prefix('!') {
                    values.vet_script(script);
                } else {
                    let expansion = shlex::split(alias).filter(|words| !words.concat().is_empty());
                    let mut expansion =
                        expansion.ok_or(format!("the alias `{verb}` cannot be read"))?;
                    expansion.extend(words);
                    words = expansion.into_iter();
                    continue;
                }
            } else if !is_known {
                return Err(Obstacle::UnknownVerb(verb));
            }

            arguments.push("", None, &verb);
            arguments.verb = verb;
            arguments.after_verb(words, values)?;
            if arguments.verb == "help" {
                arguments.require_manual(verbs)?;
            }
            return Ok(arguments);
        }
        Err("its aliases lead in a circle".to_owned().into())
    }

    fn push(&mut self, prefix: &str, kind: Option<Kind>, text: &str) {
        self.all.push(Argument {
            prefix: prefix.to_owned(),
            kind,
            text: text.to_owned(),
        });
    }

    fn up_to_verb(
        &mut self,
        words: &mut Words,
        verbs: &Verbs,
        aliases: &Aliases,
        values: &mut Values,
    ) -> Result<Option<String>, Obstacle> {
        while let Some(word) = words.next() {
            // Git reads `--help WORD` as `help WORD`.
            if word == "--help" {
                return Ok(Some("help".into()));
            }
            if word.starts_with('-') {
                self.option("git", &word, words);
                self.own_flags.append(&mut self.flags);
                continue;
            }
            if !has_hole(&word) {
                return Ok(Some(word));
            }

            let is_verb = |name: &str| verbs.has(name) || aliases.get(name).is_some();
            let verb = values.word_among(&word, is_verb);
            return Ok(Some(verb.ok_or("its verb is a placeholder".to_owned())?));
        }
        Ok(None)
    }

    fn after_verb(&mut self, mut words: Words, values: &mut Values) -> Result<(), Obstacle> {
        let verb = self.verb.clone();
        while let Some(word) = words.next() {
            if self.has_separator {
                self.paths.push(self.all.len());
                self.push("", None, &word);
            } else if word == "--" {
                // What follows is for the revision walk.
                self.has_separator = verb != "filter-branch";
                self.push("", None, &word);
            } else if word.starts_with('-') && word != "-" {
                self.option(&verb, &word, &mut words);
            } else if self.subcommand.is_some()
                || !self.operands.is_empty()
                || !self.take_subcommand(&word, values)?
            {
                self.operands.push(self.all.len());
                self.push("", None, &word);
            }
        }
        Ok(())
    }

    fn take_subcommand(&mut self, word: &str, values: &mut Values) -> Result<bool, Obstacle> {
        let known: Vec<_> = grammar::subcommands(&self.verb).collect();
        if known.is_empty() {
            return Ok(false);
        }

        if let Some(subcommand) = values.word_among(word, |name| known.contains(&name)) {
            self.push("", None, &subcommand);
            self.subcommand = Some(subcommand);
            return Ok(true);
        }
        if !has_hole(word) {
            self.odd_subcommand = Some(word.to_owned());
        } else if !listed("config reflog", &self.verb) {
            let name = values.name_of(word).to_lowercase();
            let is_name =
                names::kind(&name).is_some() || name.ends_with("name") || name.ends_with("message");
            let is_placeholder = values
                .holes
                .whole(word)
                .is_some_and(|hole| hole.is_placeholder);
            if !is_name || !is_placeholder || name.contains("command") || name.contains(['|', ' '])
            {
                return Err("its subcommand is a placeholder".to_owned().into());
            }
            values.plan.lacks_subcommand = true;
        }
        Ok(false)
    }

    fn option(&mut self, verb: &str, word: &str, words: &mut Words) {
        let value_kind = if word.starts_with("--") {
            self.long_option(verb, word)
        } else {
            self.short_options(verb, word)
        };

        // Some values are optional, as that of `branch --merged`.
        let is_value = |next: &String| {
            !next.starts_with('-') || value_kind.is_some_and(|kind| kind != Kind::Commit)
        };
        if value_kind.is_some() && words.as_slice().first().is_some_and(is_value) {
            self.push("", value_kind, &words.next().unwrap_or_default());
        }
    }

    /// Returns the kind of the next word, if that is the value.
    fn long_option(&mut self, verb: &str, word: &str) -> Option<Kind> {
        let Some((flag, value)) = word.split_once('=') else {
            self.flags.push(word.to_owned());
            self.push("", None, word);
            return takes_next(verb, word);
        };

        let kind = ValueOption::find(verb, flag).map_or(Kind::Sample(""), |option| option.kind);
        self.flags.push(flag.to_owned());
        self.push(&format!("{flag}="), Some(kind), value);
        None
    }

    fn short_options(&mut self, verb: &str, word: &str) -> Option<Kind> {
        for (at, ch) in word.char_indices().skip(1) {
            if !ch.is_ascii_alphanumeric() {
                self.push(&word[..at], Some(Kind::Sample("")), &word[at..]);
                return None;
            }

            let flag = format!("-{ch}");
            let option = ValueOption::find(verb, &flag);
            self.flags.push(flag.clone());
            if let Some(option) = option {
                let (flags, value) = word.split_at(at + 1);
                if value.is_empty() {
                    self.push("", None, word);
                    return takes_next(verb, &flag);
                }
                self.push(flags, Some(option.kind), value);
                return None;
            }
        }
        self.push("", None, word);
        None
    }

    /// The stand-in for the manual viewer would show any page.
    fn require_manual(&self, verbs: &Verbs) -> Result<(), Obstacle> {
        for &at in &self.operands {
            let topic = self.all[at].text.as_str();
            let is_guide = listed(GUIDES, topic) || listed(GUIDES, topic.trim_start_matches("git"));
            if !has_hole(topic) && !verbs.has(topic) && !is_guide {
                return Err(format!("it needs a manual page for `{topic}`").into());
            }
        }
        Ok(())
    }

    pub fn with_kinds(&self, form: Option<&Form>, values: &mut Values) -> Vec<Argument> {
        let mut all = self.all.clone();
        let path_kind = form.map_or(Kind::File, Form::path_kind);

        // `--` parts revisions from paths only for a verb that takes both.
        let mut operands = self.operands.clone();
        if listed(
            "clone mv config remote submodule worktree branch tag push fetch pull merge-file",
            &self.verb,
        ) {
            operands.extend(&self.paths);
        } else {
            for &at in &self.paths {
                all[at].kind = Some(path_kind);
            }
        }

        let count = operands.len();
        let mut kinds = form.map_or(vec![Kind::Any; count], |form| {
            form.kinds(count + usize::from(self.lacks_path(form)))
        });
        let mut saw_path = false;
        for (number, &at) in operands.iter().enumerate() {
            let kind = &mut kinds[number];
            if matches!(kind, Kind::Any | Kind::BranchOrFile) {
                let is_path = !self.has_separator && (saw_path || values.is_path(&all[at].text));
                saw_path |= is_path;
                *kind = match (is_path, *kind) {
                    (true, _) => Kind::File,
                    (false, Kind::Any) => Kind::Commit,
                    (false, _) => Kind::Branch,
                };
            }

            let follows_tag = number > 0 && self.all[operands[number - 1]].text == "tag";
            all[at].kind = match *kind {
                Kind::Pushspec | Kind::Fetchspec if all[at].text == "tag" => None,
                Kind::Pushspec if follows_tag => Some(Kind::Tag),
                Kind::Script if number > 0 => Some(Kind::Text),
                kind => Some(kind),
            };
        }

        // A misspelt subcommand must not be made real as a branch or a file.
        if let Some(word) = &self.odd_subcommand
            && !spelling::near(word, grammar::subcommands(&self.verb)).is_empty()
        {
            all[operands[0]].kind = None;
        }
        all
    }

    /// Whether a required path comes after `--`, as in `blame REV -- FILE`.
    fn lacks_path(&self, form: &Form) -> bool {
        !self.paths.is_empty() && form.requires_path()
    }

    /// The operands and paths among `args`, which are the values of all the words.
    pub fn operands_of(&self, args: &[String]) -> Vec<String> {
        let places = self.operands.iter().chain(&self.paths);
        places.map(|&at| args[at].clone()).collect()
    }

    /// Checks what only the arguments together show. `args` are their values.
    pub fn vet(&self, args: &[String], values: &mut Values) {
        let Some(&first) = self.operands.first() else {
            return;
        };
        let rest = args[first..].join(" ");

        match (self.verb.as_str(), self.subcommand.as_deref()) {
            ("submodule", Some("foreach")) => values.vet_script(&rest),
            ("bisect", Some("run")) if !args[first].contains('/') => values.vet_script(&rest),
            ("for-each-repo", _) => values.vet_script(&format!("git {rest}")),
            ("config", _) => {
                if let Some(&second) = self.operands.get(1) {
                    values.plan.arms_repository =
                        guard::is_active_setting(&args[first], &args[second]);
                }
                let scope = (0..args.len()).filter(|&at| {
                    args[at] == "--global"
                        || args[at].starts_with("--file")
                        || args[at] == "-f"
                        || at > 0 && listed("--file -f", &args[at - 1])
                });
                values.set_scope(scope.map(|at| args[at].clone()).collect());
            }
            _ => {}
        }
    }
}
