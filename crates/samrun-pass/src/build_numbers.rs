//! A build's number that only a dependency reads, as one that stamps a version does.
//!
//! Many dependencies name such a variable to no effect, and any output may have a small number by chance.
//! So it counts where both are so.

use crate::disk::{LARGEST_SCRIPT, Reader};
use crate::fact::Look;
use crate::job::is_own_code;
use crate::{Environment, Facts};
use memchr::memmem;
use rayon::prelude::*;
use std::collections::BTreeSet;

/// How the names of such variables end.
const ENDS: [&str; 3] = ["ID", "NUM", "NUMBER"];
/// npm reads this list of every CI system's variables at each start.
const LIST_OF_SYSTEMS: &[u8] = b"/ci-info/";

/// The variables whose number an output has, perhaps joined to a word.
pub(crate) fn shown_in(output: &[u8], environment: &Environment) -> Vec<String> {
    let numbers = environment.of_the_job().filter(|(name, value)| {
        let is_number = !value.is_empty() && value.iter().all(u8::is_ascii_digit);
        is_number && ENDS.iter().any(|end| name.ends_with(end))
    });
    let shown = numbers.filter(|(_, number)| {
        memmem::find_iter(output, number).any(|start| {
            let around = [output[..start].last(), output.get(start + number.len())];
            !around.into_iter().flatten().any(u8::is_ascii_digit)
        })
    });
    shown.map(|(name, _)| name.clone()).collect()
}

/// Those of the variables that a dependency names, among the files that the command read.
pub(crate) fn named(variables: &BTreeSet<String>, facts: &Facts, reader: &Reader) -> Vec<String> {
    if variables.is_empty() {
        return Vec::new();
    }

    let dependencies = facts.paths.par_iter().filter(|fact| {
        fact.look == Look::Bytes
            && !is_own_code(&fact.name)
            && memmem::find(&fact.name, LIST_OF_SYSTEMS).is_none()
    });
    let texts = dependencies.filter_map(|fact| reader.bytes(&fact.name, LARGEST_SCRIPT).ok());
    let named = texts.flat_map_iter(|text| {
        let is_named = move |name: &&String| memmem::find(&text, name.as_bytes()).is_some();
        variables.iter().filter(is_named)
    });
    named.cloned().collect()
}
