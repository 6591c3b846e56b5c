//! The paths that are neither inputs nor outputs.

use super::{Classifier, is_folder, programs};
use crate::bytes_of;
use crate::caches::{is_in_node_cache, lists_failures};
use crate::site::is_inside;
use samrun_observe::{Program, Touched};
use samrun_sys::stat::Facts;
use std::path::Path;

/// What only describes the machine as it runs. `/dev/shm` holds ordinary files.
pub fn is_of_the_system(path: &Path) -> bool {
    let path = bytes_of(path);
    let is_under = |top: &[u8]| matches!(path.strip_prefix(top), Some([] | [b'/', ..]));
    is_under(b"/sys") || is_under(b"/proc") || (is_under(b"/dev") && !is_under(b"/dev/shm"))
}

/// As `/tmp`, where anyone may write.
pub(super) fn is_shared_folder(facts: Facts) -> bool {
    facts.is_dir() && facts.mode & 0o1000 != 0
}

/// Whether it is a file in a cache by which a tool does less, and not the same in less time.
fn decides_what_is_done(touched: &Touched, reruns_failures: bool) -> bool {
    let was_read = touched.before.is_some() && touched.looks.read;
    bytes_of(&touched.path).ends_with(b".tsbuildinfo")
        || (reruns_failures && was_read && lists_failures(&touched.path))
}

impl Classifier<'_> {
    pub(super) fn is_left_out(
        &self,
        touched: &Touched,
        name: &[u8],
        programs: &[&Program],
    ) -> bool {
        let (path, caches) = (&touched.path, &self.site.rules.caches);
        if self
            .site
            .is_left_out(name, is_folder(touched) || touched.before.is_none())
        {
            return true;
        }

        let is_asked_for = || programs.iter().any(|it| programs::asks_for_its_user(it));
        if !is_inside(name) {
            let is_given = self.given.folders.iter().any(|dir| path.starts_with(dir));
            if is_given || is_of_the_system(path) {
                return true;
            }

            let is_no_file = touched
                .before
                .iter()
                .chain(&touched.after)
                .all(Facts::is_dir);
            let is_on_the_way = self.site.top().starts_with(path)
                || (is_no_file && !is_asked_for() && caches.leads_to_one(path));
            let is_shared = touched.before.is_some_and(is_shared_folder);
            let is_in_passing = self.listers(touched).all(programs::lists_in_passing);
            let is_listed = touched.looks.list && !is_in_passing;
            if (is_on_the_way || is_shared) && !is_listed {
                return true;
            }
        }

        // pnpm and yarn read it at every start, only to learn whether the repository is private.
        if caches.is_event_file(path) {
            return programs.iter().all(|it| programs::is_package_manager(it));
        }
        if decides_what_is_done(touched, self.hints.reruns_failures)
            || (self.hints.names_caches && is_in_node_cache(name))
            || programs.iter().any(|it| programs::moves_files(it))
        {
            return false;
        }

        // A tool that walks the work tree comes past the caches of the others, and learns there to ignore them.
        let is_used = (touched.looks.read && !name.ends_with(b"/.gitignore"))
            || touched.looks.execute
            || touched.changes.any();
        let mut names = Vec::new();
        let is_read_by_git =
            || touched.looks.read && programs.iter().any(|it| programs::is_git(it));
        if is_used || is_asked_for() || is_read_by_git() {
            names.extend(programs.iter().map(|it| programs::name_of(it)));
        }
        caches.is_own(path, &names, touched.changes.any())
            && !(is_inside(name) && programs.iter().any(|it| programs::compiles_python(it)))
    }
}
