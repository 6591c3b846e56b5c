//! Turns that reach into another worktree while the agent's folder stays put.

use super::turns::after_a_wanted_turn;

const OTHERS: &str = "git worktree add -q ../wt; git worktree add -q --detach '../other wt'";

#[test]
fn a_command_that_names_another_worktree_is_undone_there() {
    for (there, work) in [
        ("../wt", "git -C ../wt rm -q notes"),
        ("../wt", "(cd .. && cd wt && line 1 wrong); rm .env"),
        ("../wt", "W=../wt; echo wrong >$W/notes"),
        ("'../other wt'", r"rm '\''../other wt/notes'\''"),
    ] {
        after_a_wanted_turn(&format!(
            "{OTHERS}; echo mine > {there}/essay; turn spoil '{work}'; samrun undo; is_clean
             test \"$(git -C {there} status --porcelain)\" = '?? essay'"
        ));
    }
}

#[test]
fn a_script_that_writes_in_another_worktree_is_not_passed_over() {
    after_a_wanted_turn(&format!(
        "{OTHERS}; echo 'sleep 0.05; echo wrong > ../wt/notes' > ../script
         turn spoil 'sh ../script'; refuses 'wt: the turn or someone else changed notes'"
    ));
}

#[test]
fn an_undo_is_incomplete_until_a_scripts_change_in_another_worktree_is_gone() {
    after_a_wanted_turn(&format!(
        "{OTHERS}; echo 'sleep 0.05; echo wrong > ../wt/notes' > ../script
         turn spoil 'line 1 wrong; sh ../script'
         samrun undo -- notes 2> ../said; grep 'changed notes in this worktree' ../said; samrun redo
         refuses 'changed notes in this worktree'; is_clean
         refuses '`samrun undo 1` takes an earlier turn'
         git -C ../wt checkout -q notes; samrun undo; is_clean
         samrun undo --dry-run | grep 'the turn: wanted'"
    ));
}

#[test]
fn a_worktree_whose_files_git_cannot_list_is_not_taken_for_unchanged() {
    for work in ["sh ../script", "line 1 wrong; sh ../script"] {
        after_a_wanted_turn(&format!(
            "{OTHERS}; echo 'echo wrong > ../wt/notes' > ../script; turn spoil '{work}'
             echo junk > .git/worktrees/wt/index
             refuses 'wt: it is unknown whether.*git ls-files failed.*index'; is_clean
             samrun undo 1 --dry-run"
        ));
    }
}

#[test]
fn an_undo_is_incomplete_while_a_worktree_that_the_turn_removed_is_gone() {
    after_a_wanted_turn(&format!(
        "{OTHERS}; turn spoil 'line 1 wrong; git worktree remove ../wt'
         refuses 'wt: the turn removed this worktree'; is_clean
         git worktree add -q ../wt wt; samrun undo"
    ));
}

#[test]
fn a_worktree_whose_folder_is_deleted_does_not_stop_an_undo() {
    after_a_wanted_turn(&format!(
        "{OTHERS}; turn spoil 'line 1 wrong'; rm -r ../wt; samrun undo; is_clean"
    ));
}

#[test]
fn a_worktree_that_the_command_made_and_wrote_in_is_not_passed_over() {
    after_a_wanted_turn(
        "turn try 'git worktree add -q --detach ../wt; rm ../wt/notes'; refuses 'added the worktree wt'",
    );
}

#[test]
fn the_work_of_others_in_another_worktree_is_not_the_turns() {
    after_a_wanted_turn(&format!(
        "{OTHERS}; prompt look; tool 'cat ../wt/notes'; sleep 0.05; echo mine > ../wt/essay; sleep 0.05
         event PreToolUse; (cd ../wt; WHO=b; turn theirs 'sleep 0.05; line 1 theirs'); event PostToolUse; stop
         samrun undo --dry-run | grep 'the turn: wanted'"
    ));
}
