//! Has git ignore an agent's settings file, through `info/exclude`. Otherwise `git clean -fd` would
//! remove the hook, and `git add -A` would commit it.

use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_recovery::Repo;
use samrun_sys::durable;
use std::io::ErrorKind;
use std::path::PathBuf;

fn lines_for(file: &str) -> String {
    format!("\n# Added by `samrun hook install`\n/{file}\n")
}

fn read(repo: &Repo) -> Result<(PathBuf, Vec<u8>)> {
    let path = repo.common_dir.join("info/exclude");
    // Through a link, so that a list which is kept elsewhere stays linked.
    let path = path.canonicalize().unwrap_or(path);
    let bytes = match std::fs::read(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
        bytes => bytes.cannot("read", &path)?,
    };
    Ok((path, bytes))
}

fn position(bytes: &[u8], lines: &str) -> Option<usize> {
    let mut windows = bytes.windows(lines.len());
    windows.position(|it| it == lines.as_bytes())
}

/// False if git still does not ignore it, as when it is tracked.
pub fn hide(repo: &Repo, file: &str) -> Result<bool> {
    let is_ignored = || repo.call(&["check-ignore", "-q", file]).run().is_ok();
    if is_ignored() {
        return Ok(true);
    }

    let (path, mut bytes) = read(repo)?;
    let lines = lines_for(file);
    if position(&bytes, &lines).is_none() {
        bytes.extend(lines.as_bytes());
        durable::write(&path, &bytes)?;
    }
    Ok(is_ignored())
}

pub fn unhide(repo: &Repo, file: &str) -> Result<()> {
    let (path, mut bytes) = read(repo)?;
    let lines = lines_for(file);
    let Some(start) = position(&bytes, &lines) else {
        return Ok(());
    };
    bytes.drain(start..start + lines.len());
    durable::write(&path, &bytes)
}
