//! What a placeholder's name, or a sample word's shape, says that it is.

use crate::grammar::{Kind, listed};

/// The kind that the first telling word of a name gives: `the commit in your branch` is a commit.
pub(super) fn kind(name: &str) -> Option<Kind> {
    let name = name.to_lowercase();
    let last = name.rsplit('/').next().unwrap_or_default();
    let words = last.split(|ch: char| !ch.is_ascii_alphabetic());
    let told = words.filter_map(word_kind).next();

    if name.starts_with("path") && told != Some(Kind::Folder) {
        return Some(Kind::File);
    }
    told
}

fn word_kind(word: &str) -> Option<Kind> {
    const STEMS: [(&str, Kind); 7] = [
        ("commit sha hash rev ref tree object", Kind::Commit),
        ("branch", Kind::Branch),
        ("tag version", Kind::Tag),
        ("stash", Kind::Stash),
        ("dir folder", Kind::Folder),
        ("file path", Kind::File),
        ("url uri link location", Kind::Url),
    ];
    if listed("n id num number count pr", word) {
        return Some(Kind::Number);
    }

    let has = |stem: &str| word.starts_with(stem) || stem.len() > 3 && word.contains(stem);
    let (_, kind) = STEMS.iter().find(|(stems, _)| stems.split(' ').any(has))?;
    Some(*kind)
}

/// Whether a word says what it stands for, as `branch` and `filename` do.
pub(crate) fn is_self_describing(word: &str) -> bool {
    kind(word).is_some()
}

/// A name as one plain word.
pub(super) fn slug(name: &str) -> String {
    let words = name.split(|ch: char| !ch.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).take(4).collect();
    if words.is_empty() {
        "sample".to_owned()
    } else {
        words.join("-").to_lowercase()
    }
}

pub(super) fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// A sample id has a digit, which `added` and `face` do not.
pub(super) fn is_id(word: &str) -> bool {
    word.len() >= 4
        && word.bytes().all(|byte| byte.is_ascii_hexdigit())
        && word.bytes().any(|byte| byte.is_ascii_digit())
        && (word.len() >= 6 || !is_number(word))
}

/// `v1`, `v2.6.13-rc2` or `1.0`.
pub(super) fn is_version(word: &str) -> bool {
    let number = word.strip_prefix('v');
    number
        .unwrap_or(word)
        .starts_with(|ch: char| ch.is_ascii_digit())
        && (number.is_some() || word.contains('.'))
}

/// `SCHEME://…` or `[USER@]HOST:PATH`.
pub(super) fn is_url(word: &str) -> bool {
    word.split_once(':')
        .is_some_and(|(before, _)| !before.is_empty() && !before.contains('/'))
}

/// Whether a word that could be either is more like a path than like a revision.
pub(super) fn is_path(word: &str) -> bool {
    if word.starts_with(['/', '~', ':']) || word.starts_with("./") || word.starts_with("../") {
        return true;
    }
    if word.contains(['~', '^', ':', '@']) || word.contains("..") || is_version(word) {
        return false;
    }

    let extension = word.rsplit_once('.').map(|(_, extension)| extension);
    word == "."
        || word.ends_with('/')
        || word.contains(['*', '?', ' '])
        || extension.is_some_and(|extension| extension.starts_with(char::is_alphabetic))
        || matches!(kind(word), Some(Kind::File | Kind::Folder))
}

/// Whether git would take it as the name of a branch.
pub(crate) fn is_revision_name(word: &str) -> bool {
    let is_fine = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with('.');
    !word.starts_with('-')
        && word != "HEAD"
        && !word.contains("..")
        && !word.contains(|ch: char| ch.is_whitespace() || "~^:?*[\\{".contains(ch))
        && word.split('/').all(is_fine)
}
