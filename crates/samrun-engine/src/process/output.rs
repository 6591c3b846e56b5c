//! Carries a running command's output from its pipe to the log.

use super::Log;
use samrun_core::Result;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

const BUFFER: usize = 64 << 10;
/// More reads than a full pipe needs, and few enough that an endless writer cannot hold samrun.
const READS_TO_DRAIN: usize = 32;

pub(super) struct Output<'a, 'b> {
    /// `None` once every writer has closed the pipe.
    reader: Option<Receiver>,
    log: &'a mut Log<'b>,
    buffer: Vec<u8>,
    /// An error waits here, since the command must be ended before it is reported.
    logged: Result<()>,
}

impl<'a, 'b> Output<'a, 'b> {
    pub fn new(reader: Receiver, log: &'a mut Log<'b>) -> Self {
        Self {
            reader: Some(reader),
            log,
            buffer: Vec::with_capacity(BUFFER),
            logged: Ok(()),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.reader.is_none()
    }

    pub fn has_failed(&self) -> bool {
        self.logged.is_err()
    }

    /// Moves some output to the log; with none left to come, waits for ever.
    pub async fn pump(&mut self) {
        let Some(reader) = &mut self.reader else {
            return std::future::pending().await;
        };
        self.buffer.clear();
        let read = reader.read_buf(&mut self.buffer).await;
        self.keep(read.unwrap_or(0));
    }

    /// Takes what is in the pipe now, without waiting.
    pub fn drain(&mut self) {
        for _ in 0..READS_TO_DRAIN {
            let Some(reader) = &self.reader else { return };
            self.buffer.clear();
            match rustix::io::read(reader, rustix::buffer::spare_capacity(&mut self.buffer)) {
                Ok(read) => self.keep(read),
                Err(_) => return,
            }
        }
    }

    /// Where the output ends in the log.
    pub fn end(self) -> Result<u64> {
        self.logged?;
        self.log.end()
    }

    fn keep(&mut self, read: usize) {
        if read == 0 {
            self.reader = None;
        } else if self.logged.is_ok() {
            self.logged = self.log.write(&self.buffer[..read]);
        }
    }
}
