//! What the name and arguments of a well-known program say about its look at a path.

use samrun_observe::Program;
use std::ffi::OsString;
use std::path::Path;

/// These show a folder's entries as they are, the caches of other tools included.
const LISTERS: [&str; 12] = [
    "cp", "diff", "du", "find", "grep", "ls", "rg", "rm", "rsync", "tar", "tree", "zip",
];
/// With these, a user puts files in place or removes them, in a cache folder too.
const MOVERS: [&str; 9] = [
    "cp", "install", "ln", "mkdir", "mv", "rm", "rsync", "tar", "unzip",
];
const PACKAGE_MANAGERS: [&str; 4] = ["corepack", "pnpm", "yarn", "yarnpkg"];
/// With these, a user asks about a path by its name.
const SHELLS: [&str; 7] = ["[", "bash", "dash", "sh", "stat", "test", "zsh"];
/// These run none of the code that they read, and go by times only where their arguments say so.
const PLAIN_TOOLS: [&str; 23] = [
    "cat",
    "chmod",
    "cksum",
    "cmp",
    "cut",
    "env",
    "git",
    "head",
    "md5sum",
    "readlink",
    "realpath",
    "samrun",
    "sed",
    "sha1sum",
    "sha256sum",
    "sha512sum",
    "sort",
    "tail",
    "tee",
    "touch",
    "uniq",
    "wc",
    "xargs",
];
const LINTERS: [&str; 5] = ["biome", "gofmt", "ruff", "rustfmt", "shellcheck"];
/// These say what is running, what is free or what is connected, which no fact holds.
const MONITORS: [&str; 17] = [
    "df", "findmnt", "free", "ifconfig", "ip", "lscpu", "lsof", "mount", "netstat", "pgrep",
    "pidof", "ps", "ss", "top", "uptime", "w", "who",
];

pub fn name_of(program: &Program) -> &[u8] {
    program
        .path
        .file_name()
        .unwrap_or_default()
        .as_encoded_bytes()
}

/// By either name, since one binary can be many programs.
pub fn is_one_of(program: &Program, names: &[&str]) -> bool {
    let called = program.args.first().map(Path::new);
    let called = called.and_then(|path| path.file_name()).unwrap_or_default();
    let mut names = names.iter();
    names.any(|name| name.as_bytes() == name_of(program) || called == *name)
}

pub fn arguments(program: &Program) -> impl Iterator<Item = &str> {
    let all = program.args.iter().skip(1);
    all.map(|argument| argument.to_str().unwrap_or_default())
}

pub fn options(program: &Program) -> impl Iterator<Item = &str> {
    arguments(program).filter(|argument| argument.starts_with('-'))
}

/// Whether it has one of these letters as an option, alone or among others, or a long one that starts so.
pub fn has_option(program: &Program, letters: &str, long: &[&str]) -> bool {
    options(program).any(|option| match option.strip_prefix("--") {
        Some(name) => long.iter().any(|start| name.starts_with(start)),
        None => option.contains(|letter| letters.contains(letter)),
    })
}

pub fn is_lister(program: &Program) -> bool {
    // npm puts its command in place of its arguments.
    let is_packing = |title: &OsString| {
        let titles = [&b"npm pack"[..], b"npm publish"];
        titles
            .iter()
            .any(|it| title.as_encoded_bytes().starts_with(it))
    };

    is_one_of(program, &LISTERS)
        || is_shell(program)
        || program.args.first().is_some_and(is_packing)
        || matches!(
            git_verb(program),
            Some("add" | "clean" | "grep" | "ls-files" | "status")
        )
}

pub fn moves_files(program: &Program) -> bool {
    is_one_of(program, &MOVERS)
}

/// Whether it is pnpm or yarn, or node running one, as in `node .yarn/releases/yarn-4.0.0.cjs`.
pub fn is_package_manager(program: &Program) -> bool {
    let first = program.args.iter().take(2);
    let mut names = first.filter_map(|argument| Path::new(argument).file_stem()?.to_str());
    names.any(|name| {
        let name = name.trim_end_matches(|ch: char| ch.is_ascii_digit() || ".-".contains(ch));
        PACKAGE_MANAGERS.contains(&name)
    })
}

pub fn is_monitor(program: &Program) -> bool {
    is_one_of(program, &MONITORS)
}

pub fn looks_for_its_children(program: &Program) -> bool {
    let by_parent = match is_one_of(program, &["pgrep", "pkill"]) {
        true => "-P",
        false => "--ppid",
    };
    options(program).any(|option| option.starts_with(by_parent))
}

/// Whether it may run or compile the code that it reads.
pub fn may_run_code(program: &Program) -> bool {
    !is_plain_tool(program) && !is_one_of(program, &LINTERS)
}

pub fn shows_file_system(program: &Program) -> bool {
    is_one_of(program, &["stat"]) && has_option(program, "f", &["file-system"])
}

pub fn is_plain_tool(program: &Program) -> bool {
    [&PLAIN_TOOLS[..], &LISTERS, &MOVERS]
        .iter()
        .any(|names| is_one_of(program, names))
}

/// Whether it looks at a path because its user said so, and not on the way to something else.
pub fn asks_for_its_user(program: &Program) -> bool {
    is_one_of(program, &LISTERS) || moves_files(program) || is_shell(program)
}

/// Whether the entries of a folder outside the work tree are nothing to it. esbuild lists each folder
/// above a file to find the few names that it then opens, and samrun looks for its own leftovers.
pub fn lists_in_passing(program: &Program) -> bool {
    is_one_of(program, &["esbuild", "samrun"])
}

pub fn is_shell(program: &Program) -> bool {
    is_one_of(program, &SHELLS)
}

/// Whether the file is its script, which stands among the first arguments of an interpreter.
pub fn is_given(program: &Program, file: &Path) -> bool {
    let mut first = program.args.iter().take(4);
    first.any(|argument| Path::new(argument).file_name() == file.file_name())
}

/// `env` starts no program if all its arguments are options and settings.
pub fn lists_variables(program: &Program) -> bool {
    is_one_of(program, &["env", "printenv"])
        && arguments(program).all(|word| word.starts_with('-') || word.contains('='))
        && !options(program).any(|option| option.starts_with("-S"))
}

/// Whether it gives the last name of this folder.
pub fn takes_name_of(program: &Program, folder: &Path) -> bool {
    is_one_of(program, &["basename"]) && program.args.iter().any(|it| Path::new(it) == folder)
}

/// Whether Python's compiled files are what it is run for, and so no cache.
pub fn compiles_python(program: &Program) -> bool {
    let mut first = arguments(program).take(4);
    first.any(|word| ["compileall", "py_compile"].contains(&word.trim_start_matches("-m")))
}

/// `mkdir -p` does the same whether or not the folder is there.
pub fn makes_folder_if_missing(program: &Program) -> bool {
    is_one_of(program, &["mkdir"]) && options(program).eq(["-p"])
}

/// A plain `cp` does the same whatever its target held.
pub fn copies_over(program: &Program) -> bool {
    is_one_of(program, &["cp"]) && options(program).all(|option| ["-f", "--"].contains(&option))
}

pub fn is_git(program: &Program) -> bool {
    is_one_of(program, &["git"])
}

pub fn git_verb(program: &Program) -> Option<&str> {
    let mut arguments = arguments(program).filter(|_| is_git(program));
    loop {
        match arguments.next()? {
            "-c" | "-C" | "--git-dir" | "--work-tree" => drop(arguments.next()),
            option if option.starts_with('-') => {}
            verb => return Some(verb),
        }
    }
}
