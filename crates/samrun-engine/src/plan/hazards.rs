//! The hazard library: the built-in hazards, and those of the root's `fixtures/hazards/`.

use crate::root::Root;
use include_dir::{Dir, include_dir};
use samrun_core::Result;
use samrun_core::hazard::{Hazard, Library};
use samrun_core::source::Source;
use samrun_core::text::DATA_LIMIT;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) const FOLDER: &str = "fixtures/hazards";
pub(crate) const PRELUDE: &str = "_prelude.sh";
static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/hazards");

pub fn library(root: Option<&Root>) -> Result<Library> {
    let built_in = BUILT_IN.files().filter_map(|file| {
        Some((
            file.path().to_str()?.to_owned(),
            file.contents_utf8()?.to_owned(),
        ))
    });
    let mut files: BTreeMap<_, _> = built_in.collect();
    let mut prelude = files.remove(PRELUDE).unwrap_or_default();
    if let Some(root) = root {
        let own = root
            .dir
            .join(FOLDER)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        for name in own.filter_map(|entry| entry.file_name().into_string().ok()) {
            let read = || root.read(&format!("{FOLDER}/{name}"), DATA_LIMIT);
            if name == PRELUDE {
                // The built-in hazards still need the built-in functions.
                let own = read()?;
                prelude = if own.starts_with(&prelude) {
                    own
                } else {
                    format!("{prelude}\n{own}")
                };
            } else if name.ends_with(".toml") && !name.starts_with('.') {
                files.insert(name.clone(), read()?);
            }
        }
    }
    let prelude: Arc<str> = prelude.into();
    let hazards = files.into_iter().map(|(file, text)| {
        let source = Source {
            file: format!("{FOLDER}/{file}"),
            text,
        };
        let (name, hazard) = (file.trim_end_matches(".toml").to_owned(), source.parse()?);
        Ok((
            name.clone(),
            Arc::new(Hazard {
                name,
                source,
                prelude: prelude.clone(),
                ..hazard
            }),
        ))
    });
    hazards.collect()
}
