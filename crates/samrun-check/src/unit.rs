//! Runs commands as units of the engine: each in a fresh copy of the sample repository, in a cleared
//! environment, confined, and with no shell in between.

use crate::infer::{self, Plan, Stdin};
use crate::sample::{self, Action, Need};
use crate::verbs::Verbs;
use crate::{Options, guard, hazards};
use samrun_core::error::Cannot;
use samrun_core::text::shell_quote;
use samrun_core::{Error, ErrorKind, Result};
use samrun_sys::process::{Confinement, End, Log, Spawn};
use samrun_sys::tree::{Node, Tree, walk};
use samrun_unit::load::Toolchain;
use samrun_unit::load::toolchain::find_program;
use samrun_unit::pool::WorkerPool;
use samrun_unit::workspace::{Area, Blueprint, Fixture, Shell, Slot};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const SAMPLE: &str = "sample";

/// A git under test.
pub(crate) struct Git {
    pub toolchain: Arc<Toolchain>,
    pub verbs: Verbs,
    /// The one folder on PATH.
    programs: PathBuf,
    keys: OnceLock<String>,
    flags: Mutex<HashMap<String, Vec<String>>>,
}

impl Git {
    /// The configuration keys that it knows, one to a line.
    pub fn keys(&self, unit: &Unit) -> Result<&str> {
        if let Some(keys) = self.keys.get() {
            return Ok(keys);
        }
        // Out of the repository, whose configuration the command under test has just changed.
        let listed = unit.start(
            "git",
            &["--git-dir=/dev/null", "help", "--config"],
            |spawn| {
                spawn.env("HOME", "/dev/null");
            },
        )?;
        Ok(self.keys.get_or_init(|| listed.printed()))
    }

    /// The flags of a verb, which are `read` only once.
    pub fn flags(
        &self,
        verb: String,
        read: impl FnOnce() -> Result<Vec<String>>,
    ) -> Result<Vec<String>> {
        let known = || self.flags.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(flags) = known().get(&verb) {
            return Ok(flags.clone());
        }
        let flags = read()?;
        known().insert(verb, flags.clone());
        Ok(flags)
    }
}

/// What all the workers of a check share.
pub(crate) struct Workspace {
    pool: WorkerPool,
    fixture: Tree,
    confinement: Option<Confinement>,
    pub gits: Vec<Git>,
    describes_effects: bool,
}

impl Workspace {
    pub fn new(options: &Options) -> Result<Self> {
        let scripts = [(SAMPLE, sample::SCRIPT), (hazards::FIXTURE, hazards::START)]
            .map(|(name, script)| Node::file(format!("fixtures/{name}.sh"), script.as_bytes()));
        let mut workspace = Self {
            pool: WorkerPool::new(&options.toolchains, options.work_dir.as_deref())?,
            fixture: Tree::of(scripts),
            confinement: options.confined.then(Confinement::default),
            gits: Vec::new(),
            describes_effects: options.describes_effects,
        };

        let area = &workspace.pool.area;
        let mut gits = Vec::new();
        for toolchain in &options.toolchains {
            let mut git = Git {
                programs: link_programs(area, toolchain)?,
                toolchain: Arc::clone(toolchain),
                verbs: Verbs::default(),
                keys: OnceLock::new(),
                flags: Mutex::default(),
            };
            git.verbs = workspace.worker(&area.slot()?)?.unit(&git)?.verbs()?;
            gits.push(git);
        }
        workspace.gits = gits;
        Ok(workspace)
    }

    /// Gives each item to `work` on one of the engine's threads.
    pub fn for_each<T: Sync>(
        &self,
        items: &[T],
        jobs: usize,
        work: impl Fn(&mut Worker, &T) -> Result<()> + Sync,
    ) -> Result<()> {
        self.pool.for_each(items, jobs, |slot, item| {
            work(&mut self.worker(slot)?, item).map(|()| true)
        })
    }

    /// The same, with each item's result in the order of the items.
    pub fn map<'i, T: Sync, R: Send>(
        &self,
        items: &'i [T],
        jobs: usize,
        work: impl Fn(&mut Worker, &'i T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let numbered: Vec<_> = items.iter().enumerate().collect();
        let results = Mutex::new(BTreeMap::new());
        self.for_each(&numbered, jobs, |worker, &(number, item)| {
            let result = work(worker, item)?;
            results
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(number, result);
            Ok(())
        })?;
        let results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(results.into_values().collect())
    }

    fn worker<'a>(&'a self, slot: &'a Slot<'a>) -> Result<Worker<'a>> {
        Ok(Worker {
            workspace: self,
            log: Log::create(&slot.dir.join("log"), None)?,
            slot,
        })
    }
}

fn link_programs(area: &Area, toolchain: &Toolchain) -> Result<PathBuf> {
    let dir = area
        .dir
        .join(format!("plain-{}", toolchain.programs.number));
    fs::create_dir(&dir).cannot("create", &dir)?;

    let plain = guard::PROGRAMS.split_whitespace();
    let found =
        plain.filter_map(|name| Some((name, find_program(Path::new(name), Path::new(""))?)));
    for (name, program) in found.chain([("git", toolchain.programs.git.clone())]) {
        symlink(program, dir.join(name)).cannot("write in", &dir)?;
    }
    Ok(dir)
}

/// One thread's slot.
pub(crate) struct Worker<'a> {
    workspace: &'a Workspace,
    slot: &'a Slot<'a>,
    log: Log<'a>,
}

impl<'w> Worker<'w> {
    pub fn describes_effects(&self) -> bool {
        self.workspace.describes_effects
    }

    /// A fresh copy of the sample repository, in place of the last.
    pub fn unit<'a>(&'a mut self, git: &'a Git) -> Result<Unit<'a>> {
        self.unit_of(git, SAMPLE)
    }

    pub fn unit_of<'a>(&'a mut self, git: &'a Git, fixture: &'a str) -> Result<Unit<'a>> {
        let blueprint = self.blueprint(git, fixture);
        let shell = self.slot.furnish(&blueprint)?;
        if let Some(broken) = self.slot.copy_fixture(&blueprint, &shell, &mut self.log)? {
            return Err(Error::system(format!(
                "git {} cannot build the sample repository: {}\n{}{}",
                git.toolchain.git_version, broken.message, broken.output.head, broken.output.tail
            )));
        }
        Ok(Unit::new(self.slot, git, shell, fixture == SAMPLE))
    }

    /// A copy of a workspace that was [saved](Unit::save) at `origin`, with the repository at `top`.
    pub fn unit_from<'a>(
        &'a mut self,
        git: &'a Git,
        tree: &Tree,
        origin: &Path,
        top: Option<&str>,
    ) -> Result<Unit<'a>> {
        let shell = self.slot.furnish(&self.blueprint(git, SAMPLE))?;
        tree.write(&self.slot.work, Some(origin))?;

        let mut unit = Unit::new(self.slot, git, shell, false);
        unit.move_top(top);
        // The copies have new times, which plumbing would take for changes.
        unit.git(&["update-index", "-q", "--unmerged", "--refresh"])?;
        Ok(unit)
    }

    fn blueprint<'a>(&self, git: &'a Git, fixture: &'a str) -> Blueprint<'a>
    where
        'w: 'a,
    {
        Blueprint {
            programs: &git.toolchain.programs,
            project: Path::new("/"),
            fixture: Some(Fixture {
                name: fixture,
                files: &self.workspace.fixture,
            }),
            inputs: None,
            tools: None,
            confinement: self.workspace.confinement.as_ref(),
        }
    }
}

/// How a command ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ran {
    /// As a shell would take it.
    pub command: String,
    /// `None` if it did not exit by itself.
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    pub fn succeeded(&self) -> bool {
        self.status == Some(0)
    }

    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    fn not_started(cause: impl ToString) -> Self {
        Self {
            stderr: cause.to_string(),
            ..Self::default()
        }
    }
}

pub(crate) struct Unit<'a> {
    slot: &'a Slot<'a>,
    git: &'a Git,
    shell: Shell,
    /// Where commands run.
    pub dir: PathBuf,
    /// The top folder of the repository under test.
    top: PathBuf,
    /// It began as the sample repository, with its uncommitted work.
    pub is_sample: bool,
    /// The PATH of a scenario, for samrun's own scripts.
    full_path: OsString,
    /// What has been done for the document, as lines of bash.
    transcript: RefCell<Vec<String>>,
}

impl<'a> Unit<'a> {
    fn new(slot: &'a Slot<'a>, git: &'a Git, mut shell: Shell, is_sample: bool) -> Self {
        let full_path = shell.get("PATH").unwrap_or_default().to_owned();
        shell.set("PATH", &git.programs);
        shell.set("GIT_EDITOR", sample::EDITOR);
        shell.set("GIT_SEQUENCE_EDITOR", ":");
        // Otherwise it waits ten seconds for its warning to be read.
        shell.set("FILTER_BRANCH_SQUELCH_WARNING", "1");
        Self {
            dir: slot.repo(),
            top: slot.repo(),
            slot,
            git,
            shell,
            is_sample,
            full_path,
            transcript: RefCell::default(),
        }
    }

    /// The folder of the sample repository and all that is made beside it.
    pub fn work(&self) -> &Path {
        &self.slot.work
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    pub fn home(&self) -> PathBuf {
        self.slot.private.join("home")
    }

    /// Makes a hazard's own folder the repository under test.
    pub fn move_top(&mut self, top: Option<&str>) {
        if let Some(top) = top.and_then(|top| self.top.join(top).canonicalize().ok()) {
            self.dir.clone_from(&top);
            self.top = top;
        }
    }

    pub fn save(&self) -> Result<Tree> {
        Tree::read(self.work(), walk(self.work()).into_iter())
    }

    pub fn transcript(&self) -> Vec<String> {
        self.transcript.borrow().clone()
    }

    fn record(&self, line: String) {
        self.transcript.borrow_mut().push(line);
    }

    /// A command's output as a variable's value. A path is made relative, as the guards want it.
    pub fn as_value(&self, printed: &str) -> Option<String> {
        let value = printed
            .trim_end_matches('\n')
            .replace(&*self.dir.to_string_lossy(), ".");
        (!value.contains(&*self.slot.private.to_string_lossy())).then_some(value)
    }

    pub fn has(&self, path: &str) -> bool {
        self.inside(path).is_ok_and(|path| path.exists())
    }

    fn verbs(&self) -> Result<Verbs> {
        let list = |group: &str| {
            let listed = self.git(&[&format!("--list-cmds={group}")])?;
            if listed.succeeded() {
                return Ok(listed.printed());
            }
            let git = self.git.toolchain.programs.git.display();
            Err(Error::system(format!(
                "{git} cannot list its commands: {}",
                listed.stderr.trim()
            )))
        };
        Ok(Verbs {
            installed: list("main")?,
            builtins: list("builtins")?,
        })
    }

    pub fn git(&self, args: &[impl AsRef<str>]) -> Result<Ran> {
        self.start("git", args, |_| ())
    }

    /// Git in the repository under test, wherever the document has gone.
    pub fn git_at_top(&self, args: &[&str]) -> Result<Ran> {
        self.git(&[&["-C", &*self.top.to_string_lossy()], args].concat())
    }

    /// One of [`guard::FILE_COMMANDS`].
    pub fn file_command(&self, words: &[String], input: Vec<u8>) -> Result<Ran> {
        let pipe = pipe_of(&input);
        let ran = self.start(&words[0], &words[1..], |spawn| {
            spawn.stdin(input);
        })?;
        self.record(pipe + &ran.command);
        Ok(ran)
    }

    /// A script of a built-in hazard. `base` is the commit at which its phase begins.
    pub fn hazard_script(&self, script: &str, base: &str) -> Result<Ran> {
        self.start("bash", &["-e", "-o", "pipefail", "-c", script], |spawn| {
            spawn
                .env("PATH", &self.full_path)
                .env("GIT_EDITOR", "true")
                .env("SAMRUN_BASE", base);
        })
    }

    /// A script of the scaffold's, as a step would run it.
    pub fn script(&self, script: &str, input: &str, editor: &str) -> Result<Ran> {
        self.start("bash", &["-e", "-o", "pipefail", "-c", script], |spawn| {
            spawn.env("GIT_EDITOR", editor).stdin(input);
        })
    }

    fn start(
        &self,
        name: &str,
        args: &[impl AsRef<str>],
        adjust: impl FnOnce(&mut Spawn),
    ) -> Result<Ran> {
        let args = args.iter().map(AsRef::as_ref);
        let program = match name {
            "git" => self.git.toolchain.programs.git.clone(),
            _ => self.git.programs.join(name),
        };
        let mut spawn = self.shell.program(program, &self.dir);
        spawn.args(args.clone());
        adjust(&mut spawn);

        // An argument can be too long to pass, and a command can have removed the folder.
        let captured = match self.slot.launcher.capture(spawn, TIME_LIMIT) {
            Err(error) if !matches!(error.kind, ErrorKind::Interrupted(_)) => {
                return Ok(Ran::not_started(error));
            }
            captured => captured?,
        };

        let home = self.home().display().to_string();
        let work = format!("{}/", self.work().display());
        let mut stderr = String::from_utf8_lossy(&captured.stderr)
            .replace(&work, "")
            .replace(&home, "~");
        if !matches!(captured.end, End::Exit(_)) {
            stderr = format!("error: it {}\n{stderr}", captured.end);
        }
        let words: Vec<_> = std::iter::once(name).chain(args).map(quoted).collect();
        Ok(Ran {
            command: words.join(" "),
            status: captured.end.status(),
            stdout: captured.stdout,
            stderr,
        })
    }

    /// Runs a plan's command. `input` takes the place of the plan's own.
    pub fn run(&self, plan: &Plan, input: Option<Vec<u8>>) -> Result<Ran> {
        let mut revisions = vec!["rev-parse"];
        revisions.extend(plan.args.iter().flat_map(|arg| infer::ids_in(arg)));
        let mut ids = String::new();
        if revisions.len() > 1 {
            let found = self.git(&revisions)?;
            if !found.succeeded() {
                return Ok(Ran::not_started(
                    "error: the repository has too few commits",
                ));
            }
            ids = found.printed();
        }

        let mut ids = ids.lines().map(|id| id.chars().take(7).collect());
        let args = plan
            .args
            .iter()
            .map(|arg| infer::with_ids(arg, |_| ids.next().unwrap_or_default()));
        let input = input.unwrap_or_else(|| match &plan.stdin {
            Stdin::Empty => Vec::new(),
            Stdin::Text(text) => text.clone().into_bytes(),
            Stdin::File(path) => fs::read(self.dir.join(path)).unwrap_or_default(),
        });
        let pipe = pipe_of(&input);
        let ran = self.start("git", &args.collect::<Vec<_>>(), |spawn| {
            spawn.envs(plan.env.iter().cloned()).stdin(input);
        })?;
        self.record(pipe + &ran.command);
        Ok(ran)
    }

    /// Returns the action that failed, if one did.
    pub fn prepare(&mut self, needs: &[Need], actions: &[Action]) -> Result<Option<Ran>> {
        for need in needs {
            if let Need::Url(url) = need {
                self.lead_to_origin(url)
                    .cannot("write in", &self.slot.private)?;
            }
        }

        for action in actions {
            self.record(action.shell());
            let ran = self.perform(action)?;
            if !ran.succeeded() && !matches!(action, Action::Attempt(_)) {
                return Ok(Some(ran));
            }
        }
        Ok(None)
    }

    fn perform(&mut self, action: &Action) -> Result<Ran> {
        let done = match action {
            Action::Git(args) | Action::Attempt(args) => return self.git(args),
            Action::Save { args, path } => {
                let ran = self.git(args)?;
                if !ran.succeeded() {
                    return Ok(ran);
                }
                self.write(path, &ran.stdout, false)
            }
            Action::Append { path, text } => self.write(path, text.as_bytes(), true),
            Action::Script(path) => self.write(path, b"#!/bin/sh\n", false).and_then(|()| {
                fs::set_permissions(self.dir.join(path), fs::Permissions::from_mode(0o755))
            }),
            Action::Folder(path) => self.inside(path).and_then(fs::create_dir_all),
            Action::Enter(path) => self
                .inside(path)
                .and_then(fs::create_dir_all)
                .and_then(|()| self.enter(path)),
        };

        Ok(match done {
            Ok(()) => Ran {
                status: Some(0),
                ..Ran::default()
            },
            Err(cause) => Ran::not_started(format!("error: `{}`: {cause}", action.shell())),
        })
    }

    /// A `file://` URL, because git ignores `--depth` and `--filter` for a plain path.
    fn lead_to_origin(&self, url: &str) -> io::Result<()> {
        let escaped = |text: &str| {
            text.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n")
        };
        let origin = self.work().join("origin.git");
        let origin = escaped(&origin.to_string_lossy().replace('%', "%25"));
        let rule = format!(
            "[url \"file://{origin}\"]\n\tinsteadOf = \"{}\"\n",
            escaped(url)
        );

        let dir = self.slot.private.join("home/.config/git");
        fs::create_dir_all(&dir)?;
        let mut config = fs::File::options()
            .create(true)
            .append(true)
            .open(dir.join("config"))?;
        config.write_all(rule.as_bytes())
    }

    /// samrun itself is not confined, so it makes sure of where a document's path leads.
    fn inside(&self, path: &str) -> io::Result<PathBuf> {
        let path = self.dir.join(path);
        let existing = path
            .ancestors()
            .find(|part| part.symlink_metadata().is_ok());
        let existing = existing.ok_or(io::ErrorKind::NotFound)?;
        let climbs = path
            .strip_prefix(existing)
            .is_ok_and(|rest| rest.iter().any(|part| part == ".."));

        if climbs || !existing.canonicalize()?.starts_with(self.work()) {
            return Err(io::Error::other("the path leaves the workspace"));
        }
        Ok(path)
    }

    /// Writes the output of the last command to a file, as `>` or `>>` does.
    pub fn redirect(&self, path: &str, bytes: &[u8], appends: bool) -> io::Result<()> {
        self.write(path, bytes, appends)?;
        if let Some(last) = self.transcript.borrow_mut().last_mut() {
            *last += &format!(
                " {} {}",
                if appends { ">>" } else { ">" },
                shell_quote(path)
            );
        }
        Ok(())
    }

    fn write(&self, path: &str, bytes: &[u8], appends: bool) -> io::Result<()> {
        let path = self.inside(path)?;
        fs::create_dir_all(path.with_file_name(""))?;

        let mut options = fs::File::options();
        options
            .create(true)
            .write(true)
            .append(appends)
            .truncate(!appends);
        options.open(path)?.write_all(bytes)
    }

    pub fn cd(&mut self, path: &str) -> io::Result<()> {
        self.enter(path)?;
        self.record(format!("cd {}", shell_quote(path)));
        Ok(())
    }

    fn enter(&mut self, path: &str) -> io::Result<()> {
        let dir = self.inside(path)?.canonicalize()?;
        // In a git directory, whatever its name, a plain file command could rewrite the configuration.
        let mut inside = dir.ancestors().take_while(|dir| *dir != self.work());
        if !dir.is_dir()
            || inside.any(|dir| dir.join("HEAD").is_file() && dir.join("objects").is_dir())
        {
            return Err(io::Error::other("it is no folder of a work tree"));
        }
        self.dir = dir;
        Ok(())
    }

    /// Goes back to where a subshell began.
    pub fn return_to(&mut self, dir: PathBuf) {
        if dir != self.dir {
            let path = dir
                .strip_prefix(self.work())
                .unwrap_or(&dir)
                .to_string_lossy();
            self.record(format!("cd \"$HOME\"/{}", shell_quote(&path)));
            self.dir = dir;
        }
    }
}

/// What gives a command this input, in a transcript.
fn pipe_of(input: &[u8]) -> String {
    if input.is_empty() {
        return String::new();
    }
    format!(
        "printf %s {} | ",
        shell_quote(&String::from_utf8_lossy(input))
    )
}

/// A word for a reader to paste. A shell leaves `~`, `^` and `@{1}` alone inside one.
fn quoted(word: &str) -> String {
    let plain = word.replace(['~', '^', '{', '}'], "_");
    if shell_quote(&plain) == plain && !word.starts_with('~') && !word.contains(',') {
        word.to_owned()
    } else {
        shell_quote(word)
    }
}
