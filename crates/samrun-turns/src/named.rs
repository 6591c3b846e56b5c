//! The other work trees that a command names by a path. The hook makes points of those too, and
//! reads no other. A word that only looks like such a path costs a point and no more.

use samrun_doc::loose_words;
use samrun_recovery::{Repo, resolved};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The word after one of these is the folder from which later paths start.
const CHANGES_FOLDER: [&str; 3] = ["cd", "pushd", "-C"];

/// Those of `home`'s repository that `command` names when it runs in `cwd`.
pub fn work_trees(home: &Repo, cwd: &Path, command: &str) -> Vec<Repo> {
    let mut others = home.siblings();
    others.retain(|other| other.top != other.git_dir);
    if others.is_empty() {
        return others;
    }

    let mut named = BTreeSet::new();
    for path in paths(&real(cwd), command) {
        let path = real(&path);
        let tops = others.iter().chain([home]).map(|it| &it.top);
        let innermost = tops.filter(|top| path.starts_with(top)).max();
        named.extend(innermost.cloned());
    }
    others.retain(|other| named.contains(&other.top));
    others
}

/// As much of the path as exists, with its links followed.
fn real(path: &Path) -> PathBuf {
    let found = path.ancestors().find_map(|it| it.canonicalize().ok());
    found.unwrap_or_else(|| path.to_owned())
}

/// Where each word leads. A subshell may end a `cd`, so a word counts from `cwd` as well.
fn paths(cwd: &Path, command: &str) -> BTreeSet<PathBuf> {
    let mut paths = BTreeSet::new();
    let mut folder = cwd.to_owned();
    let mut is_folder = false;

    for word in loose_words(command, is_break) {
        let path = expanded(&word, &folder);
        paths.extend([cwd, &folder].map(|start| resolved(start, &path)));
        if is_folder {
            folder = resolved(&folder, &path);
        }
        is_folder = CHANGES_FOLDER.contains(&word.as_str());

        // Quoted text may be a script, as for `sh -c`.
        let inner = word.split(|it| is_break(it) || matches!(it, '\'' | '"'));
        paths.extend(inner.map(|part| resolved(&folder, &expanded(part, &folder))));
    }
    paths
}

fn is_break(character: char) -> bool {
    character.is_whitespace() || ";&|<>()=,`".contains(character)
}

/// With a leading `~` or variable replaced, if the hook has that variable too.
fn expanded(word: &str, folder: &Path) -> PathBuf {
    let (first, rest) = word.split_once('/').unwrap_or((word, ""));
    let variable = first
        .strip_prefix('$')
        .map(|it| it.trim_matches(['{', '}']));
    let start = match variable {
        Some("PWD") => Some(folder.to_owned()),
        Some(name) => std::env::var_os(name).map(PathBuf::from),
        None if first == "~" => std::env::var_os("HOME").map(PathBuf::from),
        None => None,
    };
    start.map_or_else(|| PathBuf::from(word), |start| start.join(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_wherever_a_command_has_it() {
        for (command, path) in [
            ("rm '../other wt/a'", "/other wt/a"),
            (r"rm ../other\ wt/é\é", "/other wt/éé"),
            ("git --git-dir='../other wt'/.git log", "/other wt/.git"),
            ("tool --in a,'../other wt',b", "/other wt"),
            ("for f in \"../other wt\"/*; do rm $f; done", "/other wt/*"),
            ("x=$(cd .. && cd 'other wt' && pwd)", "/other wt"),
            ("echo `rm ../wt/a`", "/wt/a"),
            ("echo \"$(rm ../wt/a)\"", "/wt/a"),
            ("cd \\\n.. && rm wt/a", "/wt/a"),
            (r#"sh -c "rm \"../wt/a\"""#, "/wt/a"),
            ("cat <<E\ndon't\nE\nrm ../wt/a", "/wt/a"),
            ("py <<'E'\np(\"`\"); rm('../other wt')\nE", "/other wt"),
            ("rm \"../other wt/a", "/other wt/a"),
            ("rm ../wt/a \\", "/wt/a"),
        ] {
            let found = paths(Path::new("/home"), command);
            assert!(found.contains(Path::new(path)), "{command}: {found:?}");
        }
    }
}
