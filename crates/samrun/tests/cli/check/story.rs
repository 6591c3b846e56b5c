//! What a page's own names, variables, guards and sentences change.

use super::verdicts::noted;
use super::{blocks, check, check_args};
use crate::common::Sandbox;
use serde_json::json;

/// Asserts that of these blocks, each in a section of its own, only the `wanted` have the note.
#[track_caller]
fn only_these_have(note: &str, wanted: &[&str], others: &[&str]) {
    let sections = |scripts: &[&str]| -> String {
        scripts
            .iter()
            .map(|script| format!("# Part\n{}", blocks(&[script])))
            .collect()
    };
    let last_lines: Vec<_> = wanted
        .iter()
        .map(|script| script.lines().last().unwrap())
        .collect();
    let mut found = noted(&(sections(wanted) + &sections(others)), note);
    found.retain(|text| text != "git add -A");
    assert_eq!(found, last_lines);
}

#[test]
fn a_made_up_name_or_an_unknown_setting_is_a_slip() {
    only_these_have(
        "slip",
        &[
            "git rebase continue",
            "git reset --hard HAED",
            "git push origin -- force",
            "git push main",
            "git log --author=Ada Example",
            "git remote add upstraem https://host.example/a.git\ngit fetch upstream",
            "echo hi > notes.txt\ngit add ntoes.txt",
            "git config --global user.emial a@example.invalid",
            "git config --global pull.rebase sometimes",
            "git config user.name Ada Example",
        ],
        &[
            "git checkout -b topic-1\ngit merge topic-2",
            "git add file",
            "git checkout maint",
            "git config branch.topic.rebase true",
            "git config mytool.colour red",
        ],
    );
}

#[test]
fn a_word_that_git_takes_for_something_else_is_a_slip() {
    only_these_have(
        "slip",
        &[
            "git remote add up git@host.example/team/app.git",
            "git clone ssh://git@host.example:team/app.git",
            "git clone example.com/team/app.git",
            "git fetch +refs/pull/*/head:refs/pull/*",
            "git push HEAD:topic",
            "git pull origin origin/topic",
            "git checkout -b origin/topic",
            "git rebase -i HEAD-3",
            "git commit --amend 'New words'",
            "git commit -ma 'New words'",
            "git log --pretty=format:%h %s",
            "git bisect good <SHA",
            "git diff [old branch] [new branch}",
            "git push remote <remote> <branch>",
            "git clone <directory> <url>",
            "git config user.name Ada --global",
            "git config user.name --global",
        ],
        &[
            "git clone ssh://git@host.example:2222/team/app.git",
            "git clone https://ada:secret@host.example/app.git",
            "git push origin origin/main:refs/heads/copy",
            "git commit -m 'Add it' 'Makefile'",
            "git apply <patch",
            "git config core.compression -1",
        ],
    );
}

#[test]
fn a_command_that_does_not_do_what_its_page_counts_on_is_a_slip() {
    let page = "# A\n\nUndo the last three commits:\n\n```sh\ngit reset --soft HEAD~2\n```\n\n\
                # B\n\n```sh\ngit rebase -i HEAD~4 # the last 4 commits\n```\n\n\
                # C\n\n```sh\ngit merge $topic\ngit diff --stat HEAD~1\n```\n\n\
                # D\n\n```sh\ngit merge --no-ff $topic\ngit diff HEAD~1..HEAD\n```\n\n\
                # E\n\nSee its work since the common ancestor:\n\n```sh\ngit diff main..topic\n```\n";
    assert_eq!(
        noted(page, "slip"),
        [
            "git reset --soft HEAD~2",
            "git merge $topic",
            "git diff main..topic"
        ]
    );
}

#[test]
fn a_command_is_out_of_order_only_through_the_pages_doing() {
    only_these_have(
        "out-of-order",
        &[
            "here=$(git symbolic-ref --short HEAD)\ngit worktree add ../other \"$here\"",
            "git checkout -b topic\n```\n\nAt the end:\n\n```sh\ngit branch -d topic",
        ],
        &[
            "git commit -m one\ngit commit -m two",
            "git branch -d old\ngit branch -D old",
            "git branch -d old\n```\n\nOr keep it:\n\n```sh\ngit checkout old",
            "git checkout -b topic\ngit branch -d topic || true",
            "git checkout -b topic\n```\n\nSwitch back to main, and:\n\n```sh\ngit branch -d topic",
        ],
    );
}

#[test]
fn a_guard_or_a_stash_keeps_work_from_being_destroyed() {
    only_these_have(
        "destroys",
        &[
            "git status\ngit reset --hard",
            "git stash\ngit clean -f",
            "git stash\ngit stash drop",
        ],
        &[
            "git stash -u\ngit reset --hard origin/main\ngit stash pop",
            "test -z \"$(git status --porcelain)\" || exit 1\ngit reset --hard HEAD~1",
            "if git diff --quiet HEAD; then git reset --hard HEAD~1; fi",
        ],
    );
}

#[test]
fn an_ignored_file_is_work_that_a_plain_stash_or_guard_overlooks() {
    only_these_have(
        "destroys",
        &[
            "git clean -fdX",
            "git stash -u\ngit clean -fdx",
            "test -z \"$(git status --porcelain)\" || exit 1\ngit clean -dfx",
        ],
        &[
            "git clean -ndx",
            "git stash -u\ngit clean -fd",
            "git stash --all\ngit clean -xfd",
            "test -z \"$(git status --porcelain --ignored)\" || exit 1\ngit clean -xdf",
        ],
    );

    let guarded = "if git diff --quiet HEAD; then git clean -fx; fi";
    let then_reset = "git stash -u\ngit clean -fdx\ngit reset --hard";
    assert_eq!(noted(&blocks(&[guarded]), "destroys"), ["git clean -fx"]);
    assert_eq!(
        noted(&blocks(&[then_reset]), "destroys"),
        ["git clean -fdx"]
    );
}

#[test]
fn other_peoples_work_is_noted() {
    only_these_have(
        "overwrites",
        &["git push -f", "git push origin +topic"],
        &[
            "git push --force-with-lease origin main",
            "git push origin main",
        ],
    );
    only_these_have(
        "sweeps",
        &[
            "git add -A\ngit commit -m x",
            "git commit -am y",
            "git commit --amend -m z",
        ],
        &[
            "git add a.txt\ngit commit -m x",
            "git commit --amend --only -m z",
            "git init\ngit add .\ngit commit -m x",
        ],
    );
}

#[test]
fn an_amend_sweeps_only_where_a_sentence_says_to_run_it() {
    for (sentence, notes) in [
        ("Like `git commit --amend`, it rewrites history.", 0),
        ("`git commit --amend` replaces the commit.", 0),
        ("To change the message, run\n`git commit --amend`.", 1),
        ("Change the message: `git commit --amend`", 1),
        ("1. `git commit --amend` to change the message", 1),
    ] {
        assert_eq!(noted(sentence, "sweeps").len(), notes, "{sentence}");
    }
}

#[test]
fn a_sentence_that_forbids_a_command_raises_no_note() {
    let page = "Never run `git reset --hard`; use `git clean -f`.\n\n\
                If you don't want them, run `git checkout -- .` now.\n\n\
                **Do not use:**\n\n- `git stash clear`\n";
    assert_eq!(
        noted(page, "destroys"),
        ["git clean -f", "git checkout -- ."]
    );
}

#[test]
fn each_command_says_what_it_did_and_what_was_made_for_it() {
    let cases = [
        (
            "git reset --soft HEAD~1",
            "moved main back 1 commit; staged changes to 1 file",
        ),
        (
            "git checkout -- notes.md",
            "discarded unstaged changes to 1 file",
        ),
        (
            "git checkout -b topic",
            "switched to topic; made the branch topic",
        ),
        ("git clean -fX", "deleted 1 ignored file"),
        ("git log -1 --oneline", "changed nothing; printed 1 line"),
    ];
    let events = check(&blocks(&cases.map(|(command, _)| command)))
        .exits(0)
        .events("command");
    for (event, (_, effect)) in events.iter().zip(cases) {
        assert_eq!(event["effect"], effect);
    }
    assert_eq!(events[1]["made"], json!(["notes.md"]));
}

#[test]
fn tags_and_directives_are_read_and_drawings_are_not() {
    let folder = Sandbox::new();
    folder.write(
        "D.md",
        "<step name=\"count\">\n```bash\ngit log --onelin\n```\n</step>\n\n\
         <rule>\nUse `git commit --ammend`.\n</rule>\n\n# Rest\n\n\
         ::::{tabs}\n  :::{tab} One\n    Type:\n    ```console\n    $ git grep -i word\n    ```\n  :::\n::::\n\n\
         ```text\n      git restore\n[index] -----> [files]\n```\n\n\
         ```sh\ngit mv  # renames\ngit rm  # removes\n```\n",
    );
    let seen = |target, status| {
        let events = folder
            .json(&check_args(&[target]))
            .exits(status)
            .events("command");
        let seen = events
            .iter()
            .map(|event| format!("{} {}", event["line"], event["status"].as_str().unwrap()));
        seen.collect::<Vec<_>>().join(", ")
    };

    assert_eq!(seen("D.md#count", 1), "3 broken");
    assert_eq!(seen("D.md#rule", 1), "8 broken");
    assert_eq!(seen("D.md#rest", 0), "17 runs, 28 unchecked, 29 unchecked");
    folder
        .run(&check_args(&["D.md#cuont"]))
        .exits(2)
        .says("there is no section");
}
