//! A git directory that stands in for one whose config git cannot read. No option makes git skip
//! that file, and a rollback must look at the history before it may restore it.

use super::Git;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// The parts of a repository, as in [`crate::Repo`].
pub(crate) struct GitDirs {
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
}

impl GitDirs {
    /// None unless the config is what git fails on.
    pub(super) fn stand_in(&self, git: &Git) -> Option<TempDir> {
        // A linked work tree has tables of its own, which one folder cannot show beside the shared.
        let has_reftable = self.common_dir.join("reftable").exists();
        if has_reftable && self.git_dir != self.common_dir {
            return None;
        }

        let probe = git.call_with_settings(&self.git_dir, &["rev-parse", "--git-dir"]);
        if probe.env("GIT_DIR", &self.git_dir).run().is_ok() {
            return None;
        }

        let folder = tempfile::tempdir_in(git.temp_dir()).ok()?;
        self.furnish(folder.path(), has_reftable).ok()?;
        Some(folder)
    }

    fn furnish(&self, folder: &Path, has_reftable: bool) -> io::Result<()> {
        let shared = [
            "objects",
            "refs",
            "packed-refs",
            "reftable",
            "shallow",
            "info",
        ];
        let shared = shared.map(|name| (&self.common_dir, name));
        let own = ["index", "logs"].map(|name| (&self.git_dir, name));
        for (dir, name) in shared.into_iter().chain(own) {
            if dir.join(name).exists() {
                symlink(dir.join(name), folder.join(name))?;
            }
        }
        fs::copy(self.git_dir.join("HEAD"), folder.join("HEAD"))?;

        let broken = fs::read(self.common_dir.join("config"))?;
        let mut config = "[core]\nrepositoryformatversion = 1\n[extensions]\n".to_owned();
        if String::from_utf8_lossy(&broken).contains("objectformat = sha256") {
            config += "objectformat = sha256\n";
        }
        if has_reftable {
            config += "refstorage = reftable\n";
        }
        fs::write(folder.join("config"), config)
    }
}
