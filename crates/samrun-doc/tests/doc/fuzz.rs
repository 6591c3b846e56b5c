//! Random and extreme documents. `SAMRUN_FUZZ_SECONDS` makes the random test run longer.

use std::time::{Duration, Instant};

use samrun_doc::read;
use samrun_doc::script::Script;
use samrun_doc::shown::{Setting, compare, update};

use crate::vars;

const PIECES: &str = "git a¦git ¦ ¦ ¦\n¦\n¦\n\n¦    ¦\t¦```¦```sh\n¦\n```\n¦````{tab}\n¦`¦\\¦\\\n¦'¦\"¦\
    $(¦(¦)¦((¦))¦${¦{¦}¦{{¦}}¦[¦]¦[[ ¦ ]]¦<¦>¦<x>¦<<E¦<<-'E'¦\nE\n¦;¦;;¦&¦&&¦|¦! ¦#¦# ¦$ ¦> ¦- ¦$?¦\
    if ¦then ¦fi¦for x in ¦do ¦done¦while ¦case x in ¦esac¦f()¦function ¦time ¦env -i ¦xargs -¦\
    find -exec ¦a=¦é¦❯ ¦\u{a0}¦HEAD~N¦PATH¦---\n¦!!! a\n¦<pre>¦</pre>¦<code>¦<div>¦<!--¦\r¦\0¦[^a]: ¦\
    “¦”¦–¦git add¦checkout ¦(a) ¦➜ ¦----\n¦== ¦|===\n¦[source]\n¦``¦::\n\n ¦.. ¦.. code::\n ¦* ¦:a:¦<A>¦</A>¦<A\n¦\
    {% highlight %}¦{% endhighlight %}¦<Code>¦</Code>¦```output\n¦...\n";
const FILES: [&str; 3] = ["a.md", "a.adoc", "a.rst"];

fn check(file: &str, markdown: &str) {
    let last_line = markdown.matches(['\n', '\r']).count() + 2;
    let script = Script::parse(markdown);
    script.can_fail();
    script.ignored_failures();

    let document = read(file, markdown);
    for snippet in &document.snippets {
        snippet.simple_commands();
        for shown in &snippet.shown {
            let difference = compare(shown, "a\n\tb", &Setting::default());
            // It may refuse, but not panic.
            let _ = update(markdown, document.format, difference.as_slice());
        }

        assert!(snippet.commands.is_sorted_by_key(|command| command.line));
        assert!(
            snippet
                .commands
                .iter()
                .all(|c| c.words[0] == "git" && c.line <= last_line)
        );
        let same: Vec<_> = snippet
            .placeholders
            .iter()
            .map(|p| (&*p.text, &*p.text))
            .collect();
        let same = vars(&same);
        let tagged = snippet.render(None, &same, Some(0)).unwrap();
        assert_eq!(tagged.lines.len(), tagged.script.matches('\n').count());
        assert_eq!(
            tagged.script.matches("SAMRUN_SITE=").count(),
            snippet.commands.len()
        );
        let plain = snippet.render(None, &same, None).unwrap();
        assert_eq!(
            plain.script.trim_end_matches('\n'),
            snippet.script.trim_end_matches('\n')
        );
        for index in 0..snippet.commands.len() {
            let one = snippet.render(Some(index), &same, Some(0)).unwrap();
            assert!(one.script.contains(&format!("SAMRUN_SITE={index} ")));
        }
    }
}

#[test]
fn random_documents_keep_the_invariants() {
    let seconds = std::env::var("SAMRUN_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let pieces: Vec<&str> = PIECES.split('¦').collect();
    for seed in (0..).take_while(|&seed| seed < 3000 || Instant::now() < deadline) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut markdown = rng
            .choice(["", "```sh\n", "```\n", "```sh\n$ "])
            .unwrap()
            .to_owned();
        markdown.extend((0..rng.usize(..40)).map(|_| rng.choice(&pieces).copied().unwrap()));
        let outcome = std::panic::catch_unwind(|| FILES.map(|file| check(file, &markdown)));
        assert!(outcome.is_ok(), "seed {seed}: {markdown:?}");
    }
}

#[test]
fn a_document_that_is_too_dense_is_not_read() {
    for (text, limit) in [
        ("`git a` ".repeat(2_000_000), "punctuation"),
        ("#\n".repeat(1_000_001), "lines"),
        (
            format!("```sh\n{}```\n", "git a\n".repeat(250_001)),
            "commands",
        ),
    ] {
        assert!(read("a.md", &text).over_limit.unwrap().contains(limit));
    }
}

/// Quadratic work or a deep recursion would show as a hang or a crash.
#[test]
fn extreme_repetition_is_survived() {
    let more = [
        "git a|",
        "a && ) | ( then ",
        "git a&&",
        "if a; then ",
        "( ",
        "{ ",
        "$ a &&\n",
        "`git a` ",
        "# a\n",
    ];
    for piece in PIECES.split('¦').chain(more) {
        let repeated = piece.repeat(1_000);
        for file in FILES {
            let text = format!("```sh\ngit a\n```\n\n``git b``\n\n{repeated}git c\n");
            assert!(read(file, &text).total() > 0, "{file} {piece:?}");
        }

        let block = format!("~~~~~sh\n$ git a\n$ {repeated}git b\n");
        assert!(read("a.md", &block).total() > 0, "{piece:?}");
    }
}
