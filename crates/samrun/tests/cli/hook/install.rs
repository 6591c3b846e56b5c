//! `hook install` and `hook uninstall`.

use super::{points, project};
use crate::common::{Ran, Sandbox};
use insta::assert_snapshot;
use serde_json::{Value, json};

const CLAUDE: &str = ".claude/settings.local.json";
const GEMINI: &str = ".gemini/settings.json";

fn install(repo: &Sandbox, agent: &str) -> Ran {
    repo.run(&["hook", "install", agent])
}

fn uninstall(repo: &Sandbox, agent: &str) -> Ran {
    repo.run(&["hook", "uninstall", agent])
}

fn settings(repo: &Sandbox, file: &str) -> Value {
    serde_json::from_str(repo.read(file).trim_start_matches('\u{FEFF}')).unwrap()
}

fn command(settings: &Value, event: &str) -> String {
    let group = settings["hooks"][event].as_array().unwrap().last().unwrap();
    group["hooks"][0]["command"].as_str().unwrap().to_owned()
}

#[test]
fn each_agent_gets_a_command_that_works_with_any_path_and_is_removed_without_trace() {
    for (agent, file, event, advice) in [
        ("claude", CLAUDE, "UserPromptSubmit", "start Claude Code"),
        ("codex", ".codex/hooks.json", "UserPromptSubmit", "trust"),
        ("gemini", GEMINI, "BeforeAgent", "trust"),
    ] {
        let repo = project();
        repo.sh(&format!(
            "mkdir \"../it's here\" ../only-git; ln -s \"$(command -v samrun)\" \"../it's here\"
             ln -s \"$(command -v git)\" ../only-git
             PATH=\"$OUTSIDE/it's here:$PATH\" samrun hook install {agent} | grep '{advice}'"
        ));

        let command = command(&settings(&repo, file), event);
        assert!(command.contains("s here/samrun' hook"), "{command}");
        repo.sh(&format!(
            "PATH=$OUTSIDE/only-git; echo '{{\"hook_event_name\":\"{event}\"}}' | {command}"
        ));
        assert_eq!(points(&repo), ["turn-start prompt"]);

        // From another place it replaces that command, and does not add a second.
        install(&repo, agent).exits(0).says("added");
        assert!(!repo.read(file).contains("s here"));
        let once = repo.read(file);
        install(&repo, agent).exits(0).says("already");
        assert_eq!(repo.read(file), once);

        uninstall(&repo, agent).exits(0);
        assert_eq!(repo.sh("ls -A | xargs"), ".env .git .gitignore notes");
        uninstall(&repo, agent).exits(0).says("there is no hook");
    }
}

#[test]
fn in_a_linked_worktree_codex_gets_the_main_ones_file() {
    let repo = project();
    let said = repo.sh("git worktree add -q ../linked; cd ../linked
         samrun hook install claude > /dev/null; samrun hook install codex
         test -e .claude; test ! -e .codex");
    assert!(said.contains("prøject/.codex/hooks.json"), "{said}");
    let ran = uninstall(&repo, "codex").exits(0);
    assert_snapshot!(ran.transcript(), @"removed .codex/hooks.json, which held only the hook");
}

#[test]
fn no_agent_is_blocked_by_a_samrun_that_has_gone() {
    for (agent, file, event) in [
        ("gemini", GEMINI, "BeforeAgent"),
        ("claude", CLAUDE, "PreToolUse"),
    ] {
        let repo = project();
        repo.sh(&format!(
            "mkdir ../bin; ln -s \"$(command -v samrun)\" ../bin
             PATH=$OUTSIDE/bin:$PATH samrun hook install {agent}; rm -r ../bin"
        ));
        let command = command(&settings(&repo, file), event);
        repo.try_sh(&command).exits(0).says("bin/samrun");
    }
}

#[test]
fn git_ignores_the_file_until_the_hook_is_removed() {
    let repo = project();
    repo.write(".git/info/exclude", "mine");
    install(&repo, "claude").exits(0);
    assert_eq!(
        repo.sh("touch mine; git clean -fd; git status --porcelain"),
        ""
    );

    uninstall(&repo, "claude").exits(0).says("removed");
    assert_eq!(repo.read(".git/info/exclude"), "mine");

    repo.write(GEMINI, "{}").sh("git add .");
    install(&repo, "gemini")
        .exits(0)
        .says("git does not ignore");
}

#[test]
fn codex_is_asked_for_the_time_to_save_an_interrupted_turn() {
    let repo = project();
    install(&repo, "codex").exits(0);
    let hooks = &settings(&repo, ".codex/hooks.json")["hooks"];
    assert_eq!(hooks["Interrupt"][0]["hooks"][0]["timeout"], 3);
}

#[test]
fn all_that_was_there_stays_and_uninstall_gives_back_the_same_bytes() {
    let theirs =
        r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint && samrun hook"}]}"#;
    let pretty = format!(
        "{{\n\t\"z\": 1.50,\n\t\"hooks\": {{\n\t\t\"Stop\": [{theirs}],\n\t\t\"PreToolUse\": []\n\t}},\n\t\"a\": \"\\u00e9\"\n}}\n"
    );
    let windows = format!("\u{FEFF}{}", pretty.replace('\n', "\r\n"));
    let compact = pretty.replace(['\n', '\t'], "");

    let repo = project();
    for text in [&pretty, &windows, &compact] {
        repo.write(CLAUDE, text);
        install(&repo, "claude").exits(0);

        let (written, after) = (repo.read(CLAUDE), settings(&repo, CLAUDE));
        assert!(
            written.contains("1.50") && written.contains(theirs),
            "{written}"
        );
        // The path is quoted where the build's folder has a space in its name.
        let unquoted = command(&after, "Stop").replace('\'', "");
        assert!(unquoted.ends_with("/samrun hook || true"), "{unquoted}");
        if *text == windows {
            assert!(written.starts_with('\u{FEFF}'));
            assert!(!written.replace("\r\n", "").contains('\n'));
        }

        uninstall(&repo, "claude").exits(0);
        assert_eq!(&repo.read(CLAUDE), text);
    }

    for text in ["", "{}", " { \"hooks\" : { } } "] {
        repo.write(CLAUDE, text);
        install(&repo, "claude").exits(0);
        assert!(command(&settings(&repo, CLAUDE), "Stop").ends_with(" hook || true"));
        uninstall(&repo, "claude").exits(0);
        assert_eq!(repo.read(CLAUDE), text);
    }
}

#[test]
fn edits_since_the_install_outlive_the_uninstall() {
    let repo = project();
    install(&repo, "claude").exits(0);
    let mut edited = settings(&repo, CLAUDE);
    let own = json!({"type": "command", "command": "say done"});
    edited["permissions"] = json!({"allow": ["Bash(ls)"]});
    let handlers = edited["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap();
    handlers.push(own.clone());
    repo.write(CLAUDE, edited.to_string());

    install(&repo, "claude").exits(0).says("already");
    uninstall(&repo, "claude").exits(0);
    assert_eq!(
        settings(&repo, CLAUDE),
        json!({"hooks": {"Stop": [{"hooks": [own]}]}, "permissions": {"allow": ["Bash(ls)"]}})
    );

    // An agent may write its file again with nothing new in it.
    install(&repo, "gemini").exits(0);
    repo.write(GEMINI, settings(&repo, GEMINI).to_string());
    uninstall(&repo, "gemini").exits(0);
    assert!(!repo.dir.join(".gemini").exists());
}

#[test]
fn geminis_comments_stay_even_without_the_receipt() {
    let repo = project();
    let text = "// Mine.\n{\n  /* Dark. */\n  \"ui\": { \"theme\": \"x\" } // Really.\n}\n";
    repo.write(GEMINI, text);
    install(&repo, "gemini").exits(0);
    assert!(repo.read(GEMINI).contains("}, // Really.\n"));

    repo.sh("rm -r .git/samrun");
    uninstall(&repo, "gemini").exits(0);
    assert_eq!(repo.read(GEMINI), text);
}

#[test]
fn settings_that_cannot_be_used_are_reported_and_left_alone() {
    let repo = project();
    let cases: [(&[u8], &str); 8] = [
        (b"{\n\"a\": 1,\n\"b\" 2}", ":3: it is not valid JSON"),
        (b"{\"a\": 1,}", ":1: it is not valid JSON"),
        (b"// no\n{}", ":1: it is not valid JSON"),
        (b"{\n\"a\": \"\xe9\"}", ":2: it is not UTF-8"),
        (b"[]", ": the file is not a JSON object"),
        (b"{\"hooks\": []}", ": `hooks` is not a JSON object"),
        (
            b"{\"hooks\": {\"Stop\": 1}}",
            ": `hooks.Stop` is not a list",
        ),
        (
            b"{\"hooks\": {}, \"hooks\": {}}",
            ": the key `hooks` is there twice",
        ),
    ];
    for (bytes, cause) in cases {
        repo.write(CLAUDE, bytes);
        install(&repo, "claude")
            .exits(2)
            .says(&format!("{CLAUDE}{cause}"));
        uninstall(&repo, "claude");
        assert_eq!(std::fs::read(repo.dir.join(CLAUDE)).unwrap(), bytes);
    }
}

#[test]
fn a_linked_file_stays_linked_and_keeps_its_mode() {
    let repo = project();
    let shown = repo.sh(&format!(
        "echo '{{\"disableAllHooks\": true}}' > ../mine; chmod 600 ../mine; cp ../mine ../before
         mkdir .claude; ln -s ../../mine {CLAUDE}
         samrun hook install claude 2>&1 | grep 'switches every hook off' >&2
         grep -q samrun ../mine; samrun hook uninstall claude >&2
         cmp ../mine ../before; test -L {CLAUDE}; ls -l ../mine"
    ));
    assert!(shown.starts_with("-rw-------"), "{shown}");
}

#[test]
fn a_stored_receipt_opens_and_a_newer_one_is_refused() {
    let repo = project();
    let after = r#"{"hooks": {"Stop": [{"hooks": [{"command": "samrun hook"}]}]}}"#;
    let receipt = |version: u32| {
        let receipt =
            json!({"version": version, "before": "{ }", "after": after, "made_folder": false});
        repo.write(".git/samrun/installed/claude.json", receipt.to_string());
    };
    repo.write(CLAUDE, after);

    receipt(4);
    assert_snapshot!(uninstall(&repo, "claude").exits(2).transcript(), @r"
    error: [OUTSIDE]/my prøject/.git/samrun/installed/claude.json: a newer samrun wrote this (format version 4, and this one reads 3)
    hint: upgrade samrun
    ");

    receipt(2);
    uninstall(&repo, "claude").exits(0);
    assert_eq!(repo.read(CLAUDE), "{ }");
}
