//! The sample repository, and what a command may need done to a copy of it.
//!
//! Needs and states become [`Action`]s, which `check` performs and a scaffold writes out as shell.

mod action;
mod need;
mod state;

pub(crate) use action::Action;
pub(crate) use need::{Content, Need};
pub(crate) use state::State;

/// The fixture's script, which runs in a repository with one empty commit.
pub(crate) const SCRIPT: &str = include_str!("sample.sh");

pub(crate) const BRANCHES: [&str; 3] = ["sample-1", "sample-2", "sample-3"];
/// One commit ahead of main, so it can be merged, pulled, pushed and rebased onto.
pub(crate) const AHEAD: &str = "sample-2";
pub(crate) const MERGED: &str = "sample-merged";
pub(crate) const TAG: &str = "sample-tag";
pub(crate) const FILES: [&str; 3] = ["sample.txt", "sample-2.txt", "sample/code.c"];
pub(crate) const UNTRACKED: &str = "untracked.txt";
pub(crate) const IGNORED: &str = "sample.log";
pub(crate) const CONFLICTED: &str = "history.txt";
pub(crate) const FOLDER: &str = "sample";

pub(crate) const ORIGIN: &str = "../origin.git";
/// Names the remote to git, which from 3.0 on does not find a bare repository by itself.
pub(crate) const ORIGIN_DIR: &str = "--git-dir=../origin.git";
pub(crate) const URL: &str = "https://example.com/project.git";
/// The name of the stand-in for a diff tool, a merge tool or a manual viewer.
pub(crate) const TOOL: &str = "sample-tool";
/// How many first parents HEAD has before the merge.
pub(crate) const DEPTH: usize = 9;
/// How each line of work that is not committed begins.
pub(crate) const WORK: &str = "uncommitted work: ";

/// Writes a message where git asks for one, and accepts a todo list or a patch as it is.
pub(crate) const EDITOR: &str =
    r#"edit() { case $1 in *MSG | *DESCRIPTION) echo 'A message' > "$1";; esac; }; edit"#;

/// What gives a fresh copy these needs and this state.
pub(crate) fn actions(needs: &[Need], state: State) -> Vec<Action> {
    let mut actions = state.before_needs();
    actions.extend(further_actions(needs, state));
    actions.extend(state.after_needs());
    actions
}

/// What meets more needs in a copy that has its state.
pub(crate) fn further_actions(needs: &[Need], state: State) -> Vec<Action> {
    let mut actions = need::commit_files(needs);
    actions.extend(needs.iter().flat_map(Need::actions));
    if state == State::Dirty {
        actions.extend(need::change_files(needs));
    }
    actions
}
