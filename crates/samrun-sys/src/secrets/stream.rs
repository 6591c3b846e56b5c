//! Masks output that comes in pieces, any of which may end in the middle of a secret.

use super::guard::Guard;
use super::{DECLARED, GUARD, announced};

/// Output that is cut where no secret can go on.
pub(crate) struct Piece {
    pub bytes: Vec<u8>,
    /// The values that it announced with `::add-mask::`, as they were written.
    pub announced: Vec<Vec<u8>>,
}

/// Holds back what may be the first half of a secret.
#[derive(Default)]
pub(crate) struct Splitter {
    held: Vec<u8>,
}

impl Splitter {
    /// What can be masked now. The guard has learnt what it announces.
    pub fn feed(&mut self, bytes: &[u8]) -> Piece {
        self.held.extend_from_slice(bytes);
        let unfinished = announced::unfinished(&self.held);
        let announced = announced::learn(&self.held[..unfinished]);

        let bytes = self.take(&GUARD.current(), unfinished);
        Piece { bytes, announced }
    }

    /// The same for [`mask_declared`](super::mask_declared), which has far less to wait for.
    pub fn feed_declared(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        self.take(&DECLARED.current(), self.held.len())
    }

    /// All that is held back, since no more will come.
    pub fn flush(&mut self) -> Piece {
        let bytes = std::mem::take(&mut self.held);
        let announced = announced::learn(&bytes);
        Piece { bytes, announced }
    }

    pub fn flush_declared(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }

    fn take(&mut self, guard: &Guard, at_most: usize) -> Vec<u8> {
        let rest = self.held.split_off(guard.settled(&self.held, at_most));
        std::mem::replace(&mut self.held, rest)
    }
}
