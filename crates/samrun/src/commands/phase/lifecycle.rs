//! `samrun phase begin`, `status` and `end`

use super::{Here, config_text, options};
use crate::cli::Exit;
use clap::builder::NonEmptyStringValueParser;
use samrun_core::Result;
use samrun_core::scenario::Outcome;
use samrun_core::text::one_line;
use samrun_recovery::lifecycle::NewPhase;
use samrun_recovery::{Status, task};
use serde::Serialize;

#[derive(clap::Args)]
pub struct Begin {
    /// The phase's name
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    name: String,
    /// Add large ignored paths to the baseline
    #[arg(long, value_name = "GLOB")]
    protect: Vec<String>,
    /// Never read, save or change these paths
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Count commits under this address as the phase's own
    #[arg(long, value_name = "ADDRESS", value_parser = NonEmptyStringValueParser::new())]
    agent_email: Vec<String>,
}

#[derive(Serialize)]
struct Begun<'a> {
    phase: &'a str,
    uncovered: &'a [String],
    /// The baseline's id.
    point: &'a str,
}

impl Begin {
    pub(super) fn run(self, here: &Here) -> Result<Exit> {
        let root = here.root()?;
        here.repo.git.version()?;
        for globs in [&self.protect, &self.exclude] {
            samrun_core::validate::check_globs(globs).map_err(|(_, error)| error)?;
        }
        let mut options = options(&root.config);
        options.protect.extend(self.protect);
        options.exclude.extend(self.exclude);
        options.agent_emails.extend(self.agent_email);

        let mut service = here.open_locked_with(options)?;
        let name = samrun_sys::secrets::mask_text(&self.name);
        let new = NewPhase {
            name: &name,
            pipeline: None,
            config: Some(config_text(&root)?),
        };
        let baseline = service.begin(new, None)?;

        here.warn(service.point_warnings(&baseline));
        here.conclude(
            &format!(
                "the phase `{}` has begun, and its baseline is taken",
                self.name
            ),
            &Begun {
                phase: &self.name,
                uncovered: &baseline.uncovered,
                point: &baseline.point.id,
            },
        )
    }
}

#[derive(Serialize)]
struct Ended<'a> {
    phase: &'a str,
    outcome: Outcome,
}

pub(super) fn end(here: &Here) -> Result<Exit> {
    let phase = here.open_locked()?.end()?;
    here.conclude(
        &format!("the phase `{phase}` has ended, and its work stays"),
        &Ended {
            phase: &phase,
            outcome: Outcome::Completed,
        },
    )
}

#[derive(Serialize)]
#[serde(untagged)]
enum StatusLine<'a> {
    Closed {
        phase: (),
    },
    Lost {
        phase: &'a str,
        baseline_gone: bool,
    },
    Open {
        phase: &'a str,
        began: &'a str,
        start: Option<&'a str>,
        tasks: Vec<TaskLine<'a>>,
        changed: &'a [String],
        unfinished_rollback: bool,
        refs: &'a [String],
    },
}

#[derive(Serialize)]
struct TaskLine<'a> {
    task: &'a str,
    commit: &'a str,
}

pub(super) fn status(here: &Here) -> Result<Exit> {
    let service = here.open_read_only()?;
    let phase = match service.home.phase()? {
        Status::Open(phase) => phase,
        Status::Closed => {
            return here.conclude("no phase is open", &StatusLine::Closed { phase: () });
        }
        Status::Lost { name, obstacle } => {
            let sentence =
                format!("the phase `{name}` began, but {obstacle}; `samrun phase end` closes it");
            return here.conclude(
                &sentence,
                &StatusLine::Lost {
                    phase: &name,
                    baseline_gone: true,
                },
            );
        }
    };

    let changed = task::uncommitted(&service.home)?;
    let out = &here.context.out;
    for done in &phase.done {
        out.say(one_line(&format!(
            "committed  {:.12} {}",
            done.commit, done.task
        )));
    }
    for name in changed.files.iter().chain(&changed.refs) {
        out.say(one_line(&format!("changed    {name}")));
    }

    let mut sentence = format!("the phase `{}` is open since {}", phase.name, phase.began);
    let unfinished = phase.command_to_finish_rollback();
    if let Some(command) = &unfinished {
        sentence += &format!("; its rollback is unfinished, so run `{command}`");
    }
    let tasks = phase.done.iter().map(|done| TaskLine {
        task: &done.task,
        commit: &done.commit,
    });
    let summary = StatusLine::Open {
        phase: &phase.name,
        began: &phase.began,
        start: phase.start.as_deref(),
        tasks: tasks.collect(),
        changed: &changed.files,
        unfinished_rollback: unfinished.is_some(),
        refs: &changed.refs,
    };
    here.conclude(&sentence, &summary)
}
