//! What the arguments of a git command say about its look at the git directory.

use super::programs::{arguments, git_verb, is_git, is_one_of, options};
use crate::git::is_unrelated_setting;
use samrun_observe::Program;

/// Whether it asks how objects are stored or which there are, and not for those that refs lead to.
pub fn examines_objects(program: &Program) -> bool {
    match git_verb(program) {
        Some("count-objects" | "fsck" | "gc" | "prune" | "verify-pack") => true,
        Some("cat-file") => options(program).any(|option| option.starts_with("--batch")),
        _ => is_one_of(program, &["du"]),
    }
}

/// Whether it shows settings that are nothing to git's other commands.
pub fn shows_unrelated_settings(program: &Program) -> bool {
    let shows_them = |word: &str| {
        ["-l", "--list", "list", "--get-regexp"].contains(&word)
            || is_unrelated_setting(word.to_ascii_lowercase().as_bytes())
    };
    git_verb(program) == Some("config") && arguments(program).any(shows_them)
}

/// The words in git's arguments that may be the ids of objects.
pub fn object_ids(program: &Program) -> impl Iterator<Item = &str> {
    let revisions = arguments(program).filter(|_| is_git(program));
    revisions
        .take_while(|argument| *argument != "--")
        .flat_map(|argument| argument.split(['.', ':', '^', '~']))
        .filter(|word| word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Whether it writes git's index only to note the times of unchanged files.
pub fn only_refreshes_index(program: &Program) -> bool {
    match git_verb(program) {
        Some("describe" | "diff" | "status") => true,
        Some("update-index") => {
            arguments(program).all(|word| ["update-index", "--refresh", "-q"].contains(&word))
        }
        _ => false,
    }
}

/// Whether it takes a file for changed when only its time is not the one in the index.
pub fn trusts_index_times(program: &Program) -> bool {
    matches!(git_verb(program), Some("diff-files" | "diff-index"))
        && !options(program).any(|option| option == "--cached")
}

/// Whether it is run to put the times of files in the index.
pub fn updates_index(program: &Program) -> bool {
    git_verb(program) == Some("update-index")
}

/// Whether what it does can depend on remotes and their branches, other than through a ref that it names.
pub fn may_use_remotes(program: &Program) -> bool {
    let names_them = arguments(program).any(|word| {
        let starts = ["--remotes", "--glob", "--branch"];
        word.contains("@{") || starts.iter().any(|start| word.starts_with(start))
    });
    let is_brief = || {
        options(program)
            .any(|word| word.starts_with("--porcelain") || word == "-s" || word == "--short")
            && !options(program).any(|word| word == "-b")
    };

    names_them
        || match git_verb(program) {
            Some("status") => !is_brief(),
            Some(
                "blame" | "cat-file" | "check-attr" | "check-ignore" | "describe" | "diff"
                | "diff-files" | "diff-index" | "diff-tree" | "grep" | "log" | "ls-files"
                | "ls-tree" | "merge-base" | "rev-list" | "rev-parse" | "show" | "tag"
                | "update-index",
            ) => false,
            _ => true,
        }
}
