//! samrun as `git`: while a document's blocks run, it stands first on PATH and notes each call's
//! site and status. The same place serves to mutate a command, and to interrupt after one.

use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

pub(crate) const ORDERS: &str = "SAMRUN_SHIM";
pub(crate) const AUDIT: &str = "GIT_TRACE2_EVENT";
const SITE: &str = "SAMRUN_SITE";
const SAID_LIMIT: usize = 2000;

/// What the shim is to do, passed as JSON in [`ORDERS`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Orders {
    pub git: PathBuf,
    /// The shim's own folder on PATH.
    pub dir: PathBuf,
    /// The file that gets a line for each call.
    pub calls: PathBuf,
    /// The site to replace, and whether something reads its output.
    pub mutant: Option<(usize, bool)>,
    /// Kills the shell once this many calls have ended.
    pub stop_after: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Call {
    pub site: Option<usize>,
    pub args: Vec<String>,
    pub status: i32,
    pub said: String,
    /// Git did not know the verb or a flag.
    pub rejected: bool,
}

impl Orders {
    fn current() -> Option<Self> {
        serde_json::from_slice(std::env::var_os(ORDERS)?.as_encoded_bytes()).ok()
    }

    /// A command that is out of the shim's sight, with all that it starts: those are not the document's.
    fn unwatched(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path =
            std::env::join_paths(std::env::split_paths(&path).filter(|dir| *dir != self.dir));
        let mut command = Command::new(program);
        command
            .args(std::env::args_os().skip(1))
            .env("PATH", path.unwrap_or_default());
        command
            .env_remove(ORDERS)
            .env_remove(SITE)
            .env_remove(AUDIT);
        command
    }
}

/// Called as `samrun` from a document's block: starts again out of the shim's sight.
pub fn step_aside() -> io::Result<()> {
    match Orders::current() {
        Some(orders) => Err(orders
            .unwatched(std::env::current_exe()?)
            .arg0("samrun")
            .exec()),
        None => Ok(()),
    }
}

/// Acts as git, and returns the exit status.
pub fn act() -> io::Result<i32> {
    let orders = Orders::current()
        .ok_or_else(|| io::Error::other("this `git` is samrun's, and works only in a doc step"))?;
    let site = std::env::var(SITE).ok().and_then(|site| site.parse().ok());
    let args = std::env::args_os()
        .skip(1)
        .map(|arg: OsString| arg.to_string_lossy().into_owned())
        .collect();
    let mut call = Call {
        site,
        args,
        status: 0,
        said: String::new(),
        rejected: false,
    };
    match orders.mutant.filter(|(mutant, _)| Some(*mutant) == site) {
        // With no output, `"$(git rev-parse --git-dir)/x"` would be `/x`.
        Some((_, true)) => drop(writeln!(io::stdout(), "samrun-mutant")),
        Some((_, false)) => {}
        None => run_git(&orders, &mut call)?,
    }
    let line = serde_json::to_string(&call)? + "\n";
    std::fs::File::options()
        .append(true)
        .create(true)
        .open(&orders.calls)?
        .write_all(line.as_bytes())?;
    if let Some(stop) = orders.stop_after
        && std::fs::read_to_string(&orders.calls)?
            .lines()
            .filter(|line| line.starts_with('{'))
            .count()
            >= stop
    {
        rustix::process::kill_current_process_group(rustix::process::Signal::KILL)?;
    }
    Ok(call.status)
}

/// Passes a stream on, and sends its start back when it ends.
fn tee(
    mut from: impl Read + Send + 'static,
    mut to: impl Write + Send + 'static,
) -> std::sync::mpsc::Receiver<String> {
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let (mut start, mut buffer) = (Vec::new(), [0; 8192]);
        while let Ok(read @ 1..) = from.read(&mut buffer) {
            start.extend(buffer[..read].iter().take(SAID_LIMIT - start.len()));
            let _ = to.write_all(&buffer[..read]).and_then(|()| to.flush());
        }
        sender.send(String::from_utf8_lossy(&start).into_owned())
    });
    receiver
}

fn run_git(orders: &Orders, call: &mut Call) -> io::Result<()> {
    let mut git = orders.unwatched(&orders.git);
    // `rev-parse` prints a flag that it does not know, and exits 0.
    let has = |word: &str| call.args.iter().any(|arg| arg == word);
    if has("rev-parse") && !has("--flags") && !has("--parseopt") && !has("--no-revs") {
        git.stdout(Stdio::piped());
    }
    let mut child = git.stderr(Stdio::piped()).spawn()?;
    let printed = child.stdout.take().map(|stdout| tee(stdout, io::stdout()));
    let said = child.stderr.take().map(|stderr| tee(stderr, io::stderr()));
    let status = child.wait()?;
    call.status = status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
    // A hook's background child may keep the stream open.
    call.said = said
        .and_then(|said| said.recv_timeout(Duration::from_secs(1)).ok())
        .unwrap_or_default();
    let printed = printed
        .and_then(|printed| printed.recv().ok())
        .unwrap_or_default();
    let flags = call
        .args
        .iter()
        .take_while(|arg| *arg != "--")
        .filter(|arg| arg.starts_with('-'));
    if let Some(flag) = flags
        .into_iter()
        .find(|flag| printed.lines().any(|line| line == *flag))
    {
        call.said = format!("git rev-parse does not know `{flag}`, and printed it");
        call.rejected = true;
    }
    let signs = [
        "is not a git command",
        "unknown option",
        "unknown switch",
        "unrecognized argument",
        "invalid option",
        "unknown subcommand",
        "unrecognised option",
    ];
    let first = call.said.lines().next().unwrap_or_default().to_lowercase();
    call.rejected |= call.status == 129
        || (call.status != 0
            && (first.starts_with("usage: git") || signs.iter().any(|sign| first.contains(sign))));
    Ok(())
}
