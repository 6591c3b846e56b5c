//! Asks a unit's repositories which words of its output are object ids.

use samrun_core::Result;
use samrun_recovery::Git;
use std::collections::HashSet;
use std::path::Path;
use walkdir::WalkDir;

/// Those of `words` that name an object in any repository under `folders`.
pub(super) fn stored_ids(
    git: &Git,
    folders: &[&Path],
    words: HashSet<&str>,
) -> Result<HashSet<String>> {
    let mut unknown = Vec::from_iter(words);
    let mut ids = HashSet::new();
    let entries = folders.iter().flat_map(WalkDir::new).flatten();
    let mut git_dirs =
        entries.filter(|entry| entry.file_type().is_dir() && is_git_dir(entry.path()));

    while !unknown.is_empty()
        && let Some(git_dir) = git_dirs.next()
    {
        let ask = git.call(
            git_dir.path(),
            &["--git-dir=.", "cat-file", "--batch-check"],
        );
        // A repository that the unit has damaged gives no answers.
        let answers = ask.input(unknown.join("\n") + "\n").output()?.stdout;

        for (word, answer) in unknown
            .iter()
            .zip(String::from_utf8_lossy(&answers).lines())
        {
            // A branch may be named like an id, and then the answer is its commit's.
            if answer.starts_with(word) && !answer.ends_with(" missing") {
                ids.insert((*word).to_owned());
            }
        }
        unknown.retain(|word| !ids.contains(*word));
    }
    Ok(ids)
}

fn is_git_dir(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}
