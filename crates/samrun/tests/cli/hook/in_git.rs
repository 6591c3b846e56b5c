//! Turns that meet the stash, the index, other branches and stopped operations.

use super::turns::after_a_wanted_turn;

const FEATURE: &str =
    "git checkout -qb feature; line 9 feature; git commit -qam feature; git checkout -q -";
/// Runs the first command that samrun printed.
const FOLLOW: &str = r#"eval "$(grep -m 1 '`' ../said | cut -d '`' -f 2)""#;

#[test]
fn an_edit_that_was_carried_to_another_branch_stays() {
    for more in ["true", "line 5 wrong"] {
        after_a_wanted_turn(&format!(
            "{FEATURE}; line 1 mine
             turn move 'git stash -q; git checkout -q feature; git stash pop -q; rm .env; {more}'
             samrun undo; test \"$(xargs < notes)\" = 'mine 2 3 4 5 6 7 8 feature'"
        ));
    }
}

#[test]
fn a_turn_that_is_put_away_is_not_called_undone() {
    for (work, put_away, words) in [
        ("line 1 wrong", "git stash -q", "notes are stashed"),
        ("touch new", "git stash -q -u", "new are stashed"),
        (
            "line 1 wrong",
            "git commit -qam wrong; git checkout -q other",
            "are on the branch",
        ),
    ] {
        after_a_wanted_turn(&format!(
            "git branch other; turn spoil '{work}'; {put_away}; refuses '{words}'
             {FOLLOW}; samrun undo; test ! -e new; git diff --quiet other"
        ));
    }
}

#[test]
fn a_turn_that_only_staged_or_made_a_ref_is_not_passed_over() {
    for (work, words) in [
        ("git reset -q", "what is staged for notes"),
        ("git add .", "what is staged for notes, wanted"),
        ("git rm -qf --cached notes", "what is staged for notes"),
        ("git tag v1", "made the tag v1"),
        ("git branch spare", "made the branch spare"),
    ] {
        after_a_wanted_turn(&format!(
            "line 1 staged; git add notes; line 1 later; turn tidy '{work}'; refuses '{words}'
             {FOLLOW}; git show :notes | grep staged
             samrun undo --dry-run | grep 'the turn: wanted'"
        ));
    }
}

#[test]
fn an_operation_that_the_turn_left_halfway_is_named_with_the_command_that_ends_it() {
    for operation in ["merge", "rebase", "cherry-pick"] {
        after_a_wanted_turn(&format!(
            "{FEATURE}; line 9 mine; git commit -qam mine; git status > ../before
             turn join 'git {operation} feature || true'
             refuses 'the {operation} that the turn began is still in progress'
             {FOLLOW}; git status | diff ../before -"
        ));
    }
}

/// A remote with someone else's edit of line 9 and a new file, and a commit of the user's that it lacks.
const BEHIND: &str = "git clone -q . ../other; git remote add origin ../other; git fetch -q
    git branch -qu origin/$(git branch --show-current)
    (cd ../other; line 9 theirs; touch theirs; git add .; git commit -qm theirs)";

#[test]
fn the_files_that_a_pull_or_a_rebase_brought_stay() {
    let own = "line 1 mine; git commit -qam mine";
    for (before, work) in [
        (
            own,
            "line 5 wrong; git commit -qam wrong; git pull -q --rebase",
        ),
        (own, "git pull -q --no-rebase --no-edit; line 5 wrong"),
        (own, "git fetch -q; git rebase -q @{u}; line 5 wrong"),
        (
            own,
            "git fetch -q; git merge -q --no-edit @{u}; line 5 wrong",
        ),
        (
            "line 1 mine",
            "git pull -q --rebase --autostash; line 5 wrong",
        ),
    ] {
        after_a_wanted_turn(&format!(
            "{BEHIND}; {before}; turn update '{work}'; samrun undo
             test -e theirs; test \"$(xargs < notes)\" = 'mine 2 3 4 5 6 7 8 theirs'"
        ));
    }
}

#[test]
fn a_pull_on_another_branch_brought_nothing_to_this_one() {
    after_a_wanted_turn(&format!(
        "{BEHIND}; git checkout -qb topic
         turn update 'git checkout -q -; git pull -q --ff-only; git checkout -q -; line 5 wrong; git commit -qam wrong'
         samrun undo; seq 9 | diff - notes"
    ));
}

#[test]
fn a_turn_that_only_pulled_is_named_with_the_command_that_takes_the_pull_back() {
    after_a_wanted_turn(&format!(
        "{BEHIND}; turn update 'git pull -q --ff-only'; refuses 'git reset --keep'
         {FOLLOW}; test ! -e theirs; is_clean"
    ));
}

#[test]
fn a_turn_that_only_removed_a_worktree_is_not_passed_over() {
    after_a_wanted_turn(
        "turn try 'git worktree add -q --detach ../own; git worktree remove ../own'
         git worktree add -q ../mine; samrun undo --dry-run | grep 'the turn: wanted'
         turn tidy 'git worktree remove --force ../mine'; refuses 'mine: the turn removed this worktree'
         git worktree add -q ../yours; turn tidy 'rm -rf ../yours'; refuses 'yours: the turn removed'",
    );
}

#[test]
fn the_files_that_a_pull_brought_stay_though_it_conflicted() {
    let resolve = "git checkout -q ORIG_HEAD -- notes; line 9 both; rm .env; git add -u";
    for (pull, finish) in [
        ("--no-rebase", "git commit -qm merged"),
        ("--rebase", "GIT_EDITOR=true git rebase --continue"),
    ] {
        let begin = format!("git pull -q {pull} || true");
        let mut ways = vec![format!("tool '{begin}'; tool '{resolve}'; tool '{finish}'")];
        if pull == "--no-rebase" {
            ways.push(format!("tool '{begin}; {resolve}; {finish}'"));
        }
        for tools in ways {
            after_a_wanted_turn(&format!(
                "{BEHIND}; line 9 mine; touch own; git add own; git commit -qam mine
                 prompt update; {tools}; stop; refuses 'notes: a pull conflicted in it'
                 test -e theirs; test -e own; grep both notes; is_clean"
            ));
        }
    }
}

#[test]
fn a_turn_that_left_the_branch_that_it_committed_to_is_not_called_undone() {
    after_a_wanted_turn(&format!(
        "git branch other; prompt spoil; tool 'line 1 wrong; git commit -qam wrong'
         tool 'git checkout -q other'; stop; refuses 'are on the branch'
         {FOLLOW}; samrun undo; git diff --quiet other"
    ));
}
