//! Finds secrets, and the contents of private files, in what is about to go into one bundle.

use super::contents::{Contents, SHORTEST};
use super::rules::Rules;
use aho_corasick::AhoCorasick;
use samrun_store::Id;
use samrun_sys::secrets::{self, MASK};
use std::cell::OnceCell;
use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::ops::Range;
use std::path::Path;
use std::process::Stdio;

/// The default knows no file, and finds only secrets.
#[derive(Default)]
pub struct Redactor<'a> {
    contents: Contents,
    rules: Option<&'a Rules>,
    search: OnceCell<Search>,
    /// Reading every tracked file is slow, so it waits until something is found.
    tracked: OnceCell<AlsoTracked>,
}

struct Search {
    phrases: Vec<Vec<u8>>,
    finder: AhoCorasick,
}

/// What git's index held too, as an `.env.example` does, and so is public.
#[derive(Default)]
struct AlsoTracked {
    hashes: HashSet<Id>,
    /// By their place in the search.
    phrases: HashSet<usize>,
}

/// A part that must be masked.
pub struct Match<'a> {
    pub range: Range<usize>,
    /// The variable whose whole value it is.
    pub variable: Option<String>,
    /// The private file that it is from; `None` for a secret.
    pub file: Option<&'a Path>,
}

impl<'a> Redactor<'a> {
    pub(super) fn new(contents: Contents, rules: Option<&'a Rules>) -> Self {
        Self {
            contents,
            rules,
            ..Self::default()
        }
    }

    /// Adds a private file that the bundle's maker has read itself.
    pub fn with_private(mut self, path: &Path, bytes: &[u8]) -> Self {
        self.contents.add(path, bytes);
        Self::new(self.contents, self.rules)
    }

    /// Adds private files by their hashes and sizes.
    pub fn with_private_hashes(mut self, files: impl IntoIterator<Item = (Id, u64)>) -> Self {
        let telling = files.into_iter().filter(|it| it.1 >= SHORTEST as u64);
        self.contents.hashes.extend(telling.map(|(hash, _)| hash));
        Self::new(self.contents, self.rules)
    }

    /// Lets through what a file holds that is meant to go in.
    pub fn with_public(mut self, bytes: &[u8]) -> Self {
        self.contents.remove(bytes);
        self.contents.unread.remove(&(bytes.len() as u64));
        Self::new(self.contents, self.rules)
    }

    /// Whether these are the bytes of a private file.
    pub fn is_copy(&self, bytes: &[u8]) -> bool {
        if bytes.len() < SHORTEST {
            return false;
        }

        // A file of the same size that is gone may have been moved here.
        let is_same = |file| std::fs::read(file).map_or(true, |held| held == bytes);
        let unread = self.contents.unread.get(&(bytes.len() as u64));
        let hash = Id::of(bytes);
        (self.contents.hashes.contains(&hash) || unread.into_iter().flatten().any(is_same))
            && !self.also_tracked().hashes.contains(&hash)
    }

    /// Each part to mask, in order. No two overlap.
    pub fn find(&self, bytes: &[u8]) -> Vec<Match<'_>> {
        let mut found = Vec::new();
        for secret in secrets::find(bytes) {
            found.push(Match {
                range: secret.range,
                variable: secret.variable,
                file: None,
            });
        }

        if !self.contents.phrases.is_empty() {
            let search = self.search();
            for phrase in search.finder.find_overlapping_iter(bytes) {
                let index = phrase.pattern().as_usize();
                if !self.also_tracked().phrases.contains(&index) {
                    found.push(Match {
                        range: phrase.range(),
                        variable: None,
                        file: Some(&self.contents.phrases[&search.phrases[index]]),
                    });
                }
            }
        }

        found.sort_by_key(|it| (it.range.start, std::cmp::Reverse(it.range.end)));
        found.dedup_by(|later, earlier| {
            let overlaps = later.range.start < earlier.range.end;
            if overlaps && later.range.end > earlier.range.end {
                earlier.range.end = later.range.end;
                earlier.variable = None;
            }
            overlaps
        });
        // A URL's password that is masked already is found again.
        found.retain(|it| bytes[it.range.clone()] != *MASK.as_bytes());
        found
    }

    /// The masked bytes, and what was found in them.
    pub fn mask(&self, bytes: &[u8]) -> (Vec<u8>, Vec<Match<'_>>) {
        let found = self.find(bytes);
        let mut masked = Vec::with_capacity(bytes.len());
        let mut done = 0;
        for Match { range, .. } in &found {
            masked.extend_from_slice(&bytes[done..range.start]);
            masked.extend_from_slice(MASK.as_bytes());
            done = range.end;
        }
        masked.extend_from_slice(&bytes[done..]);
        (masked, found)
    }

    fn search(&self) -> &Search {
        self.search.get_or_init(|| {
            let phrases: Vec<_> = self.contents.phrases.keys().cloned().collect();
            let finder = AhoCorasick::new(&phrases).expect("the phrases are bounded in size");
            Search { phrases, finder }
        })
    }

    fn also_tracked(&self) -> &AlsoTracked {
        self.tracked.get_or_init(|| {
            let mut tracked = AlsoTracked::default();
            let mut note = |blob: &[u8]| {
                tracked.hashes.insert(Id::of(blob));
                let found = self.search().finder.find_overlapping_iter(blob);
                let found = found.map(|it| it.pattern().as_usize());
                tracked.phrases.extend(found);
            };
            if let Some(rules) = self.rules {
                // What cannot be read stays private.
                let _ = each_tracked_blob(rules, &mut note);
            }
            tracked
        })
    }
}

/// Hands over each blob of the index as git stores it, so an encrypted one tells nothing.
fn each_tracked_blob(rules: &Rules, take: &mut impl FnMut(&[u8])) -> io::Result<()> {
    let repo = &rules.repo;
    let mut ids = io::BufWriter::new(tempfile::tempfile()?);
    for (path, entry) in &rules.tracked {
        // A partial clone would fetch the blobs outside its sparse checkout.
        if !entry.hides_edits || repo.top.join(path).exists() {
            writeln!(ids, "{}", entry.blob)?;
        }
    }
    let mut ids = ids.into_inner()?;
    ids.rewind()?;

    let mut git = repo.git.command(&repo.top);
    git.args(["cat-file", "--batch=%(objectsize)"]).stdin(ids);
    let mut git = git.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let read = read_blobs(git.stdout.take().expect("it is piped"), take);
    git.wait()?;
    read?;

    let mut nested = rules.nested.iter();
    nested.try_for_each(|(_, rules)| each_tracked_blob(rules, take))
}

fn read_blobs(answers: impl Read, take: &mut impl FnMut(&[u8])) -> io::Result<()> {
    let mut answers = BufReader::new(answers);
    loop {
        let mut header = String::new();
        if answers.read_line(&mut header)? == 0 {
            return Ok(());
        }

        // A missing blob has no size, and the newline after a blob is an empty header.
        if let Ok(size) = header.trim_end().parse() {
            let mut blob = Vec::new();
            answers.by_ref().take(size).read_to_end(&mut blob)?;
            take(&blob);
        }
    }
}
