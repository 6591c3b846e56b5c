//! One fact: this path has these bytes, this type and mode, these entries, or is absent.

use crate::disk::{LARGEST_SCRIPT, Reader, State, Type, attributes_of};
use crate::moved::without_top;
use crate::site::{listing_of, sign_of};
use crate::{Hash, Site, hash_of, shown};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ffi::OsString;

/// How much of a path counts beyond its type, mode and owner, and a link's target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Look {
    Type,
    /// The command does the same if the path has one of these other states.
    TypeOr(Vec<State>),
    Bytes,
    /// The file names the work tree's path, as the scripts of a virtual environment do.
    BytesWithoutTop,
    /// Its bytes, and how many names it has.
    Linked(u64),
    /// Its extended attributes and nothing else, by their hash.
    Attributes(Hash),
    Entries {
        #[serde(with = "serde_bytes")]
        listing: Vec<u8>,
        with_caches: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact {
    #[serde(with = "serde_bytes")]
    pub name: Vec<u8>,
    pub state: State,
    pub look: Look,
}

impl Fact {
    /// That the path is as it is now, with its bytes.
    pub fn as_it_is(name: &[u8], reader: &Reader) -> Self {
        Self {
            name: name.to_vec(),
            state: reader.read(name).state,
            look: Look::Bytes,
        }
    }

    /// That the path has the extended attributes that it has now.
    pub fn about_attributes(name: &[u8], site: &Site) -> Self {
        Self {
            name: name.to_vec(),
            state: State::default(),
            look: Look::Attributes(hash_of_attributes(name, site)),
        }
    }

    /// Whether it holds of the path with this name, which is its own unless the work tree has moved.
    pub fn holds_at(&self, name: &[u8], site: &Site, reader: &Reader) -> bool {
        match &self.look {
            Look::Type => reader.probe(name) == self.state,
            Look::TypeOr(others) => {
                let now = reader.probe(name);
                now == self.state || others.contains(&now)
            }
            Look::Bytes => match site.survey.get(name) {
                Some(found) => found.state == self.state,
                None => reader.read(name).state == self.state,
            },
            Look::BytesWithoutTop => reader.bytes(name, LARGEST_SCRIPT).is_ok_and(|bytes| {
                let hash = hash_of(&without_top(&bytes, site.top()));
                reader.probe(name).with_hash(hash) == self.state
            }),
            Look::Linked(names) => {
                reader.read(name).state == self.state
                    && reader.stat(name).is_ok_and(|now| now.links == *names)
            }
            Look::Attributes(hash) => hash_of_attributes(name, site) == *hash,
            Look::Entries {
                listing,
                with_caches,
            } => {
                // Most folders have no entry that is left out.
                let all = || listing_of(entries(name, site));
                reader.probe(name) == self.state
                    && (reader.hash_of_entries(name, all) == Some(hash_of(listing))
                        || list(name, *with_caches, site) == *listing)
            }
        }
    }

    /// For a fact that does not hold there: each path that differs, and how.
    pub fn explain(
        &self,
        name: &[u8],
        site: &Site,
        reader: &Reader,
    ) -> Vec<(String, &'static str)> {
        let now = reader.probe(name);
        if let Look::Entries {
            listing,
            with_caches,
        } = &self.look
            && now == self.state
        {
            return listing_changes(name, listing, &list(name, *with_caches, site));
        }

        let how = match (self.state.kind, now.kind) {
            (_, Type::Absent | Type::OutOfReach) => "removed",
            _ if matches!(self.look, Look::Attributes(_)) => "changed in its attributes",
            (Type::Absent, _) => "added",
            _ => "changed",
        };
        vec![(shown(name), how)]
    }
}

fn hash_of_attributes(name: &[u8], site: &Site) -> Hash {
    let all = attributes_of(&site.rules.path(name));
    hash_of(&postcard::to_stdvec(&all).expect("every length is known"))
}

/// A folder that cannot be listed has none, and its mode says why.
fn entries(name: &[u8], site: &Site) -> Vec<(OsString, u8)> {
    let all = site
        .rules
        .path(name)
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let signed = all.filter_map(|entry| {
        let kind = entry.file_type().ok()?;
        Some((entry.file_name(), sign_of(kind.is_dir(), kind.is_symlink())))
    });
    signed.collect()
}

pub fn list(name: &[u8], with_caches: bool, site: &Site) -> Vec<u8> {
    let entries = entries(name, site);
    let entries = entries.iter().map(|(name, sign)| (&**name, *sign));
    site.listing(&site.rules.path(name), entries, with_caches)
}

fn listing_changes(folder: &[u8], old: &[u8], new: &[u8]) -> Vec<(String, &'static str)> {
    fn split(listing: &[u8]) -> BTreeSet<&[u8]> {
        let all = listing.split(|byte| *byte == 0);
        all.filter(|entry| !entry.is_empty()).collect()
    }
    let path = |entry: &[u8]| {
        let name = &entry[..entry.len() - 1];
        match folder {
            b"." => shown(name),
            _ => shown(&[folder, b"/", name].concat()),
        }
    };

    let (old, new) = (split(old), split(new));
    let removed = old.difference(&new).map(|entry| (path(entry), "removed"));
    let added = new.difference(&old).map(|entry| (path(entry), "added"));
    removed.chain(added).collect()
}
