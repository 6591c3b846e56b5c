//! The rules of a scenario and of `samrun.toml` that types alone cannot state.

mod tasks;

use crate::config::{Classify, Config, Gate, Retry};
use crate::policy::{EXPECT_FAILED, EXTRA_ATTEMPTS_LIMIT, is_code};
use crate::scenario::{Aspect, HazardPart, Scenario, Step};
use crate::source::Source;
use crate::text::suggest;
use crate::value::{At, Pattern};
use crate::{Error, Result, preset};
use globset::{Glob, GlobBuilder, GlobSet};
use std::collections::HashSet;
use std::path::{Component, Path};

/// A glob in which `*` stays within one folder.
pub fn glob(pattern: &str) -> Result<Glob> {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    glob.map_err(|error| Error::input(error.to_string()))
}

/// Matches the paths that the globs name, and everything under them.
pub fn path_set<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<GlobSet> {
    let mut globs = Vec::new();
    for pattern in patterns {
        globs.push(glob(pattern)?);
        globs.push(glob(&format!("{}/**", pattern.trim_end_matches('/')))?);
    }
    GlobSet::new(globs).map_err(|error| Error::input(error.to_string()))
}

/// Whether a relative path stays below the folder that it starts from.
pub fn stays_inside(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        && path.file_name().is_some()
}

pub fn config(source: &Source) -> Result<Config> {
    let config: Config = source.parse()?;
    let check = Check(source);
    check.policy(&config.retry, &config.classify, &config.gate)?;
    check.presets(&config.presets)?;
    check.paths(&config.state_file)?;
    check.globs(&config.protect)?;
    check.globs(&config.exclude)?;
    check.globs(&config.gate.ignore)?;
    for waiver in &config.waive {
        let explained = !waiver.reason.trim().is_empty();
        check.that(
            explained,
            waiver,
            "a waiver needs a reason",
            "say why it cannot be proven",
        )?;
    }
    Ok(config)
}

pub fn scenario(source: &Source) -> Result<Scenario> {
    let scenario: Scenario = source.parse()?;
    let check = Check(source);
    match (scenario.phase.first(), scenario.step.first()) {
        (Some(_), None) => check.phases(&scenario)?,
        (None, Some(_)) => check.steps(&scenario)?,
        (Some(_), Some(step)) => {
            let error = source.error(step.offset, "a scenario has phases or steps, not both");
            return Err(error.hint("move one kind to a file of its own"));
        }
        (None, None) => {
            let error = source.error(0, "the scenario has no phase and no step");
            return Err(error.hint("add a [[step]], or a [[phase]] with a [[phase.task]]"));
        }
    }
    check.policy(&scenario.retry, &scenario.classify, &scenario.gate)?;
    check.presets(&scenario.presets)?;
    check.task_keys(&scenario)?;
    check.variables(&scenario)?;
    check.expectations(&scenario)?;
    check.paths(
        scenario
            .fixture
            .iter()
            .chain(&scenario.state_file)
            .chain(&scenario.story),
    )?;
    check.paths(&scenario.inputs)?;
    check.globs(
        scenario
            .inputs
            .iter()
            .chain(&scenario.protect)
            .chain(&scenario.exclude)
            .chain(&scenario.gate.ignore)
            .chain(&scenario.expect.except),
    )?;
    check.assertions_can_fail(&scenario)?;
    check.remotes(&scenario)?;
    Ok(scenario)
}

struct Check<'a>(&'a Source);

impl Check<'_> {
    fn that<T>(&self, holds: bool, at: &At<T>, message: &str, hint: &str) -> Result<()> {
        if holds {
            Ok(())
        } else {
            Err(self.0.error(at.offset, message).hint(hint))
        }
    }

    fn known<T>(&self, name: &str, at: &At<T>, noun: &str, known: &[String]) -> Result<()> {
        if known.iter().any(|known| known == name) {
            return Ok(());
        }
        let error = self
            .0
            .error(at.offset, format!("there is no {noun} `{name}`"));
        Err(error.hint(suggest(name, known.iter().map(String::as_str))))
    }

    fn names<'a>(&self, noun: &str, names: impl Iterator<Item = &'a At<String>>) -> Result<()> {
        let mut seen = HashSet::new();
        for name in names {
            let usable = !name.trim().is_empty() && !name.contains('\0');
            self.that(
                usable,
                name,
                "the name is empty or holds a NUL",
                "give it a name",
            )?;
            let twice = format!("two {noun}s are named `{}`", name.value);
            self.that(seen.insert(&name.value), name, &twice, "rename one of them")?;
        }
        Ok(())
    }

    fn scripts<'a>(&self, scripts: impl IntoIterator<Item = &'a At<String>>) -> Result<()> {
        scripts.into_iter().try_for_each(|script| {
            self.that(
                !script.trim().is_empty(),
                script,
                "the script is empty",
                "write a command",
            )?;
            self.that(
                !script.contains('\0'),
                script,
                "the script holds a NUL",
                "use printf '\\0'",
            )
        })
    }

    fn paths<'a>(&self, paths: impl IntoIterator<Item = &'a At<String>>) -> Result<()> {
        paths.into_iter().try_for_each(|path| {
            let message = format!("`{}` leads out of its folder", path.value);
            let hint = "use a relative path without `..`";
            self.that(stays_inside(Path::new(&path.value)), path, &message, hint)
        })
    }

    fn globs<'a>(&self, globs: impl IntoIterator<Item = &'a At<String>>) -> Result<()> {
        for pattern in globs {
            glob(pattern).map_err(|error| {
                self.0
                    .error(pattern.offset, error.message)
                    .hint("write a glob such as `dir/**`")
            })?;
        }
        Ok(())
    }

    fn policy(&self, retry: &Retry, rules: &[At<Classify>], gate: &Gate) -> Result<()> {
        if let Some(extra) = &retry.extra_attempts {
            let message = format!("`extra-attempts` is over the limit of {EXTRA_ATTEMPTS_LIMIT}");
            self.that(
                extra.value <= EXTRA_ATTEMPTS_LIMIT,
                extra,
                &message,
                "use fewer",
            )?;
        }
        for code in retry
            .on
            .iter()
            .flatten()
            .chain(&retry.pause_on)
            .chain(rules.iter().map(|rule| &rule.code))
        {
            let message = format!("`{}` is not an error code", code.value);
            let hint = "write an exact code such as `net.reset`; there are no wildcards";
            self.that(is_code(code), code, &message, hint)?;
        }
        for code in retry.on.iter().flatten() {
            let message = "`expect.failed` is never retried";
            self.that(
                code.value != EXPECT_FAILED,
                code,
                message,
                "remove it from the list",
            )?;
        }
        for rule in rules {
            let narrow = rule.exit.is_some() || rule.output.is_some();
            self.that(
                narrow,
                rule,
                "the rule matches every failure",
                "add `exit` or `output`",
            )?;
            if let Some(tail) = &rule.tail {
                self.that(tail.value > 0, tail, "`tail` is 0", "use 1 or more")?;
                let message = "`tail` needs `output`";
                self.that(
                    rule.output.is_some(),
                    tail,
                    message,
                    "add it, or remove `tail`",
                )?;
            }
        }
        self.globs(gate.rule.iter().map(|rule| &rule.glob))
    }

    fn presets(&self, names: &[At<String>]) -> Result<()> {
        for name in names {
            preset::check_name(name).map_err(self.0.blame(name.offset))?;
        }
        Ok(())
    }

    fn variables(&self, scenario: &Scenario) -> Result<()> {
        let set = scenario
            .env
            .iter()
            .map(|(name, value)| (name, value.offset));
        let varied = scenario
            .matrix
            .iter()
            .map(|(name, values)| (name, values.offset));
        let passed = scenario.pass_env.iter().chain(&scenario.secret_env);
        let mut seen = HashSet::new();
        for (name, offset) in set
            .chain(varied)
            .chain(passed.map(|at| (&at.value, at.offset)))
        {
            let at = At { value: (), offset };
            let valid = name.starts_with(|first: char| !first.is_ascii_digit())
                && name
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            let message = format!("`{name}` is not a variable's name");
            self.that(valid, &at, &message, "use letters, digits and `_`")?;
            let message = format!("the variable `{name}` is given twice");
            self.that(seen.insert(name), &at, &message, "keep one of them")?;
        }
        for value in scenario.env.values() {
            self.that(
                !value.contains('\0'),
                value,
                "the value holds a NUL",
                "remove it",
            )?;
        }
        for values in scenario.matrix.values() {
            self.that(
                !values.is_empty(),
                values,
                "the matrix list is empty",
                "add a value",
            )?;
            let clean = values.iter().all(|word| !word.0.contains('\0'));
            self.that(clean, values, "a value holds a NUL", "remove it")?;
        }
        Ok(())
    }

    fn expectations(&self, scenario: &Scenario) -> Result<()> {
        let expect = &scenario.expect;
        self.scripts(scenario.setup.iter().chain(&expect.check))?;
        for (id, count) in &expect.attempts {
            self.known(id, count, "task or step", &scenario.ids())?;
        }
        if let Some(name) = &expect.same_as {
            let snapshots = scenario
                .step
                .iter()
                .filter_map(|step| step.snapshot.as_ref());
            let snapshots: Vec<_> = snapshots.map(|name| name.value.clone()).collect();
            self.known(name, name, "snapshot step", &snapshots)?;
        }
        expect.compare.iter().try_for_each(|aspects| {
            self.that(
                !aspects.is_empty(),
                aspects,
                "`compare` is empty",
                "name what to compare",
            )
        })
    }

    /// An assertion that holds whatever the commands do would make a pass out of nothing.
    fn assertions_can_fail(&self, scenario: &Scenario) -> Result<()> {
        let expect = &scenario.expect;
        for step in &scenario.step {
            if let Some(pattern) = &step.output {
                self.pattern_can_fail(pattern, step)?;
            }
        }
        if let Some(pattern) = &expect.output {
            self.pattern_can_fail(pattern, pattern)?;
        }

        let Some(name) = &expect.same_as else {
            return Ok(());
        };
        let mut later_steps = scenario.step.iter().rev().take_while(|step| {
            step.snapshot
                .as_ref()
                .is_none_or(|taken| taken.value != name.value)
        });
        self.that(
            later_steps.any(|step| step.snapshot.is_none()),
            name,
            "`same-as` cannot fail: nothing runs after its snapshot",
            "move the snapshot before the steps that it is to judge",
        )?;

        let except = path_set(expect.except.iter().map(|glob| glob.as_str()))?;
        let excepts_all = ["q", ".Z/9.x"].iter().all(|path| except.is_match(path));
        let of_paths = |aspect| [Aspect::Files, Aspect::Modes, Aspect::Index].contains(aspect);
        let only_paths = expect
            .compare
            .as_ref()
            .is_some_and(|aspects| aspects.iter().all(of_paths));
        self.that(
            !(excepts_all && only_paths),
            name,
            "`same-as` cannot fail: `except` leaves out all that it compares",
            "narrow `except`, or add to `compare`",
        )
    }

    fn pattern_can_fail<T>(&self, pattern: &Pattern, at: &At<T>) -> Result<()> {
        self.that(
            !pattern.matches_anything(),
            at,
            &format!("`output` cannot fail: `{}` matches any output", pattern.0),
            "name words that the command must print; `\\A\\z` means no output",
        )
    }

    fn remotes(&self, scenario: &Scenario) -> Result<()> {
        for (url, folder) in &scenario.remotes {
            let usable = |text: &str| !text.is_empty() && !text.contains(['\0', '\n']);
            self.that(
                usable(url) && usable(folder),
                folder,
                "a remote's URL and folder must each be one line of text",
                "write `remotes = { \"URL\" = \"../origin.git\" }`",
            )?;

            let path = Path::new(&folder.value);
            self.that(
                stays_inside(path.strip_prefix("..").unwrap_or(path)),
                folder,
                &format!("`{}` leads out of the workspace", folder.value),
                "name a folder beside the repository, such as `../origin.git`",
            )?;
        }
        Ok(())
    }

    fn phases(&self, scenario: &Scenario) -> Result<()> {
        self.names("phase", scenario.phase.iter().map(|phase| &phase.id))?;
        let mut last_stage = None;
        for phase in &scenario.phase {
            let busy = !phase.task.is_empty();
            self.that(busy, phase, "the phase has no task", "add a [[phase.task]]")?;
            self.names("task", phase.task.iter().map(|task| &task.id))?;
            if let Some(most) = &phase.max_failures {
                self.that(most.value > 0, most, "`max-failures` is 0", "use 1 or more")?;
            }
            if phase.stage.is_some() {
                let hint = "give each stage once, from S1 to S7";
                self.that(
                    phase.stage > last_stage,
                    phase,
                    "the stage is out of order",
                    hint,
                )?;
                last_stage = phase.stage;
            }
        }
        let ids: Vec<_> = scenario
            .phase
            .iter()
            .map(|phase| phase.id.value.clone())
            .collect();
        scenario
            .approve
            .iter()
            .try_for_each(|id| self.known(id, id, "phase", &ids))?;
        scenario.hazards.iter().try_for_each(|hazards| {
            self.that(
                false,
                hazards,
                "hazards need steps",
                "use [[step]] with `hazard = …`",
            )
        })
    }

    fn steps(&self, scenario: &Scenario) -> Result<()> {
        let steps = &scenario.step;
        steps.iter().try_for_each(|step| self.step(step))?;
        self.names("step", steps.iter().filter_map(|step| step.id.as_ref()))?;
        self.names(
            "snapshot",
            steps.iter().filter_map(|step| step.snapshot.as_ref()),
        )?;
        self.scripts(steps.iter().filter_map(|step| step.run.as_ref()))?;
        if let Some(outcome) = &scenario.expect.outcome {
            self.that(
                false,
                outcome,
                "only phases have an `outcome`",
                "use `same-as` or `check`",
            )?;
        }
        let parts: Vec<_> = steps
            .iter()
            .filter_map(|step| step.hazard.as_ref())
            .collect();
        if let Some(hazards) = &scenario.hazards {
            let order: Vec<_> = parts.iter().map(|part| part.value).collect();
            let sound = matches!(order[..], [_] | [HazardPart::Before, HazardPart::During]);
            let hint = "add a step with hazard = \"before\", and after it one with \"during\"";
            return self.that(
                sound,
                hazards,
                "the steps do not run the hazard once and in order",
                hint,
            );
        }
        let lists = [&scenario.refuses, &scenario.may_refuse];
        let mut uses = (parts.iter().map(|part| part.offset))
            .chain(
                lists
                    .iter()
                    .filter(|list| !list.0.is_empty())
                    .map(|list| list.offset),
            )
            .chain(scenario.except_hazards.values().map(|reason| reason.offset));
        uses.next().map_or(Ok(()), |offset| {
            let error = self.0.error(offset, "the scenario names no hazards");
            Err(error.hint("add `hazards = \"all\"`, or a list, at the top"))
        })
    }

    fn step(&self, step: &At<Step>) -> Result<()> {
        let (run, doc) = (step.run.is_some(), step.doc.is_some());
        let kinds = [run, doc, step.snapshot.is_some(), step.hazard.is_some()];
        let message = "a step needs exactly one of `run`, `doc`, `snapshot` and `hazard`";
        let one = kinds.iter().filter(|given| **given).count() == 1;
        self.that(one, step, message, "give each a [[step]] of its own")?;
        let picks = step.block.is_some() || step.only.is_some();
        let pasted = picks || step.interrupt || !step.vars.is_empty();
        let message = "`block`, `only`, `vars` and `interrupt` need `doc`";
        self.that(doc || !pasted, step, message, "remove them from this step")?;
        self.that(
            doc || (!step.shown && step.skip.is_empty()),
            step,
            "`shown` and `skip` need `doc`",
            "remove them from this step",
        )?;
        let several = step
            .doc
            .as_ref()
            .is_some_and(|sections| sections.0.len() > 1);
        self.that(
            !(several && picks),
            step,
            "`block` and `only` need a single section in `doc`",
            "give that section a [[step]] of its own",
        )?;
        for start in &step.skip {
            self.that(
                !start.trim().is_empty(),
                start,
                "an empty `skip` would leave out every line",
                "write how the lines start, as in `skip = [\"nano\"]`",
            )?;
        }

        let judged = step.exit.is_some() || step.output.is_some();
        let message = "`exit` and `output` need `run` or `doc`";
        self.that(
            run || doc || !judged,
            step,
            message,
            "remove them from this step",
        )?;
        let attended = step.stdin.is_some() || step.editor.is_some() || step.procedure.is_some();
        let message = "`stdin`, `editor` and `procedure` need `run` or `doc`";
        self.that(
            run || doc || !attended,
            step,
            message,
            "remove them from this step",
        )?;
        self.scripts(&step.editor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(text: &str) -> String {
        let source = Source {
            file: "s.toml".into(),
            text: text.into(),
        };
        let error = scenario(&source).unwrap_err();
        format!("{error}; {}", error.hint.as_deref().unwrap_or_default())
    }

    #[test]
    fn each_mistake_names_its_line_and_a_way_out() {
        let step = "[[step]]\nrun = 'true'\n";
        for (text, expected) in [
            (
                format!("\nfixtur = 'a'\n{step}"),
                "s.toml:2: unknown key `fixtur`; did you mean `fixture`?",
            ),
            (
                format!("timeout = 5\n{step}"),
                "s.toml:1: `timeout`: invalid value: integer `5`; expected a duration",
            ),
            (
                format!("inputs = 'a'\n{step}"),
                "s.toml:1: `inputs`: invalid type: string \"a\"; expected a list",
            ),
            (
                format!("{step}output = '('\n"),
                "s.toml:3: `output`: bad regex (unclosed group)",
            ),
            (
                format!("{step}exit = 'no'\n"),
                "s.toml:3: `exit`: invalid value",
            ),
            (
                format!("{step}{step}doc = 'a#b'\n"),
                "s.toml:3: a step needs exactly one",
            ),
            (
                format!("[retry]\non = ['net.*']\n{step}"),
                "s.toml:2: `net.*` is not an error code",
            ),
            (
                format!("[retry]\non = ['expect.failed']\n{step}"),
                "s.toml:2: `expect.failed` is never",
            ),
            (
                format!("[retry]\nextra-attempts = 11\n{step}"),
                "s.toml:2: `extra-attempts` is over the limit of 10",
            ),
            (
                format!("{step}[expect]\nsame-as = 'x'\n"),
                "s.toml:4: there is no snapshot step `x`",
            ),
            (
                format!("{step}[expect]\noutcome = 'complete'\n"),
                "s.toml:4: unknown value `complete`; did you mean `completed`?",
            ),
            (
                format!("inputs = ['../x']\n{step}"),
                "s.toml:1: `../x` leads out",
            ),
            (
                format!("a = {}{}", "[".repeat(70), "]".repeat(70)),
                "s.toml:1: nested deeper than the limit of 64",
            ),
            (
                format!("a = {}", "[".repeat(100_000)),
                "s.toml:1: nested deeper than the limit of 64",
            ),
            (
                "[[phase]]\nid = 'p'\n[[phase.task]]\nid = 't'\n".into(),
                "s.toml:3: the key `run` is missing",
            ),
            (
                format!("{step}output = 'done|'\n"),
                "s.toml:1: `output` cannot fail",
            ),
            (
                format!("{step}[[step]]\nsnapshot = 's'\n[expect]\nsame-as = 's'"),
                "s.toml:6: `same-as` cannot fail: nothing runs after",
            ),
            (
                format!(
                    "expect = {{ same-as = 's', except = ['**'], compare = ['files'] }}\n\
                     [[step]]\nsnapshot = 's'\n{step}"
                ),
                "s.toml:1: `same-as` cannot fail: `except`",
            ),
            (
                format!("remotes = {{ u = '../../o.git' }}\n{step}"),
                "s.toml:1: `../../o.git` leads out of the workspace",
            ),
            (
                "[[step]]\ndoc = ['a#b', 'a#c']\nblock = 1".into(),
                "s.toml:1: `block` and `only` need a single section",
            ),
            (
                String::new(),
                "s.toml:1: the scenario has no phase and no step",
            ),
        ] {
            let found = complaint(&text);
            assert!(
                found.starts_with(expected),
                "{found:?} should start with {expected:?}"
            );
        }
    }
}
