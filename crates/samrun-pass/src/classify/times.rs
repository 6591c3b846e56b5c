//! What a program makes of the times of the files that it looks at. No call shows that.

use super::programs::{arguments, has_option, is_one_of, is_plain_tool, is_shell, may_run_code};
use samrun_observe::{Observation, Program, Touched};

pub const TIME_TESTS: [&str; 3] = ["-newer", "-nt", "-ot"];

/// From the least that counts to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeUse {
    None,
    /// A shell, which compares them if its script says so.
    IfScripted,
    Unknown,
    /// It compares sources with what is built.
    Builds,
    /// It may compare any two.
    Orders,
    /// It prints them, or writes them into an archive.
    Shows,
}

/// For each program. One that gives a copy its source's time shows it, if the copy's time is then used.
pub fn uses_by_program(seen: &Observation) -> Vec<TimeUse> {
    let mut uses = Vec::from_iter(seen.programs.iter().map(TimeUse::of));
    for copy in &seen.paths {
        if !copy.programs.iter().any(|it| uses[*it] >= TimeUse::Builds) {
            continue;
        }
        for &number in &copy.programs {
            if uses[number] < TimeUse::Builds && hands_time_on(&seen.programs[number], copy) {
                uses[number] = TimeUse::Shows;
            }
        }
    }
    uses
}

fn hands_time_on(program: &Program, copy: &Touched) -> bool {
    if is_one_of(program, &["ln", "mv"]) {
        copy.changes.create
    } else if is_one_of(program, &["touch"]) {
        has_option(program, "r", &["reference"])
    } else {
        let may_copy = is_one_of(program, &["cp", "install"]) || may_run_code(program);
        copy.changes.times && may_copy && !is_shell(program)
    }
}

impl TimeUse {
    fn of(program: &Program) -> Self {
        if shows_times(program) {
            Self::Shows
        } else if orders_by_time(program) {
            Self::Orders
        } else if is_one_of(program, &["gmake", "make", "ninja"]) {
            Self::Builds
        } else if is_shell(program) {
            Self::IfScripted
        } else if is_plain_tool(program) {
            Self::None
        } else {
            Self::Unknown
        }
    }
}

fn shows_times(program: &Program) -> bool {
    let is = |name| is_one_of(program, &[name]);
    let has = |letters, long: &[&str]| has_option(program, letters, long);
    // The first argument of tar needs no dash.
    let first = arguments(program).next().filter(|it| !it.starts_with('-'));
    let packs = || {
        first.is_some_and(|letters| letters.contains(['c', 'r', 'u']))
            || has("cru", &["append", "create", "update"])
    };

    (is("date") && has("r", &["reference"]))
        || (is("ls") && has("lgno", &["full-time"]))
        || (is("stat") && !has("cf", &["format", "printf", "file-system"]))
        || (is("tar") && packs() && (!has("", &["mtime"]) || has("", &["clamp-mtime"])))
        || (is("gzip") && !has("dlnt", &["decompress", "no-name", "test"]))
        || (is("find") && arguments(program).any(|it| it == "-ls"))
        || is("zip")
        || is("cpio")
}

fn orders_by_time(program: &Program) -> bool {
    let mut words = arguments(program).flat_map(str::split_whitespace);
    let may_test = is_shell(program) || is_one_of(program, &["find"]);

    (may_test && words.any(|word| TIME_TESTS.contains(&word) || word == "-newermm"))
        || is_one_of(program, &["rsync"])
        || (is_one_of(program, &["cp", "mv"]) && has_option(program, "u", &["update"]))
        || (is_one_of(program, &["ls"]) && has_option(program, "t", &["sort"]))
}

/// Whether it compares a file's time with the clock, or gives it to a script that may.
pub fn asks_for_age(program: &Program) -> bool {
    let by_age = [
        "-amin", "-atime", "-cmin", "-ctime", "-mmin", "-mtime", "-newermt",
    ];
    let finds_by_time =
        |word: &str| by_age.contains(&word) || word.contains("%T") || word.contains("%t");
    // Portable scripts try BSD's `-f%z` for the size first.
    let prints_time = |word: &str| {
        !word.starts_with("-f") && ["%Y", "%y", "%Z", "%z"].iter().any(|it| word.contains(it))
    };

    (is_one_of(program, &["find"]) && arguments(program).any(finds_by_time))
        || (is_one_of(program, &["stat"]) && arguments(program).any(prints_time))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_say_what_becomes_of_a_time() {
        for (line, expected) in [
            ("tar czf a.tgz a", TimeUse::Shows),
            ("tar zcf a.tgz a", TimeUse::Shows),
            ("tar xzf a.tgz", TimeUse::None),
            ("tar --create --mtime=@0 a", TimeUse::None),
            ("tar -xf a.tar", TimeUse::None),
            ("gzip -9 a", TimeUse::Shows),
            ("ls -la", TimeUse::Shows),
            ("ls -t", TimeUse::Orders),
            ("ls --color", TimeUse::None),
            ("cp -Ru a b", TimeUse::Orders),
            ("bash check.sh", TimeUse::IfScripted),
            ("make -j4", TimeUse::Builds),
            ("python3 check.py", TimeUse::Unknown),
        ] {
            let args = Vec::from_iter(line.split(' ').map(std::ffi::OsString::from));
            let path = args[0].clone().into();
            assert_eq!(TimeUse::of(&Program { path, args }), expected, "{line}");
        }
    }
}
