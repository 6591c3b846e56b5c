//! What an observed command's pass rests on, and what it does not.

use super::{exec, status, why};
use crate::common::Sandbox;

const NAME: [&str; 2] = ["--name", "gate"];

/// Each row is a script, a change, and the line of `checkpoint why` for it. With none, it is resumed.
fn check(setup: &str, flags: &[&str], rows: &[(&str, &str, &str)]) {
    for (script, change, expected) in rows {
        let repo = Sandbox::repo();
        repo.sh(setup);
        let run = || exec(&repo, &[&NAME, flags].concat(), script);
        let first = run().exits(0);
        assert!(first.events("warning").is_empty(), "{script}: {first:?}");

        repo.sh(change);
        let lines = why(&repo, "gate");
        let is_explained = lines.iter().any(|line| line.ends_with(expected));
        assert!(
            is_explained || expected.is_empty(),
            "{script}; {change}: {lines:?}"
        );
        assert_eq!(
            lines.is_empty(),
            expected.is_empty(),
            "{script}; {change}: {lines:?}"
        );
        assert_eq!(
            status(&run()) == "resumed",
            expected.is_empty(),
            "{script}; {change}"
        );
    }
}

#[test]
fn what_it_looked_at_counts_and_nothing_else_does() {
    let setup = r#"echo .env > .gitignore; mkdir src _build ../bin; ln -s a link
        for f in a b .env src/x _build/x ../far; do echo one > $f; done
        printf '#!/bin/sh\n' > ../bin/tool; chmod +x ../bin/tool; git add .; git commit -qm more"#;
    check(
        setup,
        &[],
        &[
            (
                "cat a",
                "echo two > b; touch new a; git add .; git commit -qm other",
                "",
            ),
            (
                "cat a",
                "cp -p a ../old; echo two > a; touch -r ../old a",
                "files: a changed",
            ),
            ("cat .env", "echo two > .env", "files: .env changed"),
            (
                "cat _build/x",
                "echo two > _build/x",
                "files: _build/x changed",
            ),
            ("cat ../far", "echo two > ../far", "/far changed"),
            ("cat link", "ln -sfn b link", "files: link changed"),
            ("test -s a", ": > a", "files: a changed"),
            ("test -r a", "chmod 600 a", "files: a changed"),
            (
                "test ! -e no/such",
                "mkdir no; touch no/such",
                "files: no/such added",
            ),
            ("ls src", "touch src/y", "files: src/y added"),
            ("ls src", "echo two > src/x", ""),
            (
                "../bin/tool",
                "echo false >> ../bin/tool",
                "/bin/tool changed",
            ),
            (
                "PATH=src:../bin; tool",
                "cp ../bin/tool src",
                "files: src/tool added",
            ),
            ("echo x > no/file || true", "mkdir no", "files: no added"),
            ("cat /proc/uptime /dev/null; rm $(mktemp)", "true", ""),
            ("read system < /proc/sys/kernel/ostype", "true", ""),
            (
                "grep -q cpu /proc/stat",
                "true",
                "files: /proc/stat changed",
            ),
            (
                "test a -nt b || true",
                "touch -d 2001-01-01 a b; touch -d 2002-01-01 a",
                " changed",
            ),
        ],
    );
}

#[test]
fn a_folder_that_is_known_by_its_stamp_is_listed_again_when_it_changes() {
    let repo = Sandbox::repo();
    repo.sh("mkdir src; touch src/a");
    let run = || status(&exec(&repo, &NAME, "ls src"));
    assert_eq!([run(), run(), run()], ["passed", "resumed", "resumed"]);

    repo.sh("touch -r src ../then; mv src/a src/b; touch -r ../then src");
    assert_eq!(run(), "passed");
}

#[test]
fn the_flags_leave_out_what_they_name() {
    let setup = "mkdir docs target; echo one | tee a docs/a docs/api target/old";
    let flags = [
        "--scratch",
        "target",
        "--unaffected-by",
        "docs",
        "--unaffected-by",
        "!api",
    ];
    let script = "ls . docs; cat a docs/a docs/api target/old; echo new > target/new";
    check(
        setup,
        &flags,
        &[
            (script, "rm -r target; echo two > docs/a; touch docs/b", ""),
            (script, "echo two > docs/api", "files: docs/api changed"),
        ],
    );
}

#[test]
fn git_counts_by_what_it_means() {
    let repack = "git gc -q; touch README.md; git status; git config http.extraheader 'a: token'";
    check(
        "git tag -a v1 -m v1",
        &[],
        &[
            ("git status --porcelain; git log; git describe", repack, ""),
            (
                "git diff --quiet",
                "git remote add origin ../x; git branch other",
                "",
            ),
            (
                "git rev-parse HEAD",
                "git commit -qm empty --allow-empty",
                "git: refs/heads/main changed",
            ),
            ("git describe", "git gc -q; git tag -d v1", " changed"),
            (
                "git ls-files",
                "touch new; git add new",
                "git: the index changed",
            ),
            (
                "git branch -r",
                "git update-ref refs/remotes/o/x HEAD",
                " changed",
            ),
            (
                "git remote",
                "git remote add origin ../x",
                "git: config changed",
            ),
        ],
    );
}

#[test]
fn a_variable_counts_unless_it_only_describes_the_job() {
    let repo = Sandbox::repo();
    repo.write("names.sh", "test -n \"${GITHUB_SHA}x\"");
    let resumes = |first: &str, second: &str, line: &str| {
        repo.sh(&format!(
            "rm -rf _build; {first} samrun exec --name gate {line}"
        ));
        let again = repo.try_sh(&format!(
            "{second} samrun --format json exec --name gate {line}"
        ));
        status(&again) == "resumed"
    };

    let (one, other) = ("GITHUB_SHA=aaaa1111", "GITHUB_SHA=bbbb2222");
    assert!(resumes(one, other, "-- cat README.md"));
    assert!(resumes(one, one, "-- sh names.sh"));
    assert!(!resumes(one, other, "-- sh names.sh"));
    assert!(!resumes("", other, "-- sh names.sh"));
    assert!(!resumes(
        one,
        other,
        "-- sh -c 'env | grep HUB_SH | cut -d= -f2'"
    ));
    assert!(!resumes(one, other, "--pass-env GITHUB_SHA -- true"));
    assert!(resumes(
        "NOISE_A=1",
        "NOISE_B=2",
        "--unaffected-by-env 'NOISE_*' -- true"
    ));
    assert!(!resumes(
        "BACKEND=sqlite",
        "BACKEND=postgres",
        "--pass-env BACKEND -- true"
    ));

    repo.try_sh("BACKEND=mysql samrun checkpoint why gate")
        .says("  environment: BACKEND changed\n");
    repo.try_sh("grep -r postgres _build").exits(1);
}

#[test]
fn a_clone_elsewhere_resumes_unless_a_path_means_another_file_there() {
    let repo = Sandbox::repo();
    repo.sh(
        r#"mkdir -p ../a ../b/c; git clone -q . ../a/r; git clone -q . ../b/c/r
        echo one > ../a/near; echo two > ../b/c/near
        for r in ../a/r ../b/c/r; do (cd $r; pwd > installed); done"#,
    );
    let in_clone = |script: &str| {
        let exec = format!("samrun exec -- sh -c '{script}'");
        repo.sh(&format!(
            "cd ../a/r; {exec}; rm -rf ../../b/c/r/_build; cp -R _build ../../b/c/r"
        ));
        let ran = repo.try_sh(&format!("cd ../b/c/r; {exec}")).exits(0);
        (
            ran.stdout.trim_end().to_owned(),
            ran.stderr.contains("resumed"),
        )
    };

    let top = repo.outside("b/c/r").display().to_string();
    assert_eq!(
        in_clone("git diff --quiet; cat installed"),
        (top.clone(), true)
    );
    assert_eq!(in_clone("cat ../near"), ("two".into(), false));
    assert!(!in_clone("pwd > where").1);
    assert_eq!(repo.read("../b/c/r/where").trim_end(), top);
}

#[test]
fn a_tools_own_cache_is_no_input_but_only_for_that_tool() {
    let setup =
        "mkdir __pycache__; echo one | tee a __pycache__/a.pyc; cp $(command -v cat) ../python3
        cp $(command -v grep) ../linter; cp ../python3 ../node; mkdir -p node_modules/.cache .pytest_cache
        touch .pytest_cache/{lastfailed,.gitignore} node_modules/.cache/a.tsbuildinfo
        cp $(command -v tee) ../caching; mkdir ~/.cache; echo ~/.cache/x > ../place";
    check(
        setup,
        &[],
        &[
            ("../python3 a __pycache__/a.pyc", "rm -r __pycache__", ""),
            ("../linter -r --include=a one", "rm -r __pycache__", ""),
            (
                "../linter -c x .pytest_cache/.gitignore || :",
                "rm -r .pytest_cache",
                "",
            ),
            (
                "! grep -r --exclude-dir=_build --exclude-dir=.git two",
                "echo two > .eslintcache",
                ".eslintcache added",
            ),
            (
                "git status --porcelain",
                "touch .eslintcache",
                ".eslintcache added",
            ),
            (
                "../python3 .pytest_cache/lastfailed",
                "rm .pytest_cache/*",
                "",
            ),
            (
                "../python3 -- .pytest_cache/lastfailed --lf || :",
                "rm .pytest_cache/*",
                "lastfailed removed",
            ),
            (
                "../node node_modules/.cache/a.tsbuildinfo",
                "rm node_modules/.cache/*",
                "a.tsbuildinfo removed",
            ),
            (
                "mkdir -p ~/.cache/app; cp a ~/.cache/app/a",
                "rm -r ~/.cache/app",
                "/app/a removed",
            ),
            (
                "test -d __pycache__",
                "rm -r __pycache__",
                "__pycache__ removed",
            ),
            (
                "cat __pycache__/a.pyc",
                "echo two > __pycache__/a.pyc",
                "a.pyc changed",
            ),
            ("echo x | ../caching $(cat ../place)", "rm ~/.cache/*", ""),
            ("mkdir -p ~/.config", "rmdir ~/.config", "/.config removed"),
            (
                "for file in *; do :; done",
                "rm -r __pycache__",
                "__pycache__ removed",
            ),
            // The shell asks about its folder, and only the tool lists it.
            (
                "test -d .; ../linter -r --include=a one",
                "rm -r __pycache__",
                "",
            ),
            (
                "mkdir -p ~/.cache/app; echo x > ~/.cache/app/x",
                "rm ~/.cache/app/x",
                "/app/x removed",
            ),
            (
                "rm -rf .mypy_cache",
                "mkdir .mypy_cache",
                ".mypy_cache added",
            ),
            (
                "rm -rf ~/.npm/_cacache",
                "mkdir -p ~/.npm/_cacache",
                " added",
            ),
            (
                "! git grep --untracked two",
                "echo two > .eslintcache",
                ".eslintcache added",
            ),
        ],
    );
}
