//! Limits how many cases use the processor at once.
//!
//! A pool of threads would not do: many cases sleep for a minute, and hand their slot on meanwhile.

use std::num::NonZero;
use std::sync::mpsc::{Receiver, Sender, channel};

pub struct Slots {
    free: Receiver<()>,
    release: Sender<()>,
}

/// The right to work. Dropping it lets the next case start.
pub struct Slot(Sender<()>);

impl Slots {
    pub fn new(count: NonZero<usize>) -> Self {
        let (release, free) = channel();
        for _ in 0..count.get() {
            release.send(()).expect("the receiver is alive");
        }
        Self { free, release }
    }

    /// Waits until a slot is free.
    pub fn take(&self) -> Slot {
        self.free.recv().expect("a sender is alive");
        Slot(self.release.clone())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // This fails only when no case is left to start.
        let _ = self.0.send(());
    }
}
