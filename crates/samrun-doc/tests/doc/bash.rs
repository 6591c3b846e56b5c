//! Checks the tags against real bash, with a shim that records each call.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{shell, vars};

/// Each call's site and verb, sorted by verb.
fn calls(folder: &Path, script: &str) -> Vec<(String, String)> {
    fs::write(folder.join("script"), script).unwrap();
    fs::write(folder.join("calls"), "").unwrap();
    let output = Command::new("bash")
        .arg("script")
        .current_dir(folder)
        .env(
            "PATH",
            format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()),
        )
        .env_remove("SAMRUN_SITE")
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}\n{output:?}");
    let log = fs::read_to_string(folder.join("calls")).unwrap();
    let pairs = log.lines().map(|line| line.split_once(' ').unwrap());
    let mut calls: Vec<_> = pairs
        .map(|(verb, site)| (verb.into(), site.into()))
        .collect();
    calls.sort();
    calls
}

#[test]
fn every_call_carries_its_own_site() {
    let folder = tempfile::tempdir().unwrap();
    let shim = folder.path().join("git");
    fs::write(&shim, "#!/bin/sh\necho \"$1 $SAMRUN_SITE\" >>calls\n").unwrap();
    fs::set_permissions(&shim, fs::Permissions::from_mode(0o755)).unwrap();
    let mut codes = vec![
        "git a && git b | git c; \"git\" d; \\git e; (git f); { git g; }; git h & wait",
        "X=$(git a) git b \"$(git c \"$(git d)\")\" `git e \\`git f\\``; export Y=$(git g)",
        "time git a; time -p git b | git c; ! git d; time { git f; }",
        "env A=1 git a; env -u X git b; command git c; nohup git d; nice -n 1 git e",
        "env -i PATH=\"$PATH\" git a; (exec git c); >f git d",
        "echo x | xargs -n 1 git a; echo x | xargs -I{} git b {}",
        "find git -exec git a {} \\; -exec git b {} +",
        "cat <<A <<-'B' | git a\n$(git b) `git c` it's\nA\n\t$(git no)\n\tB\ngit d",
        "f() { git a; }\nfunction g {\n git b\n}\nh()\n(git c)\nf; g; h",
        "for x in $(git a) y\ndo\n git b\ndone; for ((i=0; i<1; i++)) do git c; done",
        "while ! git a; do :; done; if git b; then if git c; then git d; fi fi",
        "x=$(case $(git a) in (a|b) ;; (*) git b; esac); case x in esac",
        "a=(1 $(git a)); : ${z:-$(git b)} $(( $(git c) + 1 )); [[ $(git d) =~ ^(a|)$ ]]",
        "((1<2)) && git a; ((git b); git c); cat <(git d); git e &&\n # it's\n git f",
        "case x in\n # it's\n x)\n git a\n ;;\n *)\n ;;\nesac\nf() if git b; then :; fi; f",
    ];
    // macOS has no `timeout`, and its bash is too old for the rest.
    let holds = |test| {
        Command::new("bash")
            .args(["-c", test])
            .output()
            .unwrap()
            .status
            .success()
    };
    if holds("timeout 9 true") {
        codes.push("timeout -k 1 9 git a");
    }
    if holds("((BASH_VERSINFO > 3))") {
        codes.extend([
            "git a -m \"$(cat <<'E'\nit's ) \"\nE\n)\" @{-1}",
            "! time git a; git b",
            "x=$(case $(git a) in (a|b) ;; *) git b ;& c) git c; esac)",
        ]);
    }
    for code in codes {
        let snippet = shell(code);
        assert_eq!(snippet.problem, None, "{code}");
        let verbs = snippet
            .commands
            .iter()
            .map(|command| command.verb.clone().unwrap());
        let mut expected: Vec<_> = verbs.zip((7..).map(|site| site.to_string())).collect();
        expected.sort();
        let tagged = snippet.render(None, &vars(&[]), Some(7)).unwrap();
        assert_eq!(calls(folder.path(), &tagged.script), expected, "{code}");
        expected.iter_mut().for_each(|(_, site)| site.clear());
        assert_eq!(calls(folder.path(), &snippet.script), expected, "{code}");
    }
}
