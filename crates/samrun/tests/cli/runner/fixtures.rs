//! Each kind of fixture, and that every copy is private and behaves as the original.

use crate::common::Sandbox;

/// Runs the script as three units, one after another.
#[track_caller]
fn holds_in_every_copy(root: &Sandbox, script: &str) {
    root.scenario(
        "a",
        format!("fixture = 'f'\nmatrix.N = [1, 2, 3]\n[[step]]\nrun = '''\n{script}\n'''"),
    );
    root.run(&["run", "-j1"]).exits(0).says("3 passed");
}

#[test]
fn a_plain_tree_is_the_first_commit_on_main() {
    let root = Sandbox::new();
    root.write("fixtures/f/dir/tool", "x")
        .sh("cd fixtures/f; chmod 700 dir/tool; ln -s dir/tool link; : >'é x'");
    holds_in_every_copy(
        &root,
        r#"git diff-files --exit-code; git diff-index --exit-code HEAD
test "$(git ls-tree -r HEAD | cut -c1-6 | xargs)" = "100755 120000 100644"
test "$(git symbolic-ref HEAD) $(git rev-list --count HEAD)" = "refs/heads/main 1"
echo more >> link; git commit -qam more"#,
    );
}

#[test]
fn a_bundle_gives_its_branches_and_tags_with_or_without_head() {
    for (refs, start) in [
        ("--all", "side"),
        ("main side v1", "main"),
        ("side v1", "side"),
    ] {
        let root = Sandbox::new();
        root.sh(&format!(
            "mkdir fixtures; git init -q ../source; cd ../source; git checkout -qb main
             echo a >a; git add a; git commit -qm a
             git tag v1; git checkout -qb side; echo b >a; git commit -qam b
             git bundle create \"$OLDPWD/fixtures/f.bundle\" {refs}"
        ));
        holds_in_every_copy(
            &root,
            &format!(
                "git diff-index --exit-code HEAD; git rev-parse side v1; test -s a; test -z \"$(git remote)\"
                 test $(git symbolic-ref --short HEAD) = {start}; git tag -d v1"
            ),
        );
    }
}

#[test]
fn siblings_and_absolute_paths_are_private_to_each_copy() {
    let root = Sandbox::new();
    root.write("fixtures/f/a", "a").write(
        "fixtures/f.sh",
        r#"top=$(dirname "$PWD")
git init -q --bare ../origin.git; git remote add origin "$top/origin.git"; git push -q origin main
git worktree add -q ../linked; ln -s "$top/linked" ../link"#,
    );
    holds_in_every_copy(
        &root,
        r#"git -C ../linked diff-index --exit-code HEAD
test "$(git remote get-url origin)" = "$(dirname "$PWD")/origin.git"
test ! -e ../link/mark; touch ../link/mark; test -e ../linked/mark
git -C ../linked commit -q --allow-empty -m $N; test $(git rev-list --count linked) = 2
git push -q origin linked; test $(git -C ../origin.git rev-list --count linked) = 2"#,
    );
}

#[test]
fn a_committed_absolute_path_leads_to_no_unit_and_its_file_stays_clean() {
    for format in super::same_as::formats() {
        let root = Sandbox::new();
        let script = "pwd >place; git add place; git commit -qm place";
        root.write("fixtures/f.sh", format!("{format}{script}"));
        holds_in_every_copy(
            &root,
            "git diff-files --exit-code; git show HEAD:place | cmp - place; test ! -e \"$(cat place)\"",
        );
    }
}

#[test]
fn a_copy_is_dirty_just_where_the_original_is() {
    for index in [
        "",
        "git update-index --index-version 4",
        "git update-index --split-index",
    ] {
        let root = Sandbox::new();
        root.write("fixtures/f/clean", "1\n")
            .write("fixtures/f/edited", "1\n")
            .write("fixtures/f/staged", "1\n");
        root.write("fixtures/f/gone", "1\n");
        root.write(
            "fixtures/f.sh",
            format!("echo 2 >edited; echo 2 >staged; git add staged; rm gone; {index}"),
        );
        holds_in_every_copy(
            &root,
            r#"test "$(git diff-files --name-only | xargs)" = "edited gone"
test "$(git diff-index --name-only HEAD | xargs)" = "edited gone staged""#,
        );
    }
}

#[test]
fn a_broken_fixture_fails_each_of_its_units_with_the_cause() {
    let root = Sandbox::new();
    root.write("fixtures/f.sh", "echo the cause >&2; false")
        .write("fixtures/g.bundle", "not a bundle");
    root.scenario(
        "a",
        "fixture = 'f'\nmatrix.N = [1, 2]\n[[step]]\nrun = 'true'",
    );
    root.scenario("b", "fixture = 'g'\n[[step]]\nrun = 'true'");
    let ran = root.json(&["run"]).exits(1);
    for name in ["a::1", "a::2"] {
        assert_eq!(ran.unit(name)["failure"]["output"]["head"], "the cause\n");
    }
    assert_eq!(ran.unit("b")["code"], "setup.failed");
}

/// It would detach, and change the fixture while samrun reads it. Git's trace shows each start.
#[test]
fn no_repository_of_a_fixture_starts_maintenance() {
    let root = Sandbox::new();
    root.write(
        "fixtures/f.sh",
        r#"export GIT_TRACE="$PWD/../trace"
git init -q --bare ../origin.git; git push -q ../origin.git main
git clone -q -b main ../origin.git ../clone; git -C ../clone commit -q --allow-empty -m more
git submodule -q add -b main ../origin.git inner"#,
    );
    holds_in_every_copy(
        &root,
        r#"export GIT_TRACE="$PWD/../trace"
git commit -qm top; git -C inner commit -q --allow-empty -m inner
git -C ../clone commit -q --allow-empty -m again; git -C ../clone push -q origin main
test $(grep -c 'built-in: git receive-pack' ../trace) = 2
if grep 'maintenance run' ../trace; then exit 1; fi
for dir in . inner ../clone ../origin.git; do test $(git -C $dir config --local gc.auto) = 0; done
test -z "$(ls -A "$HOME")""#,
    );
}

#[test]
fn a_fixture_keeps_the_maintenance_settings_that_it_makes() {
    let root = Sandbox::new();
    root.write(
        "fixtures/f.sh",
        "git config gc.auto 7; git clone -q -c gc.auto=8 . ../clone",
    );
    holds_in_every_copy(
        &root,
        "test $(git config gc.auto)$(git -C ../clone config gc.auto) = 78",
    );
}

/// It has left the command's process group and its output, as git's maintenance does. Each unit
/// waits until the daemon before it has tried to write twice more.
#[test]
fn a_daemon_that_a_unit_leaves_neither_reaches_nor_fails_the_next() {
    let root = Sandbox::new();
    root.scenario(
        "a",
        r#"matrix.N = [1, 2, 3, 4, 5, 6]
pass-env = ['OUTSIDE']
[[step]]
run = '''
if [ $N -gt 1 ]; then
  : >$OUTSIDE/tries-$((N - 1))
  until [ "$(wc -l <$OUTSIDE/tries-$((N - 1)))" -ge 2 ]; do sleep 0.01; done
fi
test -z "$(ls)"

set -m +e
while [ -d $OUTSIDE ] && [ ! -e $OUTSIDE/stop ]; do
  echo >"$PWD/from-$N-$((RANDOM % 50))" || sleep 0.01
  echo >>$OUTSIDE/tries-$N
done </dev/null >/dev/null 2>&1 &
'''"#,
    );
    let ran = root.run(&["run", "-j1"]);
    root.write("../stop", "");
    ran.exits(0).says("6 passed");
}
