//! samrun as `git`. While a document's blocks run, the shim stands first on PATH, runs the real git
//! and reports each call. The same place serves to mutate a command, and to interrupt after one.
//!
//! Reports go over a socket to the samrun that runs the unit, and stay in its memory. So nothing that
//! the unit writes, truncates or removes can add to the evidence or take from it.

use regex::bytes::RegexBuilder;
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// The most that a mutant reads of its input. `yes` never ends, and a timeout would kill the mutant.
const INPUT_DRAINED: u64 = 256 << 20;
/// The variable that holds the [`Settings`].
pub const SETTINGS: &str = "SAMRUN_SHIM";
/// Git's own trace, which shows the calls that went round the shim.
pub const TRACE: &str = "GIT_TRACE2_EVENT";
/// The variable that tags each git command of a script with its site.
pub(crate) const SITE: &str = "SAMRUN_SITE";
/// The tag of a call in a value of `vars`.
pub(crate) const VALUE_SITE: &str = "value";
/// The variable by which bash's ERR trap passes `STATUS LINE` to the shim.
const TRAPPED: &str = "SAMRUN_TRAPPED";
/// The variable by which bash passes `NAME LINE` of a command that it did not find.
const NOT_FOUND: &str = "SAMRUN_NOT_FOUND";
/// The answer to a report that tells the shim to kill the shell.
pub const INTERRUPT: &[u8] = b"interrupt";

const STDERR_REPORTED: usize = 2000;
const OUTPUT_KEPT: usize = 4 << 20;
/// The shortest limit on a socket's path, which is macOS's.
const SOCKET_PATH_LIMIT: usize = 104;

/// What the shim is to do.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub git: PathBuf,
    /// The shim's own folder on PATH.
    pub dir: PathBuf,
    pub socket: PathBuf,
    pub mutation: Option<Mutation>,
    /// The `output` of a step that expects a failure.
    pub expected_output: Option<String>,
}

/// A command that succeeds without running git, and prints nothing.
#[derive(Serialize, Deserialize)]
pub struct Mutation {
    /// Each place where the step pastes it.
    pub sites: Vec<usize>,
    /// The command before it writes to its input.
    pub piped: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Call(Call),
    /// A command failed where `bash -e` would have stopped. The line is the script's.
    Trapped {
        status: i32,
        line: usize,
    },
    /// Bash found no such command, whether or not something tests its status.
    NotFound {
        name: String,
        line: usize,
    },
}

/// Whose git command a call is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caller {
    Site(usize),
    Value,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    pub caller: Caller,
    pub args: Vec<String>,
    pub status: i32,
    /// The start of git's standard error.
    pub stderr: String,
    /// Git did not know the verb or a flag.
    pub rejected: bool,
    /// The call's own output matches `expected_output`.
    pub printed_expected: bool,
}

impl Call {
    pub fn succeeded(&self) -> bool {
        // Whoever reads a command's output may stop early; that is no fault of the command's.
        const BROKEN_PIPE: i32 = 128 + 13;
        matches!(self.status, 0 | BROKEN_PIPE) && !self.rejected
    }
}

impl Settings {
    fn current() -> Option<Self> {
        serde_json::from_slice(std::env::var_os(SETTINGS)?.as_encoded_bytes()).ok()
    }

    /// A program with this process's arguments, out of the shim's sight with all that it starts.
    fn unwatched(&self, program: impl AsRef<OsStr>) -> Command {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::split_paths(&path).filter(|dir| *dir != self.dir);

        let mut command = Command::new(program);
        command.args(std::env::args_os().skip(1));
        command.env("PATH", std::env::join_paths(path).unwrap_or_default());
        command
            .env_remove(SETTINGS)
            .env_remove(SITE)
            .env_remove(TRACE);
        command
    }

    /// Returns once samrun has the report, so reports are in the order of the script.
    fn send(&self, report: &Report) -> io::Result<()> {
        let mut stream = with_short_path(&self.socket, |path| UnixStream::connect(path))?;
        stream.write_all((serde_json::to_string(report)? + "\n").as_bytes())?;

        let mut answer = Vec::new();
        stream.read_to_end(&mut answer)?;
        if answer == INTERRUPT {
            rustix::process::kill_current_process_group(rustix::process::Signal::KILL)?;
        }
        Ok(())
    }
}

/// Calls `open` with a name for the socket that is short enough to bind or connect to.
pub fn with_short_path<T>(
    socket: &Path,
    open: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    if socket.as_os_str().len() < SOCKET_PATH_LIMIT || !cfg!(target_os = "linux") {
        return open(socket);
    }
    let folder = std::fs::File::open(socket.with_file_name(""))?;
    let alias = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
    open(&alias.join(socket.file_name().unwrap_or_default()))
}

/// Called as `samrun` from a document's block: starts again out of the shim's sight.
pub fn step_aside() -> io::Result<()> {
    let Some(settings) = Settings::current() else {
        return Ok(());
    };
    let mut samrun = settings.unwatched(std::env::current_exe()?);
    Err(samrun.arg0("samrun").exec())
}

/// Acts as git, and returns the exit status.
pub fn act() -> io::Result<i32> {
    let settings = Settings::current()
        .ok_or_else(|| io::Error::other("this `git` is samrun's, and works only in a doc step"))?;
    if let Some(report) = report_from_bash() {
        return settings.send(&report).map(|()| 0);
    }

    let caller = match std::env::var(SITE).unwrap_or_default().as_str() {
        VALUE_SITE => Caller::Value,
        site => site.parse().map_or(Caller::Unknown, Caller::Site),
    };
    let args = std::env::args_os().skip(1);
    let mut call = Call {
        caller,
        args: args.map(|arg| arg.to_string_lossy().into_owned()).collect(),
        ..Call::default()
    };

    match (&settings.mutation, caller) {
        (Some(mutation), Caller::Site(site)) if mutation.sites.contains(&site) => {
            // A closed pipe would fail the writer, and that is not the command's missing effect.
            if mutation.piped {
                io::copy(&mut io::stdin().take(INPUT_DRAINED), &mut io::sink())?;
            }
        }
        _ => run_git(&settings, &mut call)?,
    }

    let status = call.status;
    settings.send(&Report::Call(call))?;
    Ok(status)
}

fn report_from_bash() -> Option<Report> {
    let word_and_line = |variable| {
        let value = std::env::var(variable).ok()?;
        let (word, line) = value.rsplit_once(' ')?;
        Some((word.to_owned(), line.parse().ok()?))
    };

    if let Some((name, line)) = word_and_line(NOT_FOUND) {
        return Some(Report::NotFound { name, line });
    }
    let (status, line) = word_and_line(TRAPPED)?;
    Some(Report::Trapped {
        status: status.parse().ok()?,
        line,
    })
}

fn run_git(settings: &Settings, call: &mut Call) -> io::Result<()> {
    let has = |word: &str| call.args.iter().any(|arg| arg == word);
    let echoes_unknown_flags =
        has("rev-parse") && !has("--flags") && !has("--parseopt") && !has("--no-revs");

    let mut git = settings.unwatched(&settings.git);
    git.stderr(Stdio::piped());
    if echoes_unknown_flags || settings.expected_output.is_some() {
        git.stdout(Stdio::piped());
    }

    let mut child = git.spawn()?;
    let stdout = child.stdout.take().map(|from| tee(from, io::stdout()));
    let stderr = child.stderr.take().map(|from| tee(from, io::stderr()));
    let status = child.wait()?;
    let stdout = stdout.map(collect).unwrap_or_default();
    let stderr = stderr.map(collect).unwrap_or_default();

    call.status = status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
    call.stderr = String::from_utf8_lossy(&stderr[..stderr.len().min(STDERR_REPORTED)]).into();
    call.rejected = call.status != 0 && is_rejection(&call.stderr);

    if echoes_unknown_flags && let Some(flag) = echoed_flag(&call.args, &stdout) {
        call.stderr = format!("git rev-parse does not know `{flag}`, and printed it");
        call.rejected = true;
    }
    if let Some(pattern) = &settings.expected_output {
        let pattern = RegexBuilder::new(pattern).multi_line(true).build();
        let pattern = pattern.map_err(io::Error::other)?;
        call.printed_expected = pattern.is_match(&[&stdout[..], &stderr].concat())
            || pattern.is_match(&[stderr, stdout].concat());
    }
    Ok(())
}

/// Whether git failed because it did not know a verb or a flag. Status 129 alone does not say so: git
/// also gives it for a missing upstream or an unknown commit.
fn is_rejection(stderr: &str) -> bool {
    const SIGNS: [&str; 12] = [
        "is not a git command",
        "unknown option",
        "unknown switch",
        "unknown subcommand",
        "unrecognized argument",
        "unrecognised option",
        "invalid option",
        "ambiguous option",
        "requires a value",
        "takes no value",
        "with two dashes",
        "cannot be used together",
    ];
    let first = stderr.lines().next().unwrap_or_default().to_lowercase();
    first.starts_with("usage: git") || SIGNS.iter().any(|sign| first.contains(sign))
}

/// `git rev-parse` prints a flag that it does not know, and exits 0.
fn echoed_flag<'a>(args: &'a [String], stdout: &[u8]) -> Option<&'a String> {
    let stdout = String::from_utf8_lossy(stdout);
    let mut flags = args.iter().take_while(|arg| *arg != "--");
    flags.find(|arg| arg.starts_with('-') && stdout.lines().any(|line| line == *arg))
}

/// Passes a stream on, and sends back a copy of its start, piece by piece.
fn tee(
    mut from: impl Read + Send + 'static,
    mut to: impl Write + Send + 'static,
) -> mpsc::Receiver<Vec<u8>> {
    let (sender, pieces) = mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = [0; 8192];
        let mut total = 0;
        while let Ok(read @ 1..) = from.read(&mut buffer) {
            let _ = to.write_all(&buffer[..read]).and_then(|()| to.flush());
            if total < OUTPUT_KEPT {
                total += read;
                let _ = sender.send(buffer[..read].to_vec());
            }
        }
    });
    pieces
}

/// A hook's background child may keep a stream open, so silence ends it too.
fn collect(pieces: mpsc::Receiver<Vec<u8>>) -> Vec<u8> {
    let next = || pieces.recv_timeout(Duration::from_secs(2)).ok();
    std::iter::from_fn(next).flatten().collect()
}
