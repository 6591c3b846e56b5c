//! `samrun hook` on a large repository.

use super::{Bench, Contender, large};
use crate::project;
use anyhow::{Result, ensure};

const EDIT: &str = "echo edited >> src/7/370/file-18520.txt";

pub fn nothing_to_save(bench: &Bench) -> Result<()> {
    let repo = large::make(bench)?;
    for event in ["UserPromptSubmit", "PostToolUse"] {
        let json = serde_json::json!({
            "hook_event_name": event,
            "session_id": "bench",
            "cwd": repo,
            "tool_name": "Bash",
        });
        project::write(&bench.dir.join(event), json.to_string())?;
    }
    bench.output(&repo, "samrun hook < ../UserPromptSubmit")?;

    let hook = |name| Contender::new(name, &repo, "exec samrun hook < ../PostToolUse");
    let [status, idle, saving] = bench.time([
        Contender::new("`git status`", &repo, "exec git status"),
        hook("`hook` with nothing to save, 50,000 files"),
        hook("`hook` after one small edit").after(EDIT),
    ])?;

    // A hook exits 0 even when it fails, so only its points show that it did the work.
    let listed = bench.output(&repo, "samrun phase saved 2>&1")?;
    let expected = format!("\n{} points;", bench.rounds + 2);
    ensure!(
        listed.contains(&expected) && !listed.contains("warning"),
        "the hooks did not make one point for the prompt and one for each edit:\n{listed}"
    );

    bench.table.compare(&idle, &status, Some(1.3));
    bench.table.compare(&saving, &status, None);
    Ok(())
}
