//! Verbs and flags with one random slip each.

use super::{blocks, check};

const COMMANDS: [&str; 20] = [
    "git add --patch <file>",
    "git blame --show-email <file>",
    "git branch --delete <branch>",
    "git checkout --detach main",
    "git cherry-pick --no-commit <commit>",
    "git clean --dry-run",
    "git clone --depth 1 <url>",
    "git commit --message 'Fix the parser'",
    "git config --global user.name Reader",
    "git diff --cached",
    "git fetch --prune origin",
    "git log --since '2 weeks ago'",
    "git merge --squash topic",
    "git push --set-upstream origin topic",
    "git rebase --continue",
    "git reset --mixed HEAD~1",
    "git rev-parse --abbrev-ref HEAD",
    "git stash --include-untracked",
    "git submodule update --recursive",
    "git worktree add --detach ../try",
];

/// Drops, adds, changes or swaps a letter before the last: git takes a flag that is only cut short.
fn slip(word: &str, random: &mut fastrand::Rng) -> String {
    let mut letters: Vec<char> = word.chars().collect();
    let first = word.len() - word.trim_start_matches('-').len();
    let at = random.usize(first..letters.len() - 1);
    match random.u8(..4) {
        0 => drop(letters.remove(at)),
        1 => letters.insert(at, random.lowercase()),
        2 => letters[at] = random.lowercase(),
        _ => letters.swap(at, at + 1),
    }

    let slipped: String = letters.into_iter().collect();
    if word.starts_with(&slipped) {
        slip(word, random)
    } else {
        slipped
    }
}

#[test]
fn at_least_95_in_100_are_broken() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut misspelt = Vec::new();
    for command in COMMANDS {
        let verb = command.split(' ').nth(1).unwrap();
        let flag = command
            .split(' ')
            .find(|word| word.starts_with("--"))
            .unwrap();
        for word in [verb, flag, verb, flag] {
            misspelt.push(command.replacen(
                &format!(" {word}"),
                &format!(" {}", slip(word, &mut random)),
                1,
            ));
        }
    }

    let events = check(&blocks(&misspelt)).exits(1).events("command");
    let missed: Vec<_> = events
        .iter()
        .filter(|event| event["status"] != "broken")
        .collect();
    assert_eq!(events.len(), misspelt.len());
    assert!(missed.len() * 20 <= events.len(), "{missed:#?}");
}
