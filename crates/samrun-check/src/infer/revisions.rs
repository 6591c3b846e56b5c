//! Values for commits, branches, tags and ranges.
//!
//! An id is not known until the repository is built. Until then it is written as the revision that
//! will give it, between two private-use characters.

use super::names;
use super::values::{Values, is_remote_name};
use crate::grammar::Kind;
use crate::sample::{self, Need};

const OPEN: char = '\u{F000}';
const CLOSE: char = '\u{F001}';

fn id_of(revision: &str) -> String {
    format!("{OPEN}{revision}{CLOSE}")
}

/// The revisions whose ids a text is waiting for.
pub(crate) fn ids_in(text: &str) -> impl Iterator<Item = &str> {
    text.split([OPEN, CLOSE]).skip(1).step_by(2)
}

pub(crate) fn with_ids(text: &str, mut id: impl FnMut(&str) -> String) -> String {
    let pieces = text.split([OPEN, CLOSE]).enumerate();
    pieces
        .map(|(at, piece)| {
            if at % 2 == 1 {
                id(piece)
            } else {
                piece.to_owned()
            }
        })
        .collect()
}

impl Values {
    pub(super) fn sample_revision(&mut self, kind: Kind, name: &str) -> String {
        let is_example =
            name.contains("HEAD") || name.contains(['~', '@']) || name.starts_with("refs/");
        if is_example && !name.contains([' ', '<']) {
            return name.to_owned();
        }

        let slug = names::slug(name);
        let fresh = if slug.contains("new") {
            slug
        } else {
            format!("new-{slug}")
        };
        let named = names::kind(name);
        match kind {
            Kind::NewBranch | Kind::NewTag => fresh,
            Kind::NewRef | Kind::SymbolicRef => format!("refs/heads/{fresh}"),
            Kind::Ref => format!("refs/heads/{}", sample::AHEAD),
            Kind::Stash => "stash@{0}".into(),
            Kind::Tag => sample::TAG.into(),
            Kind::MergedBranch => sample::MERGED.into(),
            Kind::Upstream => format!("origin/{}", self.next(Kind::Branch, &sample::BRANCHES)),
            Kind::Branch if named != Some(Kind::Commit) => {
                self.next(kind, &sample::BRANCHES).into()
            }
            Kind::Commit | Kind::Pick if named == Some(Kind::Branch) => {
                self.next(Kind::Branch, &sample::BRANCHES).into()
            }
            Kind::Commit if named == Some(Kind::Tag) => sample::TAG.into(),
            Kind::Commit if named == Some(Kind::Stash) => "stash@{0}".into(),
            _ => self.id(kind),
        }
    }

    /// The id of the next object of this kind.
    fn id(&mut self, kind: Kind) -> String {
        let revision = match kind {
            Kind::Tip => "HEAD",
            Kind::Pick => self.next(kind, &["sample-1~2", "sample-1~1", "sample-1"]),
            Kind::MergeCommit => "main^{/^Merge}",
            Kind::StashCommit => "stash@{1}",
            Kind::Tree => "HEAD^{tree}",
            Kind::Blob => "HEAD:sample.txt",
            Kind::Branch => self.next(kind, &sample::BRANCHES),
            _ => self.next(Kind::Commit, &["HEAD~3", "HEAD~2", "HEAD~1"]),
        };

        if kind == Kind::Branch {
            self.sample_branches.push(revision.to_owned());
        }
        self.looks_back = true;
        self.annotate(kind, revision);
        id_of(revision)
    }

    fn annotate(&mut self, kind: Kind, revision: &str) {
        match kind {
            Kind::Annotated => self.need(Need::Note(revision.to_owned())),
            Kind::Replaced => self.need(Need::Replacement(revision.to_owned())),
            _ => {}
        }
    }

    pub(super) fn revision(&mut self, kind: Kind, text: &str) -> String {
        if text.starts_with(OPEN) {
            return text.to_owned();
        }
        if matches!(
            kind,
            Kind::NewBranch | Kind::NewTag | Kind::NewRef | Kind::SymbolicRef
        ) {
            return self.new_ref(kind, text);
        }

        for dots in ["...", ".."] {
            if let Some((from, to)) = text.split_once(dots) {
                return format!("{}{dots}{}", self.value(kind, from), self.value(kind, to));
            }
        }
        if let Some(excluded) = text.strip_prefix('^') {
            return format!("^{}", self.value(kind, excluded));
        }

        let suffix_at = text
            .find(['~', '^', ':'])
            .into_iter()
            .chain(text.find("@{"))
            .min();
        match suffix_at {
            Some(at) => {
                let base = self.value(kind, &text[..at]);
                // `stash@{index}` names no entry, but `stash@{2.hours.ago}` does.
                if base == "stash"
                    && text[at..]
                        .strip_prefix("@{")
                        .is_some_and(|rest| rest.starts_with(char::is_alphabetic))
                {
                    let entry = self.fill(text);
                    self.bind(&entry, "stash@{0}");
                    return "stash@{0}".into();
                }
                base + &self.suffix(&text[at..])
            }
            None => self.base(kind, text),
        }
    }

    fn new_ref(&mut self, kind: Kind, text: &str) -> String {
        let name = self.fill(text);
        match kind {
            Kind::NewBranch => self.need(Need::NoBranch(name.clone())),
            Kind::NewTag => self.need(Need::NoTag(name.clone())),
            Kind::SymbolicRef if name.starts_with("refs/") && names::is_revision_name(&name) => {
                self.need(Need::SymbolicRef(name.clone()));
            }
            _ => {}
        }
        name
    }

    /// `~2`, `^`, `@{1}` and `:PATH`.
    fn suffix(&mut self, text: &str) -> String {
        let path_at = text.rfind('}').unwrap_or(0);
        let (steps, path) = match text[path_at..].split_once(':') {
            Some((before, path)) => (&text[..path_at + before.len()], Some(path)),
            None => (text, None),
        };

        let mut steps = self
            .fill(steps)
            .replace("@{n}", "@{0}")
            .replace("~n", "~1")
            .replace("~N", "~1");
        let counts = steps
            .split('~')
            .filter_map(|count| count.parse::<usize>().ok());
        let depth = counts.fold(0, usize::saturating_add);
        if depth > sample::DEPTH {
            self.need(Need::Commits(depth - sample::DEPTH));
        }
        self.looks_back |= !steps.is_empty();

        match path {
            Some(search) if search.starts_with('/') => steps += &format!(":{}", self.fill(search)),
            Some(path) => steps += &format!(":{}", self.value(Kind::File, path)),
            None => {}
        }
        steps
    }

    /// A revision with no suffix.
    fn base(&mut self, kind: Kind, text: &str) -> String {
        if let Some((remote, branch)) = text.split_once('/')
            && !["refs", "remotes"].contains(&remote)
            && (kind == Kind::Upstream || is_remote_name(&self.name_of(remote)))
        {
            return self.remote_branch(remote, branch);
        }

        let filled = self.fill(text);
        let name = self.inside(&filled);
        if names::is_id(&name) && !matches!(kind, Kind::Tag | Kind::MergedBranch | Kind::Stash) {
            let id = self.id(kind);
            self.bind(&name, &id);
            return id;
        }

        if sample::BRANCHES.contains(&name.as_str()) {
            self.sample_branches.push(name.clone());
        } else if let Some(need) = need(kind, &name) {
            self.need(need);
        }
        self.annotate(kind, &name);
        name
    }

    fn remote_branch(&mut self, remote: &str, branch: &str) -> String {
        let remote = self.value(Kind::Remote, remote);
        let branch = self.value(Kind::RemoteRef, branch);

        let name = format!("{remote}/{branch}");
        let is_fetched = ["main", "HEAD"].contains(&branch.as_str())
            || sample::BRANCHES.contains(&branch.as_str());
        if !(remote == "origin" && is_fetched) && names::is_revision_name(&name) {
            self.need(Need::Ref {
                name: format!("refs/remotes/{name}"),
                at: sample::AHEAD,
            });
        }
        name
    }
}

/// What makes a name real.
fn need(kind: Kind, name: &str) -> Option<Need> {
    if name == "FETCH_HEAD" {
        return Some(Need::Ran(&["fetch", "-q", "origin", sample::AHEAD]));
    }
    let name = name.strip_prefix("refs/heads/").unwrap_or(name);
    let is_there = [
        "main",
        "@",
        "stash",
        "origin",
        "refs/stash",
        sample::TAG,
        sample::MERGED,
    ]
    .contains(&name)
        || sample::BRANCHES.contains(&name)
        || name.ends_with("HEAD")
        || kind == Kind::Stash;
    if is_there || !names::is_revision_name(name) {
        return None;
    }

    let at = match kind {
        Kind::MergedBranch => "HEAD",
        Kind::MergeCommit => "main^{/^Merge}",
        Kind::StashCommit => "stash@{1}",
        Kind::Tip => "HEAD",
        _ => sample::AHEAD,
    };
    let name = name.to_owned();
    Some(if name.starts_with("refs/") {
        Need::Ref { name, at }
    } else if name.starts_with("remotes/") || name.starts_with("tags/") {
        Need::Ref {
            name: format!("refs/{name}"),
            at,
        }
    } else if kind == Kind::Tag || names::is_version(&name) && kind != Kind::MergedBranch {
        Need::Ref {
            name: format!("refs/tags/{name}"),
            at: "HEAD~3",
        }
    } else if kind == Kind::Commit && names::kind(&name) == Some(Kind::Commit) {
        // A word such as `COMMIT1` is no branch's name, and stands for a part of the history.
        Need::Branch { name, at: "HEAD~2" }
    } else {
        Need::Branch { name, at }
    })
}
