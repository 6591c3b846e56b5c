//! A new user: not root, with no git identity and a cleared environment, in a folder with a space.

use crate::project;
use anyhow::Result;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const NOBODY: u32 = 65534;

pub struct Stranger {
    /// Their home; `bin` in it is on their PATH.
    pub home: PathBuf,
    _temp: tempfile::TempDir,
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

impl Stranger {
    pub fn new() -> Result<Self> {
        let temp = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o755))
            .tempdir()?;
        let home = temp.path().canonicalize()?.join("new user");
        std::fs::create_dir_all(home.join("bin"))?;
        Ok(Self { home, _temp: temp })
    }

    /// Runs a script in a folder of their home, once all that is there is theirs.
    pub fn script(&self, folder: &str, script: &str) -> Result<Command> {
        let dir = self.home.join(folder);
        std::fs::create_dir_all(&dir)?;

        let git = project::find("git").unwrap_or_default();
        let path = [
            &self.home.join("bin"),
            &git.with_file_name(""),
            Path::new("/usr/bin"),
            Path::new("/bin"),
        ];
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail", "-c", script])
            .current_dir(dir)
            .env_clear()
            .env("HOME", &self.home)
            .env("PATH", std::env::join_paths(path)?);

        if is_root() {
            let owner = format!("{NOBODY}:{NOBODY}");
            let mut chown = Command::new("chown");
            project::run(chown.args(["-R", "-h", &owner]).arg(&self.home))?;
            bash.uid(NOBODY).gid(NOBODY);
        }
        Ok(bash)
    }
}
