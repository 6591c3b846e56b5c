//! What is never read. The `exclude` of `samrun.toml` is remembered in the store, since an ignored
//! secret stays on the disk when git takes that file away or brings back an older one.

use crate::folder::Folder;
use crate::repo::Repo;
use samrun_core::Result;
use samrun_core::source::Source;
use samrun_core::text::DATA_LIMIT;
use samrun_core::validate;
use serde::{Deserialize, Deserializer, Serialize};

const CONFIG: &str = "samrun.toml";
const FILE: &str = "exclusions.json";

/// Lists of globs, kept apart so that a `!` in one takes nothing back from another.
pub(crate) type Exclusions = Vec<Vec<String>>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Remembered {
    lists: Vec<Seen>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Seen {
    globs: Vec<String>,
    /// HEAD, when `samrun.toml` last had this list.
    commit: Option<String>,
}

/// The list in the work tree's `samrun.toml`, and each earlier one that nobody has edited away.
pub(crate) fn standing(repo: &Repo, folder: &Folder) -> Result<Exclusions> {
    let known: Remembered = folder.read_json(FILE)?.unwrap_or_default();
    let mut now = known.clone();

    if let Some(globs) = configured(repo) {
        now.lists
            .retain(|seen| seen.globs != globs && !was_edited_since(repo, seen));
        if !globs.is_empty() {
            let commit = repo.read_refs()?.commit().map(str::to_owned);
            now.lists.push(Seen { globs, commit });
        }
    }

    if now != known {
        folder.write_json(FILE, &now)?;
    }
    Ok(now.lists.into_iter().map(|seen| seen.globs).collect())
}

/// `None` if the file is missing or broken. Whoever reads the other keys reports that.
pub fn configured(repo: &Repo) -> Option<Vec<String>> {
    let text = samrun_sys::durable::read_text(&repo.top.join(CONFIG), DATA_LIMIT).ok()?;
    let config = validate::config(&Source {
        file: CONFIG.to_owned(),
        text,
    })
    .ok()?;
    Some(config.exclude.into_iter().map(|glob| glob.value).collect())
}

/// Whether the file was changed on the disk, or by a commit that follows the one which had the list.
/// A checkout of other history, a reset and a stash are neither.
fn was_edited_since(repo: &Repo, seen: &Seen) -> bool {
    let blob_in = |commit: &str| {
        let name = format!("{commit}:{CONFIG}");
        repo.call(&["rev-parse", "--verify", &name]).text().ok()
    };
    let Ok(on_disk) = repo.call(&["hash-object", CONFIG]).text() else {
        return false;
    };
    if blob_in("HEAD").as_ref() != Some(&on_disk) {
        return true;
    }

    seen.commit.as_deref().is_some_and(|then| {
        let follows = repo.call(&["merge-base", "--is-ancestor", then, "HEAD"]);
        follows.run().is_ok() && blob_in(then) != Some(on_disk)
    })
}

/// Older points have one list, in which each glob starts at the top and may name a file or a folder.
/// Read as today's, it would hide files that such a point holds.
pub(crate) fn read_stored<'de, D: Deserializer<'de>>(from: D) -> Result<Exclusions, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Lists(Exclusions),
        FromTop(Vec<String>),
    }

    let anchor =
        |glob: &String| format!("/{}", glob.trim_start_matches("./").trim_end_matches('/'));
    Ok(match Stored::deserialize(from)? {
        Stored::Lists(lists) => lists,
        Stored::FromTop(globs) => vec![globs.iter().map(anchor).collect()],
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn an_older_points_globs_keep_their_meaning() {
        let old = read_stored(json!(["*.key", "./db/", "!x"])).unwrap();
        assert_eq!(old, [["/*.key", "/db", "/!x"]]);
        assert_eq!(read_stored(json!([["*.key"]])).unwrap(), [["*.key"]]);
    }
}
