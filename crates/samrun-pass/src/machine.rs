//! The files that describe the machine, and that a user asks about, as in `grep -q avx2 /proc/cpuinfo`.
//!
//! Every runtime reads some to size its pools or find its host, which decides no result. So only those
//! count that a program's arguments or the project's code name.

use crate::disk::{LARGEST_SCRIPT, Reader, Type};
use crate::fact::{Fact, Look, list};
use crate::moved::without_top;
use crate::{Site, hash_of};
use samrun_observe::Observation;
use samrun_store::as_path;
use std::collections::BTreeSet;
use std::path::Path;

/// In `/proc`: the process itself, the clock and chance.
const NO_INPUTS: [&[u8]; 4] = [b"self", b"thread-self", b"uptime", b"sys/kernel/random/"];
/// In `/etc`. `caches.txt` leaves these out where nothing names them.
const OF_THE_HOST: [&[u8]; 4] = [b"hostname", b"hosts", b"machine-id", b"resolv.conf"];

pub fn facts(names: &BTreeSet<Vec<u8>>, site: &Site, reader: &Reader) -> Vec<Fact> {
    let fact = |name: &[u8]| {
        let mut fact = Fact {
            name: name.to_vec(),
            state: reader.probe(name),
            look: Look::Type,
        };
        // Their sizes and times say nothing, and this look goes by neither.
        if let Ok(bytes) = reader.bytes(name, LARGEST_SCRIPT) {
            fact.state.hash = hash_of(&without_top(&bytes, site.top()));
            fact.look = Look::BytesWithoutTop;
        } else if fact.state.kind == Type::Folder {
            fact.look = Look::Entries {
                listing: list(name, true, site),
                with_caches: true,
            };
        }
        fact
    };
    names.iter().map(|name| fact(name)).collect()
}

/// Code may name a file that it did not read this time, and many of these never stay the same.
pub fn read_and_named(code: &[u8], seen: &Observation) -> Vec<Vec<u8>> {
    let was_read = |name: &&[u8]| {
        // Under `/sys`, most paths lead through a link.
        let named = as_path(name);
        let is_alike = |path: &Path| {
            path.file_name() == named.file_name() && path.iter().nth(1) == named.iter().nth(1)
        };
        seen.in_proc.contains(named) || seen.paths.iter().any(|it| is_alike(&it.path))
    };
    names_in(code).filter(was_read).map(Vec::from).collect()
}

/// An argument may be a whole script.
pub fn names_in(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = text.split(|byte| !byte.is_ascii_alphanumeric() && !b"/._-".contains(byte));
    words.filter(|word| match word.strip_prefix(b"/proc/") {
        Some([b'0'..=b'9', ..] | []) => false,
        Some(rest) => !NO_INPUTS.iter().any(|start| rest.starts_with(start)),
        None => {
            let in_etc = word.strip_prefix(b"/etc/");
            word.starts_with(b"/sys/") || in_etc.is_some_and(|name| OF_THE_HOST.contains(&name))
        }
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_files_of_the_machine_count_and_those_of_a_process_do_not() {
        for (argument, expected) in [
            ("read a </proc/sys/vm/swappiness", "/proc/sys/vm/swappiness"),
            ("open('/sys/power/state')", "/sys/power/state"),
            ("grep db /etc/hosts /etc/passwd", "/etc/hosts"),
            ("/proc/self/status /proc/1/stat /proc/$$/fd", ""),
            ("src/proc/a /usr/include/sys/stat.h /system", ""),
        ] {
            let found = Vec::from_iter(super::names_in(argument.as_bytes()));
            assert_eq!(found.join(&b' '), expected.as_bytes());
        }
    }
}
