//! Works out with which statuses a script can end under `bash -e -o pipefail`.
//!
//! Any program may succeed or fail. Commands that only print or set something always succeed, even
//! when redirected: a full disk could fail them, but that tests nothing. Nor does what was
//! [`Vacuous`] in the run that is being judged.

use std::collections::HashMap;
use std::ops::{BitOr, BitOrAssign};

use super::vacuous::{Vacuous, commands};
use super::{Script, constant};
use crate::shell::{AndOr, Block, Item, ItemId, Node, Operator, Pipeline};

const ALWAYS_SUCCEED: [&str; 20] = [
    ":", "break", "continue", "date", "declare", "echo", "export", "local", "printf", "pwd",
    "readonly", "set", "shopt", "sleep", "tee", "trap", "true", "typeset", "umask", "unset",
];
/// Bounds the stack. A command that is nested or called more deeply may have any status.
const MAX_DEPTH: usize = 200;

/// The statuses that are possible at some point. With neither, that point is never reached.
#[derive(Clone, Copy, Default, PartialEq)]
struct Status {
    zero: bool,
    nonzero: bool,
}

const NEVER: Status = Status::new(false, false);
const SUCCESS: Status = Status::new(true, false);
const FAILURE: Status = Status::new(false, true);
const ANY: Status = Status::new(true, true);

impl Status {
    const fn new(zero: bool, nonzero: bool) -> Self {
        Self { zero, nonzero }
    }

    fn successes(self) -> Self {
        Self::new(self.zero, false)
    }

    fn failures(self) -> Self {
        Self::new(false, self.nonzero)
    }
}

impl BitOr for Status {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self::new(self.zero || other.zero, self.nonzero || other.nonzero)
    }
}

impl BitOrAssign for Status {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Options {
    errexit: bool,
    pipefail: bool,
    /// In a condition, before `&&` or `||`, or under `!`, where `-e` has no effect.
    tested: bool,
}

/// What is known of one shell, part of the way through.
#[derive(Clone, Copy)]
struct Shell {
    options: Options,
    /// `$?`
    last: Status,
    /// The statuses with which it may have exited so far.
    exits: Status,
    /// The statuses with which the current function may have returned so far.
    returns: Status,
    /// A trap turns a failure into `exit 0`.
    traps_failure: bool,
}

struct Evaluator<'s> {
    script: &'s Script<'s>,
    vacuous: &'s Vacuous,
    shell: Shell,
    /// The last substitution of each command that has any.
    substitutions: HashMap<ItemId, usize>,
    functions: HashMap<String, (ItemId, &'s Node)>,
    /// The shell after each call. A body is evaluated once for each set of options.
    calls: HashMap<(ItemId, Options), Shell>,
    depth: usize,
    /// How many `continue` commands have been evaluated.
    continues: usize,
}

pub(super) fn can_fail(script: &Script, vacuous: &Vacuous) -> bool {
    status_of(script, vacuous, true).nonzero
}

/// A strict shell has `-e` and `-o pipefail`.
fn status_of(script: &Script, vacuous: &Vacuous, is_strict: bool) -> Status {
    let options = Options {
        errexit: is_strict,
        pipefail: is_strict,
        tested: false,
    };
    let lists = script.lexed.lists.iter().enumerate();
    let mut evaluator = Evaluator {
        script,
        vacuous,
        shell: Shell::new(options),
        substitutions: lists
            .filter_map(|(number, list)| Some((list.owner?, number)))
            .collect(),
        functions: HashMap::new(),
        calls: HashMap::new(),
        depth: 0,
        continues: 0,
    };
    evaluator.subshell(|evaluator| evaluator.block(script.block(0)))
}

impl Shell {
    fn new(options: Options) -> Self {
        Self {
            options,
            last: SUCCESS,
            exits: NEVER,
            returns: NEVER,
            traps_failure: false,
        }
    }

    fn set(&mut self, arguments: &[String]) {
        let options = arguments.iter().take_while(|word| *word != "--");
        let mut on = true;
        for word in options {
            if word.starts_with(['-', '+']) {
                on = word.starts_with('-');
            }
            if word == "errexit" || word.starts_with(['-', '+']) && word.contains('e') {
                self.options.errexit = on;
            } else if word == "pipefail" {
                self.options.pipefail = on;
            }
        }
    }

    /// The status that `exit` or `return` gives with these arguments.
    fn status_given(&self, arguments: &[String]) -> Status {
        match arguments.first().map(String::as_str) {
            None | Some("$?") => self.last,
            Some("0") => SUCCESS,
            Some(_) => ANY,
        }
    }
}

impl<'s> Evaluator<'s> {
    fn subshell(&mut self, run: impl FnOnce(&mut Self) -> Status) -> Status {
        let outer = self.shell;
        self.shell = Shell {
            last: outer.last,
            ..Shell::new(outer.options)
        };
        let status = run(self);

        let inner = std::mem::replace(&mut self.shell, outer);
        if inner.traps_failure {
            return SUCCESS;
        }
        status | inner.exits | inner.returns
    }

    fn tested(&mut self, is_tested: bool, run: impl FnOnce(&mut Self) -> Status) -> Status {
        let outer = self.shell.options.tested;
        self.shell.options.tested |= is_tested;
        let status = run(self);
        self.shell.options.tested = outer;
        status
    }

    fn block(&mut self, block: &'s Block) -> Status {
        let mut status = SUCCESS;
        for list in block {
            status = if list.background {
                SUCCESS
            } else {
                self.and_or(list)
            };
            if status == NEVER {
                break;
            }
            self.shell.last = status;
        }
        status
    }

    /// Runs a block that is reached only with the statuses `reached`.
    fn branch(&mut self, reached: Status, block: &'s Block) -> Status {
        if reached == NEVER {
            return NEVER;
        }
        self.shell.last = reached;
        self.block(block)
    }

    fn and_or(&mut self, list: &'s AndOr) -> Status {
        let mut status = self.shell.last;
        for (index, pipeline) in list.pipelines.iter().enumerate() {
            let (reached, skipped) = match pipeline.operator {
                None => (status, NEVER),
                Some(Operator::And) => (status.successes(), status.failures()),
                Some(Operator::Or) => (status.failures(), status.successes()),
            };
            if reached != NEVER {
                if pipeline.commands.iter().any(|it| self.tests_no_text(it)) {
                    // The script succeeded, so this answer was the harmless one, whichever it was.
                    return skipped | SUCCESS;
                }
                self.shell.last = reached;
                let is_tested = pipeline.negated || index + 1 < list.pipelines.len();
                status = skipped | self.tested(is_tested, |this| this.pipeline(pipeline));
            }
        }
        status
    }

    fn pipeline(&mut self, pipeline: &'s Pipeline) -> Status {
        let (last, earlier) = pipeline.commands.split_last().expect("it is never empty");
        let skips_tests = pipeline.commands.iter().any(|it| self.skips_tests(it));
        let mut status = match earlier {
            _ if skips_tests => SUCCESS,
            _ if pipeline.commands.iter().any(|it| self.lacked_file(it)) => FAILURE,
            [] => self.command(last),
            _ if constant::searches_own_text(self.script, &pipeline.commands) => SUCCESS,
            _ => self.subshell(|this| this.command(last)),
        };
        // What feeds a loop is there for its list, and is no test.
        if self.shell.options.pipefail && !skips_tests {
            for command in earlier {
                status |= self.subshell(|this| this.command(command)).failures();
            }
        }
        if pipeline.negated {
            return Status::new(status.nonzero, status.zero);
        }

        // A group, a loop or an `if` fails only by a failure that `-e` has already passed over.
        let is_watched = !earlier.is_empty() || matches!(last, Node::Simple(_) | Node::Subshell(_));
        if is_watched && self.shell.options.errexit && !self.shell.options.tested {
            self.shell.exits |= status.failures();
            return status.successes();
        }
        status
    }

    fn command(&mut self, command: &'s Node) -> Status {
        if self.depth == MAX_DEPTH {
            return ANY;
        }

        self.depth += 1;
        let status = match command {
            Node::Simple(id) => self.simple(*id),
            Node::Group(body) => self.block(body),
            Node::Subshell(body) => self.subshell(|this| this.block(body)),
            Node::Function { header, body } => {
                let name = self.script.program(self.script.lexed.item(*header));
                self.functions.insert(name, (*header, body));
                SUCCESS
            }
            Node::If {
                branches,
                otherwise,
            } => self.branches(branches, otherwise),
            Node::Case(arms) => {
                let before = self.shell.last;
                let statuses = arms.iter().map(|arm| self.branch(before, arm));
                statuses.fold(SUCCESS, BitOr::bitor)
            }
            // `skips_tests` has found that any item would fail it.
            Node::Loop { body_start, .. } if self.vacuous.loops.contains(body_start) => {
                self.shell.exits |= FAILURE;
                SUCCESS
            }
            Node::Loop {
                condition, body, ..
            } => {
                let reached = self.tested(true, |this| this.block(condition));
                SUCCESS | self.branch(reached, body)
            }
        };
        self.depth -= 1;
        status
    }

    fn branches(&mut self, branches: &'s [(Block, Block)], otherwise: &'s Block) -> Status {
        let mut status = NEVER;
        let mut reached = self.shell.last;
        for (condition, body) in branches {
            if commands(condition).any(|it| self.tests_no_text(it)) {
                return status | SUCCESS;
            }
            let answer = self.tested(true, |this| this.branch(reached, condition));
            status |= self.branch(answer.successes(), body);
            reached = answer.failures();
        }
        status | self.branch(reached, otherwise)
    }

    fn simple(&mut self, id: ItemId) -> Status {
        let item = self.script.lexed.item(id);
        if item.requires_variable {
            self.shell.exits |= FAILURE;
        }

        if let Some(answer) = constant::answer(self.script, item) {
            return Status::new(answer, !answer);
        }

        let words: Vec<String> = self.script.words(item).collect();
        let Some((program, arguments)) = words.split_first() else {
            return self.without_program(id, item);
        };
        if let Some(&(header, body)) = self.functions.get(program) {
            return self.call(header, body);
        }

        match (program.as_str(), arguments) {
            ("exit", _) => {
                self.shell.exits |= self.shell.status_given(arguments);
                return NEVER;
            }
            ("return", _) => {
                self.shell.returns |= self.shell.status_given(arguments);
                return NEVER;
            }
            // An inner shell has no `-e`, so only its last command counts.
            ("bash" | "sh", [flag, text]) if flag == "-c" => {
                let inner = Script::parse(text);
                if inner.is_parsed() {
                    return status_of(&inner, &Vacuous::default(), false);
                }
            }
            ("continue", _) => self.continues += 1,
            ("cd", [folder]) if folder == "." => return SUCCESS,
            ("set", _) => self.shell.set(arguments),
            ("trap", [action, signals @ ..]) if action.ends_with("exit 0") => {
                let ends = ["EXIT", "ERR", "0"];
                self.shell.traps_failure |= signals.iter().any(|name| ends.contains(&&**name));
            }
            _ => {}
        }

        let only_prints = ALWAYS_SUCCEED.contains(&program.as_str())
            || constant::is_filter(program, arguments)
            || arguments.is_empty() && matches!(program.as_str(), "exec" | "wait");
        if program == "false" {
            FAILURE
        } else if only_prints && !self.script.reads_file(item) {
            SUCCESS
        } else {
            ANY
        }
    }

    /// An assignment has the status of its last substitution, in which `-e` is off.
    fn without_program(&mut self, id: ItemId, item: &Item) -> Status {
        let is_test = self.script.text[item.span.start..].starts_with(['[', '(']);
        if is_test || self.script.reads_file(item) {
            return ANY;
        }
        // It may only have made the list that a loop found empty.
        if !self.vacuous.loops.is_empty() {
            return SUCCESS;
        }
        let Some(&list) = self.substitutions.get(&id) else {
            return SUCCESS;
        };
        self.subshell(|this| {
            this.shell.options.errexit = false;
            this.block(this.script.block(list))
        })
    }

    fn lacked_file(&self, command: &Node) -> bool {
        matches!(command, Node::Simple(id) if self.vacuous.commands.contains(id))
    }

    /// As `test -z "$(cat gone)"` does.
    fn tests_no_text(&self, command: &Node) -> bool {
        matches!(command, Node::Simple(id) if self.vacuous.owners.contains(id))
    }

    /// Whether it is a loop over nothing. One that every item would fail, as with `do exit 1; done`,
    /// does test that its list is empty.
    fn skips_tests(&mut self, command: &'s Node) -> bool {
        let body = match command {
            Node::Loop {
                body, body_start, ..
            } if self.vacuous.loops.contains(body_start) => body,
            _ => return false,
        };

        let (shell, continues) = (self.shell, self.continues);
        let may_pass = self.block(body).zero || self.continues > continues;
        self.shell = shell;
        may_pass
    }

    fn call(&mut self, header: ItemId, body: &'s Node) -> Status {
        let key = (header, self.shell.options);
        if !self.calls.contains_key(&key) {
            let start = Shell {
                last: ANY,
                ..Shell::new(self.shell.options)
            };
            // What a recursive call finds.
            self.calls.insert(key, start);

            let caller = std::mem::replace(&mut self.shell, start);
            self.shell.last = self.command(body);
            let after = std::mem::replace(&mut self.shell, caller);
            self.calls.insert(key, after);
        }

        let after = self.calls[&key];
        self.shell.options = after.options;
        self.shell.exits |= after.exits;
        after.last | after.returns
    }
}
