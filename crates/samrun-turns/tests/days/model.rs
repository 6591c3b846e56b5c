//! The files of a day, and who wrote each byte of them.

use std::collections::BTreeMap;
use std::path::Path;

/// The last is ignored.
const TEXTS: [&str; 3] = ["a", "src/b", ".env"];
const LINES: usize = 5;
const DOOMED: usize = 3;

/// What one write replaces: a line that is far from all others, or a whole file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Line(&'static str, usize),
    File(String),
}

/// No text is written twice.
#[derive(Clone, Debug, PartialEq)]
pub struct Files(BTreeMap<Place, Option<String>>);

#[derive(Clone)]
pub struct Write {
    place: Place,
    old: Option<String>,
    new: Option<String>,
}

impl Files {
    pub fn new() -> Self {
        let lines = TEXTS.map(|file| (0..LINES).map(move |line| Place::Line(file, line)));
        let doomed = (0..DOOMED).map(|n| Place::File(format!("old/{n}")));
        let places = lines.into_iter().flatten().chain(doomed);
        Self(
            places
                .map(|it| (it.clone(), Some(format!("{it:?}"))))
                .collect(),
        )
    }

    /// Edits a line, deletes an old file or adds a new one, as `text` says which.
    pub fn write(&mut self, random: &mut fastrand::Rng, text: String) -> Write {
        let doomed = Place::File(format!("old/{}", random.usize(..DOOMED)));
        let (place, new) = match random.u8(..8) {
            0 if self.0[&doomed].is_some() => (doomed, None),
            0 | 1 => (Place::File(format!("new/{text}")), Some(text)),
            _ => {
                let file = TEXTS[random.usize(..TEXTS.len())];
                (Place::Line(file, random.usize(..LINES)), Some(text))
            }
        };
        let old = self.0.insert(place.clone(), new.clone()).flatten();
        Write { place, old, new }
    }

    /// `None` if someone has written over one of them.
    pub fn without(&self, writes: &[Write]) -> Option<Self> {
        let mut files = self.clone();
        for write in writes.iter().rev() {
            let replaced = files.0.insert(write.place.clone(), write.old.clone());
            if replaced.flatten() != write.new {
                return None;
            }
        }
        Some(files)
    }

    fn contents(&self) -> BTreeMap<&str, Option<String>> {
        let mut files = BTreeMap::new();
        for (place, text) in &self.0 {
            match place {
                Place::File(path) => drop(files.insert(path.as_str(), text.clone())),
                Place::Line(path, line) => {
                    let file: &mut Option<String> = files.entry(*path).or_default();
                    let text = text.as_deref().unwrap();
                    *file.get_or_insert_default() +=
                        &format!("{text}\n{line}a\n{line}b\n{line}c\n");
                }
            }
        }
        files
    }

    pub fn put_on_disk(&self, top: &Path) {
        for (path, text) in self.contents() {
            let file = top.join(path);
            match text {
                _ if std::fs::read_to_string(&file).ok() == text => {}
                Some(text) => {
                    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
                    std::fs::write(file, text).unwrap();
                }
                None => std::fs::remove_file(file).unwrap(),
            }
        }
    }

    #[track_caller]
    pub fn assert_on_disk(&self, top: &Path) {
        for (path, text) in self.contents() {
            assert_eq!(std::fs::read_to_string(top.join(path)).ok(), text, "{path}");
        }
    }
}
