//! `stdin`, `editor`, `skip`, several sections, `remotes` and shared `vars`.

use super::{runbook, statuses};

#[test]
fn stdin_answers_questions() {
    let scenario = r#"
        setup = "touch a b && git add . && git commit -qm x && echo 1 | tee a b"
        step = [{ doc = "R.md#", stdin = "y\nn\n" }]
        expect.check = 'test "$(git diff --cached --name-only)" = a'
    "#;
    runbook("```sh\ngit add -p\n```\n", scenario)
        .run(&["prove"])
        .exits(0);
}

#[test]
fn the_editor_writes_messages_and_todo_lists() {
    let scenario = r#"
        setup = "for f in a b; do touch $f; git add $f; git commit -qm $f; done"
        expect.check = 'test "$(git log -1 --format=%s)" = new && test ! -e b'

        [[step]]
        doc = "R.md#"
        editor = '''f() { case $1 in *todo) echo noop;; *) echo new;; esac > "$1"; }; f'''
    "#;
    let markdown =
        "```sh\ngit rebase -i HEAD~1\ngit commit --amend\n```\n```sh\npick 1a2b3c4 b\n```\n";
    runbook(markdown, scenario).run(&["prove"]).exits(0);
}

#[test]
fn a_skipped_git_command_stays_unproven() {
    let markdown = "```sh\nnano <file>\ngit push\ngit status\n```\n";
    let scenario = r#"step = [{ doc = "R.md#", skip = ["nano", "git push"], output = "main" }]"#;

    let ran = runbook(markdown, scenario).json(&["prove"]).exits(1);
    assert_eq!(statuses(&ran), ["3 unproven", "4 proven"]);
}

#[test]
fn several_sections_share_a_shell() {
    let markdown = "# A\n```sh\nname=topic\n```\n# B\n```sh\ngit branch \"$name\"\n```\n";
    let scenario = r#"
        step = [{ doc = ["R.md#a", "R.md#b"] }]
        expect.check = "git rev-parse --verify topic"
    "#;
    runbook(markdown, scenario).run(&["prove"]).exits(0);
}

#[test]
fn a_url_leads_to_its_folder_and_is_shown_as_the_url() {
    let markdown = "```console\n$ git remote add up git@example.invalid:a/b.git\n\
                    $ git remote get-url up\ngit@example.invalid:a/b.git\n\
                    $ git push up main\nTo example.invalid:a/b.git\n...\n```\n";
    let scenario = r#"
        remotes = { "git@example.invalid:a/b.git" = "../up.git" }
        step = [{ doc = "R.md#", shown = true }]
        expect.check = "git -C ../up.git rev-parse --verify main"
    "#;
    runbook(markdown, scenario).run(&["prove"]).exits(0);
}

#[test]
fn the_nearest_vars_win_and_may_call_git() {
    let scenario = r#"
        vars = { name = "scenario", start = "$(git rev-parse HEAD)" }
        step = [{ doc = "R.md#" }, { doc = "R.md#", vars = { name = "step" } }]
        expect.check = "git rev-parse root/scenario root/step"
    "#;
    let sandbox = runbook("```sh\ngit branch <group>/<name> <start>\n```\n", scenario);
    sandbox.write(
        "samrun.toml",
        "docs = [\"R.md\"]\n[vars]\ngroup = \"root\"\nname = \"root\"\n",
    );
    sandbox.run(&["prove"]).exits(0);
}
