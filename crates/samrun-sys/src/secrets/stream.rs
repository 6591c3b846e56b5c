//! Masks output that comes in pieces, any of which may end in the middle of a secret.

use super::{DECLARED, GUARD, OF_FILES, announced};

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

        // A cut that suits one guard may lie within a secret of the other.
        let (guard, of_files) = (GUARD.current(), OF_FILES.current());
        let mut cut = guard.settled(&self.held, unfinished);
        loop {
            let earlier = of_files.settled(&self.held, cut);
            if earlier == cut {
                break;
            }
            cut = guard.settled(&self.held, earlier);
        }

        let bytes = self.take(cut);
        Piece { bytes, announced }
    }

    /// The same for [`mask_declared`](super::mask_declared), which has far less to wait for.
    pub fn feed_declared(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        self.take(DECLARED.current().settled(&self.held, self.held.len()))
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

    fn take(&mut self, length: usize) -> Vec<u8> {
        let rest = self.held.split_off(length);
        std::mem::replace(&mut self.held, rest)
    }
}
