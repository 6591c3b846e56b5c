//! The environment as an input.
//!
//! A cache is not private, so no stored hash is of one value alone: each covers all the variables, or
//! all but one that holds no secret. The others may be known, so secrets are hashed slowly.

use crate::job::{is_of_the_job, shows, variables_in};
use crate::moved::without_top;
use crate::{Hash, fits, hash_of, shortened};
use argon2::Argon2;
use samrun_core::identity::hash_fields;
use samrun_core::validate::PathSet;
use samrun_sys::secrets;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// These tell one machine from another, and so count as the variables of the job do, exported or not.
pub(crate) const HOST: &str = "HOSTNAME";
pub(crate) const KERNEL: &str = "the kernel's version";

/// These name files that a step appends to. Only whether they are set counts.
pub(crate) const STEP_FILES: [&str; 6] = [
    "GITHUB_ARTIFACTS",
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
];
/// The shell or samrun sets these anew for each command, or they are only meant for samrun.
const OWN: [&str; 10] = [
    "_",
    "SAMRUN_ATTEMPT",
    "SAMRUN_CACHE_LIMIT",
    "SAMRUN_ERROR_FILE",
    "SAMRUN_INPUTS",
    "SAMRUN_LOG",
    "SAMRUN_OBSERVED",
    "SAMRUN_SCOPE",
    "SAMRUN_TASK",
    "SAMRUN_UNIT",
];

/// The variables that a command starts with.
#[derive(Debug, Default)]
pub struct Environment {
    all: BTreeMap<OsString, OsString>,
    /// The hash of each variable that always counts.
    counted: BTreeMap<String, Hash>,
    /// The values of those that describe the job.
    of_the_job: BTreeMap<String, Vec<u8>>,
}

/// What a pass keeps of its environment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Variables {
    /// The variables of the job that count all the same, as patterns.
    pub named: BTreeSet<String>,
    hash: Hash,
    /// For each name, a hash of all the others, which tells whether it alone has changed.
    others: BTreeMap<String, Option<[u8; 4]>>,
}

impl Environment {
    /// `passed` always count, and `unaffected` never do. `secret` ones hold secrets, whatever their names.
    pub fn new(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        top: &Path,
        passed: &[&str],
        secret: &[&str],
        unaffected: &PathSet,
    ) -> Self {
        let mut new = Self {
            all: variables.into_iter().collect(),
            ..Self::default()
        };
        let system = rustix::system::uname();
        for (name, value) in [(HOST, system.nodename()), (KERNEL, system.release())] {
            let value = OsStr::from_bytes(value.to_bytes());
            new.all.entry(name.into()).or_insert(value.into());
        }

        let mut hidden = BTreeMap::new();
        for (name, value) in &new.all {
            let name = &*name.to_string_lossy();
            let value = value.as_encoded_bytes();

            let counted = if STEP_FILES.contains(&name) {
                vec![u8::from(value.is_empty())].into()
            } else if passed.contains(&name) {
                value.into()
            } else if OWN.contains(&name) || unaffected.is_match(name) {
                continue;
            } else if is_of_the_job(name) || name == KERNEL {
                new.of_the_job.insert(name.to_owned(), value.to_vec());
                continue;
            } else {
                without_top(value, top)
            };

            let hash = hash_of_variable(name, &counted);
            if secret.contains(&name) || secrets::is_secret(name, value) || has_login(value) {
                hidden.insert(name.to_owned(), hash);
            } else {
                new.counted.insert(name.to_owned(), hash);
            }
        }

        if !hidden.is_empty() {
            let together = slow_hash(sum(&hidden));
            for name in hidden.into_keys() {
                let hash = hash_of_variable(&name, &together);
                new.counted.insert(name, hash);
            }
        }
        new
    }

    /// Of the variables that always count.
    pub fn hash(&self) -> blake3::Hash {
        blake3::hash(&sum(&self.counted).to_le_bytes())
    }

    pub(crate) fn value(&self, name: &str) -> Option<&OsString> {
        self.all.get(OsStr::new(name))
    }

    /// The value of a variable, if it is an absolute path.
    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        Some(PathBuf::from(self.value(name)?)).filter(|path| path.is_absolute())
    }

    fn counted_values(&self) -> impl Iterator<Item = &OsString> {
        let counted = self.all.iter().filter(|(name, _)| {
            name.to_str()
                .is_some_and(|name| self.counted.contains_key(name))
        });
        counted.map(|(_, value)| value)
    }

    /// Every absolute path in any value.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        let paths = self.counted_values().flat_map(std::env::split_paths);
        paths.filter(|path| path.is_absolute()).collect()
    }

    /// The variables of the job that another's value names, as an exported shell function does.
    pub(crate) fn named_in_values(&self) -> Vec<String> {
        // Names are stored, and no part of a secret may be.
        let values = self.counted_values().map(|value| value.as_encoded_bytes());
        values
            .filter(|value| !secrets::found_in(value))
            .flat_map(variables_in)
            .collect()
    }

    pub(crate) fn of_the_job(&self) -> impl Iterator<Item = (&String, &Vec<u8>)> {
        self.of_the_job.iter()
    }

    /// The variables of the job whose name or value a command's output shows.
    pub(crate) fn shown_in(&self, output: &[u8]) -> Vec<String> {
        let shown = self.of_the_job.iter().filter(|(name, value)| {
            shows(output, value) || shows(output, format!("{name}=").as_bytes())
        });
        shown.map(|(name, _)| name.clone()).collect()
    }

    fn hashes(&self, named: &BTreeSet<String>) -> BTreeMap<String, Hash> {
        let mut hashes = self.counted.clone();
        for (name, value) in &self.of_the_job {
            if named.iter().any(|pattern| fits(pattern, name.as_bytes())) {
                hashes.insert(name.clone(), hash_of_variable(name, value));
            }
        }
        hashes
    }

    pub(crate) fn variables(&self, named: BTreeSet<String>) -> Variables {
        let hashes = self.hashes(&named);
        let total = sum(&hashes);

        let others = hashes.iter().map(|(name, hash)| {
            let value = self.value(name);
            let is_secret = value.is_none_or(|value| secrets::found_in(value.as_encoded_bytes()));
            let others = (!is_secret).then(|| hash_without(total, hash));
            (name.clone(), others)
        });
        Variables {
            named,
            hash: hash_of(&total.to_le_bytes()),
            others: others.collect(),
        }
    }
}

impl Variables {
    /// Each variable that differs now, by its name where that can be told.
    pub fn differences(&self, now: &Environment) -> Vec<(Option<String>, &'static str)> {
        let hashes = now.hashes(&self.named);
        let total = sum(&hashes);
        if hash_of(&total.to_le_bytes()) == self.hash {
            return Vec::new();
        }

        let mut found = Vec::new();
        for (name, hash) in &hashes {
            match self.others.get(name) {
                None => found.push((Some(name.clone()), "added")),
                Some(others) if *others == Some(hash_without(total, hash)) => {
                    found.push((Some(name.clone()), "changed"));
                }
                Some(_) => {}
            }
        }
        let gone = self
            .others
            .keys()
            .filter(|name| !hashes.contains_key(*name));
        found.extend(gone.map(|name| (Some(name.clone()), "removed")));

        if found.is_empty() {
            found.push((None, "changed, in a secret or in several variables"));
        }
        found
    }
}

fn hash_of_variable(name: &str, value: &[u8]) -> Hash {
    shortened(hash_fields([name.as_bytes(), value]))
}

/// As in a URL with a password.
fn has_login(value: &[u8]) -> bool {
    let scheme_end = memchr::memmem::find(value, b"://");
    scheme_end.is_some_and(|at| value[at..].contains(&b'@'))
}

/// Each guess at the secrets costs as much as one at a stored password. Every job must arrive at the same
/// hash, so there is no salt but the variables' names.
fn slow_hash(secrets: u128) -> Hash {
    let mut hash = Hash::default();
    let hashed =
        Argon2::default().hash_password_into(&secrets.to_le_bytes(), b"samrun secrets", &mut hash);
    hashed.expect("the lengths are allowed");
    hash
}

/// A sum, so that one variable can be taken out again.
fn sum(hashes: &BTreeMap<String, Hash>) -> u128 {
    let numbers = hashes.values().map(|hash| u128::from_le_bytes(*hash));
    numbers.fold(0, u128::wrapping_add)
}

fn hash_without(total: u128, one: &Hash) -> [u8; 4] {
    let rest = total.wrapping_sub(u128::from_le_bytes(*one));
    let [a, b, c, d, ..] = hash_of(&rest.to_le_bytes());
    [a, b, c, d]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(top: &str, variables: &str) -> Environment {
        let pairs = variables
            .split(' ')
            .map(|pair| pair.split_once('=').unwrap());
        let pairs = pairs.map(|(name, value)| (name.into(), value.into()));
        let unaffected = samrun_core::validate::path_set(["NOISE_*"]).unwrap();
        Environment::new(pairs, top.as_ref(), &["GITHUB_JOB"], &["KEY"], &unaffected)
    }

    #[test]
    fn a_variable_counts_unless_it_only_describes_the_job() {
        let start = "A=1 PATH=/one/bin:/usr/bin KEY=k GITHUB_OUTPUT=/1";
        let then = environment("/one", start).variables(["GITHUB_SHA".to_owned()].into());

        for (more, expected) in [
            ("GITHUB_RUN_ID=2 TERM=vt100 NOISE_A=1 _=/bin/x", vec![]),
            ("GITHUB_OUTPUT=/2", vec![]),
            ("KEY=rotated", vec![(Some("KEY"), "changed")]),
            ("A=2", vec![(Some("A"), "changed")]),
            ("PATH=/one/bin:/usr/bin", vec![(Some("PATH"), "changed")]),
            ("B=", vec![(Some("B"), "added")]),
            ("GITHUB_SHA=abc", vec![(Some("GITHUB_SHA"), "added")]),
            ("GITHUB_JOB=lint", vec![(Some("GITHUB_JOB"), "added")]),
            (
                "A=2 KEY=",
                vec![(None, "changed, in a secret or in several variables")],
            ),
        ] {
            let now = format!("{} {more}", start.replace("/one", "/two"));
            let found = then.differences(&environment("/two", &now));
            let found: Vec<_> = found
                .iter()
                .map(|(name, how)| (name.as_deref(), *how))
                .collect();
            assert_eq!(found, expected, "{more}");
        }
    }

    #[test]
    fn only_a_whole_word_shows_a_variable() {
        let now = environment("/top", "GITHUB_REF_NAME=main GITHUB_RUN_ATTEMPT=1");
        assert_eq!(now.shown_in(b"1 test on main."), ["GITHUB_REF_NAME"]);
        assert_eq!(
            now.shown_in(b"GITHUB_RUN_ATTEMPT=1"),
            ["GITHUB_RUN_ATTEMPT"]
        );
        assert!(now.shown_in(b"1 domain remains").is_empty());
    }
}
