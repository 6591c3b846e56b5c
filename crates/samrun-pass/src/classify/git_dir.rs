//! What a look at a file of the git directory asks about the repository.

use super::{Classifier, Need, git_commands, is_changed, programs};
use crate::git::Question;
use crate::{Site, Unsaved, bytes_of, shown};
use samrun_observe::{Observation, Touched};

/// A tool such as gofmt lists every folder, the objects too, and opens nothing of git's.
pub(super) fn walkers(seen: &Observation, site: &Site) -> Vec<usize> {
    let git_dir = &site.rules.repo.git_dir;
    let find = |name| {
        let path = git_dir.join(name);
        seen.paths
            .iter()
            .find(|it| bytes_of(&it.path) == bytes_of(&path))
    };
    let Some(objects) = find("objects").filter(|it| it.looks.list) else {
        return Vec::new();
    };

    let head = find("HEAD").filter(|it| it.looks.read);
    let is_walker = |number: &usize| {
        let program = &seen.programs[*number];
        !programs::is_plain_tool(program)
            && !programs::is_shell(program)
            && !head.is_some_and(|head| head.programs.contains(number))
    };
    objects.programs.iter().copied().filter(is_walker).collect()
}

impl<'a> Classifier<'a> {
    /// The path's name in this repository's git directory, if it is there.
    pub(super) fn name_in_git(&self, touched: &'a Touched) -> Option<&'a [u8]> {
        let repo = &self.site.rules.repo;
        let path = bytes_of(&touched.path);
        let name_in = |dir| path.strip_prefix(bytes_of(dir))?.strip_prefix(b"/");
        // The index in the common directory is another work tree's.
        name_in(&repo.git_dir).or_else(|| name_in(&repo.common_dir).filter(|it| *it != b"index"))
    }

    /// Returns whether the path is dealt with. Any other counts by its bytes, as HEAD and hooks do.
    pub(super) fn in_git(&mut self, touched: &'a Touched, name: &[u8]) -> Result<bool, Unsaved> {
        let first = name.split(|byte| *byte == b'/').next().unwrap_or_default();
        // An object's name says what it holds, and the ref or the index that leads to it counts.
        let is_object = first == b"objects" || first.starts_with(b"sharedindex.");

        let is_harmless = match name {
            b"index" => self.was_index_only_refreshed(touched),
            _ => is_object && touched.before.is_some() && touched.after.is_some(),
        };
        if is_changed(touched) && !is_harmless {
            let why = format!("it changed {} in the git directory", shown(name));
            return Err(Unsaved::Other(why));
        }

        let is_walked = |number| self.walkers.contains(number);
        if touched.before.is_some()
            && !touched.looks.read
            && !touched.programs.is_empty()
            && touched.programs.iter().all(is_walked)
        {
            return Ok(true);
        }

        let programs = self.programs(touched);
        let uses_remotes = programs.iter().any(|it| git_commands::may_use_remotes(it));
        let shows_unrelated =
            (programs.iter()).any(|it| git_commands::shows_unrelated_settings(it));
        let minds_times = || {
            let mut all = programs.iter();
            all.any(|it| git_commands::trusts_index_times(it) || git_commands::updates_index(it))
        };
        let is_folder = touched.before.is_some_and(|it| it.is_dir());
        let all_refs = Question::Refs(b"refs".to_vec());

        let questions = match first {
            _ if is_object && programs.iter().any(|it| git_commands::examines_objects(it)) => {
                return Ok(false);
            }
            _ if name == b"objects" => {
                let ids = programs.iter().flat_map(|it| git_commands::object_ids(it));
                ids.map(|id| Question::Object(id.to_owned())).collect()
            }
            _ if is_object => vec![],
            b"index" if minds_times() => vec![Question::Index, Question::IndexTimes],
            b"index" => vec![Question::Index],
            b"config" if shows_unrelated => return Ok(false),
            b"config" => vec![Question::Settings {
                with_remotes: uses_remotes,
            }],
            // Git looks for a ref's own file first, so that look says which it wanted.
            b"packed-refs" if programs.iter().all(|it| programs::is_git(it)) => vec![],
            b"packed-refs" => vec![all_refs],
            b"reftable" if touched.before.is_none() => vec![],
            b"reftable" => vec![all_refs, Question::Head],
            b"refs" if is_folder && !touched.looks.list => vec![],
            // Most commands list it only on their way to `refs/replace`.
            b"refs" if name == b"refs" && !uses_remotes && !self.lists_branches() => {
                vec![Question::OtherRefs]
            }
            b"refs" => vec![Question::Refs(name.to_vec())],
            _ => return Ok(false),
        };

        // Git is asked afterwards, so its answer must still be the one that the command got.
        if touched.is_disturbed && !is_object {
            return Err(self.disturbed(touched));
        }
        self.sorted.git.extend(questions);

        // To any other program it is also a file, which packing removes, and which make goes by.
        if !is_object && !is_folder && !programs.iter().all(|it| programs::is_git(it)) {
            self.sorted.inputs.push((touched, Need::Type));
            self.sort_time(touched, self.site.rules.name(&touched.path));
        }
        Ok(true)
    }

    /// Git is asked afterwards, so no program may have gone by the times that were there before.
    fn was_index_only_refreshed(&self, index: &Touched) -> bool {
        let Some(lock) = self.find(&self.site.rules.repo.git_dir.join("index.lock")) else {
            return false;
        };

        // Programs are numbered as they start.
        let last_refresh = lock.programs.last();
        let mut earlier = index.programs.iter().filter(|it| Some(*it) < last_refresh);
        self.programs(lock)
            .into_iter()
            .all(git_commands::only_refreshes_index)
            && !earlier.any(|it| git_commands::trusts_index_times(&self.seen.programs[*it]))
    }

    fn lists_branches(&self) -> bool {
        let heads = self.find(&self.site.rules.repo.common_dir.join("refs/heads"));
        heads.is_some_and(|heads| heads.looks.list)
    }
}
