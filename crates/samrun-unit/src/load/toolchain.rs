//! The programs under every unit: git, bash and samrun itself.

use crate::workspace::{Programs, search_path};
use samrun_core::identity::{Group, Listing, hash_fields, short};
use samrun_core::{Error, Result};
use samrun_recovery::Git;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

/// One git under test, with the bash and the samrun that run beside it.
#[derive(Debug)]
pub struct Toolchain {
    pub git_version: String,
    pub programs: Programs,
    pub identity: Arc<Group>,
}

/// The program that a shell would run for `name`; a name with a slash is a path from `base`.
pub fn find_program(name: &Path, base: &Path) -> Option<PathBuf> {
    let runs = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|facts| facts.is_file() && facts.permissions().mode() & 0o111 != 0)
    };
    let found = match name.components().count() {
        1 => std::env::split_paths(&search_path())
            .map(|dir| dir.join(name))
            .find(runs),
        _ => Some(base.join(name)).filter(runs),
    };
    std::path::absolute(found?).ok()
}

pub fn find_bash() -> Result<PathBuf> {
    find_program(Path::new("bash"), Path::new(""))
        .ok_or_else(|| Error::input("bash is not on PATH").hint(BASH_HINT))
}

const BASH_HINT: &str = "install bash 3.2 or newer, and put it on PATH";

fn bash_version(bash: &Path) -> Result<String> {
    let mut ask = Command::new(bash);
    ask.env_clear().args(["-c", "echo $BASH_VERSION"]);
    let said = samrun_sys::process::Spawn::from(ask).output();
    let version = said
        .map(|said| String::from_utf8_lossy(&said.stdout).trim().to_owned())
        .unwrap_or_default();
    let mut numbers = version
        .split('.')
        .map_while(|number| number.parse::<u32>().ok());
    match numbers.next().zip(numbers.next()) {
        Some(found) if found >= (3, 2) => Ok(version),
        _ => Err(Error::input(format!(
            "{} is too old, or is not bash (version `{version}`)",
            bash.display()
        ))
        .hint(BASH_HINT)),
    }
}

/// A hash of the source that can change a verdict: the same in the binary and in a harness.
pub(crate) fn source_hash() -> String {
    let crates = SOURCE_HASHES.get().copied().unwrap_or_default();
    let parts = std::iter::once(&samrun_core::VERSION).chain(crates);
    short(hash_fields(parts.map(|part| part.as_bytes())))
}

/// The hash of each crate's source. The command line sets it, since it alone sees them all.
pub static SOURCE_HASHES: std::sync::OnceLock<&[&str]> = std::sync::OnceLock::new();

impl Toolchain {
    /// One for each of `gits`, or for the git on PATH when there are none.
    pub fn probe(gits: &[PathBuf]) -> Result<Vec<Arc<Self>>> {
        let bash = find_bash()?;
        let default = [PathBuf::from("git")];
        let names = if gits.is_empty() { &default } else { gits };

        let (gits, bash_version) = std::thread::scope(|scope| {
            let version = scope.spawn(|| bash_version(&bash));
            let gits: Result<Vec<_>> = names.iter().map(|name| find_git(name)).collect();
            (gits, version.join().expect("probing does not panic"))
        });
        let gits = gits?;
        let bash_version = bash_version?;

        let mut toolchains: Vec<Arc<Self>> = Vec::new();
        for (git, git_version) in gits {
            // Results are told apart by version.
            if toolchains
                .iter()
                .any(|known| known.git_version == git_version)
            {
                continue;
            }

            let mut versions = Listing::from([
                ("git".into(), git_version.clone()),
                ("bash".into(), bash_version.clone()),
                ("samrun".into(), source_hash()),
            ]);
            if let Some(hash) = script_hash(&git) {
                versions.insert("git's wrapper script".into(), hash);
            }
            toolchains.push(Arc::new(Self {
                programs: Programs {
                    git,
                    bash: bash.clone(),
                    number: toolchains.len(),
                },
                git_version,
                identity: Group::new(versions),
            }));
        }
        Ok(toolchains)
    }
}

/// The program, and its version.
fn find_git(name: &Path) -> Result<(PathBuf, String)> {
    let git = Git {
        program: find_program(name, Path::new("")).unwrap_or_else(|| name.to_owned()),
        ..Git::default()
    };
    let version = git.version()?;
    Ok((git.program, version))
}

/// A script that wraps git can change what it does, and still report its version.
fn script_hash(program: &Path) -> Option<String> {
    let mut file = File::open(program).ok()?;
    let mut start = [0; 2];
    file.read_exact(&mut start).ok()?;
    if start != *b"#!" {
        return None;
    }
    Some(short(
        blake3::Hasher::new().update_reader(file).ok()?.finalize(),
    ))
}
