//! Runs a `doc` step as a person would paste it, and works out what each git command did.

use crate::execute::Session;
use crate::plan::paste::Paste;
use crate::process::Ran;
use crate::shim::{AUDIT, Call, ORDERS, Orders};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::event::Fault;
use samrun_core::text::shell_quote;
use std::fs;
use std::path::Path;
use std::time::Duration;

/// Whoever reads a command's output may stop early; that is no fault of the command's.
const BROKEN_PIPE: i32 = 128 + 13;

pub(super) struct Pasted {
    pub ran: Ran,
    pub calls: Vec<Call>,
    /// The commands that failed with nothing to test their status, first to last.
    pub faults: Vec<Fault>,
    /// Why the step fails whatever it expects.
    pub flaw: Option<String>,
}

impl Call {
    pub(crate) fn succeeded(&self) -> bool {
        matches!(self.status, 0 | BROKEN_PIPE) && !self.rejected
    }
}

pub(super) struct Pasting<'a> {
    pub paste: &'a Paste,
    pub label: &'a str,
    pub dir: &'a Path,
    pub limit: Duration,
    pub mutant: Option<usize>,
}

impl Pasting<'_> {
    pub fn run(&self, session: &mut Session, stop_after: Option<usize>) -> Result<Pasted> {
        let (shell, paste) = (&session.runner.shell, self.paste);
        let [script, calls, audit] =
            ["paste.sh", "calls", "audit"].map(|name| shell.scratch.join(name));
        for stale in [&calls, &audit] {
            let _ = fs::remove_file(stale);
        }
        // The trap fires just where `-e` would have stopped the shell, and stops nothing.
        let trap = format!(
            "echo \"$? $LINENO\" >>{}",
            shell_quote(&calls.to_string_lossy())
        );
        // From a file: on standard input, a git command could eat the rest of the script.
        let text = format!(
            "{}set -E; trap {} ERR; {}",
            shell.preamble(),
            shell_quote(&trap),
            paste.script
        );
        fs::write(&script, text).cannot("write", &script)?;
        let mutant = self
            .mutant
            .map(|site| (site, paste.doc.command(paste.sites[site]).captured));
        let orders = Orders {
            git: session.unit.toolchain.git.clone(),
            dir: session.slot.area.shim_dir(),
            calls,
            mutant,
            stop_after,
        };
        let mut path = orders.dir.clone().into_os_string();
        path.extend([":".as_ref(), shell.get("PATH").unwrap_or_default()]);
        let mut bash = shell.bash(self.dir);
        bash.arg(&script).env("PATH", path).env(AUDIT, &audit);
        bash.env(
            ORDERS,
            serde_json::to_string(&orders).cannot("use", &orders.dir)?,
        );
        let ran = session.runner.run(self.label, bash, self.limit)?;
        let mut pasted = Pasted {
            ran,
            calls: Vec::new(),
            faults: Vec::new(),
            flaw: None,
        };
        self.read_calls(
            &fs::read_to_string(&orders.calls).unwrap_or_default(),
            &mut pasted,
        );
        let unsited = pasted
            .calls
            .iter()
            .find(|call| call.site.is_none())
            .map(|call| call.args.join(" "));
        if let Some(missed) = unsited.or_else(|| first_traced(&audit)) {
            pasted.flaw.get_or_insert(format!(
                "`git {missed}` ran, but is not a command that samrun found in {}; write it as a plain `git` command",
                paste.doc.name
            ));
        }
        Ok(pasted)
    }

    fn read_calls(&self, lines: &str, pasted: &mut Pasted) {
        let paste = self.paste;
        let fault = |line, text: &str, exit, said: &str| Fault {
            doc: paste.doc.name.clone(),
            line,
            text: text.trim().to_owned(),
            exit,
            said: said.trim_end().to_owned(),
        };
        // The git command that failed last, until the trap claims it or another command follows.
        let mut failed: Option<Fault> = None;
        for line in lines.lines() {
            if let Ok(mut call) = serde_json::from_str::<Call>(line) {
                call.site = call.site.filter(|site| *site < paste.sites.len());
                failed = None;
                if let Some(command) = call
                    .site
                    .filter(|_| !call.succeeded())
                    .map(|site| paste.doc.command(paste.sites[site]))
                {
                    let found = fault(command.line, &command.text, call.status, &call.said);
                    if call.rejected {
                        pasted.flaw.get_or_insert(format!(
                            "git rejected the command at {}:{}",
                            found.doc, found.line
                        ));
                    }
                    // In a pipeline the shell drops the status, so no trap will fire.
                    if call.rejected || (command.captured && !command.tested) {
                        pasted.faults.push(found);
                    } else if !command.tested {
                        failed = Some(found);
                    }
                }
                pasted.calls.push(call);
            } else if let Some((Ok(status), Ok(at))) = line
                .split_once(' ')
                .map(|(status, at)| (status.parse(), at.parse::<usize>()))
            {
                // Each enclosing function or subshell reports the same failure again.
                let repeated = failed.is_none()
                    && pasted.faults.last().is_some_and(|last| last.exit == status);
                let line = paste
                    .lines
                    .get(at.saturating_sub(1))
                    .or(paste.lines.last())
                    .copied()
                    .unwrap_or(1);
                let text = paste.doc.text.lines().nth(line - 1).unwrap_or_default();
                let found = failed
                    .take()
                    .unwrap_or_else(|| fault(line, text, status, ""));
                if !repeated && !paste.status_read.contains(&at) {
                    pasted.faults.push(found);
                }
            }
        }
    }
}

/// Git traces only the calls that went round the shim, since the shim turns the trace off.
fn first_traced(audit: &Path) -> Option<String> {
    let events = fs::read_to_string(audit).ok()?;
    let mut events = events
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let start = events.find(|event| event["event"] == "start")?;
    Some(
        start["argv"]
            .as_array()?
            .iter()
            .skip(1)
            .filter_map(|arg| arg.as_str())
            .collect::<Vec<_>>()
            .join(" "),
    )
}
