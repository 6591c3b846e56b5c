use samrun_doc::parse;

use crate::{shell, vars};

#[test]
fn every_spelling_is_found() {
    for (code, expected) in [
        (
            "git checkout <sha> -- <a name with spaces>",
            "<sha>;<a name with spaces>",
        ),
        (
            "git show <stash@{n}> <a>..<b> <c>:<d> -<n>",
            "<stash@{n}>;<a>;<b>;<c>;<d>;<n>",
        ),
        (
            "git a [x] [commit ID] [<x>] [-t <tool>]",
            "[x];[commit ID];[<x>];[-t <tool>]",
        ),
        (
            "git a {{x}} {{[-p|--patch]}} {{a/b c ...}}",
            "{{x}};{{[-p|--patch]}};{{a/b c ...}}",
        ),
        ("git a HEAD~{N} HEAD~N stash@{N}", "{N};N;N"),
        (
            "git a PATH BASE..HEAD origin/BRANCH --x=COMMIT_SHA",
            "PATH;BASE;BRANCH;COMMIT_SHA",
        ),
        (
            "git commit -m 'Revert <sha>' -m \"{{why}}\"",
            "<sha>;{{why}}",
        ),
        (
            "git a <one you don't want> [the user's id] <the \"good\" one>",
            "<one you don't want>;[the user's id];<the \"good\" one>",
        ),
        (
            "git a <.env> <1st> <...> [name].txt {a/b.txt} x/REPO.git {{a .b}}",
            "<.env>;<1st>;<...>;[name];{a/b.txt};REPO;{{a .b}}",
        ),
        ("git a “[full name]” ‘<x>’ “FILE”", "[full name];<x>;FILE"),
        ("git bisect run <script>", "<script>"),
        (
            "cd <repo>; x=\"<y>\"; git var -l | <variable>",
            "<repo>;<y>;<variable>",
        ),
    ] {
        let snippet = shell(code);
        let found: Vec<_> = snippet.placeholders.iter().map(|p| &*p.text).collect();
        assert_eq!(found.join(";"), expected);
        assert!(snippet.placeholders.iter().all(|p| p.line == 2));
        assert_eq!(snippet.problem, None, "{code}");
    }
}

#[test]
fn real_shell_is_left_alone() {
    for code in [
        "cat <in >out; git am <in 2>/dev/null; git am <in 2>&1; cat <in>out; cat <<<a>b",
        "git a <<EOF >x\n<p>{x}</p>\nEOF",
        "diff <(git a) >(git b); [ -f x ]; [[ a<b ]]; git add *.[ch] [a-z]* [0-9] ${x} {a,b}",
        "git a HEAD@{1} stash@{0} @{u} HEAD^{tree} \"$x^{commit}\" ${a[i]}",
        "xargs -I{} git a {}; xargs -I {f} git a {f}; awk '{print}'; awk '{{print}}'",
        "git log --format='%an <%ae>' --author='Name <a@b.c>' -m '[skip ci]' # <sha>",
        "git a HEAD ORIG_HEAD README STATE.md FILE.md $PATH -N; PATH=x git a; export PATH",
        "git a [ab].txt {a..z} </dev/null; cat </etc/x >y; docker ps -f '{{json .X}}'",
        "case $x in [yY]) git a;; esac; echo '<b>x</b>' 'usage: x <file>'",
    ] {
        let snippet = shell(code);
        assert_eq!(snippet.placeholders, [], "{code}");
        assert_eq!(snippet.problem, None, "{code}");
    }
}

#[test]
fn keys_replace_whole_placeholders_and_words() {
    for (code, key, expected) in [
        ("git a <base> base", "base", "git a V base"),
        ("git a <base>", "<base>", "git a V"),
        ("git commit {{commit}}", "commit", "git commit V"),
        ("git a HEAD~N -N $N", "N", "git a HEAD~V -N $N"),
        ("git a HEAD~N", "HEAD~N", "git a V"),
        ("git add <file>...", "<file>...", "git add V"),
        (
            "git a f2..f2~1 f2b a-f2 f2.md # f2",
            "f2",
            "git a V..V~1 f2b a-f2 f2.md # f2",
        ),
        ("X=1 git a X $X ${X}", "X", "X=1 git a V $X ${X}"),
        ("cat <<E\n<base>\nE", "<base>", "cat <<E\nV\nE"),
    ] {
        let rendered = shell(code)
            .render(None, &vars(&[(key, "V"), ("zz", "")]), None)
            .unwrap();
        assert_eq!(rendered.script, format!("{expected}\n"));
        assert_eq!(Vec::from_iter(rendered.bound), [key]);
    }
}

#[test]
fn values_are_not_scanned_and_gaps_are_errors() {
    let snippet = shell("git a <a>\ngit b <b>");
    let both = snippet.render(None, &vars(&[("a", "<b>"), ("b", "1")]), None);
    assert_eq!(both.unwrap().script, "git a <b>\ngit b 1\n");
    let unfilled = snippet
        .render(None, &vars(&[("a", "1")]), None)
        .unwrap_err();
    assert_eq!((&*unfilled.text, unfilled.line), ("<b>", 3));
}

#[test]
fn a_name_from_one_block_is_not_a_word_in_the_next() {
    let document = parse("```sh\ngit show <commit>\n```\n```sh\ngit commit\n```\n");
    let rendered = document.snippets[1].render(None, &vars(&[("commit", "1")]), None);
    assert_eq!(rendered.unwrap().script, "git commit\n");
}

#[test]
fn a_placeholder_knows_its_choices() {
    let snippet = shell("git a {{[-p|--patch]}} {{a|b c|d ...}} [<path>]\ngit b <x>");
    let found = snippet.placeholders_of(0);
    let choices: Vec<_> = found.iter().map(|p| p.choices().join(" ")).collect();
    assert_eq!(choices, ["-p --patch", "a b", ""]);
    assert!(found[2].is_optional() && !found[0].is_optional());
}
