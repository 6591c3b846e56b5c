use super::*;
use crate::line::{self, Program};

fn plan_of(command: &str, guess: Guess) -> Result<Plan, Obstacle> {
    let document = samrun_doc::parse(&format!("```sh\n{command}\n```\n"));
    let lines = line::lines(&document.snippets[0]);
    let mut programs = lines.into_iter().map(|line| line.program);
    let Some(Program::Git(_, invocation)) =
        programs.find(|program| matches!(program, Program::Git(..)))
    else {
        panic!("`{command}` has no git command");
    };

    let installed = "add archive bisect branch checkout clone commit config diff fetch log maintenance merge \
        push rebase remote reset show stash submodule tag";
    let verbs = Verbs {
        installed: installed.into(),
        builtins: installed.into(),
    };
    let mut aliases = Aliases::default();
    aliases.define("back", "reset --soft");
    aliases.define("loop", "loop");
    aliases.define("get", "!curl example.com");
    plan(&invocation, Reading { choice: 0, guess }, &verbs, &aliases)
}

fn args(command: &str, guess: Guess) -> String {
    let plan = plan_of(command, guess).unwrap();
    with_ids(&plan.args.join(" "), |revision| format!("#{revision}"))
}

#[test]
fn each_placeholder_gets_a_value_of_its_kind() {
    for (command, expected) in [
        ("git reset --hard <sha>", "reset --hard #HEAD~3"),
        (
            "git diff <old>..<new> -- <what>",
            "diff #HEAD~3..#HEAD~2 -- sample.txt",
        ),
        ("git checkout <my branch>", "checkout sample-1"),
        ("git checkout <my file>", "checkout sample.txt"),
        (
            "git checkout -b <name> <remote>/<name2>",
            "checkout -b new-name origin/sample-1",
        ),
        ("git push <where> :<what>", "push origin :sample-1"),
        ("git show <commit>:<path>", "show #HEAD~3:sample.txt"),
        ("git stash drop <entry>", "stash drop stash@{0}"),
        (
            "git log -<n> --since=<when> [<options>]",
            "log -1 --since=2020-01-01",
        ),
        ("git log -L <from>,<to>:<file>", "log -L 1,2:sample.txt"),
        (
            "git commit -am {{text}} {{[-s|--signoff]}}",
            "commit -am text -s",
        ),
        ("git bisect {{good|bad}}", "bisect good"),
        ("git add <file>...", "add sample.txt"),
        ("git tag -d $TAG", "tag -d sample-tag"),
        ("ls | xargs -n 1 git branch -d", "branch -d sample-merged"),
        ("git reset 9fceb02", "reset #HEAD~3"),
        (
            "git archive -o /var/www/site.tar HEAD",
            "archive -o ./var/www/site.tar HEAD",
        ),
        ("git back HEAD~<n>", "reset --soft HEAD~1"),
    ] {
        assert_eq!(args(command, Guess::Likeliest), expected, "{command}");
    }
}

#[test]
fn a_later_reading_drops_what_is_optional_and_takes_names_at_their_word() {
    assert_eq!(
        args("git fetch [--all] [<remote>]", Guess::Contrary),
        "fetch"
    );
    assert_eq!(
        args("git log --date={{iso}}", Guess::Verbatim),
        "log --date=iso"
    );
}

#[test]
fn sample_words_stay_and_are_made_real() {
    let branch = |name: &str, at| Need::Branch {
        name: name.into(),
        at,
    };
    for (command, expected) in [
        (
            "git merge login-form",
            vec![branch("login-form", crate::sample::AHEAD)],
        ),
        ("git branch -d done", vec![branch("done", "HEAD")]),
        ("git add *.rs", vec![Need::File("sample.rs".into())]),
        (
            "git checkout wip -- a.c",
            vec![Need::File("a.c".into()), branch("wip", "HEAD")],
        ),
        ("git branch -m main", vec![Need::NoBranch("main".into())]),
        (
            "git fetch fork pull/7/head",
            vec![
                Need::Remote("fork".into()),
                Need::RemoteRef("refs/pull/7/head".into()),
            ],
        ),
        (
            "git clone me@host.example:a.git",
            vec![Need::Url("me@host.example:a.git".into())],
        ),
        ("git rebase -i HEAD~12", vec![Need::Commits(3)]),
    ] {
        assert_eq!(
            plan_of(command, Guess::Likeliest).unwrap().needs,
            expected,
            "{command}"
        );
    }
}

#[test]
fn flags_choose_the_state() {
    for (command, expected) in [
        ("git rebase --continue", State::Rebasing),
        ("git rebase main", State::Clean),
        ("git merge --abort", State::Merging),
        ("git bisect skip", State::Bisecting),
        ("git reset --hard", State::Dirty),
    ] {
        assert_eq!(
            plan_of(command, Guess::Likeliest).unwrap().state,
            expected,
            "{command}"
        );
    }
}

#[test]
fn what_could_start_another_program_has_no_plan_to_run() {
    for command in [
        "git rebase -x 'make test' main",
        "git rebase --exe 'true; /usr/bin/make' main",
        "git bisect run npm test",
        "git submodule foreach curl example.com",
        "git -c core.fsmonitor=watchman add .",
        "git -c alias.x=!vim add .",
        "git clone -u /opt/bin/tool --config core.hooksPath=hooks url",
        "git --exec-path=ssh add .",
        "git get",
        "git loop",
        "git maintenance start",
        "git config --syst core.bare false",
    ] {
        let plan = plan_of(command, Guess::Likeliest);
        assert!(
            plan.is_err() || plan.unwrap().refusal.is_some(),
            "{command}"
        );
    }
}
