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
    /// In lower case; empty if it cannot be read.
    fn config_text(&self) -> String {
        let config = fs::read(self.common_dir.join("config")).unwrap_or_default();
        String::from_utf8_lossy(&config).to_lowercase()
    }

    /// The setting or the variable that has git keep the refs outside the git directory, if one does.
    pub fn refs_elsewhere(&self, git: &Git) -> Option<&'static str> {
        let config = self.config_text();
        let mut lines = config.lines().map(str::trim);
        let setting = lines.find(|line| line.starts_with("refstorage") && line.contains("://"));
        let variable = git.variable("GIT_REFERENCE_BACKEND").unwrap_or_default();

        if setting.is_some() {
            return Some("extensions.refStorage");
        }
        let is_set = variable.to_string_lossy().contains("://");
        is_set.then_some("GIT_REFERENCE_BACKEND")
    }

    fn has_reftable(&self) -> bool {
        self.common_dir.join("reftable").exists()
    }

    /// Whether the config has lost the setting without which git finds no refs at all.
    pub(super) fn hides_reftable(&self) -> bool {
        self.has_reftable() && !self.config_text().contains("reftable")
    }

    /// None unless the config is what git fails on.
    pub(super) fn stand_in(&self, git: &Git) -> Option<TempDir> {
        let probe = git.call_with_settings(&self.git_dir, &["rev-parse", "--git-dir"]);
        if !self.hides_reftable() && probe.env("GIT_DIR", &self.git_dir).run().is_ok() {
            return None;
        }

        let folder = tempfile::tempdir_in(git.temp_dir()).ok()?;
        self.furnish(folder.path()).ok()?;
        Some(folder)
    }

    fn furnish(&self, folder: &Path) -> io::Result<()> {
        let link = |from: &Path, to: &Path, names: &[&str]| {
            let mut present = names.iter().filter(|name| from.join(name).exists());
            present.try_for_each(|name| symlink(from.join(name), to.join(name)))
        };

        // A linked work tree has refs and logs of its own beside the shared ones.
        let mut common = folder.to_owned();
        if self.git_dir != self.common_dir {
            common.push("common");
            fs::create_dir(&common)?;
            fs::write(folder.join("commondir"), "common\n")?;
            link(&self.git_dir, folder, &["refs", "reftable", "logs"])?;
        }
        let shared = [
            "objects",
            "refs",
            "packed-refs",
            "reftable",
            "logs",
            "shallow",
            "info",
        ];
        link(&self.common_dir, &common, &shared)?;
        link(&self.git_dir, folder, &["index"])?;
        fs::copy(self.git_dir.join("HEAD"), folder.join("HEAD"))?;

        let mut config = "[core]\nrepositoryformatversion = 1\n[extensions]\n".to_owned();
        if self.config_text().contains("objectformat = sha256") {
            config += "objectformat = sha256\n";
        }
        if self.has_reftable() {
            config += "refstorage = reftable\n";
        }
        fs::write(common.join("config"), config)
    }
}
