use crate::saved_variants;
use samrun_sam::gate::{Change, Finding, Rules, Severity};

const SKILL: &str = "skills/tidy/SKILL.md";
const AGENT: &str = ".claude/agents/helper.md";

fn findings(rules: &Rules, path: &str, new: &[u8], old: Option<&str>) -> Vec<Finding> {
    let exists =
        |path: &str| ["kit/.claude-plugin/plugin.json", "bare/plugin.json"].contains(&path);
    rules.check(
        &Change {
            path,
            new,
            old: old.map(str::as_bytes),
        },
        &exists,
    )
}

/// `rule:line` for each error and `rule?line` for each warning.
fn brief(findings: Vec<Finding>) -> String {
    let one = |finding: &Finding| {
        let mark = if finding.severity == Severity::Error {
            ':'
        } else {
            '?'
        };
        format!("{}{mark}{}", finding.rule, finding.line)
    };
    findings.iter().map(one).collect::<Vec<_>>().join(" ")
}

fn judge(path: &str, new: &str) -> String {
    brief(findings(&Rules::default(), path, new.as_bytes(), None))
}

fn skill(fields: &str) -> String {
    format!("---\nname: tidy\n{fields}\n---\n\n# Tidy\n")
}

#[test]
fn every_way_of_saving_gives_the_clean_verdict() {
    for (fields, verdict) in [
        ("description: d", ""),
        ("other: d", "required-field:1"),
        ("description: a: b", "needs-quoting?3"),
    ] {
        for bytes in saved_variants(&skill(fields)) {
            assert_eq!(
                brief(findings(&Rules::default(), SKILL, &bytes, None)),
                verdict
            );
        }
    }
    for bytes in saved_variants("{\n\"name\": \"kit\"\n}\n") {
        assert_eq!(findings(&Rules::default(), "plugin.json", &bytes, None), []);
    }
}

#[test]
fn a_value_that_needs_quotes_is_a_warning_with_its_fix() {
    let text =
        skill("description: Use when: x\nargument-hint: [a] [b]\nallowed-tools: *\ntools: [a, b]");
    let found = findings(&Rules::default(), SKILL, text.as_bytes(), None);
    let fixes: Vec<&str> = found.iter().map(|finding| finding.fix.as_str()).collect();
    assert_eq!(
        fixes,
        [
            r#"description: "Use when: x""#,
            r#"argument-hint: "[a] [b]""#,
            r#"allowed-tools: "*""#
        ]
    );
    assert_eq!(
        found[0].to_string(),
        "skills/tidy/SKILL.md:3: warning: the value of `description` is not valid YAML without quotes (needs-quoting)"
    );
    assert_eq!(
        brief(found),
        "needs-quoting?3 needs-quoting?4 needs-quoting?5"
    );
}

#[test]
fn frontmatter_is_judged_by_what_breaks_loading() {
    for (fields, verdict) in [
        ("description: >\n  Use when: x\n  and more", ""),
        ("description: |\n  a: b: c\nhint: a: b", "needs-quoting?5"),
        (
            "description: d\ntools: Read, Grep\nunknown: [1, {a: .inf}]\n1: no",
            "",
        ),
        ("description: Use when: x\n  and more", "needs-quoting?3"),
        ("description: \"a\" or \"b\"", "needs-quoting?3"),
        ("description: `tidy` cleans", "needs-quoting?3"),
        ("description: {{summary}}", "needs-quoting?3"),
        (
            "description: d\nhooks:\n  - run: echo a: b\n    on: save",
            "needs-quoting?5",
        ),
        (
            "description: &d text\nalias: [*d]\nhint: a: b",
            "needs-quoting?5",
        ),
        (
            "description: d\nsteps:\n  - [ ] one\n  - |\n    a: b: c\n  - *.md",
            "needs-quoting?5 needs-quoting?8",
        ),
        ("description: >", "required-field:3"),
        ("description: ''", "required-field:3"),
        ("description: [open", "yaml-syntax:3"),
        ("description: \"open", "yaml-syntax:3"),
        ("description: d\n  bad: indent", "yaml-syntax:4"),
        ("description: d\ndescription: e", "yaml-syntax:4"),
    ] {
        assert_eq!(judge(SKILL, &skill(fields)), verdict, "{fields}");
    }
}

#[test]
fn each_kind_of_file_has_its_own_rules() {
    let named = "---\nname: helper\n---\nText\n";
    for (path, text, verdict) in [
        ("notes.txt", " \n\t\n", "empty:1"),
        ("a.md", "\u{FEFF}", "empty:1"),
        ("a/.gitkeep", "", ""),
        (".gitmodules", "", ""),
        ("a/__init__.py", "\n", ""),
        ("a.png", "\0\n<<<<<<< a\n", ""),
        (SKILL, "# Tidy\n", "frontmatter-missing?1"),
        (SKILL, "---\n---\nText", "required-field:1 required-field:1"),
        ("a.md", "# Title\n", ""),
        (
            "a.md",
            "---\ntitle: a\n\n# Title\n",
            "frontmatter-unclosed:1",
        ),
        ("a.md", "---\n- a\n- b\n---\n", "not-a-mapping:2"),
        ("a.md", "---\n\nNote: a rule.\n\n---\n", ""),
        ("a.md", "---\n# Title\n\nText.\n", ""),
        ("a.yaml", "---\nkey: [\n", ""),
        (AGENT, named, "required-field:1"),
        (AGENT, "# No frontmatter\n", ""),
        ("kit/agents/deep/a.md", named, "required-field:1"),
        ("bare/agents/a.md", named, "required-field:1"),
        ("docs/agents/a.md", named, ""),
        ("kit/subagents/a.md", named, ""),
        ("plugin.json", "[]", "not-a-mapping:1"),
        ("plugin.json", "{}", "required-field:1"),
        ("plugin.json", "{\n\"name\": 1,\n}", "json-syntax:3"),
    ] {
        assert_eq!(judge(path, text), verdict, "{path}: {text}");
    }
}

#[test]
fn only_added_conflict_markers_count() {
    let conflict = "a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> topic\n";
    let changed = |new: &str| {
        brief(findings(
            &Rules::default(),
            "a.rs",
            new.as_bytes(),
            Some(conflict),
        ))
    };
    assert_eq!(judge("a.rs", conflict), "conflict-marker:2");
    assert_eq!(judge("a.rs", "a\n>>>>>>> topic\n"), "conflict-marker:2");
    assert_eq!(
        judge("a.rs", "<<<<<<<\n=======\n>>>>>>>\n"),
        "conflict-marker:1"
    );
    assert_eq!(judge("a.md", "Heading\n=======\n\n<<<<<<<<<<\n"), "");
    assert_eq!(changed(&format!("more\n{conflict}")), "");
    assert_eq!(changed(&conflict.repeat(2)), "conflict-marker:8");
}

#[test]
fn a_change_may_not_remove_frontmatter_or_a_required_field() {
    let old = skill("description: d");
    let changed = |path, new: &str| {
        brief(findings(
            &Rules::default(),
            path,
            new.as_bytes(),
            Some(&old),
        ))
    };
    assert_eq!(changed(SKILL, "# Tidy\n"), "frontmatter-removed:1");
    assert_eq!(changed("a.md", "# Tidy\n"), "frontmatter-removed:1");
    assert_eq!(
        changed(AGENT, "---\ndescription: d\n---\n"),
        "field-removed:1"
    );
    assert_eq!(changed("a.md", "---\ndescription: d\n---\n"), "");
}

#[test]
fn conflict_markers_of_any_size_are_refused() {
    for size in [1, 3, 8, 32, 2000] {
        let [open, divide, close] = ["<", "=", ">"].map(|sign| sign.repeat(size));
        let whole = format!("{open} HEAD:a\nb\n{divide}\nc\n{close} side:a\n");
        assert_eq!(judge("a.txt", &whole), "conflict-marker:1", "{size}");

        let half = if size > 7 { "conflict-marker:2" } else { "" };
        assert_eq!(
            judge("a.txt", &format!("c\n{close} side\n")),
            half,
            "{size}"
        );
    }
    assert_eq!(judge("a.txt", ">>>>>>>>>> Results <<<<<<<<<<\n"), "");
    assert_eq!(judge("a.txt", "< old\n---\n> new\n===\n>>> 1 + 1\n"), "");
}

#[test]
fn rules_add_required_fields() {
    let rule = |glob: &str, field: &str| (glob.to_owned(), vec![field.to_owned()]);
    let rules = Rules::new(
        false,
        &[
            rule("docs/*.md", "meta.owner"),
            rule("*.json", "id"),
            rule("*.yml", "id"),
        ],
    )
    .unwrap();
    for (path, text, verdict) in [
        ("docs/a.md", "---\nmeta:\n  owner: me\n---\n", ""),
        ("docs/a.md", "Text\n", "required-field:1"),
        ("docs/deep/a.md", "Text\n", ""),
        ("deep/a.json", "{}", "required-field:1"),
        ("a.yml", "a: 1\nid:\n", "required-field:2"),
    ] {
        assert_eq!(
            brief(findings(&rules, path, text.as_bytes(), None)),
            verdict,
            "{path}"
        );
    }
    assert!(Rules::new(false, &[rule("[", "id")]).is_err());
}

#[test]
fn strict_adds_the_specification() {
    let strict = Rules::new(true, &[]).unwrap();
    for (text, verdict) in [
        (
            skill(&format!(
                "description: >\n  {}\nmetadata:\n  a: b",
                "é".repeat(1024)
            )),
            "",
        ),
        (
            skill(&format!("description: {}", "a".repeat(1025))),
            "spec-length:3",
        ),
        (skill("description: d\nmodel: m"), "spec-field:4"),
        (skill("description: d\nmetadata: [a]"), "spec-type:4"),
        (
            skill("description: d").replace("tidy", "Ti--dy"),
            "spec-name:2",
        ),
        (
            skill("description: d").replace("tidy", "other"),
            "spec-name:2",
        ),
    ] {
        assert_eq!(judge(SKILL, &text), "");
        assert_eq!(
            brief(findings(&strict, SKILL, text.as_bytes(), None)),
            verdict
        );
    }
}

#[test]
fn limits_are_findings() {
    let nested = |depth| {
        format!(
            "description: d\na: {}{}",
            "[".repeat(depth),
            "]".repeat(depth)
        )
    };
    let laughs: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)))
        .collect();
    assert_eq!(judge(SKILL, &skill(&nested(63))), "");
    for fields in [
        nested(64),
        nested(100_000),
        format!("a:\n{}b", "- ".repeat(100_000)),
        format!("a0: &a0 x\n{laughs}"),
        format!("a: &a {}\nb: [{}]", "x".repeat(200_000), "*a, ".repeat(900)),
        format!("description: {}", "a".repeat(1 << 20)),
    ] {
        let found = findings(&Rules::default(), SKILL, skill(&fields).as_bytes(), None);
        assert!(
            matches!(&found[..], [only] if only.rule == "limit"),
            "{found:?}"
        );
    }
    assert_eq!(judge("plugin.json", &"[".repeat(65)), "limit:1");
    assert_eq!(judge("a.md", &"a".repeat((16 << 20) + 1)), "limit:1");
}

#[test]
fn a_no_break_space_is_named() {
    for (path, text) in [
        (SKILL, skill("description:\u{A0}Tidy up")),
        (SKILL, skill("description\u{A0}: Tidy up")),
        ("plugin.json", "\n\n{\"name\":\u{A0}\"kit\"}".to_owned()),
    ] {
        let found = findings(&Rules::default(), path, text.as_bytes(), None);
        assert!(
            found[0].message.contains("line 3 has a no-break space"),
            "{found:?}"
        );
    }
    assert_eq!(judge(SKILL, &skill("description: Tidy\u{A0}up")), "");
}

#[test]
fn a_conflict_past_the_limit_of_a_document_is_found_in_utf16() {
    let filler = format!("{}\r\n", "a".repeat(1 << 20)).repeat(9);
    let text = format!("\u{FEFF}<<<<<<< ours\r\n{filler}<<<<<<< theirs");
    let bytes = crate::utf16(&text, u16::to_be_bytes);

    let found = findings(&Rules::default(), "dump.sql", &bytes, None);
    assert_eq!(brief(found), "conflict-marker:1 conflict-marker:11");
}
