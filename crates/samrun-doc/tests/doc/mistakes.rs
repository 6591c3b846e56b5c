//! Commands that are misprinted, and lines that only look like commands.

use samrun_doc::{FlawKind, parse};

use crate::{listed, shell};

#[test]
fn a_misprinted_command_is_listed_with_its_mended_form() {
    use FlawKind::*;
    for (code, kind, fixed) in [
        ("git\u{a0}reset --hard", Space, "git reset --hard"),
        ("git reset\u{202f}--hard", Space, "git reset --hard"),
        ("\u{200b}git log -1", Space, "git log -1"),
        ("git commit –amend", Dash, "git commit --amend"),
        ("git commit —m x", Dash, "git commit -m x"),
        ("git merge --no‑ff x", Dash, "git merge --no-ff x"),
        ("git cherry–pick x", Dash, "git cherry-pick x"),
        ("git checkout – a.txt", Dash, "git checkout -- a.txt"),
        ("git commit -m “a – b”", Quote, "git commit -m \"a – b\""),
        ("git commit -m \"a”", Quote, "git commit -m \"a\""),
        ("git log --grep=‘don’t’", Quote, "git log --grep='don’t'"),
        ("checkout -b x", MissingGit, "git checkout -b x"),
        ("reset --hard HEAD~1", MissingGit, "git reset --hard HEAD~1"),
        ("gti status", MissingGit, "git status"),
    ] {
        let command = shell(code).commands.remove(0);
        let flaw = command.flaw.expect(code);
        assert_eq!((flaw.kind, &*flaw.fixed), (kind, fixed));
        assert_eq!(command.text, code);
        assert_eq!(command.verb.as_deref(), fixed.split(' ').nth(1));
    }
}

#[test]
fn an_invisible_character_is_named_wherever_code_is() {
    for markdown in [
        "Run `git\u{a0}stash` now.",
        "```\ngit\u{a0}stash\n```",
        "```yaml\ngit\u{a0}stash\n```",
    ] {
        let command = parse(markdown).snippets.remove(0).commands.remove(0);
        assert!(
            command
                .flaw
                .unwrap()
                .message
                .contains("no-break space (U+00A0)")
        );
        assert!(!command.bare);
    }
}

#[test]
fn typography_in_text_is_no_flaw() {
    for code in [
        "git commit -m \"don’t – “ever”\u{a0}\"",
        "git add Ann’s.txt 2020–21.txt",
        "git show <the “good” one> # – x",
        "git status — show the state",
    ] {
        assert_eq!(shell(code).commands[0].flaw, None, "{code}");
    }
}

#[test]
fn another_program_has_not_lost_its_git() {
    for code in [
        "rm -r x; mv a b; diff -u a b; reset; tag x; fetch https://example.com",
        "commit 4e3cd85a670ced7cc17a2b5d8d3d809ac88d5012",
        "rebase in progress",
        "branch 'x' set up to track 'origin/x'.",
        "rebase() { :; }\nrebase main",
    ] {
        assert_eq!(shell(code).commands, [], "{code}");
    }
    assert_eq!(listed("`reset --hard` with `git`"), [""; 0]);
}

#[test]
fn apostrophes_of_prose_hide_no_command() {
    let snippet = shell("Don't run:\ngit reset --hard\nas it's final");
    assert_eq!(snippet.problem.unwrap().line, 2);
    assert_eq!(snippet.commands[0].text, "git reset --hard");
    assert_eq!(shell("git commit -m'a\nb'").problem, None);
}

#[test]
fn a_line_that_looks_like_a_command_is_never_passed_over() {
    for (markdown, line, why) in [
        ("Do this:\ngit reset --hard\n", 2, "not in a shell block"),
        ("- $ git frobnicate\n", 1, "not in a shell block"),
        ("<p>git comit -a</p>\n", 1, "not in a shell block"),
        (
            "```yaml\n- run: git -C x push\n```\n",
            2,
            "not in a shell block",
        ),
        ("```sh\n$ git add .\ngit commit\n```\n", 3, "no prompt"),
        ("```sh\nssh x <<E\ngit pull\nE\n```\n", 3, "heredoc"),
    ] {
        let strays = parse(markdown).strays;
        assert_eq!(strays.len(), 1, "{markdown}");
        assert_eq!(strays[0].line, line, "{markdown}");
        assert!(strays[0].message.contains(why), "{markdown}");
    }
}

#[test]
fn prose_comments_and_advice_are_no_strays() {
    for markdown in [
        "git add is the command for it.\ngit repositories hold files\n",
        "# git add\n\n<!--\ngit add .\n-->\n",
        "```text\nusage: git stash list\n       git stash show\n```\n",
        "```sh\n$ git push\nTo push, use\n\n    git push -u origin x\n```\n",
        "```sh\ngit commit -m 'a\n\ngit add'\n```\n",
    ] {
        assert_eq!(parse(markdown).strays, [], "{markdown}");
    }
}
