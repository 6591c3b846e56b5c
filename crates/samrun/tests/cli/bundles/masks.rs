//! A replay never runs `***` in a secret's place.

use super::support::BUNDLE;
use crate::common::Sandbox;

fn failed(script: &str) -> Sandbox {
    let sandbox = Sandbox::repo();
    sandbox.try_sh(script).exits(1);
    sandbox.sh(&format!(
        "cp _build/samrun/runs/*/*.tar.gz {BUNDLE}; rm -f ../ran"
    ));
    assert!(
        !sandbox
            .sh(&format!("gzip -dc {BUNDLE}"))
            .contains("hunter2")
    );
    sandbox
}

const WRITE_ARGUMENT: &str = r#"sh -c 'echo "$0" > ../ran; false'"#;

#[test]
fn a_masked_argument_gets_its_variables_value_or_the_replay_is_refused() {
    let sandbox = failed(&format!(
        "A=hunter2-a B=hunter2-long-b samrun exec --secret-env A --secret-env B -- \
         {WRITE_ARGUMENT} 'hunter2-long-b *** hunter2-a.'"
    ));

    let refused = sandbox.try_sh(&format!("A=one-1 samrun replay {BUNDLE}"));
    refused.exits(2).says("needs the secret B");
    assert!(!sandbox.outside("ran").exists());
    sandbox.run(&["replay", BUNDLE, "--recorded"]).exits(0);

    let replayed = sandbox.try_sh(&format!("A=one-1 B=two-2 samrun replay {BUNDLE}"));
    assert!(!replayed.exits(1).stdout.contains("one-1"));
    assert_eq!(sandbox.read("../ran"), "two-2 *** one-1.\n");
}

#[test]
fn a_bundle_that_does_not_list_its_masks_is_refilled_too() {
    let sandbox = failed(&format!(
        "A=hunter2-a samrun exec --secret-env A -- {WRITE_ARGUMENT} x-hunter2-a"
    ));
    sandbox.unpack();
    sandbox.sh(&format!(
        r#"cd ../unpacked; sed -i.old 's/"masks"/"unknown"/' manifest.json; tar -czf {BUNDLE} *"#
    ));

    sandbox.run(&["replay", BUNDLE]).exits(2);
    let replayed = sandbox.try_sh(&format!("A=one-1 samrun replay {BUNDLE}"));
    replayed.exits(1);
    assert_eq!(sandbox.read("../ran"), "x-one-1\n");
}

#[test]
fn a_secret_that_no_variable_held_refuses_the_replay() {
    let url = "https://me:hunter2-a@example.invalid/x";
    for script in [
        format!("samrun exec -- {WRITE_ARGUMENT} {url}"),
        format!(
            "mkdir scenarios; echo 'step = [{{ run = \"false {url}\" }}]' > scenarios/a.toml; samrun run"
        ),
        format!(
            r"mkdir scenarios; printf '# A\n```sh\nfalse {url}\n```\n' > R.md
            printf '[[step]]\ndoc = \42R.md#a\42' > scenarios/a.toml; samrun run"
        ),
    ] {
        let refused = failed(&script).run(&["replay", BUNDLE]);
        refused.exits(2).says("which the bundle lacks");
    }
}

#[test]
fn a_masked_value_of_pass_env_comes_from_the_environment() {
    let sandbox = failed(
        r#"mkdir scenarios; printf '%s\n' 'pass-env = ["API_TOKEN"]' 'step = [{ run = "echo length ${#API_TOKEN}; false" }]' > scenarios/a.toml
        API_TOKEN=hunter2-hunter2 samrun run"#,
    );
    let refused = sandbox.run(&["replay", BUNDLE]);
    refused.exits(2).says("needs the secret API_TOKEN");
    let replayed = sandbox.try_sh(&format!("API_TOKEN=another-12 samrun replay {BUNDLE}"));
    replayed.exits(1).says("length 10");
}
