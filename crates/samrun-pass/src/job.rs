//! The variables that differ in each job, and which of them a file could read.
//!
//! No call shows a look at a variable, so the code that could make one is searched for its name.

use crate::site::is_inside;
use crate::{data_lines, fits};
use aho_corasick::{AhoCorasick, MatchKind};
use memchr::{memchr, memmem};
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

/// No name is longer.
pub(crate) const LONGEST_NAME: usize = 64;
/// A shorter value turns up in any output by chance.
const SHORTEST_SHOWN: usize = 4;
/// A JUnit report says where its tests ran, which stays true when it is restored.
const JUNIT_HOST: &[u8] = b" hostname=\"";
/// The code in these is not the project's, and names the ids of every CI system.
const DEPENDENCIES: [&[u8]; 3] = [b"node_modules", b"site-packages", b"vendor"];

const OF_THE_COMMIT: &str = include_str!("commit-variables.txt");
const OF_THE_JOB: &str = include_str!("job-variables.txt");
const OF_THE_SESSION: &str = include_str!("session-variables.txt");

static SESSION: LazyLock<Names> = LazyLock::new(|| Names::of(&[OF_THE_SESSION]));
static COMMIT: LazyLock<Names> = LazyLock::new(|| Names::of(&[OF_THE_COMMIT]));
static ALL: LazyLock<Names> =
    LazyLock::new(|| Names::of(&[OF_THE_COMMIT, OF_THE_JOB, OF_THE_SESSION]));

struct Names {
    patterns: Vec<&'static str>,
    /// Finds the first word of each, as `GITHUB_`. Up to 64 words are found many times faster than more.
    stems: OnceLock<AhoCorasick>,
}

impl Names {
    fn of(lists: &[&'static str]) -> Self {
        let lines = lists.iter().flat_map(|list| data_lines(list));
        Self {
            patterns: lines.flat_map(str::split_whitespace).collect(),
            stems: OnceLock::new(),
        }
    }

    fn has(&self, name: &[u8]) -> bool {
        self.patterns.iter().any(|pattern| fits(pattern, name))
    }

    /// Where in the text one of them may start.
    fn places<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        let stems = self.stems.get_or_init(|| {
            let starts = self.patterns.iter().map(|it| it.trim_end_matches('*'));
            let stems = starts.filter_map(|start| start.split_inclusive('_').next());
            let mut stems: Vec<_> = stems.collect();
            stems.sort_unstable();
            stems.dedup_by(|longer, stem| longer.starts_with(*stem));

            let mut builder = AhoCorasick::builder();
            builder.match_kind(MatchKind::LeftmostLongest);
            let built = builder.build(stems);
            built.expect("the list is short")
        });
        stems.find_iter(text).map(|found| found.start())
    }
}

pub(crate) fn is_of_the_session(name: &str) -> bool {
    SESSION.has(name.as_bytes())
}

pub(crate) fn is_of_the_job(name: &str) -> bool {
    ALL.has(name.as_bytes())
}

/// Whether the file of this name is not git's and not a dependency's.
pub(crate) fn is_own_code(name: &[u8]) -> bool {
    let mut folders = name.split(|byte| *byte == b'/');
    !folders.any(|folder| DEPENDENCIES.contains(&folder) || folder == b".git")
}

/// The variables of the job that a text of the user's names, whether they are set or not. Each is a pattern.
pub(crate) fn variables_in(text: &[u8]) -> BTreeSet<String> {
    search(text, &ALL)
}

/// The same for a file or a piece of it. In one that is not the project's, the ids of jobs do not count.
pub(crate) fn variables_in_file(name: &[u8], bytes: &[u8]) -> BTreeSet<String> {
    if is_inside(name) && is_own_code(name) {
        search(bytes, &ALL)
    } else if name.ends_with(b"/samrun") {
        // It holds the lists themselves.
        BTreeSet::new()
    } else {
        let mut found = search(bytes, &COMMIT);
        // Libraries wrap text by these even in a pipe. Every shell's binary names them too, to no effect.
        if memchr(0, bytes).is_none() && memmem::find(bytes, b"COLUMNS").is_some() {
            found.extend(["COLUMNS", "LINES"].map(String::from));
        }
        found
    }
}

fn search(text: &[u8], names: &Names) -> BTreeSet<String> {
    let is_program = LazyCell::new(|| memchr(0, text).is_some());
    let mut found = BTreeSet::new();

    for at in names.places(text) {
        let before = text[..at].last();
        let rest = text[at..].iter().take(LONGEST_NAME);
        let word = &text[at..at + rest.take_while(|byte| is_in_a_word(byte)).count()];

        let is_whole = !before.is_some_and(is_in_a_word);
        if is_whole && names.has(word) {
            found.insert(crate::shown(word));
        }

        let is_meant = |pattern: &&&str| {
            let start = pattern.trim_end_matches('*').as_bytes();
            if *is_program {
                // Go and Rust put nothing between two strings.
                word.starts_with(start)
                    && before != Some(&b'_')
                    && !word.starts_with(b"GIT_COMMITTER")
            } else {
                // The rest of a name may be added as the code runs.
                is_whole
                    && (start.starts_with(word) || (word.ends_with(b"_") && fits(pattern, word)))
            }
        };
        // A script may build a name, as in `"GITHUB_RUN_" + part`.
        let is_a_start = !*is_program && word.ends_with(b"_");
        let candidates = if is_a_start { names } else { &COMMIT };
        let meant = candidates.patterns.iter().filter(is_meant);
        found.extend(meant.map(|pattern| (*pattern).to_owned()));
    }
    found
}

pub(crate) fn is_in_a_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Whether an output has this value, and not just as a part of a longer word.
pub(crate) fn shows(output: &[u8], value: &[u8]) -> bool {
    let joins = |inner: usize, outer: Option<&u8>| {
        is_in_a_word(&output[inner]) && outer.is_some_and(is_in_a_word)
    };
    value.len() >= SHORTEST_SHOWN
        && memmem::find_iter(output, value).any(|start| {
            let end = start + value.len();
            let is_whole =
                !joins(start, output[..start].last()) && !joins(end - 1, output.get(end));
            is_whole && !output[..start].ends_with(JUNIT_HOST)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_names_a_variable_by_a_whole_word_or_the_start_of_one() {
        for (file, text, expected) in [
            ("a", "$GITHUB_SHA ${CI_JOB_ID}", "CI_JOB_ID GITHUB_SHA"),
            ("a", "MY_TERM TERMINAL GITHUB_ACTIONS MY_GITHUB_SHA", ""),
            ("node_modules/a", "GITHUB_SHA CI_JOB_ID TERM", "GITHUB_SHA"),
            ("/a", "'CIRCLE_PR_' + part", "CIRCLE_PR_ CIRCLE_PR_*"),
            ("a", "'GITHUB_RETENTION_' + unit", "GITHUB_RETENTION_DAYS"),
            ("/a", "'GITHUB_RETENTION_' + unit", ""),
            ("/a", "environ['COLUMNS']", "COLUMNS LINES"),
            ("/a", "\0COLUMNS\0", ""),
            ("/a", "^CI_COMMIT_T", "CI_COMMIT_TIMESTAMP CI_COMMIT_TITLE"),
            ("/a", "\0falseGITHUB_SHAtrue", "GITHUB_SHA"),
            ("/a", "\0GIT_COMMITTER_NAME\0MY_BRANCH_NAME\0CI_\0", ""),
        ] {
            let found = Vec::from_iter(variables_in_file(file.as_bytes(), text.as_bytes()));
            assert_eq!(found.join(" "), expected, "{text}");
        }
    }
}
