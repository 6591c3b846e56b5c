use samrun_doc::Command;

use crate::{listed, shell, vars};

/// The verbs of the commands for which `flag` holds.
fn verbs(code: &str, flag: fn(&Command) -> bool) -> String {
    let snippet = shell(code);
    assert_eq!(snippet.problem, None, "{code}");
    snippet
        .commands
        .into_iter()
        .filter(flag)
        .filter_map(|command| command.verb)
        .collect()
}

#[test]
fn a_command_has_its_line_text_words_and_verb() {
    let snippet = shell("x=$(\n  A=1 \\git -C d -c k=v --no-pager \\\n    log 'a b' 2>&1 # c\n)");
    let command = &snippet.commands[0];
    assert_eq!(command.line, 3);
    assert_eq!(command.text, "git -C d -c k=v --no-pager log 'a b' 2>&1");
    assert_eq!(
        command.words,
        ["git", "-C", "d", "-c", "k=v", "--no-pager", "log", "'a b'"]
    );
    assert_eq!(command.verb.as_deref(), Some("log"));
}

#[test]
fn git_is_told_from_its_name() {
    assert_eq!(
        verbs(
            "sudo -u git git a; /usr/bin/git b; xargs -0n 1 git c",
            |_| true
        ),
        "abc"
    );
    let names = "command -v git; echo git a '$(git b)'; which git # git c\ncat <<'E'\n$(git d)\nE";
    assert!(shell(names).commands.is_empty());
}

#[test]
fn a_tested_status() {
    for (code, tested) in [
        (
            "if git a; git b; then git c; elif git d; then git e; else git f; fi",
            "abd",
        ),
        (
            "while git a; do git b; done; until git c; do git d; done",
            "ac",
        ),
        ("git a && git b || git c; git d", "ab"),
        ("git a | git b && git c | git d", "ab"),
        ("! git a | git b; ! { git c; } && git d", "abc"),
        ("git a; git b\n# c\nif [ $? = 0 ]; then git c; fi", "b"),
        ("x=$(git a)\nrc=$?\ngit b; echo '$?'", "a"),
        ("[ -n \"$(git a)\" ] || (git b)", "a"),
        ("git a\ncase $? in 0) git b;; esac", "a"),
        ("f() { git a; }; g() { git b; }; f || g", "a"),
    ] {
        assert_eq!(verbs(code, |command| command.tested), tested, "{code}");
    }
}

#[test]
fn a_captured_output() {
    for (code, captured) in [
        ("x=$(git a) y=`git b`; cat <(git c); git d", "abc"),
        ("git a | git b | git c; git d && git e | cat", "abe"),
        (
            "git a >f; git b >/dev/null; git c 2>f; git d >&2; git e &>>f",
            "ae",
        ),
        ("git a && git b >f", "b"),
        ("x=$(git a >/dev/null 2>&1)", ""),
        (
            "{ git a; } >f; for x in y; do git b; done | cat; (git c)",
            "ab",
        ),
        ("f() { git a; }; g() { f; }; h() { git b; }; x=$(g); h", "a"),
    ] {
        assert_eq!(verbs(code, |command| command.captured), captured, "{code}");
    }
}

#[test]
fn a_broken_block_is_reported_and_still_listed() {
    for broken in [
        "echo 'a",
        "if true; then",
        "fi",
        "cat <<E",
        "x=$(",
        "echo (a)",
        "a >",
        "a ;;",
        "{ }",
        "a && )",
        "f() a",
    ] {
        let code = format!("git a\n{broken}\ngit b");
        assert!(shell(&code).problem.is_some(), "{broken}");
        assert_eq!(
            listed(&format!("```sh\n{code}\n```")),
            ["2 git a", "4 git b"],
            "{broken}"
        );
    }
    assert_eq!(shell("git a\necho 'a").problem.unwrap().line, 3);
    assert_eq!(listed("```sh\n$ echo 'a\n$ git b\n```"), ["3 git b"]);
}

#[test]
fn one_command_renders_with_what_is_nested_in_it() {
    let snippet = shell("git a <x>\nif A=1 git b $(git c) <<E; then :; fi\n$(git d)\nE\ngit e");
    let rendered = snippet.render(Some(1), &vars(&[]), Some(10)).unwrap();
    let script =
        "A=1 SAMRUN_SITE=11 git b $(SAMRUN_SITE=12 git c) <<E\n$(SAMRUN_SITE=13 git d)\nE\n";
    assert_eq!(rendered.script, script);
    assert_eq!(rendered.lines, [3, 4, 5]);
}

#[test]
fn lines_follow_a_value_with_newlines() {
    let snippet = shell("git a '<m>'\nfalse\necho $?");
    let rendered = snippet.render(None, &vars(&[("m", "1\n2")]), None).unwrap();
    assert_eq!(rendered.lines, [2, 2, 3, 4]);
    assert_eq!(rendered.status_read, [3]);
}

#[test]
fn simple_commands_have_their_surroundings() {
    let snippet = shell("A=1 cat <<-E 2>x | sudo git a $(b)\n\tbody\nE\nc || d; (e)\nf");
    let commands = snippet.simple_commands();
    let flags: Vec<_> = commands
        .iter()
        .map(|c| (&*c.words[0], c.git, c.piped, c.nested))
        .collect();
    let expected = [
        ("cat", None, false, false),
        ("sudo", Some(0), true, false),
        ("b", None, false, true),
        ("c", None, false, false),
        ("d", None, false, true),
        ("e", None, false, true),
        ("f", None, false, false),
    ];
    assert_eq!(flags, expected);

    let cat = &commands[0];
    assert_eq!(cat.assignments, ["A=1"]);
    assert_eq!(cat.redirections[1], ("2>".into(), "x".into()));
    assert_eq!(cat.heredoc.as_deref(), Some("body\n"));
}

#[test]
fn skipped_lines_need_no_values_and_move_no_site() {
    let snippet = shell("nano <file> &&\n  git a\nfor f in x; do\n  nano $f\ndone\ngit b");
    let rendered = snippet
        .render_skipping(&["nano", "vim"], &vars(&[]), Some(0))
        .unwrap();
    assert_eq!(
        rendered.script,
        "for f in x; do\n  :\ndone\nSAMRUN_SITE=1 git b\n"
    );
    assert_eq!(rendered.lines, [4, 5, 6, 7]);
    assert_eq!(rendered.skipped_commands, [0]);
    assert_eq!(Vec::from_iter(rendered.skipped), ["nano"]);
}
