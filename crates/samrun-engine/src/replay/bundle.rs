//! A bundle: one gzipped tar file with all that a failure needs to be replayed anywhere.
//!
//! ```text
//! manifest.json   the unit, the versions, the documents and the `pass-env` values
//! root/           the scenario, samrun.toml, fixture, inputs and hazard
//! attempts/N/     the repository and its siblings, as failed attempt N left them
//! log             the complete output
//! ```

use crate::execute::Session;
use crate::plan::hazards;
use crate::process::Secrets;
use crate::root::CONFIG;
use crate::runner::Runner;
use crate::tree::{Kind, Node, Tree, walk};
use crate::workspace::Slot;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use samrun_core::error::Cannot;
use samrun_core::event::{Failure, UnitReport};
use samrun_core::text::MIB;
use samrun_core::validate::stays_inside;
use samrun_core::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use tar::{EntryType, Header};

const VERSION: u64 = 1;
const MANIFEST: &str = "manifest.json";
const LOG: &str = "log";
/// The most that one attempt's recording holds.
const RECORDING_LIMIT: u64 = 64 * MIB;
/// The most that a bundle may unpack to, apart from its log.
const UNPACKED_LIMIT: u64 = 2048 * MIB;

/// The repository as a failed attempt left it.
pub(crate) struct Recording {
    tree: Tree,
    facts: Recorded,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Recorded {
    /// The repository under test, from the recording's top.
    pub top: PathBuf,
    /// What is missing from it, and why.
    pub omitted: Vec<String>,
}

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
    pub failure: Option<Failure>,
}

impl Recording {
    /// Takes what can be read: a recording that lacks a file must not cost the verdict.
    pub fn take(slot: &Slot, top: &Path, runner: &Runner) -> Self {
        let mut facts = Recorded {
            top: top.strip_prefix(&slot.work).unwrap_or(top).to_owned(),
            omitted: Vec::new(),
        };
        let (mut nodes, mut room) = (Vec::new(), RECORDING_LIMIT);
        // Of samrun's own store, only the staging worktree shows what the attempt did.
        let is_store = |path: &Path| {
            path.with_file_name("").ends_with(".git/samrun") && !path.ends_with("stage")
        };
        for entry in walk(&slot.work)
            .into_iter()
            .filter_entry(|entry| !is_store(entry.path()))
            .flatten()
        {
            let size = entry
                .metadata()
                .map_or(0, |facts| if facts.is_file() { facts.len() } else { 0 });
            let node = if size <= room {
                Node::read(&slot.work, &entry)
            } else {
                Err(io::Error::other("it is too large"))
            };
            room -= if node.is_ok() { size } else { 0 };
            match node {
                Ok(node) => nodes.extend(node),
                Err(cause) => facts.omitted.push(format!(
                    "{}: {cause}",
                    entry
                        .path()
                        .strip_prefix(&slot.work)
                        .unwrap_or(entry.path())
                        .display()
                )),
            }
        }
        let mut tree = Tree(nodes);
        if !runner.log.secrets.is_empty() {
            facts
                .omitted
                .extend(super::scrub::objects(&mut tree, &slot.work, runner));
        }
        Self { tree, facts }
    }
}

pub(crate) fn write(path: &Path, session: &mut Session, report: &UnitReport) -> Result<()> {
    let (unit, spec, config) = (
        session.unit,
        &session.unit.spec,
        &session.root.config_source,
    );
    let targets = spec
        .pastes
        .iter()
        .filter_map(|(step, paste)| Some((spec.scenario.step[*step].doc.as_ref()?, paste)));
    let manifest = Manifest {
        version: VERSION,
        unit: unit.name.clone(),
        samrun: crate::VERSION.into(),
        toolchain: unit.toolchain.identity.listing.clone(),
        docs: targets
            .map(|(target, paste)| {
                (
                    target
                        .rsplit_once('#')
                        .map_or(target.as_str(), |(file, _)| file)
                        .to_owned(),
                    paste.doc.text.clone(),
                )
            })
            .collect(),
        env: spec
            .passed
            .iter()
            .map(|(name, value)| (name.clone(), value.to_string_lossy().into_owned()))
            .collect(),
        work: session.slot.work.clone(),
        attempts: session
            .recordings
            .iter()
            .map(|recording| recording.facts.clone())
            .collect(),
        failure: report.failure.clone(),
    };
    let secrets = session.runner.log.secrets.clone();
    let mut manifest = serde_json::to_value(&manifest).cannot("write", path)?;
    super::scrub::strings(&mut manifest, &secrets);
    let text = |file: &str, text: &str| Node::file(Path::new("root").join(file), text.as_bytes());
    let mut nodes = vec![
        text(&spec.source.file, &spec.source.text),
        text(CONFIG, &config.text),
    ];
    if let Some(hazard) = &unit.hazard {
        // The scenario's lists may name any hazard of the root.
        let library = hazards::library(Some(session.root))?;
        nodes.extend(
            [hazard]
                .into_iter()
                .chain(library.values())
                .map(|hazard| text(&hazard.source.file, &hazard.source.text)),
        );
        nodes.push(text(
            &format!("{}/{}", hazards::FOLDER, hazards::PRELUDE),
            &hazard.prelude,
        ));
    }
    nodes.extend(
        spec.fixture
            .iter()
            .chain(&spec.inputs)
            .flat_map(|files| files.tree.nested_in(Path::new("root"))),
    );
    // A tool that the project holds is not installed where the bundle is opened.
    for (name, tool) in spec.scenario.tools.iter().zip(&spec.tools) {
        if name.contains('/') && stays_inside(Path::new(&name.value)) {
            let bytes = std::fs::read(&tool.path).cannot("read", &tool.path)?;
            let place: PathBuf = Path::new("root").join(&name.value).components().collect();
            nodes.push(Node {
                mode: 0o755,
                ..Node::file(place, bytes)
            });
        }
    }
    for (at, recording) in session.recordings.iter().enumerate() {
        nodes.extend(
            recording
                .tree
                .nested_in(&Path::new("attempts").join((at + 1).to_string()))
                .collect::<Vec<_>>(),
        );
    }
    let manifest = Node::file(
        MANIFEST,
        serde_json::to_vec_pretty(&manifest).cannot("write", path)?,
    );
    let log_size = session.runner.log.end()?;
    let pack = || -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        let mut tar = tar::Builder::new(GzEncoder::new(
            BufWriter::new(draft.as_file_mut()),
            Compression::fast(),
        ));
        [manifest]
            .iter()
            .chain(&Tree::of(nodes).0)
            .try_for_each(|node| append(&mut tar, node, &secrets))?;
        let mut log = session.runner.log.file();
        log.rewind()?;
        tar.append_data(
            &mut header(EntryType::Regular, 0o644, log_size),
            LOG,
            log.take(log_size),
        )?;
        tar.into_inner()?.finish()?.into_inner()?;
        draft
            .as_file()
            .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(
                0o666 & !crate::tree::umask(),
            ))?;
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    pack().cannot("write", path)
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
    let (path, bytes) = (
        secrets.mask(node.path.as_os_str().as_bytes()),
        secrets.mask(&node.bytes),
    );
    let path = std::ffi::OsStr::from_bytes(&path);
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
    let (mut nodes, mut room) = (Vec::new(), UNPACKED_LIMIT);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (path, mode) = (
            entry.path()?.components().collect::<PathBuf>(),
            entry.header().mode()? & 0o777,
        );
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
