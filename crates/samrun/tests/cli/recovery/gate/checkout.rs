//! The private checkout in which the gate's commands run.

use super::gated;
use crate::recovery::state::State;

const LARGE: &str = "head -c 17000000 /dev/zero >";

#[test]
fn history_is_that_of_the_commit() {
    let repo = gated(
        "git describe --tags | grep ^v1-1-; git symbolic-ref HEAD | grep main
         git diff --name-only origin/main HEAD | grep -x new; test -z \"$(git status --porcelain)\"
         git config my.key | grep -x 'a \"b\"'; test $(git rev-list --count HEAD) = 2",
    );
    repo.sh(
        "git clone -q --depth 1 \"file://$PWD\" ../shallow; cd ../shallow
             git tag v1; git config my.key 'a \"b\"'; echo new > new; git add new; samrun gate",
    );
}

#[test]
fn a_command_that_asks_for_what_is_staged_sees_it() {
    let repo = gated("git diff --cached --check");
    repo.sh("echo clean > new; git add new; samrun gate");
    repo.try_sh("echo 'space ' > new; git add new; samrun gate")
        .exits(1)
        .says("trailing whitespace");
}

#[test]
fn a_script_that_asks_for_what_is_staged_sees_it() {
    let repo = gated("sh $OUTSIDE/lint");
    repo.sh("echo 'git diff --cached --check' > $OUTSIDE/lint");
    repo.sh("echo clean > new; git add new; samrun gate");
    repo.try_sh("echo 'space ' > new; git add new; samrun gate")
        .exits(1)
        .says("trailing whitespace");
}

#[test]
fn a_submodule_is_at_the_commit_that_will_be_recorded() {
    let repo =
        gated("grep -x recorded lib/file; git submodule status | grep '^ '; echo x > lib/file");
    repo.sh(
        "git init -q ../lib; (cd ../lib; echo recorded > file; git add .; git commit -qm one)
             git -c protocol.file.allow=always submodule -q add $OUTSIDE/lib
             (cd lib; echo later > file; git commit -qam two); samrun gate",
    );
    assert_eq!(repo.read("lib/file"), "later\n");
}

#[test]
fn sources_are_newer_than_every_ignored_file() {
    let repo =
        gated("test README.md -nt old.o; test README.md -nt future.o; test future.o -nt old.o");
    repo.sh("echo '*.o' > .git/info/exclude; touch -t 200101010000 old.o; touch -t 203701010000 future.o
             samrun gate");
}

#[test]
fn links_and_installed_paths_lead_into_the_checkout() {
    let repo = gated(
        "grep -x staged deps/relative/code; grep -x staged deps/absolute/code
                      grep -x staged \"$(cat deps/lib.pth)/code\"; grep -x beside deps/outside",
    );
    repo.sh(&format!(
        "echo deps/ > .git/info/exclude; mkdir lib deps; {LARGE} deps/large; echo beside > ../beside
         ln -s ../lib deps/relative; ln -s \"$PWD/lib\" deps/absolute; ln -s ../../beside deps/outside
         echo \"$PWD/lib\" > deps/lib.pth
         echo staged > lib/code; git add lib; echo unstaged > lib/code; samrun gate"
    ));
}

#[test]
fn nothing_that_a_command_does_reaches_the_user() {
    let repo = gated(
        "for file in .env app/.env target/large link; do test -s $file; echo lost > $file; done
         test ! -e .trees/other; git tag made; git config my.key made; git stash -q --all; git gc -q --prune=now",
    );
    repo.sh(&format!(
        "printf '%s\n' .env target/ link .trees/ > .git/info/exclude; mkdir app target; {LARGE} target/large
         echo secret | tee .env app/.env; ln -s \"$PWD/README.md\" link; git worktree add -q .trees/other"
    ));
    let before = State::of(&repo);
    repo.run(&["gate"]).exits(0);
    before.holds_in(&repo);
}

#[test]
fn what_is_excluded_or_too_large_is_not_copied() {
    let repo = gated("test ! -e private; test ! -e huge; test -e .env");
    let config = format!("exclude = ['private']\n{}", repo.read("samrun.toml"));
    repo.write("samrun.toml", config).sh(
        "printf '%s\n' .env private huge > .git/info/exclude; echo x | tee .env private
         dd if=/dev/null of=huge bs=1048576 seek=2049 2>/dev/null",
    );
    repo.run(&["gate"])
        .exits(0)
        .says("without the ignored huge");
}
