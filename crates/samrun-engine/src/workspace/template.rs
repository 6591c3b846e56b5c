//! A fixture's repository, built once for each git and then copied from memory.

use super::stat_cache::StatCache;
use super::{Shell, Slot, maintenance};
use crate::execute::Session;
use crate::plan::Unit;
use crate::plan::files::Files;
use crate::tree::{Tree, walk};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::event::Failure;
use samrun_core::policy::{SETUP_FAILED, TASK_TIME};
use samrun_recovery::Git;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

struct Template {
    /// The repository and its siblings.
    tree: Tree,
    origin: PathBuf,
    stat_cache: Option<StatCache>,
    /// Work trees whose index git itself must refresh.
    stale: Vec<PathBuf>,
}

type Built = Result<Result<Template, Box<Failure>>>;
/// The fixture's name and the git's number.
type Key = (Option<String>, usize);

#[derive(Default)]
pub(crate) struct Templates(Mutex<HashMap<Key, Arc<OnceLock<Built>>>>);

impl Templates {
    /// Gives the session's slot a fresh copy of the unit's repository, or says why there is none.
    pub fn copy(&self, session: &mut Session) -> Result<Option<Box<Failure>>> {
        let (unit, slot, root) = (session.unit, session.slot, session.root);
        let key = (
            unit.spec
                .scenario
                .fixture
                .as_ref()
                .map(|name| name.value.clone()),
            unit.toolchain.number,
        );
        let cell = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone();
        let template = match cell.get_or_init(|| build(session)) {
            Ok(Ok(template)) => template,
            Ok(Err(failure)) => return Ok(Some(failure.clone())),
            Err(error) => return Err(error.clone()),
        };
        slot.furnish(unit, root)?;
        // A clean tracked file must stay what its commit holds, even if it names the template's folder.
        let is_clean = |path: &Path| {
            let (cache, path) = (template.stat_cache.as_ref(), path.strip_prefix("repo").ok());
            cache
                .zip(path)
                .is_some_and(|(cache, path)| cache.is_clean(path))
        };
        template
            .tree
            .write_sparing(&slot.work, Some(&template.origin), is_clean)?;
        if let Some(cache) = &template.stat_cache {
            cache
                .write(&slot.repo())
                .cannot("write the index of", slot.repo())?;
        }
        for top in &template.stale {
            // It exits 1 where a file really has changed.
            session
                .runner
                .shell
                .git()
                .call(
                    &slot.work.join(top),
                    &["update-index", "-q", "--unmerged", "--refresh"],
                )
                .output()?;
        }
        Ok(None)
    }
}

/// Builds in a place that no unit ever uses: a path that cannot be rewritten, such as one inside a
/// commit, then leads nowhere and not into another unit's repository.
fn build(session: &mut Session) -> Built {
    let slot = session.slot.area.slot()?;
    let built = build_in(&slot, session);
    // What stays goes with the area.
    let _ = samrun_recovery::remove_tree(&slot.private);
    built
}

fn build_in(slot: &Slot, session: &mut Session) -> Built {
    let unit = session.unit;
    let shell = Shell::cleared(slot, &unit.toolchain, session.root);
    let (git, repo) = (shell.git(), slot.repo());
    slot.empty()?;
    maintenance::turn_off_for(&slot.private.join("home"))?;
    fs::create_dir(&repo).cannot("create", &repo)?;
    let name = unit.spec.scenario.fixture.as_ref();
    let stem = name.map_or(String::new(), |name| format!("fixtures/{}", name.value));
    let files = unit.spec.fixture.as_deref();
    if let Err(error) = first_commit(&git, slot, files, &stem) {
        let source = &unit.spec.source;
        let (file, line) = (
            source.file.clone(),
            source.line(name.map_or(0, |name| name.offset)),
        );
        let message = format!("the fixture cannot be built: {error}");
        return Ok(Err(Box::new(Failure {
            code: SETUP_FAILED.into(),
            message,
            file,
            line,
            ..Failure::default()
        })));
    }
    let file = format!("{stem}.sh");
    if let Some(script) = files.and_then(|files| files.get(&file)) {
        let command = shell.script(&String::from_utf8_lossy(&script.bytes), &repo)?;
        let ran = session.runner.run(&file, command, TASK_TIME)?;
        if ran.end.status() != Some(0) {
            let (message, output) = (
                format!("the fixture's script {}", ran.end),
                session.runner.log.excerpt(&ran.output),
            );
            return Ok(Err(Box::new(Failure {
                code: SETUP_FAILED.into(),
                message,
                file,
                line: 1,
                output,
                ..Failure::default()
            })));
        }
    }
    Ok(Ok(freeze(&git, slot, unit)?))
}

fn first_commit(git: &Git, slot: &Slot, files: Option<&Files>, stem: &str) -> Result<()> {
    let repo = slot.repo();
    let run = |args: &[&str]| git.call(&repo, args).run().map(drop);
    let bundle = files.and_then(|files| files.get(&format!("{stem}.bundle")));
    if let Some(bundle) = bundle {
        let file = slot.private.join("fixture.bundle");
        fs::write(&file, &bundle.bytes).cannot("write", &file)?;
        git.call(&repo, &["clone", "--quiet", "--template=", "--no-checkout"])
            .arg(&file)
            .arg(".")
            .run()?;
        let branches = git
            .call(
                &repo,
                &[
                    "for-each-ref",
                    "--format=%(refname:lstrip=3)",
                    "refs/remotes/origin",
                ],
            )
            .text()?;
        let branches: Vec<_> = branches.lines().filter(|name| *name != "HEAD").collect();
        run(&[
            "fetch",
            "--quiet",
            "--update-head-ok",
            "origin",
            "+refs/heads/*:refs/heads/*",
        ])?;
        run(&["remote", "remove", "origin"])?;
        // A bundle made without HEAD names no branch to start on.
        if run(&["rev-parse", "--verify", "--quiet", "HEAD"]).is_err() {
            let first = branches
                .iter()
                .find(|name| **name == "main")
                .or(branches.first())
                .unwrap_or(&"main");
            run(&["symbolic-ref", "HEAD", &format!("refs/heads/{first}")])?;
        }
    } else {
        run(&["init", "--quiet", "--template="])?;
        // `--initial-branch` is newer than the oldest git supported.
        run(&["symbolic-ref", "HEAD", "refs/heads/main"])?;
    }
    // Scripts expect these folders.
    ["hooks", "info"]
        .iter()
        .try_for_each(|name| fs::create_dir_all(repo.join(".git").join(name)))
        .cannot("write in", &repo)?;
    if bundle.is_some() {
        return run(&["reset", "--quiet", "--hard"]);
    }
    let tree = files
        .map(|files| files.tree.under(Path::new(stem)))
        .unwrap_or_default();
    tree.write(&repo, None)?;
    if !tree.0.is_empty() {
        run(&["add", "--all"])?;
    }
    run(&["commit", "--quiet", "--allow-empty", "-m", "Initial commit"])?;
    // A pack is two files to copy, where loose objects are two for each.
    if tree.0.is_empty() {
        Ok(())
    } else {
        run(&[
            "-c",
            "pack.writeReverseIndex=false",
            "repack",
            "-a",
            "-d",
            "-n",
            "-q",
        ])
    }
}

fn freeze(git: &Git, slot: &Slot, unit: &Unit) -> Result<Template> {
    let mut tree = Tree::read(&slot.work, walk(&slot.work).into_iter())?;
    maintenance::turn_off_in(&mut tree);
    let tops = tree
        .0
        .iter()
        .filter(|node| node.path.ends_with(".git"))
        .filter_map(|node| node.path.parent());
    let mut stale: Vec<_> = tops.map(Path::to_owned).collect();
    let mut stat_cache = None;
    if let Some(index) = tree
        .0
        .iter()
        .find(|node| node.path == Path::new("repo/.git/index"))
    {
        let dirty = match unit.spec.fixture {
            Some(_) => git
                .call(&slot.repo(), &["diff-files", "--name-only", "-z"])
                .run()?,
            None => Vec::new(),
        };
        stat_cache = StatCache::new(&index.bytes, &dirty.split(|&byte| byte == 0).collect());
    }
    if stat_cache.is_some() {
        stale.retain(|top| top != "repo");
    }
    Ok(Template {
        tree,
        origin: slot.work.clone(),
        stat_cache,
        stale,
    })
}
