//! A bundle: one gzipped tar file with all that a failure needs to be replayed anywhere.
//!
//! ```text
//! manifest.json   the unit, the versions, the documents, the `pass-env` values and what is missing
//! root/           the scenario, samrun.toml, fixture, inputs and hazard
//! attempts/N/     the repository and its siblings, as failed attempt N left them
//! log             the complete output
//! ```

mod ignored;
mod project;

use crate::plan::Unit;
use crate::process::{Log, Secrets};
use crate::recording::{Recorded, Recording, scrub};
use crate::root::Root;
use crate::runner::Runner;
use crate::tree::{Kind, Node, Tree};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use project::ProjectFiles;
use samrun_core::error::Cannot;
use samrun_core::event::{Failure, UnitReport};
use samrun_core::text::{MIB, count};
use samrun_core::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{File, Permissions};
use std::io::{self, BufReader, BufWriter, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tar::{EntryType, Header};

const VERSION: u64 = 1;
const MANIFEST: &str = "manifest.json";
const LOG: &str = "log";
/// The most that a bundle may unpack to, apart from its log.
const UNPACKED_LIMIT: u64 = 2048 * MIB;

/// What a bundle says of itself.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    version: u64,
    pub unit: String,
    pub samrun: String,
    /// The versions of git and bash, and the hash of samrun's source.
    pub toolchain: BTreeMap<String, String>,
    /// By the path that the scenario writes.
    pub docs: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    /// Where the recordings were made.
    pub work: PathBuf,
    pub attempts: Vec<Recorded>,
    /// The project files that were left out, each with the reason.
    #[serde(default)]
    pub withheld: Vec<String>,
    pub failure: Option<Failure>,
}

impl Manifest {
    /// What a replay must say of the project files that the bundle lacks.
    pub fn withheld_warnings(&self) -> Vec<String> {
        const NAMED: usize = 10;
        let mut warnings: Vec<String> = self
            .withheld
            .iter()
            .take(NAMED)
            .map(|what| format!("missing from the bundle: {what}"))
            .collect();

        if self.withheld.len() > NAMED {
            let more = count(self.withheld.len() - NAMED, "more file");
            warnings.push(format!(
                "missing from the bundle: {more}; see its {MANIFEST}"
            ));
        }
        warnings
    }
}

/// Writes the bundle of a unit that has just run in the folder `work`.
pub(crate) fn write(
    path: &Path,
    root: &Root,
    unit: &Unit,
    work: &Path,
    recordings: &[Recording],
    runner: &mut Runner,
    report: &UnitReport,
) -> Result<()> {
    let project = ProjectFiles::of(root, unit)?;
    let mut nodes: Vec<Node> = project.kept.nested_in(Path::new("root")).collect();

    let mut attempts = Vec::new();
    for (number, recording) in (1..).zip(recordings) {
        let Recording { tree, facts } = recording.without(&project.private, runner)?;
        nodes.extend(tree.nested_in(Path::new(&format!("attempts/{number}"))));
        attempts.push(facts);
    }

    let passed = unit.spec.passed.iter();
    let manifest = Manifest {
        version: VERSION,
        unit: unit.name.clone(),
        samrun: crate::VERSION.into(),
        toolchain: unit.toolchain.identity.listing.clone(),
        docs: documents(unit),
        env: passed
            .map(|(name, value)| (name.clone(), value.to_string_lossy().into_owned()))
            .collect(),
        work: work.to_owned(),
        attempts,
        withheld: project.withheld,
        failure: report.failure.clone(),
    };

    let log = &mut runner.log;
    let log_size = log.end()?;
    pack(path, &manifest, Tree::of(nodes), log, log_size).cannot("write", path)
}

/// The text of each document that the unit pastes from, by the path that the scenario writes.
fn documents(unit: &Unit) -> BTreeMap<String, String> {
    let mut documents = BTreeMap::new();
    for (file, doc) in unit.spec.documents() {
        documents.insert(file.clone(), doc.text.clone());
    }
    documents
}

fn pack(path: &Path, manifest: &Manifest, tree: Tree, log: &Log, log_size: u64) -> io::Result<()> {
    let mut manifest = serde_json::to_value(manifest)?;
    scrub::strings(&mut manifest, &log.secrets);
    let manifest = Node::file(MANIFEST, serde_json::to_vec_pretty(&manifest)?);

    let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    let gzip = GzEncoder::new(BufWriter::new(draft.as_file_mut()), Compression::fast());
    let mut tar = tar::Builder::new(gzip);
    for node in [manifest].iter().chain(&tree.0) {
        append(&mut tar, node, &log.secrets)?;
    }

    let mut file = log.file();
    file.rewind()?;
    let mut log_header = header(EntryType::Regular, 0o644, log_size);
    tar.append_data(&mut log_header, LOG, file.take(log_size))?;
    tar.into_inner()?.finish()?.into_inner()?;

    let mode = Permissions::from_mode(0o666 & !crate::tree::umask());
    draft.as_file().set_permissions(mode)?;
    draft.persist(path)?;
    Ok(())
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header
}

fn append(
    tar: &mut tar::Builder<impl io::Write>,
    node: &Node,
    secrets: &Secrets,
) -> io::Result<()> {
    let path = secrets.mask(node.path.as_os_str().as_bytes());
    let path = std::ffi::OsStr::from_bytes(&path);
    let bytes = secrets.mask(&node.bytes);

    match node.kind {
        Kind::Dir => tar.append_data(
            &mut header(EntryType::Directory, node.mode, 0),
            path,
            io::empty(),
        ),
        Kind::File => tar.append_data(
            &mut header(EntryType::Regular, node.mode, bytes.len() as u64),
            path,
            bytes.as_slice(),
        ),
        Kind::Link => tar.append_link(
            &mut header(EntryType::Symlink, node.mode, 0),
            path,
            std::ffi::OsStr::from_bytes(&bytes),
        ),
    }
}

/// Reads and checks all of a bundle, and writes its log to `log`. Every failure is bad input.
pub(crate) fn read(bundle: impl Read, log: &mut impl io::Write) -> Result<(Manifest, Tree)> {
    let not_a_bundle = |cause: &dyn std::fmt::Display| {
        Error::input(format!("this is not a whole samrun bundle: {cause}"))
    };
    let tree = Tree(unpack(bundle, log).map_err(|cause| not_a_bundle(&cause))?);
    tree.check_contained()?;

    let manifest = tree
        .0
        .iter()
        .find(|node| node.path == Path::new(MANIFEST))
        .ok_or_else(|| not_a_bundle(&"it has no manifest"))?;
    let manifest: serde_json::Value =
        serde_json::from_slice(&manifest.bytes).map_err(|cause| not_a_bundle(&cause))?;
    if manifest["version"]
        .as_u64()
        .is_some_and(|version| version > VERSION)
    {
        return Err(Error::input("a newer samrun wrote this bundle").hint("upgrade samrun"));
    }

    let manifest: Manifest =
        serde_json::from_value(manifest).map_err(|cause| not_a_bundle(&cause))?;
    // It is replaced wherever a recording names it, and an empty name is found everywhere.
    if !manifest.work.is_absolute() || manifest.work.file_name().is_none() {
        return Err(not_a_bundle(&"it does not say where it was recorded"));
    }
    Ok((manifest, tree))
}

pub(crate) fn open(path: &Path) -> Result<impl Read> {
    File::open(path)
        .map(BufReader::new)
        .cannot("open", path)
        .map_err(Error::into_input)
}

fn unpack(bundle: impl Read, log: &mut impl io::Write) -> io::Result<Vec<Node>> {
    let mut archive = tar::Archive::new(GzDecoder::new(bundle));
    let mut nodes = Vec::new();
    let mut room = UNPACKED_LIMIT;

    for entry in archive.entries()? {
        let mut entry = entry?;
        let path: PathBuf = entry.path()?.components().collect();
        let mode = entry.header().mode()? & 0o777;

        let (kind, bytes) = match entry.header().entry_type() {
            EntryType::Regular if path == Path::new(LOG) => {
                io::copy(&mut entry, log)?;
                continue;
            }
            EntryType::Regular => {
                room = room.checked_sub(entry.size()).ok_or_else(|| {
                    io::Error::other("it unpacks to more than the limit of 2 GiB")
                })?;
                let mut bytes = Vec::new();
                entry.read_to_end(&mut bytes)?;
                (Kind::File, bytes)
            }
            EntryType::Directory => (Kind::Dir, Vec::new()),
            EntryType::Symlink => (
                Kind::Link,
                entry.link_name_bytes().unwrap_or_default().into_owned(),
            ),
            other => {
                return Err(io::Error::other(format!(
                    "{} is a {other:?} entry",
                    path.display()
                )));
            }
        };
        nodes.push(Node {
            path,
            kind,
            mode,
            bytes: bytes.into(),
        });
    }

    // The checksum is at the very end, past the last entry.
    io::copy(&mut archive.into_inner().take(MIB), &mut io::sink())?;
    Ok(nodes)
}
