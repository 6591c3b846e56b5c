//! The guard that keeps secrets out of all that samrun writes or says.
//!
//! There is one for the whole process, so that no writer can be handed the wrong one, or none. It knows
//! the values of variables whose names mark them as secrets, those that `secret-env` declares, those that
//! a command announces with `::add-mask::`, and what a credential in a URL looks like.
//!
//! Mask text before it is quoted, escaped, cut short or made into a file name: each hides a secret from
//! the search. Masking twice does no harm.

mod guard;
mod url;
mod variable;

use guard::Guard;
use serde_json::Value;
use std::borrow::Cow;
use std::ffi::OsStr;
use std::ops::Range;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

/// What stands in a secret's place.
pub const MASK: &str = "***";

static GUARD: LazyLock<RwLock<Arc<Guard>>> =
    LazyLock::new(|| RwLock::new(Arc::new(Guard::of_environment(std::env::vars_os()))));

/// A secret in some bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub range: Range<usize>,
    /// The variable whose whole value this is, but for white space at its ends.
    pub variable: Option<String>,
}

fn current() -> Arc<Guard> {
    Arc::clone(&GUARD.read().unwrap_or_else(PoisonError::into_inner))
}

fn change(edit: impl FnOnce(&mut Guard)) {
    let mut guard = GUARD.write().unwrap_or_else(PoisonError::into_inner);
    edit(Arc::make_mut(&mut guard));
}

/// Adds a variable of `secret-env`. Its value is masked from now on, whatever it looks like.
pub fn declare(name: &str, value: &OsStr) {
    change(|guard| guard.declare(Some(name), value.as_encoded_bytes()));
}

/// Each secret in the bytes, in order. No two overlap.
pub fn find(bytes: &[u8]) -> Vec<Found> {
    current().find(bytes)
}

pub fn found_in(bytes: &[u8]) -> bool {
    !find(bytes).is_empty()
}

pub fn mask(bytes: &[u8]) -> Vec<u8> {
    current().mask(bytes).into_owned()
}

pub fn mask_text(text: &str) -> String {
    String::from_utf8_lossy(&current().mask(text.as_bytes())).into_owned()
}

/// Masks every string value. Serialized JSON cannot be masked: a mask could take a quote with it.
pub fn mask_json(value: &mut Value) {
    match value {
        Value::String(text) => *text = mask_text(text),
        Value::Array(items) => items.iter_mut().for_each(mask_json),
        Value::Object(fields) => fields.values_mut().for_each(mask_json),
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
