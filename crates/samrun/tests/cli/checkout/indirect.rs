//! Inputs and effects that no look at a file's bytes shows.

#![cfg(target_os = "linux")]

use super::runs_again_after;
use crate::common::Sandbox;

#[test]
fn a_variable_of_the_job_counts_wherever_the_script_that_names_it_is() {
    let setup = r#"echo 'test -z "$CI_JOB_ID"' > ../check.sh
        echo 'BEGIN { exit ENVIRON["CI_JOB_ID"] != "" }' > ../check.awk"#;
    for line in [
        "samrun exec -- sh < ../check.sh",
        "samrun exec -- sh ../check.sh",
        "samrun exec -- sh -c '. ../check.sh'",
        "samrun exec -- awk -f ../check.awk",
        r#"CHECK=$(cat ../check.sh) samrun exec -- sh -c 'eval "$CHECK"'"#,
    ] {
        runs_again_after(setup, line, "export CI_JOB_ID=v1");
    }
}

#[test]
fn the_branch_counts_for_any_code_that_could_read_it() {
    let setup = r#"mkdir node_modules; echo 'env.GITHUB_REF_NAME' > node_modules/a.js
        echo 'environ["GITHUB_" + key]' > composed.py
        { head -c 262201 /dev/zero; echo falseGITHUB_REF_NAMEtrue; } > ../program"#;
    for line in [
        "samrun exec -- cksum node_modules/a.js",
        "samrun exec -- cksum composed.py",
        "samrun exec -- cksum ../program",
        "samrun exec -- sh -c 'env | grep -c REF || true'",
    ] {
        runs_again_after(setup, line, "export GITHUB_REF_NAME=next");
    }
}

#[test]
fn a_new_job_resumes_though_a_dependency_names_its_id() {
    let repo = Sandbox::repo();
    repo.sh("mkdir node_modules; echo 'env.GITHUB_RUN_ID' > node_modules/a.js");
    let line = "samrun exec -- cksum node_modules/a.js";
    repo.sh(&format!("GITHUB_RUN_ID=1 GITHUB_SHA=a {line}"));
    repo.try_sh(&format!("GITHUB_RUN_ID=2 GITHUB_SHA=b {line}"))
        .says("samrun: resumed");
}

#[test]
fn a_variable_of_the_job_counts_for_a_shell_script_among_the_dependencies() {
    runs_again_after(
        r#"mkdir vendor; echo 'test -z "$GITHUB_RUN_ID"' > vendor/check.sh"#,
        "samrun exec -- sh vendor/check.sh",
        "export GITHUB_RUN_ID=2",
    );
}

#[test]
fn a_tag_a_secret_and_a_limit_count() {
    let line = "KEY=${KEY:-hunter2} samrun exec --secret-env KEY -- true";
    for change in ["export CI_COMMIT_TAG=v1", "KEY=rotated", "ulimit -n 200"] {
        runs_again_after("", line, change);
    }

    let repo = Sandbox::repo();
    let line = "samrun exec --secret-env KEY --unaffected-by-env KEY -- true";
    repo.try_sh(&format!("KEY=hunter2 {line}; KEY=rotated {line}"))
        .says("samrun: resumed");
}

#[test]
fn a_clone_under_another_name_runs_what_depends_on_the_name() {
    for script in [
        r#"test -n "$(basename "$(pwd)")""#,
        r#"test -n "${PWD##*/}""#,
        r#"pwd | sed "s,.*/,,""#,
        r#"echo "$(pwd).log""#,
        r#"pwd | sed "s,.*/,,; s,$,_db,""#,
    ] {
        let line = format!("samrun exec -- sh -c '{script}'");
        runs_again_after("", &line, "cp -a . ../other; cd ../other");
    }
    runs_again_after(
        "",
        r#"samrun exec -- echo "$OUTSIDE/my prøject""#,
        "cp -a . ../other; cd ../other",
    );
}

#[test]
fn what_only_the_index_knows_counts() {
    let settle = "touch -t 202001010000 README.md; git status";
    for line in [
        "samrun exec -- sh -c 'git diff-index --quiet HEAD || true'",
        "samrun exec -- git update-index --refresh",
    ] {
        runs_again_after(settle, line, "touch -t 202101010000 README.md");
    }
    runs_again_after(
        ": > empty; git add -N empty",
        "samrun exec -- git status --porcelain",
        "git add empty",
    );
}

#[test]
fn a_step_file_that_was_written_from_nothing_is_replaced_again() {
    let repo = Sandbox::repo();
    let line = "GITHUB_OUTPUT=$OUTSIDE/step samrun exec -- sh -c 'echo a=1 > $GITHUB_OUTPUT'";
    repo.try_sh(&format!(": > ../step; {line}; echo b=2 > ../step; {line}"))
        .says("samrun: resumed");
    assert_eq!(repo.read("../step"), "a=1\n");
}

#[test]
fn a_folder_keeps_its_special_mode() {
    let repo = Sandbox::repo();
    repo.sh("chmod g+s .");
    let line = "samrun exec -- sh -c 'mkdir inherits; mkdir -m 1777 shared'
        stat -c %a inherits shared; rmdir inherits shared";

    let modes = repo.sh(line);
    let again = repo.try_sh(line).says("samrun: resumed");
    assert_eq!(again.stdout.trim_end(), modes);
    assert!(modes.starts_with("2755"), "{modes}");

    runs_again_after("mkdir -m 1777 d", "samrun exec -- test -k d", "chmod -t d");
}

/// The copy of find stands in for gofmt.
#[test]
fn a_tool_that_walks_through_the_git_directory_is_resumed_at_another_commit() {
    let line = "samrun exec -- ../gofmt . -name '*.go'";
    Sandbox::repo()
        .try_sh(&format!(
            "cp $(command -v find) ../gofmt; {line}
            git commit -qm empty --allow-empty; git tag new; {line}"
        ))
        .says("samrun: resumed");
}

#[test]
fn a_hard_link_is_not_restored_as_a_copy() {
    let repo = Sandbox::repo();
    for _ in 0..2 {
        repo.sh("samrun exec -- ln README.md link; test link -ef README.md; rm link");
    }
}

#[test]
fn a_launcher_outside_that_names_the_terminal_does_not_make_it_count() {
    let repo = Sandbox::repo();
    repo.sh(r#"echo ': "$TERM"' > ../tool; TERM=vt100 samrun exec -- sh ../tool"#);
    repo.try_sh("TERM=xterm samrun exec -- sh ../tool")
        .says("samrun: resumed");
}

/// The copy of cat stands in for pytest.
#[test]
fn the_last_failures_count_wherever_the_flag_for_them_is() {
    let setup =
        "cp $(command -v cat) ../python3; mkdir .pytest_cache; touch .pytest_cache/lastfailed
        echo 'addopts = \"--lf\"' > pyproject.toml";
    for line in [
        "samrun exec -- ../python3 .pytest_cache/lastfailed pyproject.toml",
        "PYTEST_ADDOPTS='-q --lf' samrun exec -- ../python3 .pytest_cache/lastfailed",
    ] {
        runs_again_after(setup, line, "echo test_a > .pytest_cache/lastfailed");
    }
}

#[test]
fn a_setting_or_an_object_that_git_is_asked_for_counts() {
    runs_again_after(
        "git config http.sslVerify true",
        "samrun exec -- git config http.sslVerify",
        "git config http.sslVerify false",
    );
    runs_again_after(
        "git remote add origin ../a",
        "samrun exec -- git remote get-url origin",
        "git config url.../b.insteadOf ../a",
    );
    runs_again_after(
        "printf '[core]\\nabbrev = 20\\n' > ../more",
        "samrun exec -- git rev-parse --short HEAD",
        "git config includeIf.gitdir:/.path $OUTSIDE/more",
    );
    runs_again_after(
        "",
        "samrun exec -- git fsck",
        "echo loose | git hash-object -w --stdin",
    );
    runs_again_after(
        "git commit-tree -m loose 'HEAD^{tree}' > ../id",
        "samrun exec -- git cat-file -e $(cat ../id)",
        "git prune",
    );
}

/// The copy of bash stands in for the tool that owns the cache.
#[test]
fn an_output_that_looks_like_a_cache_is_there_afterwards() {
    for (tool, arguments, file) in [
        ("python3", "", "lib/a-1.dist-info/RECORD"),
        ("python3", "-m compileall", "__pycache__/a.pyc"),
        ("node", "", "../tmp/jest-results.json"),
        ("node", "", "node_modules/.cache/generated/a.js"),
        ("python3", "", "../home/.cache/models/a"),
    ] {
        let repo = Sandbox::repo();
        repo.sh(&format!(
            r#"cp "$BASH" ../{tool}; mkdir -p $(dirname {file})
            for run in 1 2; do
                rm -f {file}
                samrun exec -- ../{tool} -c 'echo made > {file}' {arguments}
            done"#
        ));
        assert_eq!(repo.read(file), "made\n");
    }
}

/// The copy of bash stands in for tsc, whose launcher names no cache.
#[test]
fn what_an_incremental_build_knows_is_restored_with_its_outputs() {
    let repo = Sandbox::repo();
    repo.sh(r#"cp "$BASH" ../node; cp $(command -v mkdir) ../node-mkdir; mkdir node_modules
        echo '../node-mkdir node_modules/.cache; echo a > node_modules/.cache/a.tsbuildinfo' > ../tsc
        samrun exec -- ../node ../tsc; rm -r node_modules/.cache"#);

    repo.try_sh("samrun exec -- ../node ../tsc")
        .says("samrun: resumed");
    assert_eq!(repo.read("node_modules/.cache/a.tsbuildinfo"), "a\n");
}

#[test]
fn a_write_to_a_kernel_setting_saves_no_pass() {
    for setting in ["/proc/sys/no-such-setting", "/sys/no-such-setting"] {
        let line = format!("samrun exec -- sh -c 'echo 1 > {setting} || true'");
        Sandbox::repo()
            .try_sh(&line)
            .exits(0)
            .says("no pass is saved")
            .says(&format!("it wrote to {setting}"));
    }
}

#[test]
fn a_secret_that_looks_like_an_object_id_is_not_stored() {
    let line = "export KEY=5d41402abc4b2a76b9719d911017c592
        samrun exec --secret-env KEY -- sh -c '! git grep $KEY'";
    let ran = Sandbox::repo().try_sh(line);
    ran.exits(0).says("contains a secret");
}

#[test]
fn what_a_resume_could_not_repeat_saves_no_pass() {
    for (script, reason) in [
        ("stat -f -c %a .", "stat asked what the machine"),
        ("kill -0 $OTHER", "which it did not start"),
        ("../pgrep server", "pgrep asked what the machine"),
        ("../pgrep server 123", "pgrep asked what the machine"),
        ("df .", "df asked what the machine"),
        ("cat /proc/$SIBLING/stat", "cat asked what the machine"),
        ("find server -mtime +7", "it asked find how old a file is"),
        ("stat -c %Y server", "it asked stat how old a file is"),
    ] {
        let line = format!(
            r#"cp "$BASH" ../pgrep; touch server; sleep 600 > /dev/null 2>&1 &
            OTHER=$$ SIBLING=$! samrun exec -- sh -c '{script}' || true; kill $!"#
        );
        let ran = Sandbox::repo().try_sh(&line);
        ran.says("no pass is saved").says(reason);
    }
}

#[test]
fn the_jobs_event_counts_unless_only_a_package_manager_read_it() {
    for (reader, is_resumed) in [
        ("pnpm.cjs", true),
        ("yarn-4.1.0.cjs", true),
        ("check.js", false),
    ] {
        let ran = Sandbox::repo().try_sh(&format!(
            r#"export GITHUB_EVENT_PATH=$(dirname "$PWD")/event.json
            echo 'read event < ../event.json' > ../{reader}
            for job in 1 2; do
                echo $job > ../event.json
                samrun exec -- bash ../{reader}
            done"#
        ));
        let said = ran.exits(0).transcript();
        assert_eq!(said.contains("resumed"), is_resumed, "{reader}: {said}");
    }
}

#[test]
fn the_files_that_github_names_anew_in_each_step_do_not_stop_a_resume() {
    let sandbox = Sandbox::repo();
    let step = |id: &str| {
        let line = format!(
            "for name in ARTIFACTS ARTIFACTS_LIST ENV OUTPUT PATH STATE; do
               export GITHUB_$name=$OUTSIDE/$name-{id}; touch \"$OUTSIDE/$name-{id}\"
             done
             samrun exec -- cat README.md"
        );
        sandbox.try_sh(&line)
    };

    step("first").exits(0);
    step("second").exits(0).says("resumed");
}

#[test]
fn a_builds_number_counts_if_a_dependency_names_it_and_an_output_shows_it() {
    let setup = "mkdir node_modules; echo env.BUILD_NUMBER > node_modules/stamp.js";
    let line = |script: &str| {
        format!(
            "BUILD_NUMBER=${{N:-41}} samrun exec -- sh -c 'cksum node_modules/* > /dev/null; {script}'"
        )
    };
    for script in ["echo 1.0.41", "echo 1.0.dev41 > VERSION"] {
        runs_again_after(setup, &line(script), "N=42");
    }

    for (code, script) in [("env.BUILD_NUMBER", "echo 410"), ("env.OTHER", "echo 41")] {
        let repo = Sandbox::repo();
        repo.write("node_modules/stamp.js", code).sh(&line(script));
        repo.try_sh(&format!("N=42; {}", line(script)))
            .says("samrun: resumed");
    }
}

#[test]
fn the_terminal_counts_for_tput() {
    runs_again_after(
        r#"cp "$BASH" ../tput"#,
        "TERM=${KIND:-xterm} samrun exec -- ../tput -c :",
        "KIND=dumb",
    );
}

#[test]
fn a_file_of_gits_counts_as_what_was_really_read() {
    runs_again_after(
        "",
        "samrun exec -- cat .git/refs/heads/main",
        "git pack-refs --all",
    );
    runs_again_after(
        "git worktree add -q ../linked; echo more >> README.md",
        r#"main=$PWD; cd ../linked; samrun exec -- git -C "$main" diff --cached --quiet"#,
        "git add README.md",
    );
}

#[test]
fn a_failure_says_when_the_command_came_upon_samruns_own_files() {
    let hint = "came upon samrun's own files in _build/";
    for script in [
        "for folder in */; do test -f $folder/Makefile; done",
        "mkdir _build",
        "grep -r FIXME . > /dev/null; false",
    ] {
        let ran = Sandbox::repo().run(&["exec", "--", "sh", "-c", script]);
        ran.exits(1).says(hint);
    }

    let ran = Sandbox::repo().run(&[
        "exec",
        "--",
        "sh",
        "-c",
        "find . > /dev/null; git status; false",
    ]);
    assert!(!ran.exits(1).stderr.contains(hint));
}
