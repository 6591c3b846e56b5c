//! The README's examples print what it shows.

use crate::common::{Sandbox, project, say_skipped};
use regex::Regex;

/// The project that the examples are run in, with a failure's bundle and an agent's turn.
const PROJECT: &str = r#"
echo 'Run `git commit --ammend` to fix it.' > NOTES.md
printf '#!/bin/sh\necho no problems\n' > lint.sh
printf '#!/bin/sh\necho "expected 4, got 5"\nexit 1\n' > test.sh
chmod +x lint.sh test.sh
printf '.env\n*.tar.gz\n' > .gitignore
echo TOKEN=only-copy > .env
git add .
git commit -qm scripts

samrun exec --name test -- ./test.sh || cp _build/samrun/runs/*/*.samrun.tar.gz test.samrun.tar.gz

echo '{"hook_event_name": "UserPromptSubmit", "prompt": "Tidy the settings"}' | samrun hook
echo '{"hook_event_name": "PreToolUse"}' | samrun hook
echo TOKEN=example > .env
echo '{"hook_event_name": "PostToolUse"}' | samrun hook
echo '{"hook_event_name": "Stop"}' | samrun hook
"#;

/// What the shown output stands for: any time, version or id, and any lines in place of `…`.
fn pattern(shown: &str) -> Regex {
    let number = Regex::new(r"\b[0-9a-f]{7}\b|[0-9]+").unwrap();
    let literals: Vec<_> = number.split(shown).map(regex::escape).collect();
    let pattern = literals.join("[0-9a-f]+").replace("…\n", "(?:.*\n)+");
    Regex::new(&format!("^{pattern}\n$")).unwrap()
}

#[test]
fn each_example_prints_what_is_shown() {
    let readme = std::fs::read_to_string(project().join("README.md")).unwrap();
    let blocks: Vec<_> = readme.split("```console\n$ ").skip(1).collect();
    assert_eq!(blocks.len(), 4);

    let sandbox = Sandbox::repo();
    sandbox.sh(PROJECT);
    let can_confine = samrun_sys::process::can_confine().is_ok();

    for block in blocks {
        for example in block.split_once("\n```").unwrap().0.split("\n$ ") {
            let (command, shown) = example.split_once('\n').unwrap();
            if command.starts_with("samrun check") && !can_confine {
                say_skipped(format!("this system cannot confine `{command}`"));
                continue;
            }

            let printed = sandbox.try_sh(&format!("{command} 2>&1")).stdout;
            assert!(
                pattern(shown).is_match(&printed),
                "`{command}` printed:\n{printed}"
            );
        }
    }
}
