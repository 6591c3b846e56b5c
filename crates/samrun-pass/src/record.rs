//! A pass as the cache keeps it, and resuming one.

use crate::cache::{Cache, Stored};
use crate::disk::{Reader, Type, has_usual_attributes, has_usual_owner};
use crate::fact::{Fact, Look};
use crate::facts::Check;
use crate::moved::{Tie, mentions_top, without_top};
use crate::output_times::Time;
use crate::restore::{Plan, is_safe};
use crate::streams::Streams;
use crate::{
    Difference, Facts, Hash, Site, Trace, Unsaved, build_numbers, bytes_of, hash_of, shown,
};
use rayon::prelude::*;
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_store::Contents;
use samrun_sys::process::Console;
use samrun_sys::{secrets, stat};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::BTreeSet;

/// An output is held in memory while it is searched for secrets.
const LARGEST_OUTPUT: u64 = 256 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Made {
    Folder {
        mode: u32,
    },
    File {
        mode: u32,
        hash: Hash,
        content: Stored,
    },
    Link {
        target: ByteBuf,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Output {
    pub name: ByteBuf,
    pub made: Made,
    pub time: Time,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub facts: Facts,
    pub(crate) outputs: Vec<Output>,
    /// The effects that cannot be restored, and so must still hold.
    lasting: Vec<Fact>,
    streams: Option<Stored>,
    /// An output that holds the work tree's path, and would be another in a clone elsewhere.
    ties_to_top: Option<ByteBuf>,
    /// The rows of its tests, as JSON.
    pub tests: String,
}

/// What becomes of one effect.
enum Kept {
    Output {
        output: Output,
        tie: Tie,
        variables: Vec<String>,
        build_numbers: Vec<String>,
    },
    Lasting(Fact),
}

struct Keeper<'a> {
    site: &'a Site,
    reader: Reader,
    /// `None` where the outputs are past the limit.
    contents: Option<&'a Contents>,
}

impl Keeper<'_> {
    fn keep(&self, name: &[u8], left: Option<&stat::Facts>, time: Time) -> Result<Kept> {
        let (top, environment) = (self.site.top(), &self.site.rules.environment);
        let lasting = || Ok(Kept::Lasting(Fact::as_it_is(name, &self.reader)));
        // A copy would not follow its other names.
        if let Some(file) = left.filter(|left| left.is_file() && left.links > 1) {
            return Ok(Kept::Lasting(Fact {
                look: Look::Linked(file.links),
                ..Fact::as_it_is(name, &self.reader)
            }));
        }
        let (Some(left), Some(contents), true) = (left, self.contents, is_safe(name)) else {
            return lasting();
        };

        let path = self.site.rules.path(name);
        if !has_usual_owner(&path, left) || !has_usual_attributes(&path, left) {
            return lasting();
        }

        let (made, bytes) = if left.is_dir() {
            (Made::Folder { mode: left.mode }, Vec::new())
        } else if let Ok(target) = std::fs::read_link(&path) {
            let target = ByteBuf::from(bytes_of(&target));
            (
                Made::Link {
                    target: target.clone(),
                },
                target.into_vec(),
            )
        } else if let Ok(bytes) = self.reader.bytes(name, LARGEST_OUTPUT)
            && left.mode <= 0o777
            && !secrets::found_in_file(samrun_store::as_path(name), &bytes)
        {
            let file = Made::File {
                mode: left.mode,
                hash: hash_of(&bytes),
                content: Stored::put(&bytes, contents)?,
            };
            (file, bytes)
        } else {
            return lasting();
        };

        // Any short word turns up in a program.
        let tie = if !bytes.contains(&0) {
            Tie::of_output(&bytes, top)
        } else if mentions_top(&bytes, top) && !is_go_program(&bytes) {
            Tie::Path
        } else {
            Tie::None
        };
        Ok(Kept::Output {
            tie: tie.max(Tie::of_output(name, top).min(Tie::Name)),
            output: Output {
                name: ByteBuf::from(name),
                made,
                time,
            },
            variables: environment.shown_in(&without_top(&bytes, top)),
            build_numbers: build_numbers::shown_in(&bytes, environment),
        })
    }
}

/// It holds the paths of its sources for its stack traces, and runs the same anywhere.
fn is_go_program(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"\xff Go buildinf:").is_some()
}

fn not_kept(error: samrun_core::Error) -> Unsaved {
    Unsaved::Other(error.to_string())
}

impl Record {
    /// Puts the outputs and streams in the cache. `site` is the work tree as the command left it.
    pub fn keep(trace: Trace, site: &Site, cache: &Cache) -> Result<Self, Unsaved> {
        let Trace {
            facts,
            mut effects,
            times: not_new,
            streams,
            ..
        } = trace;
        refuse_secrets(&facts, &effects, &streams)?;

        let limit = cache.limit().map_err(not_kept)?;
        let files = effects.iter().filter(|(name, _)| is_safe(name));
        let files = files.filter_map(|(_, left)| left.filter(stat::Facts::is_file));
        let fits = files.map(|file| file.size).sum::<u64>() <= limit;
        let keeper = Keeper {
            site,
            reader: site.disk.reader().map_err(not_kept)?,
            contents: fits.then_some(&cache.contents),
        };

        effects.sort_by_key(|(_, left)| left.is_some_and(|it| !it.is_dir()));
        let time_of = |left: &Option<stat::Facts>| left.map(|it| it.modified);
        let times = BTreeSet::from_iter(effects.iter().map(|(_, left)| time_of(left)));
        let times = Vec::from_iter(times);

        let kept = effects.par_iter().map(|(name, left)| {
            let age = times.partition_point(|time| *time < time_of(left));
            let time = not_new.get(name).cloned();
            keeper.keep(name, left.as_ref(), time.unwrap_or(Time::New(age as u32)))
        });
        let mut record = Self {
            facts,
            ..Self::default()
        };
        let mut shown_variables = Vec::new();
        let mut shown_numbers = BTreeSet::new();
        for text in streams.texts() {
            shown_numbers.extend(build_numbers::shown_in(&text, &site.rules.environment));
        }
        for kept in kept.collect::<Result<Vec<_>>>().map_err(not_kept)? {
            match kept {
                Kept::Lasting(fact) if fact.state.kind == Type::Unreadable => {
                    return Err(Unsaved::Other(format!(
                        "{} cannot be read",
                        shown(&fact.name)
                    )));
                }
                Kept::Lasting(fact) => record.lasting.push(fact),
                Kept::Output {
                    output,
                    tie,
                    variables,
                    build_numbers,
                } => {
                    if tie == Tie::Path {
                        record.ties_to_top = Some(output.name.clone());
                    } else {
                        record.facts.tie = record.facts.tie.max(tie);
                    }
                    shown_variables.extend(variables);
                    shown_numbers.extend(build_numbers);
                    record.outputs.push(output);
                }
            }
        }
        shown_variables.extend(build_numbers::named(
            &shown_numbers,
            &record.facts,
            &keeper.reader,
        ));
        record.facts.count_variables(shown_variables, site);

        if !streams.is_empty() {
            let bytes = postcard::to_stdvec(&streams).expect("every length is known");
            record.streams = Some(Stored::put(&bytes, &cache.contents).map_err(not_kept)?);
        }
        cache.contents.flush().map_err(not_kept)?;
        Ok(record)
    }

    /// All that it has in the cache's store.
    pub(crate) fn stored(&self) -> Vec<Stored> {
        let files = self.outputs.iter().filter_map(|output| match output.made {
            Made::File { content, .. } => Some(content),
            _ => None,
        });
        files.chain(self.streams).collect()
    }

    /// Does all that the command would, if that can be vouched for. Returns whether any file was written.
    pub fn resume(
        &self,
        site: &Site,
        cache: &Cache,
        console: Option<&Console>,
    ) -> Result<Option<bool>> {
        if !self.facts.hold(site) {
            return Ok(None);
        }
        let (plan, streams) = match self.prepare(site, cache) {
            Ok(prepared) => prepared,
            Err(obstacle) => {
                tracing::debug!("a pass holds, but not its effects: {obstacle:?}");
                return Ok(None);
            }
        };
        if !streams.fit(console) {
            return Ok(None);
        }

        plan.apply(site, &cache.contents)?;
        if let Some(input) = &self.facts.input {
            input.consume().cannot("read", "standard input")?;
        }
        streams.replay(&self.facts.top, site, console)?;
        Ok(Some(!self.outputs.is_empty()))
    }

    /// Whether it holds with nothing to restore or append.
    pub fn is_in_place(&self, site: &Site, cache: &Cache) -> bool {
        let prepared = self.prepare(site, cache);
        self.facts.hold(site)
            && prepared.is_ok_and(|(plan, streams)| plan.is_in_place() && streams.is_empty())
    }

    /// What keeps it from being resumed.
    pub fn differences(&self, site: &Site, cache: &Cache) -> Vec<Difference> {
        let mut differences = Vec::from_iter(self.tie_to_other_clone(site));
        differences.extend(self.facts.differences(site));
        if !differences.is_empty() {
            return differences;
        }
        self.prepare(site, cache).err().unwrap_or_default()
    }

    fn tie_to_other_clone(&self, site: &Site) -> Option<Difference> {
        let name = shown(self.ties_to_top.as_ref()?);
        let has_moved = self.facts.top.as_slice() != bytes_of(site.top());
        has_moved
            .then(|| Difference::new("outputs", Some(name), "contains the path of another clone"))
    }

    fn prepare(&self, site: &Site, cache: &Cache) -> Result<(Plan<'_>, Streams), Vec<Difference>> {
        let obstacle = |name, how| vec![Difference::new("outputs", name, how)];
        let check =
            Check::new(&self.facts, site).ok_or_else(|| obstacle(None, "cannot be read"))?;

        if let Some(tie) = self.tie_to_other_clone(site) {
            return Err(vec![tie]);
        }
        let lasting = self.lasting.par_iter();
        let undone: Vec<_> = lasting
            .flat_map_iter(|fact| check.differences("outputs", fact))
            .collect();
        if !undone.is_empty() {
            return Err(undone);
        }

        let plan = Plan::new(&self.outputs, site, &check.reader, &cache.contents);
        let streams = match self.streams {
            Some(stored) => (cache.contents.read(stored.id).ok())
                .and_then(|bytes| postcard::from_bytes(&bytes).ok())
                .ok_or_else(|| obstacle(Some("what it printed".into()), "is not in the cache"))?,
            None => Streams::default(),
        };
        Ok((plan.map_err(|obstacle| vec![obstacle])?, streams))
    }
}

/// A cache is not private.
fn refuse_secrets(
    facts: &Facts,
    effects: &[(Vec<u8>, Option<stat::Facts>)],
    streams: &Streams,
) -> Result<(), Unsaved> {
    let texts = streams.texts();
    if texts.iter().any(|text| secrets::found_in_output(text)) {
        return Err(Unsaved::Other("its output contains a secret".into()));
    }

    let mut names = facts.names();
    for (name, _) in effects {
        names.extend_from_slice(name);
        names.push(b'\n');
    }
    if secrets::found_in(&names) {
        return Err(Unsaved::Other(
            "the name of a file contains a secret".into(),
        ));
    }
    Ok(())
}
