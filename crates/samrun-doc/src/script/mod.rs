//! Questions about a script that `bash -e -o pipefail` runs, such as a scenario's check.

mod constant;
mod ignored;
mod status;
mod vacuous;

pub use ignored::Ignored;
pub use vacuous::NO_SUCH_FILE;

use std::collections::BTreeSet;

use crate::shell::{self, Block, Item, ItemId, Usage, unquote};
use vacuous::Vacuous;

/// A parsed script. Unlike a document's block, it has no placeholders.
pub struct Script<'a> {
    text: &'a str,
    lexed: shell::Script,
    usage: Usage,
}

impl<'a> Script<'a> {
    pub fn parse(text: &'a str) -> Self {
        let lexed = shell::lex_plain(text);
        let usage = shell::usage(text, &lexed);
        Self { text, lexed, usage }
    }

    /// False for a syntax error, and for the rare valid script that this parser cannot follow.
    pub fn is_parsed(&self) -> bool {
        self.usage.error.is_none()
    }

    /// Whether a failed test can make it exit with a status other than 0. A script that is not
    /// parsed is assumed to be able to.
    pub fn can_fail(&self) -> bool {
        !self.is_parsed() || status::can_fail(self, &Vacuous::default())
    }

    /// The commands that look like assertions, but whose failure does not stop the script.
    pub fn ignored_failures(&self) -> Vec<Ignored<'a>> {
        ignored::find(self)
    }

    /// Whether the script allows for `program` being missing: it runs it only as a condition or
    /// before `&&` or `||`, and never under `!` or in a pipe.
    pub fn only_tries(&self, program: &str) -> bool {
        let mut calls = self.calls(|name| name == program);
        if calls.is_empty() {
            calls = self.calls(|name| name.contains('$'));
        }
        !calls.is_empty() && calls.into_iter().all(|id| self.is_tried(id))
    }

    /// Whether a failure of `program` can pass for a test that held: it is in a pipeline under `!`, in
    /// a condition with no `||` after it, or in a substitution, as in `test -z "$(…)"`, where nothing
    /// tests its status.
    pub fn hides_failure_of(&self, program: &str) -> bool {
        self.calls(|name| name == program).into_iter().any(|id| {
            let mut first = id;
            while self.lexed.reads_pipe(first) && first.1 >= 2 {
                first.1 -= 2;
            }
            let mut last = id;
            while self.lexed.reads_pipe((last.0, last.1 + 2)) {
                last.1 += 2;
            }

            let rest = &self.text[self.lexed.item(last).span.end..];
            let has_fallback = rest
                .trim_start_matches([' ', '\t', '\\', '\n'])
                .starts_with("||");
            self.lexed.item(first).negated
                || match self.usage.tested_in_own_list(id) {
                    true => !has_fallback,
                    false => id.0 > 0,
                }
        })
    }

    /// The programs of its commands, as they are written.
    pub fn programs(&self) -> BTreeSet<String> {
        let commands = self.lexed.simple_commands();
        commands.map(|(_, item)| self.program(item)).collect()
    }

    /// The programs that its `find` commands run.
    pub fn programs_of_find(&self) -> BTreeSet<String> {
        let mut programs = BTreeSet::new();
        for id in self.calls(|name| name == "find") {
            let words: Vec<String> = self.words(self.lexed.item(id)).collect();
            let actions = words
                .windows(2)
                .filter(|pair| matches!(pair[0].as_str(), "-exec" | "-execdir"));
            programs.extend(actions.map(|pair| pair[1].clone()));
        }
        programs
    }

    fn calls(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<ItemId> {
        let commands = self.lexed.simple_commands();
        let wanted = commands.filter(|(_, item)| is_wanted(&self.program(item)));
        wanted.map(|(id, _)| id).collect()
    }

    fn is_tried(&self, id: ItemId) -> bool {
        let in_pipe = self.lexed.reads_pipe(id) || self.lexed.reads_pipe((id.0, id.1 + 2));
        self.usage.tested_in_own_list(id) && !in_pipe && !self.lexed.item(id).negated
    }

    fn reads_file(&self, item: &Item) -> bool {
        let mut redirections = item.redirections.iter();
        redirections.any(|(operator, _)| &self.text[operator.clone()] == "<")
    }

    /// The commands of the script (0) or of one of its substitutions.
    fn block(&self, list: usize) -> &Block {
        &self.usage.blocks[list]
    }

    /// A command's words without their quotes, and without a leading `command` or `builtin`.
    fn words(&self, item: &Item) -> impl Iterator<Item = String> {
        let words = item.words.iter();
        words
            .map(|word| unquote(&self.text[word.clone()]))
            .skip_while(|word| word == "command" || word == "builtin")
    }

    /// Empty for a command that only assigns or redirects, and for `[[ … ]]` and `(( … ))`.
    fn program(&self, item: &Item) -> String {
        self.words(item).next().unwrap_or_default()
    }
}
