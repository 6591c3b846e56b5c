//! A fixture's repository, built once for each git and then copied from memory.

use super::stat_cache::StatCache;
use super::{Blueprint, Fixture, Shell, Slot, maintenance};
use crate::missing::{self, Purpose};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::event::Excerpt;
use samrun_core::policy::TASK_TIME;
use samrun_recovery::Git;
use samrun_sys::process::{Confinement, Log};
use samrun_sys::tree::{Node, Tree, walk};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// Why a fixture gives no repository. That fails each of its units, and is no fault of samrun's.
#[derive(Clone, Debug)]
pub struct BrokenFixture {
    pub message: String,
    /// The file of the fixture's script, if that is what failed.
    pub script: Option<String>,
    pub output: Excerpt,
}

/// The fixtures that an area has built so far.
#[derive(Default)]
pub(super) struct Templates(Mutex<HashMap<Key, Arc<OnceLock<Result<Built>>>>>);

/// All that can make one build of a fixture differ from another.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    fixture: Option<String>,
    git: usize,
    confinement: Option<Confinement>,
}

type Built = Result<Template, BrokenFixture>;

struct Template {
    /// The repository and its siblings.
    tree: Tree,
    /// The folder that it was built in.
    origin: PathBuf,
    stat_cache: Option<StatCache>,
    /// Work trees whose index git itself must refresh.
    stale: Vec<PathBuf>,
}

impl Slot<'_> {
    /// Gives a furnished slot a fresh copy of its repository, or says why there is none.
    ///
    /// The first unit to ask builds the fixture, and only its log shows the fixture's script.
    pub fn copy_fixture(
        &self,
        blueprint: &Blueprint,
        shell: &Shell,
        log: &mut Log,
    ) -> Result<Option<BrokenFixture>> {
        let cell = self.area.templates.cell(blueprint);
        match cell.get_or_init(|| self.build_elsewhere(blueprint, log)) {
            Ok(Ok(template)) => template.copy_to(self, shell).map(|()| None),
            Ok(Err(broken)) => Ok(Some(broken.clone())),
            Err(error) => Err(error.clone()),
        }
    }

    /// Builds in a place that no unit ever uses: a path that cannot be rewritten, such as one inside a
    /// commit, then leads nowhere and not into another unit's repository.
    fn build_elsewhere(&self, blueprint: &Blueprint, log: &mut Log) -> Result<Built> {
        let slot = self.area.slot()?;
        let built = build(&slot, blueprint, log);
        // What stays goes with the area.
        let _ = samrun_recovery::remove_tree(&slot.private);
        built
    }
}

impl Templates {
    fn cell(&self, blueprint: &Blueprint) -> Arc<OnceLock<Result<Built>>> {
        let key = Key {
            fixture: blueprint.fixture.map(|fixture| fixture.name.to_owned()),
            git: blueprint.programs.number,
            confinement: blueprint.confinement.cloned(),
        };
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        cells.entry(key).or_default().clone()
    }
}

impl Template {
    fn read(slot: &Slot, git: &Git, may_be_dirty: bool) -> Result<Self> {
        let mut tree = Tree::read(&slot.work, walk(&slot.work).into_iter())?;
        maintenance::turn_off_in(&mut tree);

        let mut stat_cache = None;
        if let Some(index) = tree.get("repo/.git/index") {
            let mut dirty = Vec::new();
            if may_be_dirty {
                let args = ["diff-files", "--name-only", "-z"];
                dirty = git.call(&slot.repo(), &args).run()?;
            }
            stat_cache = StatCache::new(&index.bytes, &dirty.split(|&byte| byte == 0).collect());
        }

        let git_dirs = tree.0.iter().filter(|node| node.path.ends_with(".git"));
        let mut stale: Vec<_> = git_dirs
            .filter_map(|node| node.path.parent().map(Path::to_owned))
            .collect();
        if stat_cache.is_some() {
            stale.retain(|top| top != "repo");
        }

        Ok(Self {
            tree,
            origin: slot.work.clone(),
            stat_cache,
            stale,
        })
    }

    fn copy_to(&self, slot: &Slot, shell: &Shell) -> Result<()> {
        // A clean tracked file must stay what its commit holds, even if it names the template's folder.
        let is_clean = |path: &Path| match (&self.stat_cache, path.strip_prefix("repo")) {
            (Some(cache), Ok(path)) => cache.is_clean(path),
            _ => false,
        };
        self.tree
            .write_sparing(&slot.work, Some(&self.origin), is_clean)?;

        if let Some(cache) = &self.stat_cache {
            let repo = slot.repo();
            cache.write(&repo).cannot("write the index of", &repo)?;
        }
        for top in &self.stale {
            // It exits 1 where a file really has changed.
            let refresh = ["update-index", "-q", "--unmerged", "--refresh"];
            shell.git().call(&slot.work.join(top), &refresh).output()?;
        }
        Ok(())
    }
}

impl Fixture<'_> {
    fn path(&self, suffix: &str) -> String {
        format!("fixtures/{}{suffix}", self.name)
    }

    fn file(&self, suffix: &str) -> Option<&Node> {
        self.files.get(self.path(suffix))
    }
}

fn build(slot: &Slot, blueprint: &Blueprint, log: &mut Log) -> Result<Built> {
    // Scenarios share the result, so nothing of any one of them may go into it.
    let shell = slot.furnish(&Blueprint {
        inputs: None,
        tools: None,
        ..*blueprint
    })?;
    let git = shell.git();
    maintenance::turn_off_for(&slot.private.join("home"))?;

    if let Err(error) = create_repository(slot, &git, blueprint.fixture) {
        return Ok(Err(BrokenFixture {
            message: format!("the fixture cannot be built: {error}"),
            script: None,
            output: Excerpt::default(),
        }));
    }
    if let Some(script) = blueprint.fixture.as_ref().and_then(|own| own.file(".sh"))
        && let Some(broken) = run_script(slot, &shell, script, log)?
    {
        return Ok(Err(broken));
    }

    Template::read(slot, &git, blueprint.fixture.is_some()).map(Ok)
}

fn run_script(
    slot: &Slot,
    shell: &Shell,
    script: &Node,
    log: &mut Log,
) -> Result<Option<BrokenFixture>> {
    let file = script.path.to_string_lossy();
    log.note(&file)?;
    let text = String::from_utf8_lossy(&script.bytes);
    let spawn = missing::watched(shell, &text, &slot.repo())?;
    let ran = slot.launcher.run(spawn, TASK_TIME, log)?;
    if let Some(leaked) = &ran.leaked {
        log.note(&format!("{file} leaked {leaked}, which was killed"))?;
    }
    let Some(failure) = missing::failure(&text, Purpose::Action, &ran, shell, log)? else {
        return Ok(None);
    };

    let mut message = format!("the fixture's script {failure}");
    if let Some(denial) = shell.denial(log, &ran.output) {
        message += &format!("; {denial}");
    }
    Ok(Some(BrokenFixture {
        message,
        script: Some(file.into_owned()),
        output: log.excerpt(&ran.output),
    }))
}

fn create_repository(slot: &Slot, git: &Git, fixture: Option<Fixture>) -> Result<()> {
    let repo = slot.repo();
    fs::create_dir(&repo).cannot("create", &repo)?;

    match &fixture {
        Some(fixture) if let Some(bundle) = fixture.file(".bundle") => {
            let file = slot.private.join("fixture.bundle");
            fs::write(&file, &bundle.bytes).cannot("write", &file)?;
            clone_bundle(git, &repo, &file)?;
        }
        Some(fixture) => commit_tree(git, &repo, &fixture.files.under(fixture.path("").as_ref()))?,
        None => commit_tree(git, &repo, &Tree::default())?,
    }

    // Scripts expect these folders.
    for name in ["hooks", "info"] {
        fs::create_dir_all(repo.join(".git").join(name)).cannot("write in", &repo)?;
    }
    Ok(())
}

/// Gives the repository every branch and tag of the bundle, and no remote.
fn clone_bundle(git: &Git, repo: &Path, bundle: &Path) -> Result<()> {
    let run = |args: &[&str]| git.call(repo, args).text();

    git.call(repo, &["clone", "--quiet", "--template=", "--no-checkout"])
        .arg(bundle)
        .arg(".")
        .run()?;
    let all = "+refs/heads/*:refs/heads/*";
    run(&["fetch", "--quiet", "--update-head-ok", "origin", all])?;
    run(&["remote", "remove", "origin"])?;

    // A bundle made without HEAD names no branch to start on.
    if run(&["rev-parse", "--verify", "--quiet", "HEAD"]).is_err() {
        let branches = run(&["for-each-ref", "--format=%(refname)", "refs/heads"])?;
        let main = "refs/heads/main";
        let start = match branches.lines().next() {
            Some(first) if !branches.lines().any(|name| name == main) => first,
            _ => main,
        };
        run(&["symbolic-ref", "HEAD", start])?;
    }
    run(&["reset", "--quiet", "--hard"]).map(drop)
}

/// Makes the tree the first commit on `main`.
fn commit_tree(git: &Git, repo: &Path, tree: &Tree) -> Result<()> {
    let run = |args: &[&str]| git.call(repo, args).run().map(drop);
    let commit = ["commit", "--quiet", "--allow-empty", "-m", "Initial commit"];

    run(&["init", "--quiet", "--template="])?;
    // `--initial-branch` is newer than the oldest git supported.
    run(&["symbolic-ref", "HEAD", "refs/heads/main"])?;
    if tree.0.is_empty() {
        return run(&commit);
    }

    tree.write(repo, None)?;
    run(&["add", "--all"])?;
    run(&commit)?;
    // A pack is two files to copy, where loose objects are two for each.
    run(&["-c", "pack.writeReverseIndex=false", "repack", "-adnq"])
}
