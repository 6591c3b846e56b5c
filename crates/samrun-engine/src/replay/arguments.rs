//! The secrets in a recorded command line: masked for its bundle, and put back for a replay.

use super::archive::not_a_bundle;
use samrun_core::{Error, Result};
use samrun_sys::secrets::{self, MASK};
use samrun_unit::load::{CommandLine, Word};
use samrun_unit::privacy::Redactor;
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// One `***` that samrun put in an argument.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ArgumentMask {
    /// The argument's index, and the mask's first byte in it.
    word: usize,
    offset: usize,
    /// The variable whose value stood there, if it was one's.
    variable: Option<String>,
}

pub(super) fn mask(line: &CommandLine, redactor: &Redactor) -> (CommandLine, Vec<ArgumentMask>) {
    let mut line = line.clone();
    let mut masks = Vec::new();
    for (index, word) in line.words.iter_mut().enumerate() {
        let (masked, found) = redactor.mask(word.as_os_str().as_bytes());
        *word = Word::new(OsStr::from_bytes(&masked));

        let mut bytes_cut = 0;
        for (earlier, found) in found.into_iter().enumerate() {
            masks.push(ArgumentMask {
                word: index,
                offset: found.range.start - bytes_cut + earlier * MASK.len(),
                variable: found.variable,
            });
            bytes_cut += found.range.len();
        }
    }
    (line, masks)
}

/// The masks of a bundle that does not list them. They can only stand for its `--secret-env`.
pub(super) fn infer_masks(line: &CommandLine) -> Vec<ArgumentMask> {
    let variable = match &line.secret_env[..] {
        [] => return Vec::new(),
        [only] => Some(only.clone()),
        _ => None,
    };

    let mut masks = Vec::new();
    for (word, text) in line.words.iter().enumerate() {
        let offsets = memchr::memmem::find_iter(text.as_os_str().as_bytes(), MASK);
        masks.extend(offsets.map(|offset| ArgumentMask {
            word,
            offset,
            variable: variable.clone(),
        }));
    }
    masks
}

/// The command line with each secret as its variable has it here.
pub(super) fn unmask(line: &CommandLine, masks: &[ArgumentMask]) -> Result<CommandLine> {
    let mut line = line.clone();
    // From the end, so that the other offsets hold.
    for mask in masks.iter().rev() {
        let misplaced = || not_a_bundle("it lists a mask that its command lacks");
        let word = line.words.get_mut(mask.word).ok_or_else(misplaced)?;
        let split = word.as_os_str().as_bytes().split_at_checked(mask.offset);
        let (before, rest) = split.ok_or_else(misplaced)?;
        let after = rest.strip_prefix(MASK.as_bytes()).ok_or_else(misplaced)?;

        let Some(variable) = &mask.variable else {
            let error = Error::input("the command had a secret argument, which the bundle lacks");
            return Err(error.hint("run the command yourself; `--recorded` shows it and its log"));
        };
        let value = secret_value(variable)?;
        let whole = [before, value.trim_ascii().as_bytes(), after].concat();
        *word = Word::new(OsStr::from_bytes(&whole));
    }
    Ok(line)
}

/// What stands in here for a masked value of this variable.
pub(super) fn secret_value(variable: &str) -> Result<String> {
    let value = std::env::var(variable).unwrap_or_default();
    if value.trim_ascii().is_empty() {
        let message = format!("the replay needs the secret {variable}, which is not set here");
        return Err(Error::input(message).hint("set it, or see the log with `--recorded`"));
    }
    secrets::declare(variable, value.as_ref());
    Ok(value)
}
