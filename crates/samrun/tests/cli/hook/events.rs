//! Which events make a point, in which repository, and with what label.

use super::{play, points, project};

#[test]
fn saved_tells_the_conversation() {
    let repo = project();
    let listed = play(
        &repo,
        r#"prompt 'Fix the\n  login'; tool true; tool 'echo x > .env'; echo mine > mine
           tool 'line 2 two'; event Stop '"last_assistant_message":"Done."'
           turn Thanks true; samrun phase undo > /dev/null
           samrun phase saved"#,
    );

    let filters = vec![
        (r"(?m)^[0-9-]+  ", ""),
        (r"[0-9a-f]{12}", "HEAD"),
        (r" +[0-9.]+ (B|KiB)", " SIZE"),
    ];
    insta::with_settings!({ filters => filters }, {
        insta::assert_snapshot!(listed, @r"
        turn-start   HEAD           - SIZE  > Fix the login
        tool         HEAD      1 file SIZE      Bash: echo x > .env
        before-tool  HEAD      1 file SIZE      before Bash: line 2 two
        tool         HEAD      1 file SIZE      Bash: line 2 two
        turn-end     HEAD     0 files SIZE      stop: Done.
        turn-start   HEAD     0 files SIZE  > Thanks
        turn-end     HEAD     0 files SIZE      stop
        undo         HEAD     0 files SIZE  before undoing: Fix the login
        after-undo   HEAD     2 files SIZE
        points made by hooks expire after 14 days or beyond 512 MiB (`[hook]` in samrun.toml)
        9 points; the store takes SIZE
        ");
    });
}

#[test]
fn each_agents_events_get_their_labels() {
    let repo = project();
    play(
        &repo,
        r#"
        changed() { echo more >> notes; event "$@"; }
        event BeforeAgent '"prompt":"Gemini\n"'
        changed AfterTool "\"tool_name\":\"write_file\",\"tool_input\":{\"file_path\":\"$PWD/notes\"}"
        event AfterAgent '"prompt":"Gemini\n","prompt_response":"Done."'
        prompt "$(printf 'é%.0s' $(seq 80))"
        changed PostToolUse '"tool_name":"apply_patch","tool_input":{"command":"*** Begin Patch\n*** Update File: a\n+x\n*** Add File: b\n"}'
        changed PostToolUse '"tool_name":"mcp__x","tool_input":["odd"],"tool_response":"\ud83d"'
        changed UserPromptSubmit '"prompt":"for a subagent","agent_id":"7"'
        event Interrupt
        prompt 'cut in half \ud83d'
        changed PostToolUseFailure '"tool_name":"Bash","tool_input":{"command":"false"}'
        event StopFailure
        event SessionStart
        changed SomethingNew"#,
    );

    let long = format!("turn-start {}…", "é".repeat(71));
    let expected = [
        "turn-start Gemini",
        "tool write_file: notes",
        "turn-end stop: Done.",
        &long,
        "tool apply_patch: a, b",
        "tool mcp__x",
        "event UserPromptSubmit",
        "turn-end interrupted",
        "turn-start prompt",
        "tool failed Bash: false",
        "turn-end error",
        "event SomethingNew",
    ];
    assert_eq!(points(&repo), expected);
}

#[test]
fn a_tool_makes_a_point_for_any_change_but_a_refreshed_index() {
    let repo = project();
    play(
        &repo,
        "echo new > new; touch -t 200101010000 notes; prompt go; cp .git/index ../index
         tool 'git status'; if cmp -s .git/index ../index; then exit 1; fi
         tool 'touch notes'; tool 'git add new'; tool 'git branch topic'
         tool 'git config a.b c'; tool 'chmod +x new'",
    );
    let expected = [
        "turn-start go",
        "tool Bash: git add new",
        "tool Bash: git branch topic",
        "tool Bash: git config a.b c",
        "tool Bash: chmod +x new",
    ];
    assert_eq!(points(&repo), expected);
}

#[test]
fn hooks_in_parallel_wait_their_turn() {
    let repo = project();
    play(
        &repo,
        r#"together() { for n in $(seq 12); do "$@" & jobs[n]=$!; done; for job in "${jobs[@]}"; do wait $job; done; }
           echo "hook.wait = '10m'" > samrun.toml
           together prompt go; echo x > new; together event PostToolUse"#,
    );
    assert_eq!(
        points(&repo),
        [vec!["turn-start go"; 12], vec!["tool tool"]].concat()
    );
}

#[test]
fn the_point_goes_to_the_work_tree_at_cwd() {
    let repo = project();
    let linked = play(
        &repo,
        r#"top=$PWD; export CLAUDE_PROJECT_DIR=$top
           git worktree add -q linked; git init -q nested; mkdir gone
           cd "$top/linked"; turn linked 'line 1 one'
           cd "$top/nested"; prompt nested
           cd "$top/gone"; rmdir ../gone; stop
           cd /; echo "{\"hook_event_name\":\"Stop\",\"cwd\":\"$top\"}" | samrun hook
           cd "$top/linked"; samrun phase undo > /dev/null; head -n 1 notes"#,
    );
    assert_eq!(linked, "1");
    assert_eq!(
        points(&repo),
        ["turn-start nested", "turn-end stop", "turn-end stop"]
    );
}

#[test]
fn a_merge_in_progress_is_saved_like_any_state() {
    let repo = project();
    play(
        &repo,
        "git checkout -qb topic; line 1 theirs; git commit -qam theirs; git checkout -q -
         line 1 ours; git commit -qam ours; git merge topic > /dev/null || true
         turn resolve 'git checkout -q --theirs notes'; samrun phase undo
         grep '<<<<<<<' notes; test -e .git/MERGE_HEAD",
    );
}
