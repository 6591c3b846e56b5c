//! What went wrong in hooks, where nobody was looking, kept for the next `log`, `undo` or
//! `phase saved`.
//!
//! The log is text for people, a time and a message on each line. It lies beside the store and not
//! in it, since the store may be what is broken.

use samrun_core::Error;
use samrun_core::text::one_line;
use samrun_recovery::Repo;
use std::any::Any;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::time::SystemTime;

const FILE: &str = "samrun-hook.log";
/// In bytes. A hook that fails at every step for weeks has made its case by then.
const LONGEST: u64 = 256 << 10;

pub(super) fn of_panic(panic: &(dyn Any + Send)) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied());
    Error::system(format!("a bug in samrun: {}", text.unwrap_or("a panic")))
}

fn open_locked(repo: &Repo, create: bool) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).append(true).create(create).mode(0o600);
    let file = options.open(repo.git_dir.join(FILE))?;
    file.lock()?;
    Ok(file)
}

/// If this fails too, standard error is all that is left.
pub(super) fn note(repo: &Repo, message: &str) {
    let time = humantime::format_rfc3339_seconds(SystemTime::now());
    let message = samrun_sys::secrets::mask_text(message);
    let line = format!("{time} {}\n", one_line(&message));

    if let Ok(mut log) = open_locked(repo, true)
        && log.metadata().is_ok_and(|facts| facts.len() < LONGEST)
    {
        let _ = log.write_all(line.as_bytes());
    }
}

/// A warning for each kind of failure since this was last called.
pub fn take(repo: &Repo) -> Vec<String> {
    let mut bytes = Vec::new();
    match open_locked(repo, false) {
        Ok(mut log) => {
            if log.read_to_end(&mut bytes).is_ok() {
                // If it stays, it is only shown again.
                let _ = log.set_len(0);
            }
        }
        Err(_) => bytes = fs::read(repo.git_dir.join(FILE)).unwrap_or_default(),
    }

    let text = String::from_utf8_lossy(&bytes);
    let mut kinds: Vec<(&str, Vec<&str>)> = Vec::new();
    for (time, message) in text.lines().filter_map(|line| line.split_once(' ')) {
        match kinds.iter_mut().find(|(known, _)| *known == message) {
            Some((_, times)) => times.push(time),
            None => kinds.push((message, vec![time])),
        }
    }

    let warning = |(message, times): (&str, Vec<&str>)| match times[..] {
        [first, .., last] => {
            let count = times.len();
            format!("a hook failed {count} times from {first} to {last}: {message}")
        }
        _ => format!("a hook failed at {}: {message}", times.concat()),
    };
    kinds.into_iter().map(warning).collect()
}
