//! The times of files as inputs.

#![cfg(target_os = "linux")]

use super::runs_again_after;
use crate::common::Sandbox;

#[test]
fn times_count_for_a_script_or_a_copy_that_compares_them() {
    let setup = "echo new | tee source > ../source; echo old > built; mkdir ../folder
        touch -t 202001010000 source ../source ../folder; touch -t 202101010000 built
        echo 'if [ source -nt built ]; then exit 1; fi' > check.sh";
    for (line, change) in [
        ("samrun exec -- bash check.sh", "touch source"),
        ("samrun exec -- cp -u source built", "touch source"),
        ("samrun exec -- ls -t source built", "touch source"),
        ("samrun exec -- test built -nt ../source", "touch ../source"),
        ("samrun exec -- test built -nt ../folder", "touch ../folder"),
    ] {
        runs_again_after(setup, line, change);
    }
}

/// The copy of bash stands in for make.
#[test]
fn times_count_for_a_folder_and_a_committed_target_but_not_between_sources() {
    let setup = r#"cp "$BASH" ../make; mkdir src deps; touch src/a a.in b.in gen a.pb.go
        printf 'A := b\nb.in:\ngen: a.in\n%%.pb.go: %%.in\n' > Makefile
        echo 'a.in: this is no rule' > a.in; git add .
        touch -t 202001010000 src ?.in; touch -t 202001010001 gen a.pb.go deps"#;
    let line = |files: &str| {
        let script =
            format!("read rule < Makefile; : < a.in; for file in {files}; do test -e $file; done");
        format!("samrun exec -- ../make -c '{script}'")
    };
    for (target, source) in [
        ("gen", "a.in"),
        ("a.pb.go", "a.in"),
        ("deps", "a.in"),
        ("gen", "src"),
    ] {
        runs_again_after(
            setup,
            &line(&format!("{target} {source}")),
            &format!("touch -t 202001010002 {source}"),
        );
    }

    let (repo, line) = (Sandbox::repo(), line("a.in b.in src"));
    repo.sh(&format!("{setup}\n{line}; touch -t 202001010002 a.in src"));
    repo.try_sh(&line).says("samrun: resumed");
}

#[test]
fn a_target_that_a_variable_names_counts_in_another_clone() {
    let setup = r#"cp "$BASH" ../make; printf 'OUT = gen\n$(OUT): a.in\n' > Makefile
        touch -t 202001010000 a.in; touch -t 202001010001 gen; git add ."#;
    runs_again_after(
        setup,
        "samrun exec -- ../make -c 'read rule < Makefile; test -e gen; test -e a.in'",
        "cp -a . ../other; cd ../other; touch a.in",
    );
}

#[test]
fn a_time_that_is_printed_or_archived_counts_in_any_clone() {
    for command in [
        "date -r README.md",
        "ls -l README.md",
        "stat README.md",
        "sh -c 'tar zcf - README.md | cksum'",
        "sh -c 'touch -r README.md copy; ls -l copy; rm copy'",
        "sh -c 'cp -p README.md copy; tar cf out.tar copy; rm copy'",
    ] {
        runs_again_after(
            "touch out.tar",
            &format!("samrun exec -- {command}"),
            "touch -t 202001010000 README.md",
        );
    }
}

/// The copy of bash stands in for a tool that samrun does not know.
#[test]
fn a_source_that_a_tool_passed_over_may_not_become_newer() {
    let setup =
        r#"cp "$BASH" ../tool; touch -t 202001010000 README.md; touch -t 202101010000 built"#;
    let passes_over = "samrun exec -- ../tool -c 'test -e README.md; test -e built'";
    let elsewhere = "cp -a . ../other; cd ../other; touch";
    runs_again_after(setup, passes_over, "touch -t 202002020000 README.md");
    runs_again_after(setup, passes_over, &format!("{elsewhere} README.md"));

    let reads = "samrun exec -- ../tool -c 'test -e README.md; : < README.md; test -e built'";
    for (line, change) in [
        (reads, "touch README.md".to_owned()),
        (passes_over, format!("{elsewhere} README.md built")),
    ] {
        let repo = Sandbox::repo();
        repo.sh(&format!("{setup}; {line}"));
        repo.try_sh(&format!("{change}; {line}"))
            .says("samrun: resumed");
    }
}

#[test]
fn times_count_for_code_that_asks_for_them() {
    let setup = r#"cp "$BASH" ../python3; echo 'os.path.getmtime(name)' > stale.py
        mkdir node_modules; touch -t 202001010000 source node_modules/stamp ../far
        touch -t 202101010000 built"#;
    let script = "for file in stale.py source built node_modules/stamp ../far; do
        test -e $file; : < $file; done";
    for change in [
        "touch -t 202001020000 source",
        "touch node_modules/stamp",
        "touch ../far",
        "cp -a . ../other; cd ../other; touch source",
    ] {
        let line = format!("samrun exec -- ../python3 -c '{script}'");
        runs_again_after(setup, &line, change);
    }
}

#[test]
fn a_word_about_times_does_not_tie_a_pass_to_a_comment_an_output_or_the_git_directory() {
    for (code, script, change) in [
        ("# mtime", ": < README.md", "touch README.md"),
        ("mtime", "test -e .git", "git tag new; git pack-refs --all"),
        ("mtime", "test -e app; echo same > app", "true"),
    ] {
        let repo = Sandbox::repo();
        repo.write("code.py", code).write("app", "same\n");
        let line = format!("samrun exec -- ../python3 -c ': < code.py; {script}'");
        repo.sh(&format!(
            r#"cp "$BASH" ../python3; touch -t 202001010000 code.py ../python3; {line}"#
        ));
        repo.try_sh(&format!("{change}; {line}"))
            .says("samrun: resumed");
    }
}

#[test]
fn a_folder_that_was_touched_is_touched_again() {
    let line = "touch -t 202001010000 deps; samrun exec -- touch deps; test ! deps -ot README.md";
    let repo = Sandbox::repo();
    repo.sh(&format!("mkdir deps; {line}"));
    repo.try_sh(line).exits(0).says("samrun: resumed");
}

#[test]
fn restored_files_are_in_the_order_in_which_they_were_written() {
    let line = "samrun exec -- sh -c 'for n in 1 2 3; do sleep 0.02; touch out$((4 - n)); done'
        test out1 -nt out2; test out2 -nt out3; rm out?";
    let repo = Sandbox::repo();
    repo.sh(line);
    repo.try_sh(line).exits(0).says("samrun: resumed");
}

#[test]
fn a_restored_file_has_the_time_that_the_command_would_give_it() {
    let setup = "rm -f out copy; echo same > out; echo source > source
        touch -t 202101010000 ../fixed; touch -t $time out source ../old";
    for (command, file, like) in [
        ("chmod +x out", "out", "../old"),
        ("cp -p source copy", "copy", "../old"),
        ("touch -t 202101010000 out", "out", "../fixed"),
    ] {
        let repo = Sandbox::repo();
        let line = format!(
            "{setup}; samrun exec -- {command}; test ! {file} -nt {like}; test ! {file} -ot {like}"
        );
        repo.sh(&format!("time=202001010000; {line}"));
        repo.try_sh(&format!("time=202002020000; {line}"))
            .exits(0)
            .says("samrun: resumed");
    }
}

/// The copy of bash stands in for make.
#[test]
fn the_times_of_gits_files_count_for_make() {
    for file in [".git/index", ".git/refs/heads/main"] {
        runs_again_after(
            &format!(
                r#"cp "$BASH" ../make; touch -t 202001010000 {file}; touch -t 202101010000 version"#
            ),
            &format!("samrun exec -- ../make -c 'test -e version; test -e {file}'"),
            &format!("touch {file}"),
        );
    }
}
