use crate::saved_variants;
use samrun_sam::packet::{Cause, Incident, build, schema, validate};
use serde_json::{Value, json};

pub const CAUSES: [Cause; 5] = [
    Cause::Pushed,
    Cause::ForeignCommit,
    Cause::Undetermined,
    Cause::Failed,
    Cause::Requested,
];

/// An incident in which every name is `name`.
pub fn incident(cause: Cause, name: &str, commits: usize) -> Incident {
    let name = || name.to_owned();
    let commits = (0..commits).map(|number| {
        (
            format!("{number:040x}"),
            Some(format!("{number}{}", name())),
        )
    });
    Incident {
        phase: name(),
        task: Some(name()),
        cause,
        created_at: name(),
        commits: commits.collect(),
    }
}

/// A valid packet whose first step rewrites history.
pub fn sample() -> Value {
    let mut packet = build(&incident(Cause::Pushed, "ship", 1));
    packet["plan"][0]["kind"] = "history_rewrite".into();
    packet
}

fn broken(bytes: impl AsRef<[u8]>) -> Vec<String> {
    validate(bytes.as_ref())
        .iter()
        .map(|finding| format!("{} {}", finding.rule, finding.path))
        .collect()
}

#[test]
fn a_packet_is_valid_however_it_is_saved() {
    for bytes in saved_variants(&format!("{:#}\n", sample())) {
        assert_eq!(validate(&bytes), []);
    }
}

#[test]
fn breaking_one_rule_names_that_rule() {
    let cloud_key = format!("AKIA{}", "X".repeat(16));
    for (pointer, value, finding) in [
        (
            "/schema_version",
            json!("v1"),
            "schema-version $.schema_version",
        ),
        ("/packet_id", json!(" "), "required $.packet_id"),
        ("/created_at", json!("today"), "type $.created_at"),
        (
            "/trigger/kind",
            json!("whim"),
            "trigger-kind $.trigger.kind",
        ),
        ("/plan", json!([]), "required $.plan"),
        ("/plan/1/kind", json!("reset"), "step-kind $.plan[1].kind"),
        (
            "/plan/1/step_id",
            json!("revert_commits"),
            "duplicate-step $.plan[1].step_id",
        ),
        (
            "/plan/1/destructive",
            json!("no"),
            "type $.plan[1].destructive",
        ),
        (
            "/plan/0/requires_gate",
            json!(false),
            "gate-required $.plan[0].requires_gate",
        ),
        (
            "/plan/0/automatable_by_agent",
            json!(true),
            "not-automatable $.plan[0].automatable_by_agent",
        ),
        (
            "/plan/2/kind",
            json!("external_cleanup"),
            "gate-required $.plan[2].requires_gate",
        ),
        (
            "/decision/required",
            json!(false),
            "approval $.decision.required",
        ),
        (
            "/todo_compensation",
            json!({}),
            "todo-compensation $.todo_compensation",
        ),
        (
            "/validation/commands/0",
            json!("test\nFAILED"),
            "command-label $.validation.commands[0]",
        ),
        (
            "/boundary/raw_logs_recorded",
            json!(true),
            "boundary $.boundary.raw_logs_recorded",
        ),
        (
            "/goal_id",
            json!("see /home/ann/x"),
            "absolute-path $.goal_id",
        ),
        ("/goal_id", json!("in /data/x"), "absolute-path $.goal_id"),
        (
            "/goal_id",
            json!(r"C:\Users\ann"),
            "absolute-path $.goal_id",
        ),
        ("/goal_id", json!("Bearer abc"), "credential $.goal_id"),
        ("/goal_id", json!("line\n".repeat(20)), "raw-log $.goal_id"),
        ("/scope", json!({ &cloud_key: 1 }), "credential $.scope[…]"),
    ] {
        let mut packet = sample();
        *packet.pointer_mut(pointer).unwrap() = value;
        assert_eq!(broken(packet.to_string()), [finding]);
    }
}

#[test]
fn all_findings_come_at_once() {
    let mut packet = sample();
    packet["trigger"] = json!({ "kind": "public_boundary_leak", "summary": "see https://example.com/a/b >/dev/null" });
    packet["scope"] = json!({});
    packet["plan"][2]["destructive"] = true.into();
    packet["plan"][1].as_object_mut().unwrap().remove("action");
    packet["validation"]["public_boundary_scan_required"] = false.into();
    let expected = [
        "required $.plan[1].action",
        "gate-required $.plan[2].requires_gate",
        "not-automatable $.plan[2].automatable_by_agent",
        "linkage $.scope",
        "boundary-scan $.validation.public_boundary_scan_required",
    ];
    assert_eq!(broken(packet.to_string()), expected);
}

#[test]
fn what_cannot_be_read_is_a_finding() {
    assert_eq!(broken(vec![b' '; (1 << 20) + 1]), ["limit $"]);
    assert_eq!(broken("[".repeat(65)), ["limit $"]);
    assert_eq!(broken(b"\"\xE9\""), ["encoding $"]);
    assert_eq!(broken("[]"), ["type $"]);
    assert!(validate(b"{\n,}")[0].message.starts_with("line 2: "));
    let twice = sample().to_string().replace(
        r#""step_id":"verify""#,
        r#""\u006bind":"a","step_id":"verify""#,
    );
    assert_eq!(broken(twice), ["duplicate-key $.plan[2].kind"]);
}

#[test]
fn a_built_packet_is_valid_whatever_the_names_hold() {
    let token = format!("ghp_{}", "a".repeat(36));
    for cause in CAUSES {
        for name in [
            "",
            "/home/ann/x",
            "Bearer",
            "Bearer ann",
            "a\nb",
            "sk",
            &token,
        ] {
            for commits in [0, 2] {
                let packet = build(&incident(cause, name, commits)).to_string();
                assert_eq!(validate(packet.as_bytes()), [], "{packet}");
                assert!(
                    !packet.contains("ann\\")
                        && !packet.contains("ghp_")
                        && !packet.contains("history_rewrite")
                );
            }
        }
    }
    let huge = build(&incident(Cause::Pushed, &"𝒜".repeat(100), 2_000));
    assert_eq!(validate(format!("{huge:#}").as_bytes()), []);
}

#[test]
fn commits_are_linked_to_their_tasks() {
    let link = &sample()["scope"]["repository_refs"]["commit_todos"][0];
    assert_eq!(
        *link,
        json!({ "commit_ref": "0".repeat(40), "todo_id": "ship.0ship" })
    );
}

#[test]
fn the_schema_requires_what_a_built_packet_has() {
    let (schema, packet) = (schema(), sample());
    assert!(
        schema["required"]
            .as_array()
            .unwrap()
            .iter()
            .all(|key| packet.get(key.as_str().unwrap()).is_some())
    );
    assert_eq!(
        schema["properties"]["schema_version"]["const"],
        packet["schema_version"]
    );
}
