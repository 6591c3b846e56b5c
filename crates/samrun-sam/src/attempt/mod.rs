//! The attempt log of a story's subtasks, in the files of aios-core's recovery tracker.

mod command;
mod history;
mod log;
mod schema;
mod stored;

pub use command::{Command, Reply};
pub use history::{Attempt, History, Outcome, Status, StorySummary};
pub use schema::schema;

use log::Log;
use samrun_core::error::Cannot;
use samrun_core::{Error, Result, text};
use samrun_sys::durable::Lock;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const STORIES: &str = "docs/stories";
const RECOVERY: &str = "recovery";

/// What is known when an attempt begins.
#[derive(Clone, Debug, Default)]
pub struct Start {
    pub approach: String,
    pub changes: Vec<String>,
    pub notes: Option<String>,
}

/// What is added when it ends.
#[derive(Clone, Debug, Default)]
pub struct Finish {
    pub success: bool,
    pub error: Option<String>,
    pub notes: Option<String>,
    /// Added to those given at the start.
    pub changes: Vec<String>,
}

/// One story's attempts. Nothing is created before the first one starts.
#[derive(Clone, Debug)]
pub struct Tracker {
    project: PathBuf,
    story: String,
}

impl Tracker {
    pub fn new(project: &Path, story: &str) -> Result<Tracker> {
        let unfit = |ch: char| matches!(ch, '/' | '\\') || ch.is_control();
        if story.trim().is_empty()
            || story.len() > 200
            || story.starts_with('.')
            || story.contains(unfit)
        {
            let message = format!("`{}` is not a story id", text::one_line(story));
            return Err(Error::input(message).hint("use one plain folder name, such as STORY-42"));
        }

        let tracker = Tracker {
            project: project.to_owned(),
            story: story.to_owned(),
        };
        // A link in the way is refused now, before any work is done.
        tracker.folder()?;
        Ok(tracker)
    }

    /// Opens a new attempt and returns its number.
    pub fn start(&self, subtask: &str, start: Start) -> Result<u32> {
        if start.approach.trim().is_empty() {
            return Err(Error::input("the approach is empty").hint("say what this attempt tries"));
        }

        // A bad id must leave no folder behind.
        self.path(subtask)?;
        let folder = self.folder()?;
        fs::create_dir_all(&folder).cannot("create", &folder)?;

        self.update(subtask, |log| log.start(start))
    }

    /// Ends the latest attempt, which must be open, and returns its number.
    pub fn complete(&self, subtask: &str, finish: Finish) -> Result<u32> {
        self.update(subtask, |log| log.complete(finish))
    }

    /// Gives the subtask up until a new attempt is started. Nothing is rolled back here.
    pub fn abandon(
        &self,
        subtask: &str,
        reason: &str,
        rollback_target: Option<&str>,
    ) -> Result<()> {
        self.update(subtask, |log| log.abandon(reason, rollback_target))?;
        Ok(())
    }

    pub fn history(&self, subtask: &str) -> Result<History> {
        Ok(self.load(subtask)?.into_history())
    }

    pub fn summary(&self) -> Result<StorySummary> {
        let folder = self.folder()?;
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            listing => listing
                .and_then(Iterator::collect)
                .cannot("list", &folder)?,
        };

        let names: Vec<_> = entries.iter().map(fs::DirEntry::file_name).collect();
        let mut ids: Vec<&str> = names
            .iter()
            .filter_map(|name| subtask_of(name.to_str()?))
            .collect();
        ids.retain(|id| numbers(id).is_some());
        ids.sort_by_key(|id| (numbers(id), *id));

        let subtasks = ids
            .iter()
            .map(|id| self.history(id))
            .collect::<Result<_>>()?;
        Ok(StorySummary {
            story: self.story.clone(),
            subtasks,
        })
    }

    /// The subtask's file, which may not exist yet.
    pub fn path(&self, subtask: &str) -> Result<PathBuf> {
        if numbers(subtask).is_none() {
            let message = format!("`{}` is not a subtask id", text::one_line(subtask));
            return Err(Error::input(message).hint("use two numbers and a dot, such as 2.1"));
        }
        no_link(self.folder()?.join(format!("subtask-{subtask}.json")))
    }

    /// Checked on each use, since a task can put a link there at any time.
    fn folder(&self) -> Result<PathBuf> {
        let stories = self.project.join(STORIES);

        // A project may link `docs` or `docs/stories` elsewhere inside itself.
        for folder in stories.ancestors().take(2) {
            if folder.is_symlink() && !self.leads_into_project(folder) {
                return Err(link_error(folder));
            }
        }

        let story = no_link(stories.join(&self.story))?;
        no_link(story.join(RECOVERY))
    }

    fn leads_into_project(&self, link: &Path) -> bool {
        // The project's path may be empty.
        let project = Path::new(".").join(&self.project);
        match (link.canonicalize(), project.canonicalize()) {
            (Ok(target), Ok(project)) => target.starts_with(project),
            _ => false,
        }
    }

    fn load(&self, subtask: &str) -> Result<Log> {
        Log::load(self.path(subtask)?, &self.story, subtask)
    }

    fn update<T>(&self, subtask: &str, change: impl FnOnce(&mut Log) -> Result<T>) -> Result<T> {
        let folder = self.folder()?;
        // Without a folder there is no attempt to end, which `change` will say.
        let _lock = if folder.exists() {
            Some(Lock::wait_for_folder(&folder)?)
        } else {
            None
        };

        let mut log = self.load(subtask)?;
        let result = change(&mut log)?;
        log.save()?;
        Ok(result)
    }
}

fn no_link(path: PathBuf) -> Result<PathBuf> {
    if path.is_symlink() {
        return Err(link_error(&path));
    }
    Ok(path)
}

fn link_error(link: &Path) -> Error {
    Error::input("this symbolic link leads the attempt log out of its folder")
        .in_file(link.display())
        .hint("replace it by what it points to")
}

/// The two parts of a subtask's id, if it is one.
pub fn numbers(subtask: &str) -> Option<(u64, u64)> {
    let (phase, task) = subtask.split_once('.')?;
    Some((number(phase)?, number(task)?))
}

fn number(digits: &str) -> Option<u64> {
    // `parse` would also take a sign.
    if digits.len() >= 20 || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    digits.parse().ok()
}

fn subtask_of(file_name: &str) -> Option<&str> {
    file_name.strip_prefix("subtask-")?.strip_suffix(".json")
}

/// Whether a path from the repository's top is `docs/stories/*/recovery/subtask-*.json`.
pub fn is_log(path: &Path) -> bool {
    let Ok(inside) = path.strip_prefix(STORIES) else {
        return false;
    };
    matches!(inside.iter().collect::<Vec<_>>()[..], [_, folder, file]
        if folder == RECOVERY && file.to_str().and_then(subtask_of).is_some())
}
