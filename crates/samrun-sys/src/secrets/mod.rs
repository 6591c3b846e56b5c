//! The guard that keeps secrets out of all that samrun writes or says.
//!
//! There is one for the whole process, so that no writer can be handed the wrong one, or none. It knows
//! the values of variables whose names mark them as secrets, those that `secret-env` declares, those that
//! a command announces with `::add-mask::`, and what a credential in a URL, an option or a header looks like.
//!
//! Mask text before it is quoted, escaped, cut short or made into a file name: each hides a secret from
//! the search. Masking twice does no harm.

mod announced;
mod base64;
pub mod files;
mod guard;
mod literal;
mod remembered;
mod stream;
mod url;
mod variable;

pub(crate) use announced::COMMAND as ADD_MASK;
pub(crate) use stream::{Piece, Splitter};
pub use variable::is_secret;

use guard::Guard;
use serde_json::Value;
use std::borrow::Cow;
use std::ffi::OsStr;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

/// What stands in a secret's place.
pub const MASK: &str = "***";

static GUARD: LazyLock<Shared> = LazyLock::new(|| Shared::new(Guard::of_process()));
/// Knows the values of `secret-env` alone.
static DECLARED: LazyLock<Shared> = LazyLock::new(|| Shared::new(Guard::default()));
/// Knows the credentials in private files, each under its file's name. They are guesses, so they count
/// only in what a command prints or writes, and never change a name or a verdict.
static OF_FILES: LazyLock<Shared> = LazyLock::new(|| Shared::new(Guard::default()));

/// A search works on the guard as it was, and so holds no lock.
struct Shared(RwLock<Arc<Guard>>);

impl Shared {
    fn new(guard: Guard) -> Self {
        Self(RwLock::new(Arc::new(guard)))
    }

    fn current(&self) -> Arc<Guard> {
        Arc::clone(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Guard) -> T) -> T {
        let mut guard = self.0.write().unwrap_or_else(PoisonError::into_inner);
        edit(Arc::make_mut(&mut guard))
    }
}

/// A secret in some bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub range: Range<usize>,
    /// The variable whose whole value this is, but for white space at its ends.
    pub variable: Option<String>,
}

/// Adds the variables of `secret-env`. Their values are masked from now on, whatever they look like.
pub fn declare_variables<'a>(names: impl IntoIterator<Item = &'a String>) {
    for name in names {
        if let Some(value) = std::env::var_os(name) {
            declare(name, &value);
        }
    }
}

pub fn declare(name: &str, value: &OsStr) {
    for shared in [&GUARD, &DECLARED] {
        shared.change(|guard| guard.declare(Some(name), value.as_encoded_bytes()));
    }
}

/// Adds one of the [`files::credentials`] of a private file.
pub fn learn_from_file(file: &Path, credential: &str) {
    let file = file.to_string_lossy();
    OF_FILES.change(|guard| guard.declare(Some(&file), credential.as_bytes()));
}

/// Adds the secrets that are typed in another program's command, as if it were on samrun's own line.
pub fn learn_from_command(script: &str) {
    GUARD.change(|guard| guard.add_arguments(&[script.into()]));
}

/// Each secret in the bytes, in order. No two overlap.
pub fn find(bytes: &[u8]) -> Vec<Found> {
    GUARD.current().find(bytes)
}

pub fn found_in(bytes: &[u8]) -> bool {
    !find(bytes).is_empty()
}

/// In a command's output, the credentials of private files count too.
pub fn found_in_output(bytes: &[u8]) -> bool {
    !find_in_output(bytes).0.is_empty()
}

/// The same for a file that a command wrote, which may also hold new credentials.
pub fn found_in_file(path: &Path, bytes: &[u8]) -> bool {
    found_in_output(bytes) || !files::credentials(path, bytes).is_empty()
}

/// Also returns the private files that some of them are from.
pub(crate) fn find_in_output(bytes: &[u8]) -> (Vec<Found>, Vec<String>) {
    let mut found = OF_FILES.current().find(bytes);
    let files = found.iter_mut().filter_map(|it| it.variable.take());
    let files = files.collect();

    found.extend(find(bytes));
    (guard::merge(found), files)
}

/// Masks a command's output, and names the private files whose text it held. It copies nothing where
/// there is no secret.
pub(crate) fn mask_output(bytes: &[u8]) -> (Cow<'_, [u8]>, Vec<String>) {
    let (found, files) = find_in_output(bytes);
    (replace(bytes, &found), files)
}

pub fn mask(bytes: &[u8]) -> Vec<u8> {
    mask_borrowed(bytes).into_owned()
}

fn mask_borrowed(bytes: &[u8]) -> Cow<'_, [u8]> {
    GUARD.current().mask(bytes)
}

/// Masks a part of a command's output, also where it has only half of a secret.
pub(crate) fn mask_part(bytes: &[u8], part: Range<usize>) -> Vec<u8> {
    let within = |at: usize| at.clamp(part.start, part.end) - part.start;
    let (mut found, _) = find_in_output(bytes);
    for Found { range, .. } in &mut found {
        *range = within(range.start)..within(range.end);
    }

    found.retain(|found| !found.range.is_empty());
    replace(&bytes[part], &found).into_owned()
}

pub fn mask_text(text: &str) -> String {
    String::from_utf8_lossy(&mask_borrowed(text.as_bytes())).into_owned()
}

/// Masks the values of `secret-env` alone. It is for what a guess at a secret must not change: the output
/// that `exec` passes through, the output that a pattern judges, and a command's identity.
pub fn mask_declared(bytes: &[u8]) -> Cow<'_, [u8]> {
    DECLARED.current().mask(bytes)
}

/// Masks every string value. Serialized JSON cannot be masked: a mask could take a quote with it.
pub fn mask_json(value: &mut Value) {
    mask_json_except(value, |_, _| false);
}

/// The same, but for the fields that `is_spared` picks by their key and value.
pub fn mask_json_except(value: &mut Value, is_spared: fn(&str, &Value) -> bool) {
    match value {
        Value::String(text) => *text = mask_text(text),
        Value::Array(items) => {
            for item in items {
                mask_json_except(item, is_spared);
            }
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                if !is_spared(key, value) {
                    mask_json_except(value, is_spared);
                }
            }
        }
        _ => {}
    }
}

fn replace<'a>(bytes: &'a [u8], found: &[Found]) -> Cow<'a, [u8]> {
    if found.is_empty() {
        return bytes.into();
    }

    let mut masked = Vec::with_capacity(bytes.len());
    let mut from = 0;
    for Found { range, .. } in found {
        masked.extend_from_slice(&bytes[from..range.start]);
        masked.extend_from_slice(MASK.as_bytes());
        from = range.end;
    }
    masked.extend_from_slice(&bytes[from..]);
    masked.into()
}
