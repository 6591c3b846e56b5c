//! Receives the shim's reports while a `doc` step runs, and works out from them what each of the
//! document's commands did.

use super::command::Executed;
use rustix::event::{PollFd, PollFlags, poll};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::event::Fault;
use samrun_core::text::is_one_slip_from;
use samrun_sys::process::Ran;
use samrun_unit::load::paste::Paste;
use samrun_unit::shim::{Call, Caller, INTERRUPT, Report, with_short_path};
use std::io::{self, BufRead, BufReader, PipeReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::Path;

/// Git's status for a fatal error. A lower one may be an answer.
const FATAL: i32 = 128;

/// Collects reports at `socket` for as long as `run` takes.
pub(super) fn listen(
    socket: &Path,
    stop_after: Option<usize>,
    run: impl FnOnce() -> Result<Ran>,
) -> Result<(Ran, Vec<Report>)> {
    let _ = std::fs::remove_file(socket);
    let listener = with_short_path(socket, |path| UnixListener::bind(path));
    let listener = listener.cannot("listen at", socket)?;
    let (stopped, mut stop) = io::pipe().cannot("listen at", socket)?;

    std::thread::scope(|scope| {
        let receiver = std::thread::Builder::new()
            .spawn_scoped(scope, || receive(listener, &stopped, stop_after))
            .cannot("listen at", socket)?;
        let ran = run();

        let _ = stop.write_all(b".");
        let reports = receiver.join().expect("receiving does not panic");
        Ok((ran?, reports.cannot("listen at", socket)?))
    })
}

fn receive(
    listener: UnixListener,
    stopped: &PipeReader,
    stop_after: Option<usize>,
) -> io::Result<Vec<Report>> {
    let mut reports = Vec::new();
    let mut calls = 0;

    while is_readable(&listener, stopped)? {
        let (mut stream, _) = listener.accept()?;
        let mut line = Vec::new();
        if is_readable(&stream, stopped)? {
            BufReader::new(&stream).read_until(b'\n', &mut line)?;
        }
        // A shim that was killed may have sent half a report. Its step fails for that kill.
        let Ok(report) = serde_json::from_slice(&line) else {
            continue;
        };

        if matches!(&report, Report::Call(call) if call.caller != Caller::Value) {
            calls += 1;
            if stop_after.is_some_and(|limit| calls >= limit) {
                let _ = stream.write_all(INTERRUPT);
            }
        }
        reports.push(report);
    }
    Ok(reports)
}

/// Waits until `source` has something, or the step has ended.
fn is_readable(source: &impl AsFd, stopped: &PipeReader) -> io::Result<bool> {
    let mut watched = [
        PollFd::new(source, PollFlags::IN),
        PollFd::new(stopped, PollFlags::IN),
    ];
    rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
    Ok(!watched[0].revents().is_empty())
}

pub(super) fn interpret(paste: &Paste, ran: Ran, reports: Vec<Report>) -> Executed {
    let mut executed = Executed::new(ran);
    // The git command that failed last, until the trap claims it or another call follows.
    let mut unclaimed = None;

    for report in reports {
        match report {
            Report::Call(call) => unclaimed = add_call(paste, call, &mut executed),
            Report::Trapped { status, line } => {
                add_trapped(paste, status, line, unclaimed.take(), &mut executed);
            }
            Report::NotFound { name, line } => {
                if let Some(line) = paste.line(line)
                    && is_misspelt_git(&name)
                {
                    let place = format!("{}:{}", line.doc.name, line.number);
                    executed.flaw.get_or_insert(format!(
                        "`{name}` at {place} is not a command; did you mean `git`?"
                    ));
                }
            }
        }
    }
    executed
}

/// A runbook may well try a program and go on without it, but not a misspelt `git`.
fn is_misspelt_git(name: &str) -> bool {
    const OTHER_PROGRAMS: [&str; 4] = ["gitk", "gitg", "gitx", "gist"];
    is_one_slip_from(name, "git") && !OTHER_PROGRAMS.contains(&name)
}

/// Returns the call's fault, if only the trap can say whether something tested its status.
fn add_call(paste: &Paste, call: Call, executed: &mut Executed) -> Option<Fault> {
    let index = match call.caller {
        Caller::Site(index) if index < paste.sites.len() => index,
        Caller::Value => {
            if call.status >= FATAL && !call.succeeded() {
                let said = call.stderr.lines().next().unwrap_or_default();
                let args = call.args.join(" ");
                let flaw = format!("`git {args}`, in a value of `vars`, failed: {said}");
                executed.flaw.get_or_insert(flaw);
            }
            return None;
        }
        _ => {
            executed
                .flaw
                .get_or_insert(not_in_document(paste, &call.args));
            return None;
        }
    };

    let site = &paste.sites[index];
    let command = site.command();
    let fault = Fault {
        doc: site.doc.name.clone(),
        line: command.line,
        text: command.text.trim().to_owned(),
        exit: call.status,
        said: call.stderr.trim_end().to_owned(),
    };
    let is_excused = call.succeeded() || (command.tested && !call.rejected);
    // In a pipeline the shell drops the status, so no trap will fire.
    let is_certain = call.rejected || command.captured;
    if call.rejected {
        let flaw = format!("git rejected the command at {}:{}", fault.doc, fault.line);
        executed.flaw.get_or_insert(flaw);
    }

    executed.calls.push((index, call));
    if executed.faults.is_empty() {
        executed.calls_before_failure = executed.calls.len();
    }

    if is_excused {
        None
    } else if is_certain {
        executed.faults.push(fault);
        None
    } else {
        Some(fault)
    }
}

/// `line` is the script's, from 1.
fn add_trapped(
    paste: &Paste,
    status: i32,
    line: usize,
    git_fault: Option<Fault>,
    executed: &mut Executed,
) {
    let Some(line) = paste.line(line) else {
        return;
    };
    // Each enclosing function or subshell reports the same failure again.
    let is_repeat = git_fault.is_none()
        && executed
            .faults
            .last()
            .is_some_and(|last| last.exit == status);
    if is_repeat || line.status_is_read {
        return;
    }

    let text = line
        .doc
        .text
        .lines()
        .nth(line.number - 1)
        .unwrap_or_default();
    executed.faults.push(git_fault.unwrap_or_else(|| Fault {
        doc: line.doc.name.clone(),
        line: line.number,
        text: text.trim().to_owned(),
        exit: status,
        said: String::new(),
    }));
}

pub(super) fn not_in_document(paste: &Paste, args: &[String]) -> String {
    let names: Vec<_> = paste
        .documents
        .values()
        .map(|doc| doc.name.as_str())
        .collect();
    format!(
        "`git {}` ran, but is not a command that samrun found in {}; write it as a plain `git` command",
        args.join(" "),
        names.join(" or ")
    )
}
