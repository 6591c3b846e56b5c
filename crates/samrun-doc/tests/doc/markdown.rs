use samrun_doc::parse;

use crate::listed;

#[test]
fn code_is_found_in_every_container() {
    for (markdown, line) in [
        ("1. Do:\n\n   ```sh\n   git add .\n   ```\n", 4),
        ("> - Do:\n>   ```sh\n>   true\n>   git add .\n>   ```\n", 4),
        ("Do:\n\n    true\n    git add .\n", 4),
        ("```bsah\ngit add .\n```\n", 2),
        ("```\ncd x && git add .\n```\n", 2),
        ("```yaml\nrun: |\n  git add .\n```\n", 3),
        ("```{bash, echo=FALSE}\ngit add .\n```\n", 2),
        (
            "```{code-block} bash\n:caption: It's\n\ngit add .\n```\n",
            4,
        ),
        ("````{tab} One\nText.\n```sh\ngit add .\n```\n````\n", 4),
        ("::: note\n```sh\ngit add .\n```\n:::\n", 3),
        ("!!! note\n    ```sh\n    git add .\n    ```\n", 3),
        (
            "=== \"A\"\n\n    !!! tip\n\n        Run `git add .` now.\n",
            5,
        ),
        (
            "<details>\n<summary>A</summary>\n```sh\n\ngit add .\n```\n</details>\n",
            5,
        ),
        (
            "<pre><code class=\"language-sh\">true &amp;&amp;\n<b>git</b> add .\n</code></pre>\n",
            2,
        ),
        ("Run <code>git add .</code> now.\n", 1),
        ("| a |\n|---|\n| `git add .` |\n", 3),
        ("# `git add .`\n", 1),
        ("Text\nand `$ git\nadd .`\n", 2),
        ("---\ntitle: x\n---\n```sh\ngit add .", 5),
        ("---\n```sh\ngit add .\n```\n---\n", 3),
    ] {
        assert_eq!(
            listed(markdown),
            [format!("{line} git add .")],
            "{markdown}"
        );
        assert!(
            parse(markdown).snippets.iter().all(|s| s.problem.is_none()),
            "{markdown}"
        );
    }
}

#[test]
fn output_and_prose_hold_no_command() {
    for markdown in [
        "# Title\n\nUse `git`, or git add, or `.git` and `git-lfs`.\n",
        "```output\ndiff --git a/x b/x\n  (use \"git add <file>...\" to update)\n```\n",
        "```\ngit version 2.47.3\ngit: 'x' is not a git command\n```\n",
        "```text\nusage: git stash list\n       git stash show\n```\n",
        "```text\nSee `git help` first\n```\n",
        "```toml\ngit = \"https://example.com\"\n```\n",
        "Tested on `git version 2.7.4 (Apple Git-66)`.\n",
        "<!--\n<code>git add .</code>\n-->\n",
    ] {
        assert!(parse(markdown).snippets.is_empty(), "{markdown}");
    }
}

#[test]
fn a_script_is_what_a_person_would_paste() {
    for (tag, code, script) in [
        ("sh", "cat >/dev/null\nfalse\n", None),
        ("sh", "for f in a b; do\n\tgit add $f # it's\ndone\n", None),
        ("sh", "cat <<'E'\n$ git x\nfatal: y\nE\n# git z\n", None),
        ("bsah", "cd x\ngit a\n", None),
        (
            "sh",
            "$ (main) git a\n$ (1a2b)$ git b\n$ (cd x) && ls\n",
            Some("git a\ngit b\n(cd x) && ls\n"),
        ),
        (
            "sh",
            "(main) git a\n➜  repo git:(main) ✗ git b\nC:\\x>git c\n",
            Some("git a\ngit b\ngit c\n"),
        ),
        (
            "sh",
            "> cd x\n> git add .\nout\n",
            Some("cd x\ngit add .\n"),
        ),
        ("", "$git add .\n", Some("git add .\n")),
        ("sh", "git=x\n$git add .\n", None),
        ("console", "# git add .\nout\n", Some("git add .\n")),
        ("sh", "# git add .\n", None),
        ("console", "a.txt:1: Too long. (width)\n", Some("")),
        (
            "sh",
            "pick 9e1d264 It's one\nf 1a2b3c4 Two\n# x\n",
            Some(""),
        ),
        ("sh", "git push\nerror: it's rejected\n", Some("git push\n")),
        ("sh", "[alias]\n  st = status\n", Some("")),
        ("", "git status\nOn branch main\n", Some("git status\n")),
        ("yaml", "a: b\n  git a \\\n  -b\n", Some("git a \\\n  -b\n")),
        (
            "sh",
            "# it's\n$ git a\ngit b\nit's\n% ls\n",
            Some("git a\nls\n"),
        ),
        (
            "console",
            "(main)$ git a\nme@pc:~/d$ git b\n[me@pc d]# git c\n",
            Some("git a\ngit b\ngit c\n"),
        ),
        (
            "console",
            "me@pc MINGW64 ~/d (main)\n$ git a\n100% done\n",
            Some("git a\n"),
        ),
        (
            "console",
            "$ git a \\\n  -b\nout\n",
            Some("git a \\\n  -b\n"),
        ),
        (
            "console",
            "$ cat <<E\n$ x\nE\nout\n$ git a\n",
            Some("cat <<E\n$ x\nE\ngit a\n"),
        ),
        (
            "console",
            "$ for a in b\n> do git a\n> done\n> out\n",
            Some("for a in b\ndo git a\ndone\n"),
        ),
        (
            "console",
            "$ git a -m 'b\n>\n> c' &&\n> git d\ne\n",
            Some("git a -m 'b\n\nc' &&\ngit d\n"),
        ),
    ] {
        let snippet = parse(&format!("```{tag}\n{code}```\n")).snippets.remove(0);
        assert_eq!(snippet.script, script.unwrap_or(code));
        assert_eq!(snippet.problem, None, "{code}");
    }
}

#[test]
fn sections_have_githubs_slugs() {
    let document = parse(
        "---\na: b\n---\n`git a`\n# B.1 Roll *back*: `it`!\n## Été\nÉté\n---\n# été-1\n`git b`\n",
    );
    let sections: Vec<_> = document
        .sections
        .iter()
        .map(|s| (&*s.slug, s.level, s.line))
        .collect();
    let expected = [
        ("b1-roll-back-it", 1, 5),
        ("été", 2, 6),
        ("été-1", 2, 7),
        ("été-1-1", 1, 9),
    ];
    assert_eq!(sections, expected);
    let owners: Vec<_> = document
        .snippets
        .iter()
        .map(|snippet| snippet.section)
        .collect();
    assert_eq!(owners, [None, Some(3)]);
}

#[test]
fn only_a_verb_inside_a_sentence_is_bare() {
    let document = parse("Use `git revert` or `git reset -q`.\n\n`git reset`\n\n- `git stash`\n");
    let bare: Vec<_> = document
        .snippets
        .iter()
        .map(|s| s.commands[0].bare)
        .collect();
    assert_eq!(bare, [true, false, false, false]);
}

#[test]
fn a_mention_needs_a_full_command_with_its_verb() {
    let document = parse("Use `git log` or `git tag`.\n\n```sh\ngit log -1\n```\n");
    let mentions: Vec<_> = document.commands().map(|(.., c)| c.mention).collect();
    assert_eq!(mentions, [true, false, false]);
    assert_eq!(document.total(), 2);
}

#[test]
fn aliases_are_read_as_git_reads_them() {
    let document = parse(
        "```ini\n[user]\nname = x\n[alias]\n st = status -s # x\n f = \"!a; \\\"b\\\"\"\n```\n",
    );
    let aliases: Vec<_> = document
        .aliases
        .iter()
        .map(|a| (&*a.name, &*a.value, a.line))
        .collect();
    assert_eq!(aliases, [("st", "status -s", 5), ("f", "!a; \"b\"", 6)]);
}
