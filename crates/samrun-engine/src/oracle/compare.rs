//! The differences between two states, and whether what is missing can still be found.

use super::{Oracle, State};
use globset::GlobSet;
use samrun_core::event::Difference;
use samrun_core::scenario::Aspect;
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

impl Oracle {
    /// What git makes of a saved index or configuration, to tell a real change from a rewrite.
    fn interpret(
        &self,
        bytes: &[u8],
        ask: impl Fn(&Path) -> Vec<samrun_recovery::Call>,
    ) -> Vec<Vec<u8>> {
        let file = self.scratch.join("oracle");
        let _ = fs::remove_file(&file);
        if !bytes.is_empty() {
            let _ = fs::write(&file, bytes);
        }
        ask(&file)
            .into_iter()
            .map(|call| {
                call.run()
                    .unwrap_or_else(|error| error.message.into_bytes())
            })
            .collect()
    }

    fn index_entries(&self, index: &[u8]) -> BTreeMap<PathBuf, String> {
        let asked = self.interpret(index, |file| {
            let promises = ["diff-files", "-z", "--name-only", "--diff-filter=A"];
            [&["ls-files", "-z", "--stage", "-v"][..], &promises]
                .map(|args| self.git.call(&self.top, args).index(file))
                .into()
        });
        let mut entries: BTreeMap<PathBuf, String> = BTreeMap::new();
        let path = |bytes: &[u8]| PathBuf::from(std::ffi::OsStr::from_bytes(bytes));
        for line in asked[0]
            .split(|&byte| byte == 0)
            .filter(|line| !line.is_empty())
        {
            let (facts, name) = line.split_at(
                line.iter()
                    .position(|&byte| byte == b'\t')
                    .map_or(0, |tab| tab + 1),
            );
            entries
                .entry(path(name))
                .or_default()
                .push_str(&String::from_utf8_lossy(facts).replace('\t', " "));
        }
        for promised in asked[1].split(|&byte| byte == 0) {
            entries
                .entry(path(promised))
                .and_modify(|facts| facts.push_str("intent-to-add"));
        }
        entries
    }

    fn settings(&self, config: &[u8]) -> BTreeMap<String, String> {
        let asked = self.interpret(config, |file| {
            vec![
                self.git
                    .call(&self.scratch, &["config", "-z", "--list", "--file"])
                    .arg(file),
            ]
        });
        let mut settings: BTreeMap<String, String> = BTreeMap::new();
        for pair in String::from_utf8_lossy(&asked[0]).split_terminator('\0') {
            let (key, value) = pair.split_once('\n').unwrap_or((pair, "true"));
            settings
                .entry(key.to_owned())
                .and_modify(|known| *known += &format!(", {value}"))
                .or_insert(value.to_owned());
        }
        settings
    }

    /// How `now` differs from `then`, path by path.
    pub fn compare(
        &self,
        then: &State,
        now: &State,
        except: &GlobSet,
        aspects: Option<&[Aspect]>,
    ) -> Vec<Difference> {
        let wants = |aspect| aspects.is_none_or(|aspects| aspects.contains(&aspect));
        // Each with the object that held what is missing, if something is.
        let mut found: Vec<(Aspect, String, String, Option<String>)> = Vec::new();
        let excepted: Vec<_> = then
            .files
            .keys()
            .chain(now.files.keys())
            .filter(|path| except.is_match(path))
            .collect();
        for (path, was, is) in changed(&then.files, &now.files) {
            let holds_excepted =
                was.xor(is).is_some() && excepted.iter().any(|inside| inside.starts_with(path));
            let id = was
                .filter(|was| !was.id.is_empty() && is.is_none_or(|is| is.id != was.id))
                .map(|was| was.id.clone());
            let (aspect, detail) = match (was, is) {
                _ if holds_excepted || except.is_match(path) => continue,
                (Some(was), Some(is)) if was.kind != is.kind => (
                    Aspect::Files,
                    format!("was a {}, is a {}", was.kind, is.kind),
                ),
                (Some(was), Some(is)) if was.id != is.id && wants(Aspect::Files) => {
                    (Aspect::Files, format!("the {} has changed", was.kind))
                }
                (Some(was), Some(is)) if was.mode == is.mode => continue,
                (Some(was), Some(is)) => {
                    let exec = was.kind == "file"
                        && (was.mode ^ is.mode) & 0o100 != 0
                        && wants(Aspect::Files);
                    (
                        if exec { Aspect::Files } else { Aspect::Modes },
                        format!("the mode was {:o}, is {:o}", was.mode, is.mode),
                    )
                }
                (Some(was), None) => (Aspect::Files, format!("the {} is missing", was.kind)),
                (None, is) => (
                    Aspect::Files,
                    format!("a new {} is left", is.map_or("", |is| is.kind)),
                ),
            };
            let id = id.filter(|_| aspect == Aspect::Files);
            found.push((aspect, path.to_string_lossy().into_owned(), detail, id));
        }
        let shift = |was: Option<&String>, is: Option<&String>| {
            let show = |value: Option<&String>| {
                value
                    .map(|value| value.trim().to_owned())
                    .filter(|value| !value.is_empty())
                    .unwrap_or("none".into())
            };
            format!("was {}, is {}", show(was), show(is))
        };
        for (part, was, is) in changed(&then.head, &now.head) {
            found.push((
                Aspect::Head,
                (*part).to_owned(),
                shift(was, is),
                was.filter(|id| *part == "commit" && !id.is_empty())
                    .cloned(),
            ));
        }
        if wants(Aspect::Index) && then.index != now.index {
            let (old, new) = (
                self.index_entries(&then.index),
                self.index_entries(&now.index),
            );
            for (path, was, is) in changed(&old, &new).filter(|(path, ..)| !except.is_match(path)) {
                let id = was
                    .and_then(|facts| facts.split(' ').nth(2))
                    .filter(|id| is.is_none_or(|is| !is.contains(id)));
                found.push((
                    Aspect::Index,
                    path.to_string_lossy().into_owned(),
                    shift(was, is),
                    id.map(str::to_owned),
                ));
            }
        }
        if then.stash != now.stash {
            let gone = then
                .stash
                .iter()
                .filter(|entry| !now.stash.contains(entry))
                .map(|(id, message)| (message, "the entry is missing", Some(id.clone())));
            let new = now
                .stash
                .iter()
                .filter(|entry| !then.stash.contains(entry))
                .map(|(_, message)| (message, "a new entry is left", None));
            let lines: Vec<_> = gone
                .chain(new)
                .map(|(message, detail, id)| {
                    (Aspect::Stash, message.clone(), detail.to_owned(), id)
                })
                .collect();
            let reordered = (
                Aspect::Stash,
                "refs/stash".to_owned(),
                "the entries are in another order, or repeated".to_owned(),
                None,
            );
            found.extend(if lines.is_empty() {
                vec![reordered]
            } else {
                lines
            });
        }
        for (name, was, is) in changed(&then.refs, &now.refs).filter(|(_, was, _)| was.is_some()) {
            found.push((Aspect::Refs, name.clone(), shift(was, is), was.cloned()));
        }
        if wants(Aspect::Config) && then.config != now.config {
            let (old, new) = (self.settings(&then.config), self.settings(&now.config));
            found.extend(
                changed(&old, &new)
                    .map(|(key, was, is)| (Aspect::Config, key.clone(), shift(was, is), None)),
            );
        }
        found.retain(|(aspect, ..)| wants(*aspect));
        self.trace_losses(found, now)
    }

    fn trace_losses(
        &self,
        found: Vec<(Aspect, String, String, Option<String>)>,
        now: &State,
    ) -> Vec<Difference> {
        let mut args = vec!["rev-list", "--objects", "--all"];
        args.extend(now.stash.iter().map(|(id, _)| id.as_str()));
        let listed = if found.iter().any(|(.., id)| id.is_some()) {
            self.ask(&args)
        } else {
            String::new()
        };
        let reachable: HashSet<_> = listed
            .lines()
            .filter_map(|line| line.split(' ').next())
            .collect();
        let differences = found.into_iter().map(|(aspect, path, mut detail, id)| {
            let on_disk = |id: &String| {
                now.files
                    .iter()
                    .find(|(_, item)| item.id == *id)
                    .map(|(path, _)| path.display())
            };
            let mut lost = false;
            match id
                .as_ref()
                .map(|id| (reachable.contains(id.as_str()), on_disk(id)))
            {
                Some((true, _)) => detail += "; what it held can still be found under a ref",
                Some((false, Some(place))) => {
                    detail += &format!("; what it held is on disk, in {place}")
                }
                Some((false, None)) => (lost, detail) = (true, detail + "; what it held is lost"),
                None => {}
            }
            Difference {
                aspect: format!("{aspect:?}").to_lowercase(),
                path,
                detail,
                lost,
            }
        });
        differences.collect()
    }
}

fn changed<'a, K: Ord, V: PartialEq>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>, Option<&'a V>)> {
    let keys: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).collect();
    keys.into_iter()
        .map(|key| (key, old.get(key), new.get(key)))
        .filter(|(_, was, is)| was != is)
}
