//! `cargo xtask network`: the `network` preset against what the real package managers, git and curl print.
//!
//! It all happens in a network namespace that has only loopback, so no request and no look-up can leave
//! the machine. What each tool printed is kept in `target/network/`.

mod cases;
mod server;

use crate::resume::machine::{Machine, Toolbox};
use crate::{project, tools};
use anyhow::{Context, Result, ensure};
use cases::{Case, Peer};
use samrun_core::text::shell_quote;
use server::{Answer, Server};
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

/// Set for the copy of this program that runs in the namespace.
const IN_NAMESPACE: &str = "XTASK_IN_NETWORK_NAMESPACE";

/// More than the cores, since most cases wait: for a stall to end, or for the retry.
const WORKERS: usize = 8;

/// Checks the cases whose names start with one of `filters`, or else all.
pub fn check(filters: &[String]) -> Result<()> {
    if std::env::var_os(IN_NAMESPACE).is_none() {
        return enter_namespace(filters);
    }

    let toolbox = Toolbox::find()?;
    for program in ["npm", "cargo", "git", "curl", "make", "tar"] {
        toolbox.program(program)?;
    }
    let python = python_with_pip()?;

    let mut cases = cases::all();
    cases.retain(|case| filters.is_empty() || filters.iter().any(|it| case.name.starts_with(it)));
    ensure!(!cases.is_empty(), "no case's name starts with {filters:?}");
    let queue = Mutex::new(cases.iter());
    let next = || queue.lock().unwrap().next();
    let mistakes = Mutex::new(Vec::new());

    std::thread::scope(|scope| {
        for _ in 0..WORKERS {
            scope.spawn(|| {
                while let Some(case) = next() {
                    if let Err(error) = check_case(&toolbox, &python, case) {
                        let mistake = format!("{}: {error:#}", case.name);
                        mistakes.lock().unwrap().push(mistake);
                    }
                }
            });
        }
    });

    let mistakes = mistakes.into_inner()?;
    ensure!(mistakes.is_empty(), "{}", mistakes.join("\n\n"));

    let retried = cases.iter().filter(|case| case.is_retried).count();
    let final_failures = cases.len() - retried;
    println!(
        "the preset retried {retried} faults of the network, and none of {final_failures} other failures"
    );
    Ok(())
}

fn enter_namespace(filters: &[String]) -> Result<()> {
    // Both generations of yarn call their program `yarn`.
    let classic = tools::npm("package-managers", &["pnpm@10.34.10", "yarn@1.22.22"])?;
    let modern = tools::npm("yarn", &["@yarnpkg/cli-dist@4.19.0"])?;
    let programs: [&Path; 2] = [&classic.join(".bin/yarn"), &tools::go()?];

    let mut unshare = Command::new("unshare");
    unshare
        .args(["--map-root-user", "--net", "sh", "-ec"])
        .arg(r#"ip link set lo up; exec "$0" network "$@""#)
        .arg(std::env::current_exe()?)
        .args(filters)
        .env("PATH", project::path_with(&programs)?)
        .env("MODERN_YARN", modern.join(".bin/yarn"))
        .env("UV", tools::python()?.join("uv"))
        .env(IN_NAMESPACE, "1")
        // Built out here, where cargo can reach its registry.
        .env("XTASK_SAMRUN", project::samrun()?);
    project::run(&mut unshare)
}

/// The interpreter itself: a version manager's stand-in is slow, and may need the real home.
fn python_with_pip() -> Result<String> {
    let script = "import pip, sys; print(sys.executable)";
    let path = project::output(Command::new("python3").args(["-c", script]))?;
    Ok(path.trim().to_owned())
}

fn check_case(toolbox: &Toolbox, python: &str, case: &Case) -> Result<()> {
    let mut server = None;
    let mut is_stall = false;
    let url = match &case.peer {
        Peer::Server(request, answers) => {
            is_stall = answers.contains(&Answer::Stall);
            server.insert(Server::start(*request, answers)?).url.clone()
        }
        // Below the range from which the servers get their ports.
        Peer::ClosedPort => "http://127.0.0.1:1024".to_owned(),
        Peer::UnknownHost => "http://registry.invalid".to_owned(),
    };

    let patience = if is_stall { 1 } else { 60 };

    // A second attempt only leaves its mark: what is checked is the decision to make one.
    let machine = Machine::new(toolbox)?;
    let script = format!(
        "if [ -e ~/tried ]; then touch ~/retried; exit; fi\ntouch ~/tried\n{}\n",
        case.script
    );
    project::write(&machine.home.join("case.sh"), script)?;

    let ran = machine.try_run(&format!(
        "git init -q
        export URL={url} PATIENCE={patience} PYTHON={} MODERN_YARN={} UV={}
        samrun exec --preset network --format json -- bash -e -o pipefail ~/case.sh",
        shell_quote(python),
        shell_quote(&std::env::var("MODERN_YARN")?),
        shell_quote(&std::env::var("UV")?)
    ))?;
    let printed = &ran.stderr;
    let log = project::target().join(format!("network/{}.log", case.name));
    project::write(&log, printed)?;

    // On a loaded machine a tool's one second may be over before the server has seen its request.
    if let Some(server) = server
        && !is_stall
    {
        ensure!(
            server.gave_every_answer(),
            "the tool failed before it met the fault:\n{printed}"
        );
    }

    let attempts = project::events(&ran.stdout, "attempt")?;
    let first = attempts.first().and_then(|first| first["code"].as_str());
    let code = first.with_context(|| format!("the first attempt did not fail:\n{printed}"))?;

    let was_retried = machine.home.join("retried").exists();
    ensure!(
        was_retried == case.is_retried && ran.succeeded == case.is_retried,
        "it got the code {code}, and was {}retried:\n{printed}",
        if was_retried { "" } else { "not " }
    );
    Ok(())
}
