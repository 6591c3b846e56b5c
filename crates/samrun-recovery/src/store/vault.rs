//! Keeps git's objects safe from git. A ref would protect a commit only until the agent deleted
//! the ref, and `push --mirror` would publish it. Object files never change, so a hard link to each
//! keeps all of them through any expiry or prune, at no cost in space until git lets go of them.

use super::Store;
use crate::repo::Repo;
use crate::settle::Vanished;
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

pub(super) fn link_name(object: &str) -> String {
    format!("objects/{}", object.replace('/', "-"))
}

/// The loose objects and packs, as paths under `objects/`.
fn list(repo: &Repo) -> Result<Vec<String>> {
    let objects = repo.common_dir.join("objects");
    let names = |dir: &Path| -> io::Result<Vec<String>> {
        fs::read_dir(dir)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into()))
            .collect()
    };
    let is_hex = |name: &str| name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_pack = |name: &str| {
        let kinds = [".pack", ".idx", ".promisor", ".mtimes"];
        !name.starts_with(['.', 't']) && kinds.iter().any(|kind| name.ends_with(kind))
    };
    let mut found = Vec::new();
    let mut dirs = names(&objects).cannot("list", &objects)?;
    dirs.retain(|dir| dir.len() == 2 && is_hex(dir));
    // Packs last: an object that is being packed is then never missed.
    dirs.push("pack".to_owned());
    for dir in dirs {
        let files = match names(&objects.join(&dir)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
            files => files.cannot("list", objects.join(&dir))?,
        };
        let files = files.iter().filter(|name| is_hex(name) || is_pack(name));
        found.extend(files.map(|name| format!("{dir}/{name}")));
    }
    Ok(found)
}

impl Store {
    /// Links, or copies where the file system has no hard links.
    fn share(&self, from: &Path, to: &Path) -> io::Result<()> {
        crate::crash::point();
        match fs::hard_link(from, to) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                let draft = self.dir.join("draft");
                let _ = fs::remove_file(&draft);
                fs::copy(from, &draft)?;
                fs::File::open(&draft)?.sync_all()?;
                fs::rename(&draft, to)
            }
            linked => linked,
        }
    }

    /// Keeps every object that the repository has now, and returns their names.
    pub fn keep_objects(
        &self,
        repo: &Repo,
        already: &[String],
        vanished: &Vanished,
    ) -> Result<Vec<String>> {
        let already: HashSet<&String> = already.iter().collect();
        self.folder("objects")?;
        let objects = list(repo)?;
        let new: Vec<_> = objects
            .iter()
            .filter(|object| !already.contains(object))
            .collect();
        for object in &new {
            let from = repo.common_dir.join("objects").join(object);
            vanished
                .watch(self.share(&from, &self.dir.join(link_name(object))))
                .cannot("keep", &from)?;
        }
        if self.sync && !new.is_empty() {
            self.sync_folder("objects")?;
        }
        Ok(objects)
    }

    /// Puts back those of `wanted` that are not among `present`.
    pub fn return_objects(&self, repo: &Repo, wanted: &[String], present: &[String]) -> Result<()> {
        let present: HashSet<&String> = present.iter().collect();
        let mut missing: Vec<_> = wanted
            .iter()
            .filter(|name| !present.contains(name))
            .collect();
        // Git takes an index as the sign that its pack is whole.
        missing.sort_by_key(|name| name.ends_with(".idx"));
        for object in missing {
            let to = repo.common_dir.join("objects").join(object);
            fs::create_dir_all(to.with_file_name(""))
                .and_then(|()| self.share(&self.dir.join(link_name(object)), &to))
                .cannot("put back", &to)?;
        }
        Ok(())
    }
}
