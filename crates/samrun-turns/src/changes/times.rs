//! Which files last changed during a run, for places that no point holds.

use crate::timeline::Run;
use samrun_sys::stat::Facts;

/// What is to be told of each file, in the order of their last changes.
pub struct ChangeTimes<T>(Vec<(u64, T)>);

impl<T> ChangeTimes<T> {
    pub fn of(files: impl Iterator<Item = (Facts, T)>) -> Self {
        let in_microseconds = |(facts, file): (Facts, T)| ((facts.changed / 1000) as u64, file);
        let mut files = Vec::from_iter(files.map(in_microseconds));
        files.sort_unstable_by_key(|(time, _)| *time);
        Self(files)
    }

    pub fn during(&self, run: &Run) -> impl Iterator<Item = &T> {
        let before = |limit| self.0.partition_point(|(time, _)| *time < limit);
        let files = &self.0[before(run.times.start)..before(run.times.end)];
        files.iter().map(|(_, file)| file)
    }
}
