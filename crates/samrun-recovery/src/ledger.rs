//! Failure records. Each is also kept in the store, so that no later rollback can remove it.

use crate::phase::Recovery;
use samrun_core::error::Cannot;
use samrun_core::text::decode;
use samrun_core::{Error, Result};
use samrun_sam::durable;
use samrun_sam::record::{Record, appendix_for};
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const LEDGER: &str = "records.json";

#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    records: Vec<Record>,
}

impl Recovery {
    fn ledger(&self) -> Result<Ledger> {
        Ok(self.store.read_json(LEDGER)?.unwrap_or_default())
    }

    pub(crate) fn record_count(&self) -> Result<usize> {
        Ok(self.ledger()?.records.len())
    }

    /// The file that records go to, from the top of the user's work tree.
    pub fn state_file(&self) -> PathBuf {
        let planning = Path::new(".planning/STATE.md");
        let usual = if self.home.top.join(planning).exists() {
            planning
        } else {
            Path::new("STATE.md")
        };
        self.settings
            .state_file
            .clone()
            .unwrap_or_else(|| usual.to_owned())
    }

    /// Appends a record, once however often it is given, and returns the file that holds it.
    pub fn record(&self, record: Record) -> Result<PathBuf> {
        let mut ledger = self.ledger()?;
        if !ledger
            .records
            .iter()
            .any(|known| known.render() == record.render())
        {
            ledger.records.push(record.clone());
            self.store.write_json(LEDGER, &ledger)?;
        }
        self.append(&[record])
    }

    /// Appends again the records that were written after the first `known`.
    pub(crate) fn keep_records(&self, known: usize) -> Result<()> {
        match self.ledger()?.records.get(known..) {
            Some(later) if !later.is_empty() => self.append(later).map(drop),
            _ => Ok(()),
        }
    }

    /// A state file that is a link, or cannot be written, must not cost the record.
    fn append(&self, records: &[Record]) -> Result<PathBuf> {
        let name = self.state_file();
        let through_link = name
            .ancestors()
            .any(|part| part != "" && self.home.top.join(part).is_symlink());
        if !through_link && self.append_to(&self.home.top.join(&name), records).is_ok() {
            return Ok(name);
        }
        let spare = self.store.folder("")?.join("STATE.md");
        self.append_to(&spare, records).map(|()| spare)
    }

    fn append_to(&self, file: &Path, records: &[Record]) -> Result<()> {
        let mut bytes = match fs::metadata(file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
            Ok(facts) if !facts.is_file() => {
                return Err(Error::system("not a file").in_file(file.display()));
            }
            _ => fs::read(file).cannot("read", file)?,
        };
        let text = decode(&bytes)
            .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).replace("\r\n", "\n"));
        let known = bytes.len();
        for record in records
            .iter()
            .filter(|record| !text.contains(record.render().trim()))
        {
            bytes.extend(appendix_for(&bytes, record));
        }
        if bytes.len() == known {
            return Ok(());
        }
        crate::crash::point();
        fs::create_dir_all(file.with_file_name("")).cannot("create the folder of", file)?;
        if self.store.sync {
            durable::write(file, &bytes)
        } else {
            fs::write(file, bytes).cannot("write", file)
        }
    }
}
