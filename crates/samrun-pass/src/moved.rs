//! What a pass means in a clone at another path.

use crate::{Rules, bytes_of};
use memchr::memmem;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// Stands for the work tree's path in what is hashed. No path or variable holds a NUL.
const TOP: &[u8] = b"\0top\0";

/// How much of the work tree's path a pass rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Tie {
    #[default]
    None,
    /// The name of its folder.
    Name,
    Path,
}

impl Tie {
    /// Of a command or a script that takes the last name of its folder.
    pub fn of_script(text: &[u8]) -> Self {
        match memmem::find(text, b"PWD##*/") {
            Some(_) => Self::Name,
            None => Self::None,
        }
    }

    /// Of what a command printed or wrote, with the path taken out wherever it can be replaced.
    pub fn of_output(text: &[u8], top: &Path) -> Self {
        if mentions_top(text, top) {
            Self::Path
        } else if has_name(text, Self::Name.part_of(top)) {
            Self::Name
        } else {
            Self::None
        }
    }

    pub fn part_of(self, top: &Path) -> &[u8] {
        match self {
            Self::None => b"",
            Self::Name => top.file_name().unwrap_or_default().as_encoded_bytes(),
            Self::Path => bytes_of(top),
        }
    }
}

/// Also in a name that is made from it, as `billing_db` is from `billing`. One letter turns up anywhere.
fn has_name(text: &[u8], name: &[u8]) -> bool {
    name.len() > 1
        && memmem::find_iter(text, name).any(|start| {
            let around = [text[..start].last(), text.get(start + name.len())];
            !around.into_iter().flatten().any(u8::is_ascii_alphanumeric)
        })
}

fn is_in_a_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_-.+@~".contains(byte)
}

/// Whether a path that follows this text is no part of a longer one. It may follow an option, as `-I`, or a
/// colour code.
fn starts_a_path(before: &[u8]) -> bool {
    let length = before
        .iter()
        .rev()
        .take_while(|byte| is_in_a_name(byte))
        .count();
    match before.split_at(before.len() - length) {
        (_, []) | ([.., b'[' | b';'], [.., b'm']) => true,
        (rest, [first, ..]) => *first == b'-' && !rest.ends_with(b"/"),
    }
}

/// A full stop may end the sentence.
fn ends_a_name(after: &[u8]) -> bool {
    let mut rest = after.iter().take_while(|byte| is_in_a_name(byte));
    rest.all(|byte| *byte == b'.')
}

/// Where the text has this path, and not just a longer one that starts or ends with it.
fn places<'a>(text: &'a [u8], top: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    memmem::find_iter(text, top)
        .filter(move |at| starts_a_path(&text[..*at]) && ends_a_name(&text[at + top.len()..]))
}

pub fn names_top(text: &[u8], top: &Path) -> bool {
    places(text, bytes_of(top)).next().is_some()
}

/// Also as a part of another path, which may have been made from it.
pub fn mentions_top(text: &[u8], top: &Path) -> bool {
    memmem::find(text, bytes_of(top)).is_some()
}

pub fn replace_top<'a>(text: &'a [u8], top: &[u8], with: &[u8]) -> Cow<'a, [u8]> {
    let mut replaced = Vec::new();
    let mut from = 0;
    for at in places(text, top) {
        replaced.extend_from_slice(&text[from..at]);
        replaced.extend_from_slice(with);
        from = at + top.len();
    }

    if from == 0 {
        return text.into();
    }
    replaced.extend_from_slice(&text[from..]);
    replaced.into()
}

/// The same in every clone.
pub fn without_top<'a>(text: &'a [u8], top: &Path) -> Cow<'a, [u8]> {
    replace_top(text, bytes_of(top), TOP)
}

/// A work tree that is not where its pass was made.
///
/// The command may have reached a path outside by `..`, and would now reach another. So a fact about
/// such a path must hold in each place that it can mean.
pub struct Moved<'a> {
    old: &'a Path,
    new: &'a Path,
    home: Option<PathBuf>,
    /// What the environment names by its absolute path.
    named: Vec<PathBuf>,
}

impl<'a> Moved<'a> {
    pub fn since(old: &'a Path, rules: &'a Rules) -> Option<Self> {
        let (new, environment) = (&*rules.repo.top, &rules.environment);
        (old != new).then(|| Self {
            old,
            new,
            home: environment.path("HOME"),
            named: rules.caches.folders().chain(environment.paths()).collect(),
        })
    }

    /// The other places that an absolute path can mean now.
    pub fn other_places(&self, path: &Path, is_absent: bool) -> Vec<PathBuf> {
        let mut above = self.old.ancestors().enumerate();
        let Some((height, shared, rest)) =
            above.find_map(|(height, dir)| Some((height, dir, path.strip_prefix(dir).ok()?)))
        else {
            return Vec::new();
        };
        let as_high = self.new.ancestors().nth(height).unwrap_or(Path::new("/"));

        let mut folders = Vec::new();
        if is_absent {
            // A search upwards, as for a settings file, now passes through folders that it never saw.
            let above = self.new.ancestors().skip(1);
            folders.extend(above.filter(|dir| !self.old.starts_with(dir)));
        }
        if as_high != shared && !self.is_reached_from_the_root(shared, rest) {
            folders.push(as_high);
        }
        folders.into_iter().map(|dir| dir.join(rest)).collect()
    }

    fn is_reached_from_the_root(&self, shared: &Path, rest: &Path) -> bool {
        let Some(first) = rest.iter().next() else {
            return shared.parent().is_none();
        };
        let is_in_home = self.home.as_deref() == Some(shared);
        let branch = shared.join(first);

        shared.parent().is_none()
            || (is_in_home && first.as_encoded_bytes().starts_with(b"."))
            || self.named.iter().any(|named| named.starts_with(&branch))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_path_is_replaced() {
        let whole = "/a/r /a/r/x -I/a/r \x1b[1;31m/a/r file:///a/r in /a/r.";
        let replaced = replace_top(whole.as_bytes(), b"/a/r", b"/b");
        assert_eq!(&*replaced, whole.replace("/a/r", "/b").as_bytes());

        let longer = b"/a/root /a/r.log /x/a/r ../a/r /-x/a/r";
        assert_eq!(&*replace_top(longer, b"/a/r", b"/b"), longer);
    }

    #[test]
    fn a_path_outside_must_hold_wherever_it_can_lead_now() {
        let moved = Moved {
            old: "/home/me/a/repo".as_ref(),
            new: "/home/me/b/c/repo".as_ref(),
            home: Some("/home/me".into()),
            named: vec!["/home/me/tools/bin".into()],
        };
        for (path, is_absent, expected) in [
            ("/usr/bin/cat", false, &[][..]),
            ("/home/me/.gitconfig", false, &[]),
            ("/home/me/tools/lib/x", false, &[]),
            ("/home/me/a/shared", false, &["/home/me/b/c/shared"]),
            (
                "/setup.cfg",
                true,
                &["/home/me/b/c/setup.cfg", "/home/me/b/setup.cfg"],
            ),
        ] {
            let expected: Vec<_> = expected.iter().map(PathBuf::from).collect();
            assert_eq!(
                moved.other_places(path.as_ref(), is_absent),
                expected,
                "{path}"
            );
        }
    }
}
