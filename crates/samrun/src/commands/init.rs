//! `samrun init`

use super::Context;
use crate::cli::Exit;
use include_dir::{Dir, include_dir};
use samrun_core::Result;
use samrun_core::error::Cannot;
use serde_json::json;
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
    // Other tools use `_build/` too, so one that is there already keeps its own rules.
    let ignore = (!root.join("_build").exists()).then(|| {
        (
            "_build/.gitignore".to_owned(),
            "*\n!.gitignore\n".to_owned(),
        )
    });
    let (mut written, mut kept) = (0, 0);
    for (name, text) in files.into_iter().chain(ignore) {
        let path = root.join(&name);
        fs::create_dir_all(path.with_file_name("")).cannot("create the folder of", &path)?;
        let is_new = match File::create_new(&path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => false,
            file => file
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .cannot("write", &path)
                .map(|()| true)?,
        };
        *(if is_new { &mut written } else { &mut kept }) += 1;
        context.out.say(if is_new {
            format!("wrote {name}")
        } else {
            format!("kept {name}, which was already there")
        });
        context
            .out
            .event("file", &json!({ "path": name, "written": is_new }));
    }
    context
        .out
        .event("summary", &json!({ "written": written, "kept": kept }));
    Ok(())
}
