//! What a command depends on that no call shows, found by the words in its arguments and its own code.
//!
//! A hint only ever makes more count, so a word that means something else costs a needless run at most.

use crate::classify::{TIME_TESTS, is_of_the_system, programs};
use crate::disk::LARGEST_SCRIPT;
use crate::environment::{HOST, KERNEL};
use crate::job::{is_in_a_word, is_of_the_session, is_own_code, variables_in};
use crate::moved::Tie;
use crate::site::is_inside;
use crate::{Site, machine};
use aho_corasick::AhoCorasick;
use rayon::prelude::*;
use samrun_observe::{Observation, Program, Touched};
use samrun_sys::durable::read_limited;
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// The ends of the names of files that hold code, or more flags for pytest.
const CODE: [&str; 23] = [
    ".cjs",
    ".cts",
    ".go",
    ".java",
    ".js",
    ".jsx",
    ".kt",
    ".mjs",
    ".mts",
    ".php",
    ".pl",
    ".py",
    ".rb",
    ".rs",
    ".ts",
    ".tsx",
    "Makefile",
    "Rakefile",
    "pyproject.toml",
    "pytest.ini",
    "pytest.toml",
    "setup.cfg",
    "tox.ini",
];

#[derive(Clone, Copy)]
enum Topic {
    LastFailures,
    TimeTest,
    Time,
    Cache,
    Space,
    Variable(&'static str),
}

#[rustfmt::skip]
const WORDS: [(Topic, &[&str]); 7] = [
    (Topic::Space, &["disk_usage", "statfs", "Statfs", "statfsSync", "statvfs"]),
    (Topic::LastFailures, &["--lf", "--last-failed", "--sw", "--stepwise", "--onlyFailures"]),
    (Topic::TimeTest, &TIME_TESTS),
    (Topic::Time, &[
        "mtime", "mtimeMs", "mtimeNs", "getmtime", "st_mtime", "st_mtime_ns", "filemtime", "getctime",
        "st_ctime", "ctimeMs", "ModTime", ".modified()", "lastModified", "getLastModifiedTime",
        "ST_MTIME", "-M",
    ]),
    (Topic::Cache, &[
        "/.cache", "\".cache", "'.cache", "XDG_CACHE_HOME", "UserCacheDir", "user_cache_dir",
    ]),
    (Topic::Variable(HOST), &[
        "gethostname", "getfqdn", "hostname()", "os.Hostname()", "getHostName", "nodename", "platform.node",
    ]),
    (Topic::Variable(KERNEL), &["os.release()", "platform.release()", "uname().release"]),
];

/// Finds any of [`WORDS`], and gives the topic of each by its number.
static FINDER: LazyLock<(AhoCorasick, Vec<Topic>)> = LazyLock::new(|| {
    let each = WORDS
        .iter()
        .flat_map(|(topic, words)| words.iter().map(|word| (*word, *topic)));
    let (words, topics): (Vec<_>, _) = each.unzip();
    (AhoCorasick::new(words).expect("the list is short"), topics)
});

#[derive(Debug, Default)]
pub struct Hints {
    /// It picks its tests by which failed last time, as `pytest --lf` does.
    pub reruns_failures: bool,
    /// A script of a shell compares the times of files.
    pub tests_times: bool,
    /// Its own code asks for the times of files.
    pub reads_times: bool,
    /// Its own code names a folder of caches, so what it writes there may be its purpose.
    pub names_caches: bool,
    /// Its own code asks how much room a disk has.
    pub names_space: bool,
    /// Patterns for the variables of the job that count.
    pub variables: BTreeSet<String>,
    /// Files that describe the machine, and that it names.
    pub machine_files: BTreeSet<Vec<u8>>,
    pub tie: Tie,
}

/// Why a file is searched.
#[derive(Clone, Copy, PartialEq)]
enum Code {
    Own,
    /// A script outside the work tree or among its dependencies. Most are the launchers of tools.
    Script,
}

impl Hints {
    /// `command` is the text that its user wrote.
    pub fn find(seen: &Observation, site: &Site, command: &str) -> Self {
        let runs_code = seen.programs.iter().map(programs::may_run_code);
        let runs_code = Vec::from_iter(runs_code);
        let of_files = seen.paths.par_iter().filter_map(|touched| {
            let numbers = touched.programs.iter().filter(|it| runs_code[**it]);
            let readers = Vec::from_iter(numbers.map(|it| &seen.programs[*it]));
            let code = kind_of_code(touched, &readers, site)?;
            let text = read_limited(&touched.path, LARGEST_SCRIPT).ok()?;
            (!text.contains(&0)).then(|| Self::of_file(&text, code, seen))
        });

        let mut hints = of_files.reduce(Self::default, Self::joined);
        for program in &seen.programs {
            hints.add_program(program, site);
        }
        if let Some(flags) = site.rules.environment.value("PYTEST_ADDOPTS") {
            hints.add_words(flags.as_encoded_bytes());
        }
        hints.add_words(command.as_bytes());
        hints
    }

    fn of_file(text: &[u8], code: Code, seen: &Observation) -> Self {
        let text = &without_comments(text);
        let mut hints = Self {
            tie: Tie::of_script(text),
            ..Self::default()
        };
        hints.add_words(text);
        hints
            .machine_files
            .extend(machine::read_and_named(text, seen));

        // The project's own files are all searched for variables as they are hashed.
        if code == Code::Script {
            hints.names_caches = false;
            let named = variables_in(text).into_iter();
            hints
                .variables
                .extend(named.filter(|name| !is_of_the_session(name)));
        }
        hints
    }

    fn add_program(&mut self, program: &Program, site: &Site) {
        let (runs_code, names_caches) = (programs::may_run_code(program), self.names_caches);
        for argument in program.args.iter().map(|it| it.as_encoded_bytes()) {
            self.machine_files
                .extend(machine::names_in(argument).map(Vec::from));
            if runs_code && !argument.starts_with(b"/") {
                self.add_words(argument);
            }
        }
        // Tools give each other paths in their caches.
        if !programs::is_shell(program) {
            self.names_caches = names_caches;
        }

        let is_uname = programs::is_one_of(program, &["uname"]);
        let shows = |letters, long| is_uname && programs::has_option(program, letters, long);
        let asked = [
            ("*", programs::lists_variables(program)),
            ("TERM", programs::is_one_of(program, &["clear", "tput"])),
            (HOST, programs::is_one_of(program, &["hostname"])),
            (HOST, shows("an", &["all", "nodename"])),
            (KERNEL, shows("arv", &["all", "kernel-r", "kernel-v"])),
        ];
        let asked = asked.iter().filter(|(_, is_asked)| *is_asked);
        self.variables
            .extend(asked.map(|(name, _)| (*name).to_owned()));

        if programs::takes_name_of(program, site.top()) {
            self.tie = self.tie.max(Tie::Name);
        }
    }

    fn add_words(&mut self, text: &[u8]) {
        let (finder, topics) = &*FINDER;
        for found in finder.find_overlapping_iter(text) {
            let (start, end) = (found.start(), found.end());
            // An option starts a word, though a dash is in none.
            let may_join_before = is_in_a_word(&text[start]) || text[start] == b'-';
            let joins_before = may_join_before && text[..start].last().is_some_and(is_in_a_word);
            let joins_after =
                is_in_a_word(&text[end - 1]) && text.get(end).is_some_and(is_in_a_word);
            if joins_before || joins_after {
                continue;
            }

            match topics[found.pattern().as_usize()] {
                Topic::LastFailures => self.reruns_failures = true,
                Topic::TimeTest => self.tests_times = true,
                Topic::Time => self.reads_times = true,
                Topic::Space => self.names_space = true,
                Topic::Cache => self.names_caches = true,
                Topic::Variable(name) => {
                    self.variables.insert(name.to_owned());
                }
            }
        }
    }

    fn joined(mut self, other: Self) -> Self {
        self.reruns_failures |= other.reruns_failures;
        self.tests_times |= other.tests_times;
        self.reads_times |= other.reads_times;
        self.names_space |= other.names_space;
        self.names_caches |= other.names_caches;
        self.variables.extend(other.variables);
        self.machine_files.extend(other.machine_files);
        self.tie = self.tie.max(other.tie);
        self
    }
}

/// Without the lines that are nothing but a comment.
fn without_comments(code: &[u8]) -> Vec<u8> {
    let is_comment =
        |line: &[u8]| matches!(line.trim_ascii_start(), [b'#', b' ', ..] | [b'/', b'/', ..]);
    let lines = code.split(|byte| *byte == b'\n');
    Vec::from_iter(lines.filter(|line| !is_comment(line))).join(&b'\n')
}

/// `readers` are the programs that looked at the path, and that may run what they read.
fn kind_of_code(touched: &Touched, readers: &[&Program], site: &Site) -> Option<Code> {
    let is_file = touched.after.is_some_and(|it| it.is_file());
    if readers.is_empty() || !is_file || is_of_the_system(&touched.path) {
        return None;
    }

    let name = site.rules.name(&touched.path);
    let is_of_a_shell = touched.looks.read && readers.iter().any(|it| programs::is_shell(it));
    if !is_own_code(name) {
        return is_of_a_shell.then_some(Code::Script);
    }

    let is_given = |program: &&Program| programs::is_given(program, &touched.path);
    let is_script = is_of_a_shell || (touched.looks.read && readers.iter().any(is_given));
    if !is_inside(name) {
        return is_script.then_some(Code::Script);
    }

    // Python and cargo do not open a source that they have compiled before.
    let is_source = CODE.iter().any(|end| name.ends_with(end.as_bytes()));
    let is_used = touched.looks.read || touched.looks.stat;
    ((is_script || (is_source && is_used)) && !site.is_left_out(name, false)).then_some(Code::Own)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_word_is_a_hint() {
        for (text, expected) in [
            ("os.path.getmtime(a)", "time"),
            ("statSync(a).mtimeMs", "time"),
            ("time.gmtime(); wasmtime; self.cache; print-nt; --swap", ""),
            ("[ a -nt b ]", "test"),
            ("addopts = \"-q --lf\"", "failures"),
            ("Path.home() / '.cache'", "cache"),
            ("`${homedir()}/.cache/app`", "cache"),
            ("url.Hostname()", ""),
            ("socket.gethostname()", HOST),
        ] {
            let mut hints = Hints::default();
            hints.add_words(text.as_bytes());

            let flags = [
                ("time", hints.reads_times),
                ("test", hints.tests_times),
                ("failures", hints.reruns_failures),
                ("cache", hints.names_caches),
            ];
            let set = flags.iter().filter(|(_, is_set)| *is_set).map(|it| it.0);
            let found = Vec::from_iter(set.chain(hints.variables.iter().map(String::as_str)));
            assert_eq!(found.join(" "), expected, "{text}");
        }
    }
}
