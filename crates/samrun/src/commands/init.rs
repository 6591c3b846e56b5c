//! `samrun init`: a root that passes at once, to start from. It overwrites nothing.

use super::Context;
use crate::cli::Exit;
use include_dir::{Dir, include_dir};
use samrun_core::Result;
use samrun_core::error::Cannot;
use serde::Serialize;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

static BASIC: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/basic");
static SAM: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/sam");

#[derive(clap::Args)]
pub struct Init {
    /// Write a seven-stage SAM pipeline with a scripted agent instead
    #[arg(long)]
    sam: bool,
}

#[derive(Serialize)]
struct FileEvent<'a> {
    path: &'a str,
    written: bool,
}

#[derive(Default, Serialize)]
struct Summary {
    written: usize,
    kept: usize,
}

fn files(dir: &Dir) -> Vec<(String, String)> {
    let own = dir.files().map(|file| {
        (
            file.path().to_string_lossy().into(),
            String::from_utf8_lossy(file.contents()).into(),
        )
    });
    own.chain(dir.dirs().flat_map(files)).collect()
}

impl Init {
    pub fn run(self, context: &Context) -> Result<Exit> {
        write_new(
            &context.folder()?,
            files(if self.sam { &SAM } else { &BASIC }),
            context,
        )?;
        context.out.say("Next: samrun run");
        Ok(Exit::Held)
    }
}

/// Writes the files of a root that are not there yet, and leaves alone those that are.
pub fn write_new(
    root: &Path,
    files: impl IntoIterator<Item = (String, String)>,
    context: &Context,
) -> Result<()> {
    let mut files: Vec<_> = files.into_iter().collect();
    // Other tools use `_build/` too, so one that is there already keeps its own rules.
    if !root.join("_build").exists() {
        files.push(("_build/.gitignore".into(), "*\n!.gitignore\n".into()));
    }

    let out = &context.out;
    let mut summary = Summary::default();
    for (path, text) in &files {
        let written = create(&root.join(path), text)?;
        if written {
            summary.written += 1;
            out.say(format!("wrote {path}"));
        } else {
            summary.kept += 1;
            out.say(format!("kept {path}, which was already there"));
        }
        out.event("file", &FileEvent { path, written });
    }

    out.event("summary", &summary);
    Ok(())
}

/// False if the file is there already.
fn create(path: &Path, text: &str) -> Result<bool> {
    fs::create_dir_all(path.with_file_name("")).cannot("create the folder of", path)?;
    let mut file = match File::create_new(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => return Ok(false),
        file => file.cannot("write", path)?,
    };
    file.write_all(text.as_bytes()).cannot("write", path)?;
    Ok(true)
}
