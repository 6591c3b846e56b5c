//! Shown output: finding it, comparing it and rewriting it.

use samrun_doc::shown::{Difference, Setting, compare, update};
use samrun_doc::{Problem, Shown, parse, read};

fn shown_in(markdown: &str) -> Vec<Shown> {
    let snippets = parse(markdown).snippets.into_iter();
    snippets.flat_map(|snippet| snippet.shown).collect()
}

fn difference(shown: &Shown, printed: &str) -> Option<Difference> {
    let setting = Setting {
        paths: vec![("/tmp/w/repo".into(), "/path/to/project")],
        object_ids: ["9999999", "7654321", "1234567", "9f8e7d6", "1a2b3c4"]
            .map(String::from)
            .into(),
        days: vec!["2026-01-01".into()],
        authors: vec!["Tester".into()],
        stderr: "Switched\n".into(),
    };
    compare(shown, printed, &setting)
}

fn is_alike(shown: &str, printed: &str) -> bool {
    let markdown = format!("```sh\ngit a\n```\n```output\n{shown}\n```\n");
    difference(&shown_in(&markdown)[0], printed).is_none()
}

/// Updates the first output of a file, and checks that it then matches.
fn updated(file: &str, source: &str, printed: &str) -> Result<String, Problem> {
    let decoded = |text: &str| {
        read(
            file,
            &text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
        )
    };
    let document = decoded(source);
    let found = difference(&document.snippets[0].shown[0], printed).unwrap();

    let text = update(source, document.format, &[found])?;
    assert_eq!(
        difference(&decoded(&text).snippets[0].shown[0], printed),
        None
    );
    Ok(text)
}

#[test]
fn output_follows_a_prompt_or_its_block() {
    let describe = |shown: &Shown| format!("{:?} {:?} {}", shown.commands, shown.lines, shown.text);
    for (markdown, expected) in [
        (
            "```sh\n$ git a \\\n  b\nx\n\n$ git c\n$ git d\n y\n```\n",
            "2..=3 4..5 x\n|7..=7 8..9  y\n",
        ),
        (
            "```sh\ncd x\ngit a\n```\n\n```output\nx\n```\n",
            "2..=3 7..8 x\n",
        ),
        (
            "```sh\n$ git a\nx\n\n# Next\n$ git b\n# Last\n$ git c\n```\n",
            "2..=2 3..4 x\n",
        ),
        ("```sh\n$ cat a\n# Title\n```\n", "2..=2 3..4 # Title\n"),
        ("```sh\ngit a\n```\nText.\n```output\nx\n```\n", ""),
        ("```sh\ngit a\n```\n1. ```output\n   x\n   ```\n", ""),
    ] {
        let found: Vec<_> = shown_in(markdown).iter().map(describe).collect();
        assert_eq!(found.join("|"), expected, "{markdown}");
    }
}

#[test]
fn ids_dates_authors_and_the_work_path_are_set_aside() {
    for (shown, printed) in [
        ("[main 1a2b3c4] x", "[main 9999999] x"),
        (
            "index 0000000..df0654a 100644",
            "index 0000000..1234567 100644",
        ),
        ("v1-2-gabc123f", "v1-2-g7654321"),
        ("abc123 (HEAD -> main) x", "1234567 x"),
        ("Author: A B <a@b.c>", "Author: Other <t@example.invalid>"),
        (
            "Date:   Thu Aug 22 10:07:21 2013 -0400",
            "Date:   Sat Jan 1 00:00:00 2000 +0000",
        ),
        (
            "x (2 years, 3 months ago) Ann Lee",
            "x (5 seconds ago) Tester",
        ),
        (
            "^1a2b3c4 (Ann Lee 2013-08-22 10:07:21 -0400  1) x",
            "^9f8e7d6 (T 2000-01-01 00:00:00 +0000 1) x",
        ),
        (
            "Initialized in /home/ann/my app/.git/",
            "Initialized in /tmp/w/repo/.git/",
        ),
        ("    modified:   a \n", "\n\tmodified:   a"),
        ("M a\nSwitched\nAhead", "Switched\nM a\nAhead"),
        ("made 2013-08-22", "made 2026-01-01"),
        ("abc123 2013-08-22 x", "1234567 2000-01-01 x"),
        // These name no stored object.
        ("index 1111111..df0654a", "index 2222222..5555555"),
        ("[main 1a2b3c4] x", "[main 5555555] x"),
        ("done", "10%\r50%\rdone\n"),
        ("a\n...\nd\n[...]", "a\nb\nc\nd"),
    ] {
        assert!(is_alike(shown, printed), "{shown}");
    }
}

#[test]
fn a_wrong_output_never_passes() {
    for (shown, printed) in [
        ("@@ -1,3 +1,6 @@", "@@ -1,3 +1,7 @@"),
        ("@@ -1 +1 @@\n+1a2b3c4", "@@ -1 +1 @@\n+9f8e7d6"),
        ("@@ -1 +1 @@\n+2020-01-01", "@@ -1 +1 @@\n+2021-01-01"),
        ("@@ -1 +1 @@\n+  x", "@@ -1 +1 @@\n+    x"),
        ("@@ -1 +1 @@\n x", "@@ -1 +1 @@\n+x"),
        ("index 0000000..df0654a", "index 1a2b3c4..df0654a"),
        ("new file mode 100644", "new file mode 100755"),
        ("1000000", "2000000"),
        ("timeout: 3600000", "timeout: 9000000"),
        ("#ff0000", "#00aa00"),
        ("fix/abc123", "fix/def456"),
        ("[fix/abc1234 1a2b3c4] x", "[fix/def4567 1a2b3c4] x"),
        ("key = 5f3a9c1e77", "key = 0b4d2e8f11"),
        ("expires: 2020-01-01", "expires: 2021-01-01"),
        ("0000000 x", "1234567 x"),
        (" M a", "M  a"),
        ("[main 1a2b3c4] x", "[other 1a2b3c4] x"),
        ("1a2b3c4 (HEAD -> main) x", "1a2b3c4 (HEAD -> other) x"),
        ("a", "a\nb"),
        ("a\nb", "b\na"),
        ("a\n...\na", "a"),
        ("...\nb\n...", "a\nc"),
        ("", "a"),
    ] {
        assert!(!is_alike(shown, printed), "{shown}");
    }
}

#[test]
fn a_lone_ellipsis_asserts_nothing() {
    assert!(!shown_in("```sh\n$ git a\n...\n```")[0].can_differ());
    assert!(shown_in("```sh\n$ git a\n...\nx\n```")[0].can_differ());
}

#[test]
fn a_difference_names_its_lines() {
    let shown = shown_in("```sh\n$ git a\none\ntwo\nthree\n```").remove(0);
    let found = difference(&shown, "one\n2\nthree\nfour").unwrap();
    assert_eq!(found.line(), 4);
    assert_eq!(found.fixed(), "one\n2\nthree\nfour\n");
    assert_eq!(
        found.to_string(),
        "line 4 shows:   two\n       printed: 2\nline 6 lacks:   four\n"
    );
}

#[test]
fn an_update_rewrites_only_what_differs() {
    for (file, source, printed, expected) in [
        (
            "a.md",
            "\u{feff}> ```sh\r\n> $ git a\r\n> 1a2b3c4 x \r\n> old\r\n> ```\nend",
            "9f8e7d6 x\nnew\n\n/tmp/w/repo/a",
            "\u{feff}> ```sh\r\n> $ git a\r\n> 1a2b3c4 x \r\n> new\r\n>\r\n> /path/to/project/a\r\n> ```\nend",
        ),
        (
            "a.md",
            "- ```sh\n  git a\n  ```\n  ```output\n  ```\n",
            "x",
            "- ```sh\n  git a\n  ```\n  ```output\n  x\n  ```\n",
        ),
        (
            "a.md",
            "```sh\n$ git a\n...\nsize 1\n...\ngone\nz\n```\n",
            "a\nsize 2\nz",
            "```sh\n$ git a\n...\nsize 2\n...\nz\n```\n",
        ),
        (
            "a.md",
            "<pre>\n$ git a\nx\n</pre>\n",
            "<y>",
            "<pre>\n$ git a\n&lt;y&gt;\n</pre>\n",
        ),
        (
            "a.rst",
            "::\n\n   $ git a\n   x",
            "x\n y",
            "::\n\n   $ git a\n   x\n    y",
        ),
        (
            "a.adoc",
            "----\n$ git a\nx <1>\n----\n",
            "y",
            "----\n$ git a\ny <1>\n----\n",
        ),
    ] {
        assert_eq!(updated(file, source, printed).unwrap(), expected);
    }
}

#[test]
fn an_update_never_removes_what_may_not_be_output() {
    for (file, source, line) in [
        ("a.adoc", "----\n$ git a\n1\ninclude::b[]\n3\n----\n", 4),
        ("a.adoc", "----\n$ git a\n1\ninclude::b[]\n----\n", 4),
        (
            "a.adoc",
            "----\n$ git a\nifdef::x[]\n1\nendif::[]\n----\n",
            3,
        ),
        ("a.md", "```sh\n$ git a\n1\n2\n3\ngit tag v1\n```\n", 6),
        ("a.md", "```sh\n$ git a\n1\n2\n3\n# Next\n$ git b\n```\n", 6),
        ("a.md", "<pre>\n$ git a\n1\n<!-- x -->\n3\n</pre>\n", 4),
    ] {
        let problem = updated(file, source, "1\n2\n3").unwrap_err();
        assert_eq!(problem.line, line, "{source}");
    }
}

#[test]
fn an_update_never_breaks_the_document() {
    for printed in ["```\n# x", "$ git push", "```"] {
        let problem = updated("a.md", "```sh\n$ git a\nx\n```\nText.\n", printed).unwrap_err();
        assert_eq!(problem.line, 3);
    }
}
