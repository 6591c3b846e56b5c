//! Entries that outlive every rollback or restore. The caller keeps its failure records here, and each point
//! notes how many there were, so that those which came later can be written out again.

use crate::folder::{Document, Folder};
use samrun_core::Result;
use samrun_core::error::Cannot;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) const FILE: &str = "records.json";

pub struct Ledger<'a>(pub(crate) &'a Folder);

#[derive(Default, Serialize, Deserialize)]
struct Entries {
    records: Vec<Value>,
}

impl Ledger<'_> {
    /// A damaged ledger reads as empty: it is a spare copy, and must not stop a rollback.
    fn entries(&self) -> Result<Vec<Value>> {
        Ok(match self.0.document::<Entries>(FILE)? {
            Document::Found(entries) => entries.records,
            Document::Missing | Document::Damaged(_) => Vec::new(),
        })
    }

    pub(crate) fn count(&self) -> Result<usize> {
        Ok(self.entries()?.len())
    }

    /// Appends an entry, once however often it is given.
    pub fn append(&self, entry: &impl Serialize) -> Result<()> {
        let entry = serde_json::to_value(entry).cannot("write", FILE)?;
        let mut records = self.entries()?;
        if records.contains(&entry) {
            return Ok(());
        }
        records.push(entry);
        self.0.write_json(FILE, &Entries { records })
    }

    /// The entries that follow the first `known`.
    pub fn since<T: DeserializeOwned>(&self, known: usize) -> Result<Vec<T>> {
        let later = self.entries()?.into_iter().skip(known);
        later
            .map(|entry| serde_json::from_value(entry).cannot("read", self.0.dir.join(FILE)))
            .collect()
    }
}
