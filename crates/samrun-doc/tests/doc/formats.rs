//! AsciiDoc, reStructuredText, and what site generators add to Markdown.

use samrun_doc::{Format, read};

use crate::listed_in;

/// Each text has one command, `git add .`, on the given line, and nothing to warn of.
fn assert_found(file: &str, cases: &[(&str, usize)]) {
    for (text, line) in cases {
        let document = read(file, text);
        assert_eq!(
            listed_in(&document),
            [format!("{line} git add .")],
            "{text}"
        );
        assert_eq!(document.strays, [], "{text}");
        assert!(
            document.snippets.iter().all(|s| s.problem.is_none()),
            "{text}"
        );
    }
}

fn assert_nothing_found(file: &str, texts: &[&str]) {
    for text in texts {
        let document = read(file, text);
        assert_eq!(listed_in(&document), [""; 0], "{text}");
        assert_eq!(document.strays, [], "{text}");
    }
}

/// Each section as `LEVEL LINE SLUG`.
fn sections(file: &str, text: &str) -> Vec<String> {
    let sections = read(file, text).sections.into_iter();
    sections
        .map(|s| format!("{} {} {}", s.level, s.line, s.slug))
        .collect()
}

#[test]
fn a_name_gives_the_format() {
    assert_eq!(Format::of("a/b.ADOC"), Some(Format::AsciiDoc));
    assert_eq!(Format::of("b.rst.txt"), Some(Format::Rst));
    assert_eq!(Format::of("b.mdx"), Some(Format::Markdown));
    assert_eq!(Format::of("a.md/b.txt"), None);
    assert_eq!(read("README", "").format, Format::Markdown);
}

#[test]
fn asciidoc_code() {
    assert_found(
        "a.adoc",
        &[
            ("[source,console]\n----\n$ git add .\nit's done\n----\n", 3),
            (
                "Text\n[source, bash, subs=\"a,b\"]\n.Title\n-----\ngit add .\n-----\n",
                5,
            ),
            ("[,sh]\n----\ngit add . # <1> <2>\n----\n<1> Adds.\n", 3),
            ("....\ngit add .\n....\n", 2),
            ("```sh\ngit add .\n```\n", 2),
            ("Run:\n----\ngit add .\n----\n", 3),
            ("Do:\n\n git add .\n", 3),
            ("[source,sh]\ngit add .\n", 2),
            ("[source]\n--\ngit add .\n--\n", 3),
            (". One\n+\n----\ngit add .\n----\n", 4),
            ("[NOTE]\n====\n----\ngit add .\n----\n====\n", 4),
            (
                "ifdef::x[]\n----\nifdef::y[]\ngit add .\nendif::[]\n----\nendif::[]\n",
                4,
            ),
            ("|===\n|a |`git add .`\n|===\n", 2),
            ("|===\na|\n----\ngit add .\n----\n|===\n", 4),
            ("It`'s \"`git log`\" or\n`+git add .+` now.\n", 2),
            ("term::\n\tUse ``git add .`` here.\n", 2),
            ("=== `git add .`\n", 1),
            ("----\ngit add .", 2),
        ],
    );
    assert_nothing_found(
        "a.asc",
        &[
            "////\ngit add .\n////\n",
            "// `git add .`\n",
            "[comment]\ngit add .\n",
        ],
    );
}

#[test]
fn asciidoc_anchors() {
    let text = "= Book\n\n== Undo it, v1.2\n\n[[_mine]]\n=== Own\n\n[#two.role]\n== Undo it, v1.2\n\n\
                Old style\n~~~~~~~~~\n\n== Undo it, v1.2\n\n:idprefix:\n:idseparator: -\n== Last One\n";
    let expected = [
        "1 1 _book",
        "2 3 _undo_it_v1_2",
        "3 6 _mine",
        "2 9 two",
        "3 11 _old_style",
        "2 14 _undo_it_v1_2_2",
        "2 18 last-one",
    ];
    assert_eq!(sections("a.adoc", text), expected);
    assert_eq!(read("a.adoc", text).section("old-style"), Some(4));
}

#[test]
fn rst_code() {
    assert_found(
        "a.rst",
        &[
            ("Then::\n\n   $ git add .\n   it's done\n\nIt's over.\n", 3),
            ("::\n\n\tgit add .\n", 3),
            ("Then::\n\n$ git add .\n", 3),
            (
                ".. code-block:: bash\n   :caption: It's\n\n   git add .\n",
                4,
            ),
            (".. code:: shell\n\n  git add .", 3),
            (".. prompt:: bash $\n\n   git add .\n", 3),
            (
                "#. One\n   thing::\n\n      git add .\n\n   It's over.\n",
                4,
            ),
            ("* One::\n\n  git add .\n* It's two\n", 3),
            (
                "- .. code-block:: sh\n\n     git add .\n\n  It's over.\n",
                3,
            ),
            (
                ".. tab:: Unix\n\n   .. note:: See\n\n      .. code-block:: sh\n\n         git add .\n",
                7,
            ),
            (".. note:: Run ``git add .`` first.\n", 1),
            (
                "See `git log <https://example.com>`_ and\n:command:`git add .`, :ref:`git tag x`.\n",
                2,
            ),
            ("Run ``git\nadd .`` now.\n", 1),
            (
                "+---+---------------+\n| a | ``git add .`` |\n+---+---------------+\n",
                2,
            ),
        ],
    );
    assert_nothing_found(
        "a.rst",
        &[".. a comment\n\n   git add .\n", "git add\n=======\n"],
    );
}

#[test]
fn rst_anchors() {
    let text = "====\nBook\n====\n\n.. _My_label:\n\n1. Déjà :ref:`vu`\n=================\n\nBook\n----\n\n----\n\nEnd\n===\n";
    assert_eq!(
        sections("a.rst", text),
        ["1 2 book", "2 7 deja-vu", "3 10 id1", "2 15 end"]
    );
    assert_eq!(read("a.rst", text).section("my-label"), Some(1));
}

#[test]
fn a_span_stands_alone_in_every_format() {
    for (file, text) in [
        (
            "a.md",
            "Use `git a b`.\n\n- `git a b`\n\n|x|y|\n|-|-|\n|`git a b|c`|Text|\n",
        ),
        (
            "a.adoc",
            "Use `git a b`.\n\n* `git a b`\n\n|===\n|`git a b|c` |Text\n|===\n",
        ),
        (
            "a.rst",
            "Use ``git a b``.\n\n* ``git a b``\n\n| ``git a b|c`` | Text |\n",
        ),
    ] {
        let text = if file == "a.md" {
            text.replace("b|c", "b\\|c")
        } else {
            text.to_owned()
        };
        let snippets = read(file, &text).snippets;
        let in_sentence: Vec<_> = snippets.iter().map(|s| s.in_sentence).collect();
        assert_eq!(in_sentence, [true, false, false], "{file}");
    }
}

#[test]
fn components_and_shortcodes() {
    assert_found(
        "a.mdx",
        &[
            (
                "<Steps>\n  <Step title=\"x\">\n    ```bash\n    git add .\n    ```\n  </Step>\n</Steps>\n",
                4,
            ),
            ("<Tab\n  a={1}\n>\n      It's `git add .` now.\n</Tab>\n", 4),
            ("<Note>\n```sh\ngit add .\n```\n</Note>\n", 3),
            ("<Frame>Run `git add .` now.</Frame>\n", 1),
            ("<Card a=\"b\" />\n```sh\ngit add .\n```\n", 3),
            (
                "<details>\n    <summary>x</summary>\n    ```sh\n    git add .\n    ```\n</details>\n",
                4,
            ),
            (
                "1.  One\n\n    <Tab>\n        x\n    </Tab>\n\n    Run `git add .` now.\n",
                7,
            ),
            (
                "<CodeBlock language=\"sh\">\n  {`git add .`}\n</CodeBlock>\n",
                2,
            ),
            ("<Code code=\"git add .\" />\n", 1),
            (
                "{{< highlight bash \"linenos=table\" >}}\ntrue\n\n# it's\ngit add .\n{{< / highlight >}}\n",
                5,
            ),
            (
                "{{% tab %}}\n    ```sh\n    git add .\n    ```\n{{% /tab %}}\n",
                3,
            ),
            (
                "- One\n\n  {%- highlight console -%}\n  $ git add .\n  {%- endhighlight -%}\n",
                4,
            ),
            (
                "Run {% highlight sh %}git add .{% endhighlight %} now.\n",
                1,
            ),
            (
                "{% code title=\"x\" %}\n```sh\ngit add .\n```\n{% endcode %}\n",
                3,
            ),
            ("<Enter>\n\n    true\n    git add .\n", 4),
        ],
    );
}

#[test]
fn a_highlight_block_stays_in_its_section_and_makes_none() {
    let text = "# A {#own}\n{% highlight sh %}\n# note\ngit a\n{% endhighlight %}\n# B\n`git b`\n";
    let document = read("a.md", text);
    let owners: Vec<_> = document.snippets.iter().map(|s| s.section).collect();
    assert_eq!(owners, [Some(0), Some(1)]);
    assert_eq!(document.section("own"), Some(0));
}
