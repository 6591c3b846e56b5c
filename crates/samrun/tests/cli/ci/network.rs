//! The `network` preset on recorded output. `cargo xtask network` checks it on the programs themselves.

use crate::common::Sandbox;

const RECORDED: &str = include_str!("network.txt");

/// A failed command, and the code that it must get.
struct Sample {
    name: String,
    output: String,
    status: u8,
    code: String,
}

fn recorded() -> Vec<Sample> {
    let mut samples = Vec::new();
    for section in RECORDED.split("\n=== ").skip(1) {
        let (heading, output) = section.split_once('\n').unwrap();
        let fields: Vec<&str> = heading.split(" | ").collect();
        samples.push(Sample {
            name: fields[0].to_owned(),
            output: format!("{}\n", output.trim_end().replace('␛', "\x1b")),
            status: fields[1].parse().unwrap(),
            code: fields[2].to_owned(),
        });
    }
    samples
}

/// Fails each sample as a unit of one run, and compares the codes.
#[track_caller]
fn assert_codes(samples: &[Sample]) {
    let sandbox = Sandbox::new();
    let mut ids = Vec::new();
    for (index, sample) in samples.iter().enumerate() {
        let id = format!("{index}-{}", sample.status);
        sandbox.write(&format!("printed/{id}"), &sample.output);
        ids.push(id);
    }

    let scenario = format!(
        r#"presets = ["network"]
inputs = ["printed"]
matrix = {{ ID = {ids:?} }}
retry = {{ extra-attempts = 0 }}

[[step]]
run = 'cat "$SAMRUN_INPUTS/printed/$ID"; exit "${{ID#*-}}"'
"#
    );
    sandbox.write("scenarios/fail.toml", scenario);
    let ran = sandbox.json(&["run"]).exits(1);

    let mut mistakes = Vec::new();
    for (sample, id) in samples.iter().zip(&ids) {
        let code = &ran.unit(&format!("fail::{id}"))["code"];
        if *code != sample.code {
            mistakes.push(format!("{}: {code}, not {}", sample.name, sample.code));
        }
    }
    assert!(mistakes.is_empty(), "{mistakes:#?}");
}

#[test]
fn each_tools_last_lines_get_their_code() {
    assert_codes(&recorded());
}

#[test]
fn a_fault_counts_only_when_it_ended_the_command() {
    let reset = "npm error code ECONNRESET\nnpm error network aborted\n";
    let busy = "fatal: unable to access 'http://a/': The requested URL returned error: 503\n";
    let cases = [
        (
            "expected 200, got 503\nError: read ECONNRESET\n".to_owned(),
            "step.failed",
        ),
        (
            "503 Service Unavailable: Connection reset by peer\n".to_owned(),
            "step.failed",
        ),
        (
            format!("{busy}src/a.js:1: `b` is never used\n"),
            "step.failed",
        ),
        (
            format!("{busy}npm error Missing script: \"lint\"\n"),
            "step.failed",
        ),
        (format!("{reset}npm error code ERESOLVE\n"), "step.failed"),
        (
            format!("test result: FAILED. 1 passed; 1 failed\n{reset}"),
            "test.failed",
        ),
        (format!("not ok 1 - adds\n{busy}"), "test.failed"),
        (format!("not ok 1 - adds # TODO\n{busy}"), "net.transient"),
        (
            format!("test result: ok. 2 passed; 0 failed\n{busy}"),
            "net.transient",
        ),
        (reset.replace('\n', "\r\n"), "net.transient"),
        (reset.trim_end().to_owned(), "net.transient"),
    ];

    assert_codes(&cases.map(|(output, code)| Sample {
        name: format!("{output:?}"),
        output,
        status: 1,
        code: code.to_owned(),
    }));
}
