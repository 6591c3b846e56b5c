//! No setting of the user's changes what a commit holds.

use super::{COMMITTED, NOTES, commit, git_can};
use crate::common::Sandbox;

#[test]
fn the_commit_is_the_same_under_each_setting() {
    for settings in [
        "git config core.splitIndex true; git config splitIndex.sharedIndexExpire now",
        "git config i18n.commitEncoding ISO-8859-1; git config i18n.logOutputEncoding UTF-16",
        "git config core.trustctime false; git config core.checkStat minimal",
        "git config core.autocrlf true; git config core.safecrlf warn; git config color.ui always",
        "git config index.version 4; git config core.untrackedCache true; git config core.ignorecase true",
    ] {
        let (repo, _) = Sandbox::begun(&format!(
            "{NOTES}; {settings}; touch -t 200101010000 README.md; echo mine > staged; git add -A"
        ));
        let task = "echo README > README.md; touch -t 200101010000 README.md
                    seq 9 | split -l 1; git add x*; git commit -qm own; rm xa[b-z]";
        commit(&repo, task).exits(0).says(" own");

        let changes = "git diff --name-status HEAD~ HEAD; git status --porcelain";
        assert_eq!(
            repo.sh(changes),
            "M\tREADME.md\nA\txaa\nA  staged",
            "{settings}"
        );
        repo.sh("git cat-file commit HEAD | grep -x 'Sam-Task: one'");
    }
}

#[test]
fn a_file_committed_with_crlf_keeps_it() {
    for setting in [
        "git config core.autocrlf true",
        "echo '* text=auto' > .git/info/attributes",
    ] {
        let (repo, _) = Sandbox::begun(&format!(
            r"printf '%s\r\n' $(seq 20) > notes; git add .; git commit -qm crlf; {setting}
              printf '%s\r\n' mine $(seq 20) > notes"
        ));
        commit(&repo, r"printf 'task\r\n' >> notes").exits(0);
        let counts = "git show --format= --numstat; git diff --numstat";
        assert_eq!(repo.sh(counts), "1\t0\tnotes\n1\t0\tnotes", "{setting}");
    }
}

#[test]
fn edits_are_told_apart_through_a_filter() {
    let (repo, _) = Sandbox::begun(&format!(
        "git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'
         echo 'notes filter=up' > .git/info/attributes; {NOTES}; {{ echo mine; seq 20; }} > notes"
    ));
    commit(&repo, "echo task >> notes").exits(0);
    assert_eq!(repo.sh("git show | grep '^+[^+]'"), "+TASK");
}

#[test]
fn a_change_of_case_is_a_rename() {
    let (repo, _) = Sandbox::begun("git config core.ignorecase true");
    commit(&repo, "mv README.md Readme.md").exits(0);
    assert_eq!(repo.sh(COMMITTED), "D\tREADME.md\nA\tReadme.md");
}

#[test]
fn reftable_and_sha256_commit_as_the_defaults_do() {
    for format in ["--ref-format=reftable", "--object-format=sha256"] {
        if !git_can(&format!("git init -q {format} new")) {
            continue;
        }
        let repo = Sandbox::new();
        repo.write(
            "samrun.toml",
            "[gate]\ncommands = ['git describe --tags; test -e a']\n",
        );
        repo.sh(&format!(
            "git init -q {format}; git add .; {NOTES}; git tag v1; {{ echo mine; seq 20; }} > notes
             samrun phase begin work"
        ));

        commit(
            &repo,
            "echo a > a; echo task >> notes; git add -A; git commit -qm own",
        )
        .exits(0);
        assert_eq!(
            repo.sh("git show | grep '^+[^+]'; git status --porcelain"),
            "+a\n+task\n M notes"
        );
    }
}
