//! Sorts what a command was seen to do into inputs, effects and reasons to save no pass. No I/O.

mod git_commands;
mod git_dir;
mod left_out;
pub mod programs;
mod refusals;
mod times;

pub use left_out::is_of_the_system;
pub use times::{TIME_TESTS, TimeUse};

use crate::git::Question;
use crate::hints::Hints;
use crate::job::is_own_code;
use crate::site::{is_among, is_inside};
use crate::targets::is_makefile;
use crate::unsaved::MARKER_PATH;
use crate::{Site, Unsaved, bytes_of, shown};
use left_out::is_shared_folder;
use samrun_observe::{FileType, Observation, Program, Touched};
use samrun_sys::stat::Facts;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

/// How much of what was at a path the command depended on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Whether it is there, its type and mode, and a link's target.
    Type,
    /// The same, but the command would do no different if the path were already as it left it.
    TypeOrAsLeft,
    Bytes,
    Entries {
        with_caches: bool,
    },
}

#[derive(Default)]
pub struct Sorted<'a> {
    pub inputs: Vec<(&'a Touched, Need)>,
    /// Folders in which it failed to make something, and which it never named.
    pub parents: BTreeSet<&'a Path>,
    pub git: BTreeSet<Question>,
    /// Paths whose times it may have gone by.
    pub dated: Vec<(&'a Touched, TimeUse)>,
    /// Paths whose extended attributes it read or set.
    pub attributed: Vec<&'a Touched>,
    pub makefiles: Vec<&'a Touched>,
    pub effects: Vec<&'a Touched>,
    /// The step files that it wrote from nothing.
    pub replaced: Vec<&'a Path>,
}

/// Paths that samrun gave to this one run.
#[derive(Clone, Default)]
pub struct Given {
    /// Neither inputs nor outputs, with all that is in them.
    pub folders: Vec<PathBuf>,
    /// `$GITHUB_OUTPUT` and its like.
    pub step_files: Vec<PathBuf>,
}

struct Classifier<'a> {
    site: &'a Site,
    seen: &'a Observation,
    given: &'a Given,
    by_path: HashMap<&'a [u8], &'a Touched>,
    /// For each program, since one may have thousands of arguments.
    time_uses: Vec<TimeUse>,
    /// The programs that only came through the git directory on their way through the work tree.
    walkers: Vec<usize>,
    hints: &'a Hints,
    sorted: Sorted<'a>,
}

pub fn classify<'a>(
    seen: &'a Observation,
    site: &'a Site,
    given: &'a Given,
    hints: &'a Hints,
) -> Result<Sorted<'a>, Unsaved> {
    refusals::check(seen, site, hints)?;

    let paths = seen.paths.iter();
    let mut classifier = Classifier {
        site,
        seen,
        given,
        by_path: paths.map(|it| (bytes_of(&it.path), it)).collect(),
        time_uses: times::uses_by_program(seen),
        walkers: git_dir::walkers(seen, site),
        hints,
        sorted: Sorted::default(),
    };
    for touched in &seen.paths {
        classifier.sort(touched)?;
    }
    classifier.add_folders_of_effects();
    Ok(classifier.sorted)
}

/// Whether the path is not as it was. The kernel may have refused what the command tried.
pub fn is_changed(touched: &Touched) -> bool {
    touched.changes.any()
        && match (&touched.before, &touched.after) {
            (Some(before), Some(after)) if before.is_dir() && after.is_dir() => {
                touched.changes.times || (before.mode, before.owner) != (after.mode, after.owner)
            }
            (Some(before), Some(after)) => {
                touched.changes.truncate || before.stamp() != after.stamp()
            }
            (before, after) => before.is_some() != after.is_some(),
        }
}

fn is_folder(touched: &Touched) -> bool {
    touched
        .before
        .iter()
        .chain(&touched.after)
        .any(|it| it.is_dir())
}

impl<'a> Classifier<'a> {
    fn programs(&self, touched: &Touched) -> Vec<&'a Program> {
        let numbers = touched.programs.iter();
        numbers.map(|number| &self.seen.programs[*number]).collect()
    }

    fn listers(&self, touched: &Touched) -> impl Iterator<Item = &'a Program> {
        let numbers = touched.listers.iter();
        numbers.map(|number| &self.seen.programs[*number])
    }

    fn find(&self, path: &Path) -> Option<&'a Touched> {
        self.by_path.get(bytes_of(path)).copied()
    }

    fn disturbed(&self, touched: &Touched) -> Unsaved {
        Unsaved::Disturbed(shown(self.site.rules.name(&touched.path)))
    }

    fn sort(&mut self, touched: &'a Touched) -> Result<(), Unsaved> {
        let rules = &*self.site.rules;
        let name = rules.name(&touched.path);
        let programs = self.programs(touched);

        if bytes_of(&touched.path) == MARKER_PATH.as_bytes() {
            return Err(Unsaved::InnerExec);
        }
        if self.given.step_files.contains(&touched.path) {
            return self.sort_step_file(touched, name);
        }
        if self.is_left_out(touched, name, &programs) {
            // Other tools use `_build/` too.
            if touched.looks.list && name.ends_with(b"_build") && (self.site.is_own)(name) {
                let need = Need::Entries { with_caches: false };
                self.sorted.inputs.push((touched, need));
            }
            return Ok(());
        }
        if let Some(name) = self.name_in_git(touched)
            && self.in_git(touched, name)?
        {
            return Ok(());
        }

        let is_pipe = touched
            .before
            .is_some_and(|it| it.file_type == FileType::Fifo);
        if is_pipe && (touched.looks.read || (touched.changes.any() && !touched.changes.remove)) {
            let why = format!("it used the pipe {}, which it did not make", shown(name));
            return Err(Unsaved::Other(why));
        }

        let is_own_cache = touched.changes.any()
            && !self.hints.names_caches
            && rules.caches.is_in_cache_home(&touched.path)
            && !programs
                .iter()
                .any(|it| programs::moves_files(it) || programs::is_shell(it));
        if !is_own_cache && (is_changed(touched) || self.is_made_if_missing(touched, &programs)) {
            self.sorted.effects.push(touched);
        }
        let was_file = touched.before.is_some_and(|it| !it.is_dir());
        if is_among(&rules.unaffected, name, is_folder(touched)) || (is_own_cache && !was_file) {
            return Ok(());
        }
        if touched.looks.attributes && touched.changes.attributes {
            let why = format!("it both read and changed the attributes of {}", shown(name));
            return Err(Unsaved::Other(why));
        }
        if touched.looks.attributes || touched.changes.attributes {
            self.sorted.attributed.push(touched);
        }
        self.sort_input(touched, name, &programs)
    }

    fn sort_step_file(&mut self, touched: &'a Touched, name: &[u8]) -> Result<(), Unsaved> {
        if touched.looks.read {
            return Err(Unsaved::Other(format!("it read {}", shown(name))));
        }
        if touched.changes.remove {
            return Err(Unsaved::Other(format!("it removed {}", shown(name))));
        }
        if touched.changes.truncate || touched.changes.create {
            self.sorted.replaced.push(&touched.path);
        }
        Ok(())
    }

    /// Whether it is a folder that `mkdir -p` made, or would have made.
    fn is_made_if_missing(&self, touched: &Touched, programs: &[&Program]) -> bool {
        let usual_mode = 0o777 & !samrun_sys::tree::umask();
        let is_usual = |it: &Facts| it.is_dir() && it.mode & 0o777 == usual_mode;
        let is_indifferent =
            |it: &&Program| programs::makes_folder_if_missing(it) || programs::copies_over(it);

        touched.changes.create
            && touched.before.as_ref().is_none_or(is_usual)
            && touched.after.as_ref().is_some_and(is_usual)
            && programs.iter().all(is_indifferent)
    }

    fn sort_input(
        &mut self,
        touched: &'a Touched,
        name: &[u8],
        programs: &[&Program],
    ) -> Result<(), Unsaved> {
        let Some(need) = self.need(touched, programs) else {
            return Ok(());
        };
        if touched.before.is_none() && !self.is_absence_telling(touched) {
            return Ok(());
        }

        // A folder outside that was only passed through shows in what was found under it.
        let is_passage = touched
            .before
            .is_some_and(|it| it.is_dir() && it.mode & 0o111 == 0o111)
            && programs.is_empty();
        if is_passage && !is_inside(name) {
            return Ok(());
        }
        if touched.is_disturbed && !(is_passage && touched.after.is_some_and(|it| it.is_dir())) {
            return Err(self.disturbed(touched));
        }

        if need == Need::Bytes && touched.looks.read && is_makefile(name) {
            self.sorted.makefiles.push(touched);
        }
        // Any shell or make asks about the folder that it runs in, and the top is never built.
        if need == Need::Bytes || (is_folder(touched) && name != b".") {
            self.sort_time(touched, name);
        }
        self.sorted.inputs.push((touched, need));
        Ok(())
    }

    fn sort_time(&mut self, touched: &'a Touched, name: &[u8]) {
        // A question about an open file is not watched. Most files outside are libraries.
        let is_asked_or_opened = touched.looks.stat || (touched.looks.read && is_inside(name));
        let counts = |time_use: &TimeUse| match time_use {
            TimeUse::None => false,
            TimeUse::IfScripted => touched.looks.stat && self.hints.tests_times,
            // Runtimes ask about each folder that they look for modules in, and tools about `.git`.
            TimeUse::Unknown if self.hints.reads_times => {
                let is_in_passing = touched.looks.list || !is_inside(name) || name == b".git";
                is_asked_or_opened && !(is_folder(touched) && is_in_passing)
            }
            TimeUse::Unknown => {
                touched.looks.stat && is_inside(name) && is_own_code(name) && !is_folder(touched)
            }
            TimeUse::Builds | TimeUse::Orders => touched.looks.stat,
            TimeUse::Shows => is_asked_or_opened,
        };
        let uses = touched.programs.iter().map(|it| self.time_uses[*it]);
        let uses = uses.filter(counts).map(|time_use| match time_use {
            TimeUse::IfScripted => TimeUse::Orders,
            other => other,
        });

        if let Some(most) = uses.max() {
            self.sorted.dated.push((touched, most));
        }
    }

    /// An output may lie in a cache folder that the command made, and cannot be restored without it.
    fn add_folders_of_effects(&mut self) {
        let effects = self.sorted.effects.clone();
        let mut known: HashSet<&Path> = effects.iter().map(|it| &*it.path).collect();

        for effect in effects.iter().filter(|it| it.after.is_some()) {
            for folder in effect.path.ancestors().skip(1) {
                let made = self.find(folder).filter(|it| it.before.is_none());
                match made {
                    Some(made) if folder.starts_with(self.site.top()) && known.insert(folder) => {
                        self.sorted.effects.push(made);
                    }
                    _ => break,
                }
            }
        }
    }

    fn need(&self, touched: &Touched, programs: &[&Program]) -> Option<Need> {
        let (looks, changes) = (touched.looks, touched.changes);
        let was_file = touched.before.is_some_and(|it| it.is_file());
        let is_file = touched.after.is_some_and(|it| it.is_file());

        let is_copied_over = is_file
            && is_changed(touched)
            && !looks.read
            && programs.iter().all(|it| programs::copies_over(it));
        if is_copied_over || self.is_made_if_missing(touched, programs) {
            return Some(Need::TypeOrAsLeft);
        }
        if looks.list && touched.before.is_some_and(|it| it.is_dir()) {
            let with_caches = self.listers(touched).any(programs::is_lister);
            // A tool that walks the work tree, as jest does, lists `.git` only to ignore what is in it.
            if !with_caches && touched.path == self.site.rules.repo.git_dir {
                return Some(Need::Type);
            }
            return Some(Need::Entries { with_caches });
        }

        // make and cargo open no source that looks unchanged, so a stat is a read.
        if was_file && (looks.stat || looks.read || looks.execute || changes.in_place) {
            return Some(Need::Bytes);
        }

        let is_refused_or_gone = changes.any() && (touched.after.is_none() || !is_changed(touched));
        if looks.any() || changes.in_place || is_refused_or_gone {
            Some(Need::Type)
        } else {
            // A file that is written from nothing keeps its mode.
            changes.truncate.then_some(Need::TypeOrAsLeft)
        }
    }

    /// Whether it says anything that a path was absent, beyond what the facts about its folders do.
    fn is_absence_telling(&mut self, touched: &'a Touched) -> bool {
        let Some(parent) = touched.path.parent() else {
            return true;
        };

        let found = self.find(parent);
        if found.is_some_and(|it| it.before.is_none() && it.after.is_none()) {
            return false;
        }
        // Whether that worked depends on a folder of which there may be no other fact.
        let is_untold = found.is_none_or(|it| it.programs.is_empty() && !it.changes.any());
        let is_above = self.site.top().starts_with(parent);
        let is_shared = found.is_some_and(|it| it.before.is_some_and(is_shared_folder));
        if touched.changes.any() && touched.after.is_none() && is_untold && !is_above && !is_shared
        {
            self.sorted.parents.insert(parent);
        }

        let mut above = parent.ancestors().filter_map(|folder| self.find(folder));
        !above.any(|folder| folder.before.is_some_and(|it| !it.is_dir()))
    }
}
