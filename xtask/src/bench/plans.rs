//! `samrun apply --dry-run` on plans of two lengths.

use super::{Bench, Contender};
use crate::project;
use anyhow::{Result, ensure};

/// Makes the text of a task from its number.
type Layout = fn(usize) -> String;

const LAYOUTS: [(&str, &str, &str, Layout); 3] = [
    ("YAML", "tasks.yaml", "feature: long\ntasks:\n", yaml),
    ("Markdown", "tasks.md", "# A long plan\n\n", markdown),
    ("GSD", "01-01-PLAN.md", "<objective>Long</objective>\n", gsd),
];

fn dependency(number: usize) -> String {
    match number {
        1 => "none".to_owned(),
        _ => format!("T{}", number - 1),
    }
}

fn yaml(number: usize) -> String {
    let after = dependency(number);
    format!(
        "- id: T{number}\n  title: Write part {number}\n  status: not-started\n  dependencies: {after}\n  \
         verification-steps: |\n    1. `test -s part-{number}`\n"
    )
}

fn markdown(number: usize) -> String {
    let after = dependency(number);
    format!(
        "## T{number}: Write part {number}\n\n**Status**: NOT STARTED\n**Dependencies**: {after}\n\n\
         ### Verification Steps\n\n1. `test -s part-{number}`\n\n"
    )
}

fn gsd(number: usize) -> String {
    format!(
        "<task type=\"auto\">\n<name>Write part {number}</name>\n\
         <verify><automated>test -s part-{number}</automated></verify>\n</task>\n"
    )
}

pub fn reading(bench: &Bench) -> Result<()> {
    bench.output(&bench.dir, "git init -q project")?;
    let repo = bench.dir.join("project");

    for (layout, file, head, task) in LAYOUTS {
        let mut contenders = Vec::new();
        for tasks in [100, 1000] {
            let text: String = (1..=tasks).map(task).collect();
            project::write(
                &repo.join(format!("{tasks}/{file}")),
                format!("{head}{text}"),
            )?;

            let script = format!("exec samrun apply {tasks}/{file} --agent claude --dry-run");
            let listed = bench.output(&repo, &script)?.matches("verify: ").count();
            ensure!(listed == tasks, "{listed} of {tasks} tasks were listed");
            let name = format!("Reading a {layout} plan of {tasks} tasks");
            contenders.push(Contender::new(&name, &repo, &script));
        }

        let timed = bench.time_all(&contenders)?;
        bench.table.compare(&timed[1], &timed[0], Some(11.0));
    }
    Ok(())
}
