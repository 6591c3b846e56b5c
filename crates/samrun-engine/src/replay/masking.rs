//! Masks all that goes into a bundle, and notes where it did.

use samrun_core::text::MIB;
use samrun_sys::secrets;
use samrun_sys::tree::Node;
use samrun_unit::privacy::Redactor;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// The keys of a manifest that hold free text. The others hold ids and names that a replay
/// needs, and that an ignored file may well mention.
const TEXT_KEYS: [&str; 7] = [
    "command",
    "docs",
    "env",
    "failure",
    "gate_commands",
    "message",
    "problems",
];
/// A log is masked in pieces of whole lines, unless a line is longer than this.
const LONGEST_LINE: u64 = 16 * MIB;

/// A file of a bundle that has `***` in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Masked {
    pub file: String,
    /// The private file whose text it held; `None` for a secret.
    pub source: Option<String>,
}

impl Masked {
    /// For output in which the log has masked the text of these files already.
    pub(super) fn each(file: &Path, sources: Vec<String>) -> Vec<Self> {
        let masked = sources.into_iter().map(|source| Self {
            file: file.display().to_string(),
            source: Some(source),
        });
        masked.collect()
    }
}

impl fmt::Display for Masked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some(source) => write!(f, "text of {source}, in {}", self.file),
            None => write!(f, "a secret, in {}", self.file),
        }
    }
}

pub(super) struct Masking<'a> {
    redactor: &'a Redactor<'a>,
    pub masked: BTreeSet<Masked>,
}

impl<'a> Masking<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        Self {
            redactor,
            masked: BTreeSet::new(),
        }
    }

    pub fn node(&mut self, mut node: Node) -> Node {
        node.path = OsString::from_vec(secrets::mask(node.path.as_os_str().as_bytes())).into();
        node.bytes = self.bytes(&node.path, &node.bytes).into();
        node
    }

    /// Masks the text of private files in the manifest. Secrets are masked in all of it afterwards.
    pub fn manifest(&mut self, name: &str, value: &mut Value, is_text: bool) {
        match value {
            Value::String(text) if is_text => {
                let masked = self.bytes(name.as_ref(), text.as_bytes());
                *text = String::from_utf8_lossy(&masked).into_owned();
            }
            Value::Array(items) => {
                for item in items {
                    self.manifest(name, item, is_text);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    let is_text = is_text || TEXT_KEYS.contains(&key.as_str());
                    self.manifest(name, field, is_text);
                }
            }
            _ => {}
        }
    }

    /// A masked copy, in a temporary file.
    pub fn log(&mut self, name: &str, log: impl Read) -> io::Result<File> {
        let mut log = BufReader::new(log);
        let mut copy = tempfile::tempfile()?;
        loop {
            let mut piece = Vec::new();
            if log.by_ref().take(MIB).read_to_end(&mut piece)? == 0 {
                return Ok(copy);
            }
            let mut rest_of_line = log.by_ref().take(LONGEST_LINE);
            rest_of_line.read_until(b'\n', &mut piece)?;
            copy.write_all(&self.bytes(name.as_ref(), &piece))?;
        }
    }

    fn bytes(&mut self, file: &Path, bytes: &[u8]) -> Vec<u8> {
        let (masked, found) = self.redactor.mask(bytes);
        self.masked.extend(found.iter().map(|found| Masked {
            file: file.display().to_string(),
            source: found.file.map(|source| source.display().to_string()),
        }));
        masked
    }
}
