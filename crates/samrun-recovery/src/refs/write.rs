//! Moves refs. Each write names the value that it expects, so a commit or a stash entry that
//! someone makes meanwhile stops it and is not overwritten.

use super::{LogEntry, RefChanges, Refs, STASH, SYMBOLIC, UNLOGGED, same_entries};
use crate::repo::Repo;
use samrun_core::{Error, Result};

/// The message in each ref's log.
const WHY: &str = "samrun: restore";

impl Repo {
    /// Moves HEAD, the refs and the stash from `now` as `changes` says. Safe to repeat.
    pub(crate) fn write_refs(&self, now: &Refs, changes: &RefChanges) -> Result<()> {
        let mut deletions = String::new();
        let mut updates = String::new();
        let mut symbolic = Vec::new();
        for (name, value) in changes.outstanding(now) {
            let expected = now.id_of(name).map_or(String::new(), |id| format!(" {id}"));
            match value {
                None => deletions += &format!("option no-deref\ndelete {name}{expected}\n"),
                Some(value) => match value.strip_prefix(SYMBOLIC) {
                    Some(target) => symbolic.push((name, target)),
                    None if now.all.contains_key(name) => {
                        updates += &format!("option no-deref\nupdate {name} {value}{expected}\n");
                    }
                    None => updates += &format!("option no-deref\ncreate {name} {value}\n"),
                },
            }
        }

        // Apart, and deletions first: `a/b` must go before `a` can come.
        for commands in [deletions, updates] {
            if !commands.is_empty() {
                let update = self.call(&["update-ref", "-m", WHY, "--stdin"]);
                update.input(commands).run()?;
            }
        }
        for (name, target) in symbolic {
            self.call(&["symbolic-ref", "-m", WHY, name, target])
                .run()?;
        }

        if now.head != changes.head {
            self.write_head(&now.head, &changes.head)?;
        }
        if changes.changes_stash(now) {
            self.write_stash(&now.stash, &changes.stash)?;
        }
        Ok(())
    }

    fn write_head(&self, expected: &str, value: &str) -> Result<()> {
        if self.read_head()? != expected {
            return Err(Error::system("HEAD moved meanwhile, so it was left there"));
        }
        let write = match value.strip_prefix(SYMBOLIC) {
            Some(branch) => self.call(&["symbolic-ref", "-m", WHY, "HEAD", branch]),
            None => self.call(&["update-ref", "-m", WHY, "--no-deref", "HEAD", value]),
        };
        write.run().map(drop)
    }

    /// The stash is its ref's log, which can only be added to or deleted whole.
    fn write_stash(&self, now: &[LogEntry], wanted: &[LogEntry]) -> Result<()> {
        let is_logged = now.iter().all(|entry| entry.who != UNLOGGED);
        let only_adds = wanted
            .get(..now.len())
            .is_some_and(|start| is_logged && same_entries(start, now));
        let mut missing = wanted;
        if only_adds {
            missing = &wanted[now.len()..];
        } else if let Some(top) = now.last() {
            self.call(&["update-ref", "-d", STASH, &top.id]).run()?;
        }

        if let [only] = wanted
            && only.who == UNLOGGED
        {
            return self.call(&["update-ref", STASH, &only.id]).run().map(drop);
        }
        missing.iter().try_for_each(|entry| self.push_stash(entry))
    }

    fn push_stash(&self, entry: &LogEntry) -> Result<()> {
        let mut call = self.call(&["update-ref", "--create-reflog"]);
        if !entry.message.is_empty() {
            call = call.arg("-m").arg(&entry.message);
        }
        if let Some((name, rest)) = entry.who.split_once(" <")
            && let Some((email, date)) = rest.split_once("> ")
        {
            call = call
                .env("GIT_COMMITTER_NAME", name)
                .env("GIT_COMMITTER_EMAIL", email)
                .env("GIT_COMMITTER_DATE", format!("@{date}"));
        }
        call.arg(STASH).arg(&entry.id).run().map(drop)
    }
}
