//! `::add-mask::VALUE`, with which a command tells GitHub Actions of a secret that it has just got.

use super::{GUARD, MASK, remembered, url};
use memchr::memmem::Finder;
use std::sync::LazyLock;

pub const COMMAND: &str = "::add-mask::";
/// A shorter value would be found in every object id.
pub const SHORTEST: usize = 4;
/// A longer line is not waited for.
const LONGEST: usize = 64 << 10;

static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(COMMAND));

/// Teaches the guard each value that the output announces, and returns those that are new to it.
pub fn learn(output: &[u8]) -> Vec<Vec<u8>> {
    let mut new = Vec::new();
    for written in values(output) {
        let text = String::from_utf8_lossy(written);
        let value = text.replace("%0D", "\r").replace("%0A", "\n");
        let value = value.replace("%25", "%");

        if GUARD.change(|guard| guard.announce(written, value.as_bytes())) {
            remembered::save(value.as_bytes());
            new.push(written.to_vec());
        }
    }
    new
}

fn values(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    // After a quote, it is a line of a script that is being shown.
    let starts_word = |at: &usize| *at == 0 || output[at - 1].is_ascii_whitespace();
    let value = |at: usize| {
        let rest = &output[at + COMMAND.len()..];
        rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())].trim_ascii()
    };
    let is_secret = |value: &&[u8]| {
        (SHORTEST..=LONGEST).contains(&value.len())
            && !matches!(*value, b"true" | b"false" | b"null")
            && !value.starts_with(MASK.as_bytes())
            && !url::is_placeholder(value)
    };

    let starts = FINDER.find_iter(output).filter(starts_word);
    starts.map(value).filter(is_secret)
}

/// Where an announcement starts whose line has not ended yet, or else the output's length.
pub fn unfinished(output: &[u8]) -> usize {
    let recent = output.len().saturating_sub(LONGEST);
    let line = memchr::memrchr(b'\n', &output[recent..]).map_or(recent, |at| recent + at + 1);

    match FINDER.find(&output[line..]) {
        // The byte before it says whether it counts.
        Some(at) => line + at.saturating_sub(1),
        None => super::guard::open_start(output, COMMAND.as_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_announced_by_a_command_and_not_by_a_script_that_is_shown() {
        let output = "::add-mask::first\r\ndb | ::add-mask::second one\necho \"::add-mask::$token\"\n\
            echo ::add-mask::$token\n::add-mask::1\n::add-mask::true\n::add-mask::last";
        let found: Vec<_> = values(output.as_bytes()).collect();
        assert_eq!(found, [&b"first"[..], b"second one", b"last"]);
    }
}
