//! `samrun check` on a long document, against the same commands run bare.
//!
//! The document is generated, unless `SAMRUN_BENCH_DOCUMENT` names a Markdown file.

use super::{Bench, Contender};
use crate::project;
use anyhow::{Context, Result, ensure};

const DOCUMENT: &str = "SAMRUN_BENCH_DOCUMENT";
const SECTIONS: usize = 10;

/// The blocks of a guide. Each section has its own number for `#`, so few commands come twice.
const BLOCKS: [&str; 20] = [
    "git status --short -- notes-#.md",
    "git log --oneline -n 1#",
    "git show <commit-#>",
    "git diff main feature-# -- src/app-#.c",
    "git add notes-#.md\ngit commit -m 'Add notes #'",
    "git commit --amend -m 'Reword #'",
    "git checkout -b work-#\ngit push -u origin work-#",
    "git branch -d old-#",
    "git reset --hard <sha-#>",
    "git checkout -- <file-#>",
    "git stash push -m 'wip #'\ngit checkout other-#\ngit stash pop",
    "git merge --no-ff topic-#",
    "git rebase -i <base-#>",
    "git cherry-pick 5ea517#",
    "git tag v1.#\ngit push origin v1.#",
    "git remote add fork-# https://example.com/#.git\ngit fetch fork-#",
    "git clone https://example.com/project-#.git",
    "git config --global alias.s# status",
    "git rm --cached secret-#.env",
    "git add -p <path-#>\ngit clean -n -e build-#\ngit blame <file-#>\ngit reflog -n 1#\ngit revert <bad-#>",
];

/// A repository that suits most commands: the one that `check` itself starts from.
const READY: &str = "rm -rf ready home; mkdir -p ready/repo home; cd ready/repo; git init -q; \
    git commit -q --allow-empty -m first; bash -e ../../scaffold/fixtures/git-sample.sh";

/// The bare commands get a home of their own, no editor and no network.
const BARE: &str = "export HOME=$BENCH/home GIT_ALLOW_PROTOCOL=file GIT_EDITOR=true \
    GIT_CEILING_DIRECTORIES=$BENCH FILTER_BRANCH_SQUELCH_WARNING=1; cp .gitconfig home; \
    cd ready/repo; sh ../../bare.sh >/dev/null 2>&1 || true";

const SCENARIO: &str = r#"hazards = "all"
step = [
  { hazard = "before" },
  { snapshot = "start" },
  { hazard = "during" },
  { doc = "undo.md#", vars = { base = "$SAMRUN_BASE" } },
]
expect = { same-as = "start" }
"#;

fn generated(sections: usize) -> String {
    let mut text = String::new();
    for section in 0..sections {
        text += &format!("## Part {section}\n\n");
        for block in BLOCKS {
            let block = block.replace('#', &section.to_string());
            text += &format!("```sh\n{block}\n```\n\n");
        }
    }
    text
}

pub fn document(bench: &Bench) -> Result<()> {
    let (once, tenfold) = match std::env::var_os(DOCUMENT) {
        Some(path) => {
            let text = std::fs::read_to_string(&path).context(DOCUMENT)?;
            (text.clone(), (text + "\n").repeat(10))
        }
        None => (generated(SECTIONS), generated(10 * SECTIONS)),
    };
    project::write(&bench.dir.join("once.md"), once)?;
    project::write(&bench.dir.join("tenfold.md"), tenfold)?;

    let commands = commands_that_ran(bench)?;
    project::write(&bench.dir.join("bare.sh"), commands.join("\n"))?;
    project::write(&bench.dir.join("scaffold/a.md"), "`git status -s`\n")?;
    let scaffold = "samrun prove a.md --scaffold --root .";
    bench.output(&bench.dir.join("scaffold"), scaffold)?;

    // A real document may have a broken command.
    let check = |name: &str, file: &str| {
        let script = format!("samrun check {file} 2>/dev/null || test $? = 1");
        Contender::new(name, &bench.dir, &script)
    };
    let [once, bare, tenfold] = bench.time([
        check(&format!("`check`, {} commands", commands.len()), "once.md"),
        Contender::new("Each command once, bare", &bench.dir, BARE).after(READY),
        check("`check`, ten times the document", "tenfold.md"),
    ])?;

    bench.table.compare(&once, &bare, Some(4.0));
    bench.table.compare(&tenfold, &once, Some(11.0));
    bench.table.memory(&once, 200.0);
    hazards(bench)
}

fn hazards(bench: &Bench) -> Result<()> {
    let root = bench.dir.join("hazards");
    project::write(
        &root.join("undo.md"),
        "```sh\ngit reset --hard <base>\n```\n",
    )?;
    project::write(&root.join("scenarios/undo.toml"), SCENARIO)?;

    // Both find that the procedure loses work.
    let failing = |name: &str, command: &str| {
        let script = format!("samrun {command} >/dev/null 2>&1 || test $? = 1");
        Contender::new(name, &root, &script)
    };
    let [check, scenario] = bench.time([
        failing(
            "`check --hazards`, one procedure",
            "check --hazards undo.md",
        ),
        failing("A scenario with the same hazards", "run").after("rm -rf _build"),
    ])?;
    bench.table.compare(&check, &scenario, Some(1.0));
    Ok(())
}

/// Each command of `once.md` that runs, with its placeholders filled.
fn commands_that_ran(bench: &Bench) -> Result<Vec<String>> {
    let check = "samrun check once.md --format json || test $? = 1";
    let output = bench.output(&bench.dir, check)?;
    let events = project::events(&output, "command")?;
    let running = events.iter().filter(|event| event["status"] == "runs");
    let commands: Vec<_> = running
        .filter_map(|event| Some(event["ran"].as_str()?.to_owned()))
        .collect();

    ensure!(!commands.is_empty(), "no command of the document runs");
    Ok(commands)
}
