//! What a store of version 1 has left.

use crate::common::Sandbox;

#[test]
fn a_linked_isolated_worktree_gets_a_git_directory_of_its_own_and_keeps_its_work() {
    let repo = Sandbox::repo();
    repo.sh(
        "git worktree add -q --detach .git/samrun/stage; cd .git/samrun/stage
             echo 1 > committed; git add .; git commit -qm task
             echo 2 > staged; git add staged; echo 3 > loose",
    );

    let found = repo.sh(
        "samrun phase saved > /dev/null; test ! -e .git/samrun/stage; top=$PWD
         cd \"$(dirname \"$(cat .git/worktrees/stage/gitdir)\")\"
         git log -1 --format=%s; git status --short; git branch private
         git -C \"$top\" branch --list private",
    );
    assert_eq!(found, "task\nA  staged\n?? loose");
}
