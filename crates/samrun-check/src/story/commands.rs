//! The simple commands of a story: git, plain file commands, and what a shell does itself.
//!
//! Values are put in first and the guards are asked afterwards, so a variable can do nothing that its
//! text could not.

use super::player::{Cue, Judge, Leave, Outcome, Player, Scope};
use super::variables::{self, Substitutions};
use super::{LOOKS_AT_WORK, Passage};
use crate::grammar::listed;
use crate::guard;
use crate::infer::{self, Reading};
use crate::line::{self, Invocation, Line, Program};
use crate::sample::{self, Need, State};
use samrun_core::Result;
use samrun_doc::Flow;

impl<'p, J: Judge> Player<'p, '_, J> {
    /// The files that the story takes to be the reader's are there from its start, as the reader's are.
    pub(super) fn make_files(&mut self, story: &[&Passage]) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        let mut files = Vec::new();
        for passage in story {
            for line in &passage.lines {
                seen.extend(
                    line.made_paths()
                        .map(|path| Need::NoPath(path.to_owned()).subject()),
                );
                let plan = line
                    .simple
                    .git
                    .and_then(|index| passage.findings[index].plan.as_ref());
                for need in plan.iter().flat_map(|plan| &plan.needs) {
                    if seen.insert(need.subject()) && matches!(need, Need::File(_)) {
                        files.push(need.clone());
                    }
                }
            }
        }
        self.meet(&files).map(drop)
    }

    /// Meets the needs whose subjects are new. False if that failed.
    fn meet(&mut self, needs: &[Need]) -> Result<bool> {
        let mut new = needs.to_vec();
        new.retain(|need| !self.subjects.contains(&need.subject()));
        self.subjects.extend(needs.iter().map(Need::subject));

        let state = if self.unit.is_sample {
            State::Dirty
        } else {
            State::Clean
        };
        Ok(self
            .unit
            .prepare(&new, &sample::further_actions(&new, state))?
            .is_none())
    }

    /// `input` is the outcome of the command before it in a pipeline.
    pub(super) fn simple(
        &mut self,
        index: usize,
        inner: &'p [(String, Flow)],
        scope: Scope<'p>,
        input: Option<Outcome>,
    ) -> Result<Outcome> {
        let Some(line) = scope.passage.lines.get(index) else {
            return Ok(Outcome::default());
        };

        let mut substitutions = Vec::new();
        let mut status = Some(0);
        for (text, flow) in inner {
            let outcome = self.subshell(
                flow,
                Scope {
                    is_captured: true,
                    ..scope
                },
            )?;
            let printed = outcome
                .output
                .map(|output| String::from_utf8_lossy(&output).into_owned());
            substitutions.push((
                text.as_str(),
                printed.and_then(|text| self.unit.as_value(&text)),
            ));
            status = outcome.status;
        }

        self.line = line.simple.line;
        let mut outcome = match &line.program {
            Program::Git(index, invocation) => {
                let input = input.and_then(|before| before.output);
                self.git_command(*index, invocation, &substitutions, scope, input)?
            }
            _ if line.simple.words.is_empty() => {
                self.assign(&line.simple.assignments, &substitutions, scope);
                Outcome::silent(status)
            }
            _ => self.other_command(line, &substitutions, scope, input)?,
        };

        if let Some(to) = &line.output
            && let Some(output) = outcome.output.replace(Vec::new())
        {
            // What is saved outside the repository, as in /tmp, is kept beside it.
            let path = if guard::is_off_limits(&to.path) {
                "../saved-elsewhere"
            } else {
                &to.path
            };
            if self.unit.redirect(path, &output, to.appends).is_ok() {
                self.subjects
                    .insert(Need::NoPath(path.to_owned()).subject());
            }
        }
        Ok(outcome)
    }

    fn assign(&mut self, assignments: &[String], substitutions: &Substitutions, scope: Scope) {
        let placeholders = line::placeholders(scope.passage.snippet);
        for (name, written) in assignments.iter().filter_map(|word| word.split_once('=')) {
            let is_plain = scope.is_sure && !name.ends_with('+') && !written.starts_with('(');
            let value = match written {
                "$?" => self.last_status.map(|status| status.to_string()),
                _ => self.variables.expand(written, &placeholders, substitutions),
            };
            self.variables
                .set(name.trim_end_matches('+'), value.filter(|_| is_plain));
        }
    }

    fn git_command(
        &mut self,
        index: usize,
        invocation: &Invocation,
        substitutions: &Substitutions,
        scope: Scope<'p>,
        mut input: Option<Vec<u8>>,
    ) -> Result<Outcome> {
        let finding = &scope.passage.findings[index];
        let Some(alone) = finding.plan.as_ref().filter(|_| !finding.is_forbidden) else {
            return Ok(Outcome::default());
        };

        let mut substitutions = substitutions.to_vec();
        if invocation
            .holes
            .iter()
            .any(|hole| hole.written == line::FED)
        {
            let arguments = input
                .take()
                .map(|bytes| String::from_utf8_lossy(&bytes).replace('\0', " "));
            substitutions.push((line::FED, arguments));
        }

        let filled = self.variables.fill(invocation, &substitutions);
        let plan = if filled.invocation == *invocation {
            Ok(alone.clone())
        } else {
            infer::plan(
                &filled.invocation,
                Reading::default(),
                &self.git.verbs,
                self.aliases,
            )
        };
        let Some(plan) = plan
            .ok()
            .filter(|plan| plan.refusal.is_none() && !plan.arms_repository)
        else {
            return Ok(Outcome::default());
        };
        self.variables.remember_samples(&plan, &invocation.holes);

        let command = &scope.passage.snippet.commands[index];
        if listed(LOOKS_AT_WORK, &plan.verb)
            && (command.tested || command.captured || self.exits_on_error)
        {
            self.looked_in = Some(scope.passage.at);
        }

        let mut cue = Cue {
            passage: scope.passage,
            index,
            plan,
            input,
            own_values: filled.own_values,
            is_sure: scope.is_sure,
            may_fail: scope.may_fail,
        };
        // What git or the page gave as a value is there already, or is meant not to be.
        cue.plan.needs.retain(|need| {
            let is_listed = |name| cue.own_values.iter().any(|value| value.split_whitespace().any(|word| word == name));
            !matches!(need, Need::File(path) if is_listed(path) && self.unit.dir.join(path).exists())
        });
        let is_wanted = self.exits_on_error || command.tested || command.captured;
        if !is_wanted && cue.plan.only_reads() && !self.judge.wants(&cue) {
            return Ok(Outcome::default());
        }
        if !self.judge.prepare(&mut cue) || !self.meet(&cue.plan.needs)? {
            return Ok(Outcome::default());
        }

        let ran = self.judge.run(&cue, &mut self.unit)?;
        // With samples in its words, what it prints says nothing of the reader's repository.
        let is_telling = cue.plan.bindings.is_empty() || listed(LOOKS_AT_WORK, &cue.plan.verb);
        let output = Some(ran.stdout).filter(|_| is_telling && ran.status == Some(0));
        Ok(Outcome {
            status: ran.status,
            output,
            leaves: None,
        })
    }

    fn other_command(
        &mut self,
        line: &'p Line,
        substitutions: &Substitutions,
        scope: Scope<'p>,
        input: Option<Outcome>,
    ) -> Result<Outcome> {
        let written = &line.simple.words;
        let placeholders = line::placeholders(scope.passage.snippet);
        let words: Vec<_> = written
            .iter()
            .map(|word| match word.trim_matches('"') {
                "$?" => self.last_status.map(|status| status.to_string()),
                _ => self.variables.expand(word, &placeholders, substitutions),
            })
            .collect();
        let arguments: Vec<_> = words[1..].iter().map(Option::as_deref).collect();
        let status = arguments.first().map_or(self.last_status, |word| {
            word.and_then(|word| word.parse().ok())
        });

        Ok(match written[0].as_str() {
            "exit" => self.leave(Leave::Shell, status, scope)?,
            "return" => self.leave(Leave::Function, status, scope)?,
            "break" | "continue" => self.leave(Leave::Loop, Some(0), scope)?,
            "true" | ":" => Outcome::silent(Some(0)),
            "false" => Outcome::silent(Some(1)),
            "test" => self.test(&arguments),
            "[" | "[[" => self.test(&arguments[..arguments.len().saturating_sub(1)]),
            "set" => {
                let is_errexit = |word: &String| {
                    word == "errexit" || word.starts_with('-') && word.contains('e')
                };
                self.exits_on_error = written[1..].iter().any(is_errexit)
                    || self.exits_on_error && !written.iter().any(|word| word == "+e");
                Outcome::silent(Some(0))
            }
            "export" | "local" | "readonly" | "declare" => {
                self.assign(&written[1..], substitutions, scope);
                Outcome::silent(Some(0))
            }
            "read" | "unset" => {
                written[1..]
                    .iter()
                    .for_each(|name| self.variables.set(name, None));
                Outcome::default()
            }
            name => match self.call(name, scope)? {
                Some(outcome) => outcome,
                None => self.file_command(line, words.into_iter().collect(), scope, input)?,
            },
        })
    }

    fn test(&self, words: &[Option<&str>]) -> Outcome {
        // The reader has files that the workspace lacks, but git's own are the same in both.
        let exists = |path: &str| {
            let is_there = self.unit.has(path);
            (is_there || path.starts_with(".git/")).then_some(is_there)
        };
        Outcome::silent(variables::test(words, &exists).map(|holds| i32::from(!holds)))
    }

    fn file_command(
        &mut self,
        line: &Line,
        words: Option<Vec<String>>,
        scope: Scope<'p>,
        input: Option<Outcome>,
    ) -> Result<Outcome> {
        let is_shown = !scope.is_captured && line.output.is_none();
        if is_shown && listed("echo printf ls pwd cat head tail wc", &line.simple.words[0]) {
            return Ok(Outcome {
                status: Some(0),
                ..Outcome::default()
            });
        }

        match words.and_then(|words| line::file_command(&line.simple, words)) {
            Some(Program::Cd(path)) => {
                // A folder that is not there is the reader's own repository.
                let _ = self.unit.cd(&path);
                Ok(Outcome::silent(Some(0)))
            }
            Some(Program::File {
                words,
                input: heredoc,
            }) => {
                let piped = input.map_or(Some(Vec::new()), |before| before.output);
                let Some(input) = heredoc.map(String::into_bytes).or(piped) else {
                    return Ok(Outcome::default());
                };

                let ran = self.unit.file_command(&words, input)?;
                if !(ran.succeeded() || words[0] == "grep" && ran.status == Some(1)) {
                    return Ok(Outcome::default());
                }
                if listed("touch rm mv cp mkdir", &words[0]) {
                    self.subjects.extend(
                        words[1..]
                            .iter()
                            .map(|path| Need::NoPath(path.clone()).subject()),
                    );
                    self.judge
                        .file_command(scope.passage, line.simple.line, &words, &self.unit)?;
                }
                Ok(Outcome {
                    status: ran.status,
                    output: Some(ran.stdout),
                    leaves: None,
                })
            }
            _ => Ok(Outcome::default()),
        }
    }
}
