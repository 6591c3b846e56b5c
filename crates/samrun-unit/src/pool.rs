//! The threads that run units, each in a slot of its own.

use crate::load::Toolchain;
use crate::workspace::{Area, Slot};
use samrun_core::Result;
use samrun_sys::process::signals;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub struct WorkerPool {
    pub area: Area,
}

impl WorkerPool {
    pub fn new(toolchains: &[Arc<Toolchain>], work_dir: Option<&Path>) -> Result<Self> {
        let area = Area::new(work_dir)?;
        for toolchain in toolchains {
            area.install(&toolchain.programs)?;
        }
        Ok(Self { area })
    }

    /// Gives each item to `work` on one of `jobs` threads, or one for each core if that is 0. No item
    /// starts after a signal, or after `work` has failed or answered false.
    pub fn for_each<T: Sync>(
        &self,
        items: &[T],
        jobs: usize,
        work: impl Fn(&Slot, &T) -> Result<bool> + Sync,
    ) -> Result<()> {
        let jobs = match jobs {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            jobs => jobs,
        };
        let next = AtomicUsize::new(0);
        let stop = AtomicBool::new(false);

        let worker = || -> Result<()> {
            let mut slot = self.area.slot()?;
            while !stop.load(Ordering::Relaxed) {
                let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) else {
                    break;
                };
                let go_on = signals::check().and_then(|()| work(&slot, item));
                stop.fetch_or(!matches!(go_on, Ok(true)), Ordering::Relaxed);
                go_on?;
                slot.vacate();
            }
            Ok(())
        };

        std::thread::scope(|scope| {
            // If the system has no more threads to give, fewer do the work.
            let others: Vec<_> = (1..jobs.min(items.len()))
                .map_while(|_| std::thread::Builder::new().spawn_scoped(scope, worker).ok())
                .collect();

            let mut result = worker();
            for other in others {
                let joined = other.join();
                result =
                    result.and(joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            result
        })
    }
}
