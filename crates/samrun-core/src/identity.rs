//! A unit's identity: the blake3 hash of everything that can change its verdict.
//!
//! It is a hash of named parts, so that a change can be traced to its part and its file.

use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Names with their hashes: the parts of an identity, or the files of one part.
pub type Listing = BTreeMap<String, String>;

/// Hashes fields with their lengths, so that no two lists of fields give the same bytes.
pub fn hash_fields<'a>(fields: impl IntoIterator<Item = &'a [u8]>) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for field in fields {
        hasher.update(&(field.len() as u64).to_le_bytes());
        hasher.update(field);
    }
    hasher.finalize()
}

/// The first 128 bits, which keep a checkpoint small.
pub fn short(hash: blake3::Hash) -> String {
    hash.to_hex()[..32].to_owned()
}

pub fn hash_value(value: &impl Serialize) -> blake3::Hash {
    blake3::hash(&serde_json::to_vec(value).expect("scenario values have text keys"))
}

fn hash_listing(listing: &Listing) -> blake3::Hash {
    hash_fields(
        listing
            .iter()
            .flat_map(|(name, hash)| [name.as_bytes(), hash.as_bytes()]),
    )
}

/// A listing that many units share, hashed once.
#[derive(Debug)]
pub struct Group {
    pub hash: String,
    pub listing: Listing,
}

impl Group {
    pub fn new(listing: Listing) -> Arc<Self> {
        Arc::new(Self {
            hash: short(hash_listing(&listing)),
            listing,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub parts: Listing,
    /// The listings behind those parts that have one.
    pub groups: Vec<Arc<Group>>,
}

impl Identity {
    pub fn add(&mut self, part: impl Into<String>, hash: blake3::Hash) {
        self.parts.insert(part.into(), short(hash));
    }

    pub fn add_group(&mut self, part: &str, group: &Arc<Group>) {
        self.parts.insert(part.to_owned(), group.hash.clone());
        self.groups.push(group.clone());
    }

    /// The identity of the unit `name`, whose commands can read that name.
    pub fn hex(&self, name: &str) -> String {
        hash_fields([name.as_bytes(), hash_listing(&self.parts).as_bytes()])
            .to_hex()
            .to_string()
    }
}

/// What differs between two listings: each name, and whether it changed, was added or was removed.
pub fn changes<'a>(old: &'a Listing, new: &'a Listing) -> Vec<(&'a str, &'static str)> {
    let gone = old.keys().filter(|name| !new.contains_key(*name));
    let others = new.iter().filter_map(|(name, hash)| match old.get(name) {
        None => Some((name.as_str(), "added")),
        Some(was) => (was != hash).then_some((name.as_str(), "changed")),
    });
    others
        .chain(gone.map(|name| (name.as_str(), "removed")))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_a_byte_between_fields_changes_the_hash() {
        assert_ne!(
            hash_fields([&b"ab"[..], b"c"]),
            hash_fields([&b"a"[..], b"bc"])
        );
    }
}
