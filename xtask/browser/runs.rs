//! The real runs whose reports `real.mjs` checks.

use crate::project;
use anyhow::{Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

const RUNBOOK: &str = "# Roll back\n\n```sh\ngit reset --hard <base>\ngit clean -fd\n```\n";
const UNDO: &str = r#"hazards = "all"
step = [
  { hazard = "before" },
  { snapshot = "start" },
  { hazard = "during" },
  { doc = "RUNBOOK.md#roll-back", vars = { "<base>" = "$SAMRUN_BASE" } },
]
expect.same-as = "start"
"#;

const RESET: &str = r#"setup = """
git commit -q --allow-empty -m 'the work'
git checkout -qb ahead
for n in $(seq 15); do GIT_COMMITTER_DATE="2030-01-01 00:00:$n" git commit -q --allow-empty -m "ahead $n"; done
git checkout -q main
git commit -q --allow-empty -m 'the mistake'
mkdir -p documentation/architecture/decisions
echo mine > documentation/architecture/decisions/checkpoint_format.md
"""
step = [{ snapshot = "start" }, { run = "git reset --hard HEAD~1; git clean -fd" }]
expect.same-as = "start"
"#;
const LONG_BRANCH: &str = r#"setup = """
git checkout -qb feature/PROJ-1234-move-the-checkpoint-format-to-version-two-and-migrate-old-files
git commit -q --allow-empty -m 'Migrate the checkpoints that version one wrote'
for n in $(seq 8); do git tag "release-candidate-$n"; done
"""
step = [{ run = "git reset -q --hard HEAD~1; false" }]
"#;
const NO_ROLLBACK: &str = r#"step = [
  { run = "git checkout -qb topic; git commit -q --allow-empty -m topic" },
  { run = "git checkout -q main; false" },
]"#;
const LONG_LOG: &str =
    r#"step = [{ run = '''seq 300; printf '\033[1;31m<b>the cause</b>\033[0m\n'; false''' }]"#;
const PIPELINE: &str = r#"[[phase]]
id = "work"
task = [{ id = "first", run = "echo one > one.txt" }, { id = "second", run = "false" }]
"#;

const MISLEADING: &str = "# Typo\n\n```sh\ngit reset --hrad HEAD\n```\n\n\
                          # Gone\n\n```sh\ngit rm --cached gone\n```\n";
const TYPO: &str = r#"step = [{ doc = "MISLEADING.md#typo", vars = { "--hrad" = "--hard" } }]
expect.check = "git diff --quiet"
"#;
const GONE: &str =
    r#"step = [{ doc = "MISLEADING.md#gone", exit = 128, output = "did not match" }]"#;

const STEADY: &str = "[[step]]\nrun = 'true'\n";
const FLAKY: &str = r#"retry = { on = ["step.failed"], backoff = "10ms" }
step = [{ run = "test $SAMRUN_ATTEMPT = 2" }]"#;

const NEW_REPOSITORY: &str = "git init -q
git config user.name Tester
git config user.email tester@example.com
git config commit.gpgsign false
git commit -q --allow-empty -m 'Start the project'";

/// Writes `SUITE.html` for each run into `out`, and what the terminal showed as `SUITE.txt`.
pub fn report(samrun: &Path, out: &Path) -> Result<()> {
    let root = Root::new(samrun, out)?;
    root.write("samrun.toml", "docs = ['RUNBOOK.md']")?;
    root.write("RUNBOOK.md", RUNBOOK)?;
    root.write("scenarios/undo.toml", UNDO)?;
    root.report("hazards", &["run"], 1)?;

    let root = Root::new(samrun, out)?;
    root.write("scenarios/reset.toml", RESET)?;
    root.write("scenarios/long-branch.toml", LONG_BRANCH)?;
    root.write("scenarios/no-rollback.toml", NO_ROLLBACK)?;
    root.write("scenarios/long-log.toml", LONG_LOG)?;
    root.write("scenarios/pipeline.toml", PIPELINE)?;
    root.report("failures", &["run"], 1)?;

    let root = Root::new(samrun, out)?;
    root.write("MISLEADING.md", MISLEADING)?;
    root.write("scenarios/typo.toml", TYPO)?;
    root.write("scenarios/gone.toml", GONE)?;
    root.report("proof", &["prove", "MISLEADING.md"], 1)?;

    root.write("RUNBOOK.md", RUNBOOK)?;
    root.check("real-check", ".", 1)?;
    root.write("MAIL.md", "```sh\ngit send-email HEAD~1\n```\n")?;
    root.check("nothing-checked", "MAIL.md", 0)?;

    let root = Root::new(samrun, out)?;
    root.write("scenarios/steady.toml", STEADY)?;
    root.write("scenarios/flaky.toml", FLAKY)?;
    root.report("fail-flaky", &["run", "--fail-flaky"], 1)?;
    root.run(&["run"], 0)?;
    root.report("resumed-flaky", &["run", "--fail-flaky"], 1)?;
    root.write("a-file", "")?;
    root.report("unfinished", &["run", "--junit", "a-file/junit.xml"], 4)?;
    root.report("filtered", &["run", "steady"], 0)?;
    root.write("scenarios/steady.toml", &format!("{STEADY}runn = 3\n"))?;
    root.report("bad-input", &["run"], 2)?;

    let mut root = Root::repository(samrun, out, "nested")?;
    root.dir.push("tests/recovery");
    root.write("samrun.toml", "")?;
    root.write("scenarios/long-log.toml", LONG_LOG)?;
    root.report("nested", &["run"], 1)?;

    let root = Root::repository(samrun, out, "outdated")?;
    root.run(&["exec", "--", "test", "-e", "fixed.txt"], 1)?;
    root.write("fixed.txt", "")?;
    root.report("outdated", &["exec", "--", "true"], 0)
}

/// A folder to run samrun in.
pub struct Root<'a> {
    dir: PathBuf,
    samrun: &'a Path,
    out: &'a Path,
    _temporary: Option<TempDir>,
}

impl<'a> Root<'a> {
    fn new(samrun: &'a Path, out: &'a Path) -> Result<Self> {
        let temporary = tempfile::tempdir()?;
        Ok(Self {
            dir: temporary.path().to_owned(),
            samrun,
            out,
            _temporary: Some(temporary),
        })
    }

    /// A new repository at `out/SUITE`. It stays, so that the suite can run a page's commands there.
    pub fn repository(samrun: &'a Path, out: &'a Path, suite: &str) -> Result<Self> {
        let dir = out.join(suite);
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fs::create_dir(&dir)?;

        project::run(
            Command::new("bash")
                .args(["-ec", NEW_REPOSITORY])
                .current_dir(&dir),
        )?;
        Ok(Self {
            dir,
            samrun,
            out,
            _temporary: None,
        })
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        project::write(&self.dir.join(name), text)
    }

    pub fn samrun(&self, arguments: &[&str]) -> Command {
        let mut samrun = Command::new(self.samrun);
        samrun.args(arguments).current_dir(&self.dir);
        samrun
    }

    /// Returns the standard output of a command that must exit with `status`.
    pub fn run(&self, arguments: &[&str], status: i32) -> Result<Vec<u8>> {
        let mut samrun = self.samrun(arguments);
        let ran = samrun.output()?;
        ensure!(
            ran.status.code() == Some(status),
            "{samrun:?} should exit {status}: {ran:?}"
        );
        Ok(ran.stdout)
    }

    fn check(&self, suite: &str, path: &str, status: i32) -> Result<()> {
        let page = self.out.join(format!("{suite}.html"));
        let page = page.to_string_lossy();
        self.run(&["check", "--unconfined", path, "--report", &page], status)?;
        Ok(())
    }

    pub fn report(&self, suite: &str, arguments: &[&str], status: i32) -> Result<()> {
        let terminal = self.run(arguments, status)?;
        project::write(&self.out.join(format!("{suite}.txt")), terminal)?;
        self.write_page(suite)
    }

    pub fn write_page(&self, suite: &str) -> Result<()> {
        let page = self.out.join(format!("{suite}.html"));
        self.run(&["report", "--out", &page.to_string_lossy()], 0)?;
        Ok(())
    }
}
