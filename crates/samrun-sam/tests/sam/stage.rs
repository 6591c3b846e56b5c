use samrun_sam::stage::ArtifactKind::{Execution, Plan, Review, Task, Verification};
use samrun_sam::stage::{Token, Verdict, missing_prerequisites, token, verdict};

#[test]
fn the_token_that_heads_an_artifact_is_found() {
    for text in [
        "ARTIFACT:TASK(TASK:T1)",
        "\u{FEFF}# ARTIFACT:TASK(T1)\r\n",
        "# Input validation\n\n**ARTIFACT:TASK(TASK:T1)**",
        "# Task for parsing: `ARTIFACT:TASK(T1)`",
        "<!-- ARTIFACT:TASK(T1) -->",
        "- **Token**: `ARTIFACT:TASK(T1)`",
        "Task: ARTIFACT:TASK(T1)",
        "---\ninputs:\n  - ARTIFACT:PLAN(SCOPE:a)\nartifact: \"ARTIFACT:TASK(T1)\"\n---\n",
        "Predecessor: ARTIFACT:PLAN(a)\n\nARTIFACT:TASK(T1)\nARTIFACT:TASK(T2)",
    ] {
        assert_eq!(
            token(text),
            Some(Token {
                kind: Task,
                id: "T1".into()
            }),
            "{text}"
        );
    }
}

#[test]
fn a_cited_or_unfilled_token_is_none() {
    for text in [
        "ARTIFACT:TASK({ID})\nARTIFACT:PLAN(a)",
        "ARTIFACT:PLAN(SCOPE:...)",
        "ARTIFACT:PLAN()",
        "ARTIFACT:OTHER(a)",
        "# Review of ARTIFACT:EXECUTION(T1)",
        "# Task\n## Inputs\n- ARTIFACT:PLAN(a)",
        "This follows what ARTIFACT:PLAN(a) says.",
        &format!("{}ARTIFACT:PLAN(a)", "text\n".repeat(20)),
    ] {
        assert_eq!(token(text), None, "{text}");
    }
}

#[test]
fn verdicts_are_read_in_every_usual_form() {
    let forms = [
        "Verdict: @",
        "### Verdict: @",
        "**Verdict:** @",
        "- **Final status**: **@**",
        "__Decision__: `@`",
        "## 4. Verdict\n\n✅ **@**\n\nMore text.",
        "Verdict\n=======\n@",
        "Result: :tada: @ — see the notes",
        "Review verdict (round 2): @.",
        "| Field | Value |\n|---|---|\n| Status | @ |",
        "| Task | Verdict |\n|:--|--:|\n| T1 | @ |",
        "| Task | Status |\n|---|---|\n| T1 | @ |",
        "# Review of T1 — Verdict: @",
        "---\r\nstatus: @\r\n---\r\n",
    ];
    let words = [
        (Review, "COMPLETE", Verdict::Complete),
        (Review, "NEEDS_WORK", Verdict::NeedsWork),
        (Review, "Needs work", Verdict::NeedsWork),
        (Verification, "certified", Verdict::Certified),
        (Verification, "not certified", Verdict::NotCertified),
        (Verification, r"NOT\_CERTIFIED", Verdict::NotCertified),
        (Plan, "Approved", Verdict::Approved),
        (Plan, "BLOCKED", Verdict::Blocked),
        (Execution, "COMPLETE", Verdict::Approved),
    ];
    for form in forms {
        for (kind, word, expected) in words {
            assert_eq!(
                verdict(kind, &form.replace('@', word)),
                Some(expected),
                "{form} {word}"
            );
        }
    }
}

#[test]
fn templates_prose_and_contradictions_are_never_the_good_verdict() {
    let (good, bad) = (Some(Verdict::Complete), Some(Verdict::NeedsWork));
    for (text, expected) in [
        ("### Verdict: COMPLETE / NEEDS_WORK", None),
        ("Verdict: **NEEDS_WORK** or **COMPLETE**", None),
        ("Verdict: [COMPLETE | NEEDS_WORK]\nStatus: COMPLETE", None),
        (
            "## Verdict\n- COMPLETE: all is met\n- NEEDS_WORK: not so",
            None,
        ),
        ("The work is not complete.\nStatus: incomplete", None),
        ("Verdict: NOT COMPLETE\nStatus: COMPLETE", None),
        ("Status: Complete rewrite needed", None),
        ("Verdict: COMPLETE, but needs work on tests", None),
        ("Verdict: COMPLETE once the tests pass", None),
        ("## Complete\nText", None),
        (
            "| Item | Status |\n|---|---|\n| a | COMPLETE |\n| b | FAIL |",
            None,
        ),
        ("Verdict: COMPLETE\n\nVerdict: NEEDS_WORK", bad),
        ("Verdict: NEEDS_WORK\nStatus: COMPLETE", bad),
        ("Verdict: ~~COMPLETE~~ NEEDS_WORK", bad),
        ("## Verdict\n- [ ] COMPLETE\n- [x] NEEDS_WORK", bad),
        ("## Verdict\n- [x] COMPLETE\n- [ ] NEEDS_WORK", good),
        ("Verdict: COMPLETE (was NEEDS_WORK)", good),
        ("Previous verdict: NEEDS_WORK\nVerdict: COMPLETE", good),
        ("Verdict: COMPLETE / NEEDS_WORK\nVerdict: COMPLETE", good),
        ("**COMPLETE**", good),
    ] {
        assert_eq!(verdict(Review, text), expected, "{text}");
    }
}

#[test]
fn an_unknown_verdict_word_is_no_verdict_whatever_stands_beside_it() {
    let forms = [
        "Verdict: @",
        "**Final verdict** — @",
        "Reviewer verdict (round 2): @",
        "Decision: @",
        "## Verdict\n\n@",
        "| Field | Value |\n|---|---|\n| Verdict | @ |",
        "| Task | Verdict |\n|---|---|\n| T1 | @ |",
        "# Review of T1 — Verdict: @",
        "Outcome: @",
    ];
    for (kind, known) in [
        (Review, "Review status: Complete"),
        (Verification, "Status: CERTIFIED"),
        (Plan, "Status: APPROVED"),
    ] {
        for form in forms {
            for word in [
                "CHANGES REQUESTED",
                "Request changes",
                "NACK",
                "NO-GO",
                "On hold",
            ] {
                let unknown = form.replace('@', word);
                for text in [
                    format!("{known}\n\n{unknown}"),
                    format!("{unknown}\n\n{known}"),
                ] {
                    assert_eq!(verdict(kind, &text), None, "{text}");
                }
            }
        }
    }

    for text in [
        "Status: Complete\nVerdict: OK",
        "Verdict: PASS / FAIL",
        "Status: Complete\nVerdict: I cannot accept this as it is",
        "Status: Complete\n## Verdict\nI cannot accept this as it is.",
        "Status: Complete\n\n**CHANGES REQUESTED**",
        "Verdict: COMPLETE\nFinal verdict: Withdrawn",
    ] {
        assert_eq!(verdict(Review, text), None, "{text}");
    }
}

#[test]
fn other_labelled_lines_leave_a_plain_verdict_standing() {
    for text in [
        "Result: 12 tests passed\nStatus: PASS\nOutcome: no changes needed\nStatus: COMPLETE",
        "Verdict: PASS\nDecision: keep the cache\nFinal verdict: COMPLETE",
        "| Criterion | Verdict |\n|---|---|\n| a | PASS |\n| b | N/A |\n\nStatus: COMPLETE",
        "| Verdict | Notes |\n|---|---|\n| COMPLETE | none |",
        "## Verdict\nStatus: COMPLETE\n## Verdict rationale\nIt works.",
        "## Verdict\nEvery criterion of the task is met.\n\n**COMPLETE**",
    ] {
        assert_eq!(verdict(Review, text), Some(Verdict::Complete), "{text}");
    }

    let plan = "Decision: use SQLite\n\nStatus: APPROVED";
    assert_eq!(verdict(Plan, plan), Some(Verdict::Approved));
}

#[test]
fn missing_prerequisites_are_named() {
    let text = "\
Mark each AVAILABLE | DERIVABLE | MISSING.

| Prerequisite | Status | Source |
|---|---|---|
| Schema | AVAILABLE | missing from the docs |
| API key | ❌ **MISSING** | ask |
| {name} | AVAILABLE / DERIVABLE / MISSING | |
| Missing rows | derivable | MISSING |

- Region: missing (ask the owner)
- [MISSING] Budget
1. Owner | Status: MISSING | nobody knows
- Handle one error: missing file
- MISSING: none
- Totals: MISSING: 0

Legend:
- MISSING: to be asked for

| Status | Count |
|---|---|
| MISSING | 4 |
";
    assert_eq!(
        missing_prerequisites(text),
        ["API key", "Region", "Budget", "Owner"]
    );
}
