//! The hazard library: the built-in hazards, and those of the root's `fixtures/hazards/`.

use crate::root::Root;
use include_dir::{Dir, include_dir};
use samrun_core::Result;
use samrun_core::hazard::{Hazard, Library};
use samrun_core::source::Source;
use samrun_core::text::DATA_LIMIT;
use std::collections::BTreeMap;
use std::sync::Arc;

pub const FOLDER: &str = "fixtures/hazards";
pub const PRELUDE: &str = "_prelude.sh";
static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/hazards");

pub fn library(root: Option<&Root>) -> Result<Library> {
    let mut files = built_in();
    let mut prelude = files.remove(PRELUDE).unwrap_or_default();

    if let Some(root) = root {
        files.extend(own_files(root)?);
    }
    if let Some(own) = files.remove(PRELUDE) {
        // The built-in hazards still need the built-in functions.
        prelude = if own.starts_with(&prelude) {
            own
        } else {
            format!("{prelude}\n{own}")
        };
    }
    let prelude: Arc<str> = prelude.into();

    let mut library = Library::new();
    for (file, text) in files {
        let name = file.trim_end_matches(".toml").to_owned();
        let source = Source {
            file: format!("{FOLDER}/{file}"),
            text,
        };

        let parsed = source.parse()?;
        let hazard = Hazard {
            name: name.clone(),
            source,
            prelude: prelude.clone(),
            ..parsed
        };
        library.insert(name, Arc::new(hazard));
    }
    Ok(library)
}

/// The text of each file, by its name.
fn built_in() -> BTreeMap<String, String> {
    let named = BUILT_IN.files().filter_map(|file| {
        let name = file.path().to_str()?.to_owned();
        Some((name, file.contents_utf8()?.to_owned()))
    });
    named.collect()
}

fn own_files(root: &Root) -> Result<BTreeMap<String, String>> {
    let entries = root.dir.join(FOLDER).read_dir().into_iter().flatten();
    let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());

    let mut files = BTreeMap::new();
    for name in names {
        if name == PRELUDE || (name.ends_with(".toml") && !name.starts_with('.')) {
            let text = root.read(&format!("{FOLDER}/{name}"), DATA_LIMIT)?;
            files.insert(name, text);
        }
    }
    Ok(files)
}
