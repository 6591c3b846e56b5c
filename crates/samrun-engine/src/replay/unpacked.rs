//! A bundle that has been opened: a root to run its unit in, and what it recorded.

use super::bundle::{self, Manifest};
use crate::plan::Toolchain;
use crate::process::Echo;
use crate::root::Root;
use crate::tree::Tree;
use crate::workspace::Area;
use crate::{Emit, warn};
use samrun_core::error::Cannot;
use samrun_core::text::count;
use samrun_core::validate::stays_inside;
use samrun_core::{Error, Result};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

pub(super) struct Unpacked {
    pub root: Root,
    pub manifest: Manifest,
    tree: Tree,
    /// Holds the root and the log.
    area: Area,
}

impl Unpacked {
    /// Warns of whatever may make a replay differ from the recording.
    pub fn open(path: &Path, toolchain: &Toolchain, emit: Emit) -> Result<Self> {
        let unpacked = Self::read(path, Area::new(None)?).map_err(|error| match error.file {
            Some(_) => error,
            None => error.in_file(path.display()),
        })?;

        for warning in unpacked.manifest.withheld_warnings() {
            warn(emit, warning);
        }
        unpacked.warn_of_other_versions(toolchain, emit);
        Ok(unpacked)
    }

    fn read(path: &Path, area: Area) -> Result<Self> {
        let mut log = File::create(area.dir.join("log")).cannot("write in", &area.dir)?;
        let (manifest, tree) = bundle::read(bundle::open(path)?, &mut log)?;

        let dir = area.dir.join("root");
        fs::create_dir(&dir).cannot("create", &dir)?;
        tree.under(Path::new("root"))
            .write(&dir, None)
            .map_err(Error::into_input)?;
        let root = Root {
            pinned_docs: manifest.docs.clone(),
            pinned_env: Some(manifest.env.clone()),
            ..Root::open(&dir)?
        };

        Ok(Self {
            root,
            manifest,
            tree,
            area,
        })
    }

    fn warn_of_other_versions(&self, toolchain: &Toolchain, emit: Emit) {
        for (program, recorded) in &self.manifest.toolchain {
            let here = toolchain.identity.listing.get(program);
            let Some(here) = here.filter(|here| *here != recorded) else {
                continue;
            };

            let how = if program == "samrun" {
                let version = &self.manifest.samrun;
                format!(
                    "another build, of version {version}, and this is {}",
                    crate::VERSION
                )
            } else {
                format!("{recorded}, and this is {here}")
            };
            warn(
                emit,
                format!("{program} differs from the recording: that was {how}"),
            );
        }
    }

    pub fn show_log(&self, echo: Echo) -> Result<()> {
        let log = File::open(self.area.dir.join("log")).cannot("read", "the log")?;
        let mut log = BufReader::new(log);

        loop {
            let piece = log.fill_buf().cannot("read", "the log")?;
            if piece.is_empty() {
                return Ok(());
            }
            echo(piece);
            let length = piece.len();
            log.consume(length);
        }
    }

    /// What a failed attempt left, and the repository's place in that. The last is the default.
    pub fn attempt(&self, number: Option<usize>, emit: Emit) -> Result<(Tree, PathBuf)> {
        let attempts = &self.manifest.attempts;
        let number = number.unwrap_or(attempts.len());
        let recorded = number.checked_sub(1).and_then(|index| attempts.get(index));
        let Some(recorded) = recorded.filter(|recorded| stays_inside(&recorded.top)) else {
            let held = count(attempts.len(), "failed attempt");
            return Err(Error::input(format!(
                "there is no attempt {number}: the bundle holds {held}"
            )));
        };

        for what in &recorded.omitted {
            warn(emit, format!("left out of the recording: {what}"));
        }
        let tree = self.tree.under(Path::new(&format!("attempts/{number}")));
        Ok((tree, recorded.top.clone()))
    }
}
