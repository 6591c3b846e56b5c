//! `samrun phase`: the same baseline, gate, commit and rollback, for those who run their own tasks.

use super::{Context, ending, gate, repository};
use crate::cli::Exit;
use samrun_core::config::Config;
use samrun_core::policy::{EMPTY_GENERATION, GATE_FAILED, TASK_TIME};
use samrun_core::text::{count, one_line};
use samrun_core::{Error, Result};
use samrun_engine::apply::take;
use samrun_engine::process::{Launcher, signals};
use samrun_recovery::{Committed, Failed, Recovery, Settings, TaskCommit, describe_uncovered};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Phase {
    /// The repository [default: the one here]
    #[arg(long, global = true, value_name = "DIR")]
    repo: Option<PathBuf>,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Take the baseline and open a phase
    Begin {
        /// The phase's name
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        name: String,
        /// Add large ignored paths to the baseline
        #[arg(long, value_name = "GLOB")]
        protect: Vec<String>,
    },
    /// Gate and commit what changed since the last task, without your own uncommitted work
    Commit(Commit),
    /// Close the phase and keep its work
    End,
    /// Show the open phase
    Status,
    /// Save the failed state, restore the baseline, verify it and write the record
    Rollback {
        /// Why the phase failed, for the record
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: String,
        /// The task that failed
        #[arg(long, value_name = "ID")]
        task: Option<String>,
        /// List what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Bring a saved state back, saving the present one first
    Restore {
        /// The state [default: what the last rollback saved]
        id: Option<String>,
    },
    /// List the saved states
    Saved,
    /// Delete saved states for good
    Prune {
        /// The states [default: all]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        /// Keep this many of the newest
        #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "ids")]
        keep: usize,
    },
}

#[derive(clap::Args)]
struct Commit {
    /// The task's name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    task: String,
    /// The message, in place of `chore(PHASE): TASK`; the trailers are still added
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    message: Option<String>,
    /// Make an empty commit if nothing changed
    #[arg(long)]
    allow_empty: bool,
    /// Commit whole the files where your edits and the task's cannot be told apart
    #[arg(long)]
    include_overlap: bool,
}

impl Phase {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (out, repo) = (&context.out, repository(self.repo.as_deref())?);
        let config = match (context.root_near(&repo.top), &self.verb) {
            (Ok(root), _) => root.map(|root| root.config).unwrap_or_default(),
            (Err(error), Verb::Begin { .. } | Verb::Commit(_)) => return Err(error),
            // A phase that broke samrun.toml is just one to roll back.
            (Err(error), _) => {
                out.warn(format!("{error}; going on with the defaults"));
                Config::default()
            }
        };
        let mut settings = Settings {
            state_file: config
                .state_file
                .as_ref()
                .map(|file| file.value.clone().into()),
            protect: config
                .protect
                .iter()
                .map(|glob| glob.value.clone())
                .collect(),
            ..Settings::default()
        };
        if let Verb::Begin { protect, .. } = &self.verb {
            repo.git.version()?;
            protect
                .iter()
                .try_for_each(|glob| samrun_core::validate::glob(glob).map(drop))?;
            settings.protect.extend_from_slice(protect);
        }
        let top = repo.top.clone();
        let mut recovery = match self.verb {
            Verb::Status | Verb::Saved | Verb::Rollback { dry_run: true, .. } => {
                Recovery::look(repo, settings)?
            }
            // Each step is short and leaves a sound state, so a signal waits for its end.
            _ => signals::watch().and_then(|()| take(repo, settings))?,
        };
        let (sentence, summary) = match self.verb {
            Verb::Commit(commit) => return commit.run(&recovery, &config, context),
            Verb::Status => status(&recovery, context)?,
            Verb::Saved => saved(&recovery, context)?,
            Verb::Begin { name, .. } => {
                let uncovered = recovery.begin(&name, None, false)?;
                if !uncovered.is_empty() {
                    out.warn(describe_uncovered(&uncovered));
                }
                (
                    format!("the phase `{name}` has begun, and its baseline is taken"),
                    json!({ "phase": name, "uncovered": uncovered }),
                )
            }
            Verb::End => {
                let name = recovery.end()?;
                (
                    format!("the phase `{name}` has ended, and its work stays"),
                    json!({ "phase": name, "outcome": "completed" }),
                )
            }
            Verb::Rollback { dry_run: true, .. } => {
                let preview = recovery.preview()?;
                for change in &preview.changes {
                    out.say(one_line(&format!("would {change}")));
                    out.event("change", &json!({ "action": change }));
                }
                return Ok(ending::report(
                    &preview.ending,
                    &top,
                    None,
                    true,
                    Exit::Held,
                    context,
                ));
            }
            Verb::Rollback { reason, task, .. } => {
                let ended = recovery.roll_back(Failed {
                    task: task.as_deref(),
                    reason: &reason,
                })?;
                return Ok(ending::report(
                    &ended,
                    &top,
                    None,
                    false,
                    Exit::Held,
                    context,
                ));
            }
            Verb::Restore { id } => {
                let saved = recovery.find_saved(id.as_deref())?;
                let (replaced, place) = (
                    recovery.restore(&saved)?,
                    recovery.repo.top.to_string_lossy(),
                );
                let sentence = format!(
                    "restored {} in {place}; what was there is saved as {replaced}",
                    saved.id
                );
                (
                    sentence,
                    json!({ "restored": saved.id, "saved": replaced, "path": place }),
                )
            }
            Verb::Prune { ids, keep } => {
                let mut doomed = if ids.is_empty() {
                    recovery.saved()
                } else {
                    ids.iter().map(|id| recovery.find_saved(Some(id))).collect()
                }?;
                doomed.truncate(doomed.len().saturating_sub(keep));
                let pruned = recovery.prune(&doomed)?;
                (
                    format!("pruned {}", count(pruned.len(), "saved state")),
                    json!({ "pruned": pruned }),
                )
            }
        };
        out.say(one_line(&sentence));
        out.event("summary", &summary);
        Ok(Exit::Held)
    }
}

fn status(recovery: &Recovery, context: &Context) -> Result<(String, serde_json::Value)> {
    let Some(open) = recovery.phase()? else {
        return Ok(match recovery.lost_phase() {
            Some(name) => (
                format!(
                    "the phase `{name}` began, but its baseline is gone; `samrun phase end` closes it"
                ),
                json!({ "phase": name, "baseline_gone": true }),
            ),
            None => ("no phase is open".into(), json!({ "phase": null })),
        });
    };
    let changed = recovery.uncommitted()?;
    open.done.iter().for_each(|done| {
        context.out.say(one_line(&format!(
            "committed  {:.12} {}",
            done.commit, done.task
        )))
    });
    changed
        .iter()
        .for_each(|path| context.out.say(one_line(&format!("changed    {path}"))));
    let unfinished = open.unfinished_rollback().is_some();
    let note = if unfinished {
        "; its rollback is unfinished, so run `samrun phase rollback` again"
    } else {
        ""
    };
    let tasks: Vec<_> = open
        .done
        .iter()
        .map(|done| json!({ "task": done.task, "commit": done.commit }))
        .collect();
    let summary = json!({
        "phase": open.name,
        "began": open.began,
        "start": open.start,
        "tasks": tasks,
        "changed": changed,
        "unfinished_rollback": unfinished,
    });
    Ok((
        format!(
            "the phase `{}` is open since {}{note}",
            open.name, open.began
        ),
        summary,
    ))
}

fn saved(recovery: &Recovery, context: &Context) -> Result<(String, serde_json::Value)> {
    let states = recovery.saved()?;
    for state in &states {
        let (reason, task) = (
            json!(state.reason),
            state
                .task
                .iter()
                .map(|task| format!("/{task}"))
                .collect::<String>(),
        );
        let head = state.head.as_deref().unwrap_or("no commit");
        context.out.say(one_line(&format!(
            "{}  {:11}  {head:12.12}  {}{task}",
            state.id,
            reason.as_str().unwrap_or_default(),
            state.phase.name
        )));
        context.out.event(
            "saved",
            &json!({
                "id": state.id,
                "reason": reason,
                "time": state.time,
                "phase": state.phase.name,
                "task": state.task,
                "head": state.head,
            }),
        );
    }
    Ok((
        count(states.len(), "saved state"),
        json!({ "states": states.len() }),
    ))
}

impl Commit {
    fn run(self, recovery: &Recovery, config: &Config, context: &Context) -> Result<Exit> {
        let Self {
            task,
            message,
            allow_empty,
            include_overlap,
        } = &self;
        let (launcher, limit) = (
            Launcher::new(&recovery.folder("")?)?,
            config.timeout.map_or(TASK_TIME, |limit| limit.0),
        );
        let committed = gate::with(config, |gate| {
            recovery.commit(TaskCommit {
                task,
                message: message.as_deref(),
                allow_empty: *allow_empty,
                include_overlap: *include_overlap,
                gate,
                attend: &|commit| launcher.attend(commit, limit),
            })
        });
        let committed = committed.and_then(|committed| {
            if matches!(committed, Committed::Done(..)) {
                Ok(committed)
            } else {
                signals::check_settled().map(|()| committed)
            }
        });
        let (commit, code, sentence) = match committed? {
            Committed::Done(done, warnings) => {
                gate::show(&warnings, context);
                let sentence = format!("committed {:.12} for `{task}`", done.commit);
                (Some(done.commit), None, sentence)
            }
            Committed::Empty(_) => (
                None,
                Some(EMPTY_GENERATION),
                "nothing to commit: the task changed no file that git would track".to_owned(),
            ),
            Committed::Refused(verdict) => {
                gate::show(&verdict.findings, context);
                let cause = verdict
                    .refusal
                    .map(|refusal| format!(": {refusal}"))
                    .unwrap_or_default();
                (
                    None,
                    Some(GATE_FAILED),
                    format!("not committed, since the gate failed{cause}"),
                )
            }
            Committed::Broken(why) => {
                return Err(Error::refused(format!("not committed: {why}"))
                    .hint("mend that and commit again, or run `samrun phase rollback`"));
            }
        };
        context
            .out
            .say(code.map_or(sentence.clone(), |code| format!("{code}: {sentence}")));
        context.out.event(
            "summary",
            &json!({ "task": task, "commit": commit, "code": code, "message": sentence }),
        );
        Ok(commit.is_some().into())
    }
}
