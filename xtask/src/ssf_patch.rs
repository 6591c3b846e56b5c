//! Commits the appendix to a branch of a clone of the framework's repository. It never pushes.

mod citations;
mod insert;
mod markdown;
#[cfg(test)]
mod tests;

use crate::project;
use anyhow::{Context, Result, bail, ensure};
use insert::Appendix;
use std::fs;
use std::path::Path;
use std::process::Command;

const DOCUMENT: &str = "stateless-software-engineering-framework.md";
const BRANCH: &str = "docs/ssf-error-recovery";

pub fn apply(dir: &Path) -> Result<()> {
    let source = project::root().join("docs/appendix-b.md");
    let text = fs::read(&source).with_context(|| format!("cannot read {}", source.display()))?;
    print!("{}", patch(dir, &samrun_core::text::decode(&text)?)?);
    Ok(())
}

/// Returns the pull request's body.
fn patch(dir: &Path, appendix: &str) -> Result<String> {
    let appendix = Appendix::new(appendix)?;
    let name = find_document(dir)?;
    let changes = git(dir, &["status", "--porcelain", "--", &name])?;
    ensure!(
        changes.is_empty(),
        "{name} has uncommitted changes; commit or discard them first"
    );

    let original =
        fs::read_to_string(dir.join(&name)).with_context(|| format!("cannot read {name}"))?;
    let cited = citations::check(appendix.text, &original)?;

    let letter = if let Some(letter) = appendix.letter_in(&original) {
        eprintln!("{name} already has the appendix, as Appendix {letter}; nothing changed");
        letter
    } else if git(dir, &["branch", "--list", BRANCH])?.is_empty() {
        let (letter, patched) = appendix.insert(&original, &cited)?;
        let subject = format!("docs(ssf): add Appendix {letter} — {}", appendix.title);
        commit(dir, &name, &original, &patched, &subject)?;
        eprintln!("Committed to {BRANCH}: {subject}\nNothing was pushed.");
        letter
    } else {
        let there = git(dir, &["show", &format!("refs/heads/{BRANCH}:./{name}")])?;
        let taken = || format!("the branch {BRANCH} exists without the appendix; rename it first");
        let letter = appendix.letter_in(&there).with_context(taken)?;
        eprintln!("The branch {BRANCH} already has the appendix; nothing changed");
        letter
    };
    Ok(body(letter, &appendix.title, &name, &cited))
}

/// The document's path from `dir`: the one at the top, or else the only one.
fn find_document(dir: &Path) -> Result<String> {
    let files = git(dir, &["ls-files", "-z"])?;
    let named = files
        .split('\0')
        .filter(|file| file.rsplit('/').next() == Some(DOCUMENT));
    let mut found: Vec<&str> = named.filter(|file| !dir.join(file).is_symlink()).collect();
    // An unmerged file is listed once for each of its versions.
    found.dedup();

    match found[..] {
        [] => bail!("git tracks no {DOCUMENT} in {}", dir.display()),
        [only] => Ok(only.to_owned()),
        _ if found.contains(&DOCUMENT) => Ok(DOCUMENT.to_owned()),
        _ => bail!(
            "there are several copies ({}); name the folder of one",
            found.join(", ")
        ),
    }
}

/// Commits the one file on a new branch, or leaves the clone as it was.
fn commit(dir: &Path, name: &str, original: &str, patched: &str, subject: &str) -> Result<()> {
    git(dir, &["switch", "--quiet", "--create", BRANCH])?;

    let written = fs::write(dir.join(name), patched).map_err(anyhow::Error::from);
    let commit = ["commit", "--quiet", "--only", "-m", subject, "--", name];
    let Err(error) = written.and_then(|()| git(dir, &commit)) else {
        return Ok(());
    };

    fs::write(dir.join(name), original)
        .with_context(|| format!("{error}; cannot restore {name}"))?;
    git(dir, &["checkout", "--quiet", "-"])?;
    git(dir, &["branch", "--quiet", "--delete", "--force", BRANCH])?;
    Err(error.context("the commit failed, and the clone is as it was"))
}

fn git(dir: &Path, arguments: &[&str]) -> Result<String> {
    let mut git = Command::new("git");
    // Inherited from a hook, these would send the commit to another repository.
    for variable in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_COMMON_DIR",
    ] {
        git.env_remove(variable);
    }

    git.arg("-C").arg(dir).arg("--literal-pathspecs");
    project::output(git.args(arguments))
}

fn body(letter: char, title: &str, name: &str, cited: &[citations::Cited]) -> String {
    let sections: String = cited
        .iter()
        .map(|cited| format!("- {}\n", cited.heading))
        .collect();
    let relettered = match letter {
        'B' => "",
        _ => " The plan calls it Appendix B; it takes the next free letter here.",
    };
    format!(
        "Adds **Appendix {letter}: {title}** to `{name}`.{relettered}\n\n\
         The framework has no procedure for a task that fails beyond repair. The appendix sorts \
         failures into three tiers, gates each task's commit, rolls a failed phase back, and \
         records the failure in `STATE.md`. Its commands are, byte for byte, those of samrun's \
         `docs/appendix-b.md`, which `samrun prove` runs against real repositories.\n\n\
         These sections link to it:\n\n{sections}\n\
         Plan file: `plan/tasks-5-sam-error-recovery.md`\n\n\
         Backlog item: SAM: Error Recovery / Rollback Procedures\n"
    )
}
