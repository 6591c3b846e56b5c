//! Times contenders in rounds. Each runs once a round, so a slow minute slows them all alike.

use super::Bench;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;
use wait4::Wait4;

const MIB: f64 = 1024.0 * 1024.0;

/// A script to time.
#[derive(Clone)]
pub struct Contender {
    name: String,
    pub dir: PathBuf,
    script: String,
    /// Runs untimed before each round, in the same folder.
    prepare: String,
}

/// What one run cost. Times are in seconds.
pub struct Sample {
    pub wall: f64,
    pub cpu: f64,
    pub memory_mib: f64,
}

/// A contender's samples, one for each round.
pub struct Timed {
    pub name: String,
    pub samples: Vec<Sample>,
}

impl Contender {
    pub fn new(name: &str, dir: &Path, script: &str) -> Self {
        Self {
            name: name.into(),
            dir: dir.into(),
            script: script.into(),
            prepare: String::new(),
        }
    }

    pub fn after(self, prepare: &str) -> Self {
        Self {
            prepare: prepare.into(),
            ..self
        }
    }
}

impl Bench<'_> {
    /// [`Self::time_all`] for a known number of contenders.
    pub fn time<const N: usize>(&self, contenders: [Contender; N]) -> Result<[Timed; N]> {
        let mut timed = self.time_all(&contenders)?;
        Ok(contenders.map(|_| timed.remove(0)))
    }

    pub fn time_all(&self, contenders: &[Contender]) -> Result<Vec<Timed>> {
        // The first run of each only warms the caches.
        let mut all = Vec::new();
        for contender in contenders {
            self.sample(contender)?;
            all.push(Timed {
                name: contender.name.clone(),
                samples: Vec::new(),
            });
        }

        for _ in 0..self.rounds {
            for (contender, timed) in contenders.iter().zip(&mut all) {
                timed.samples.push(self.sample(contender)?);
            }
        }
        Ok(all)
    }

    fn sample(&self, contender: &Contender) -> Result<Sample> {
        // The sync keeps one contender from paying for another's writes.
        self.output(&contender.dir, &format!("{}\nsync", contender.prepare))?;

        let mut script = self.sh(&contender.dir, &contender.script);
        let started = Instant::now();
        let ended = script.stdout(Stdio::null()).spawn()?.wait4()?;
        let wall = started.elapsed().as_secs_f64();

        let (name, status) = (&contender.name, ended.status);
        ensure!(status.success(), "{name} ended with {status}");
        Ok(Sample {
            wall,
            cpu: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
            memory_mib: ended.rusage.maxrss as f64 / MIB,
        })
    }
}
