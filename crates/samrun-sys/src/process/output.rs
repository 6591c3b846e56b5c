//! Carries a running command's output from its pipes to the log, and on to the console.

use super::Log;
use super::console::Sink;
use crate::secrets::{self, Splitter};
use samrun_core::Result;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

const BUFFER: usize = 64 << 10;
/// More reads than a full pipe needs, and few enough that an endless writer cannot hold samrun.
const READS_TO_DRAIN: usize = 32;

/// One pipe of a command's.
#[derive(Default)]
pub(super) struct Stream {
    /// `None` once every writer has closed the pipe.
    reader: Option<Receiver>,
    sink: Option<Sink>,
    buffer: Vec<u8>,
    /// The log cannot hold back half a secret for two streams at once.
    for_log: Splitter,
    for_sink: Splitter,
}

impl Stream {
    pub fn new(reader: Receiver, sink: Option<Sink>) -> Self {
        Self {
            reader: Some(reader),
            sink,
            buffer: Vec::with_capacity(BUFFER),
            ..Self::default()
        }
    }

    /// Fills the buffer, or leaves it empty at the end; after that, waits for ever.
    async fn read(&mut self) {
        let Some(reader) = &mut self.reader else {
            return std::future::pending().await;
        };
        self.buffer.clear();
        let _ = reader.read_buf(&mut self.buffer).await;
    }

    /// The same without waiting. False if there was nothing to take.
    fn try_read(&mut self) -> bool {
        let Some(reader) = &self.reader else {
            return false;
        };
        self.buffer.clear();
        rustix::io::read(reader, rustix::buffer::spare_capacity(&mut self.buffer)).is_ok()
    }

    fn pass_on(&mut self, log: &mut Log) -> Result<()> {
        if let Some(sink) = &self.sink {
            let settled = self.for_sink.feed_declared(&self.buffer);
            sink(&secrets::mask_declared(&settled));
        }
        log.append(&self.for_log.feed(&self.buffer))
    }

    /// Passes on what is held back.
    fn flush(&mut self, log: &mut Log) -> Result<()> {
        if let Some(sink) = &self.sink {
            sink(&secrets::mask_declared(&self.for_sink.flush_declared()));
        }
        log.append(&self.for_log.flush())
    }
}

pub(super) struct Output<'a, 'b> {
    /// The second is closed from the start, unless standard error has a pipe of its own.
    streams: [Stream; 2],
    log: &'a mut Log<'b>,
    /// An error waits here, since the command must be ended before it is reported.
    logged: Result<()>,
}

impl<'a, 'b> Output<'a, 'b> {
    pub fn new(streams: [Stream; 2], log: &'a mut Log<'b>) -> Self {
        Self {
            streams,
            log,
            logged: Ok(()),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.streams.iter().all(|stream| stream.reader.is_none())
    }

    pub fn has_failed(&self) -> bool {
        self.logged.is_err()
    }

    /// Moves some output to the log; with none left to come, waits for ever.
    pub async fn pump(&mut self) {
        let [first, second] = &mut self.streams;
        let index = tokio::select! {
            () = first.read() => 0,
            () = second.read() => 1,
        };
        self.keep(index);
    }

    /// Takes what is in the pipes now, without waiting.
    pub fn drain(&mut self) {
        for index in 0..self.streams.len() {
            for _ in 0..READS_TO_DRAIN {
                if !self.streams[index].try_read() {
                    break;
                }
                self.keep(index);
            }
        }
    }

    /// Where the output ends in the log.
    pub fn end(mut self) -> Result<u64> {
        self.logged?;
        for stream in &mut self.streams {
            stream.flush(self.log)?;
        }
        self.log.end()
    }

    fn keep(&mut self, index: usize) {
        let stream = &mut self.streams[index];
        if stream.buffer.is_empty() {
            stream.reader = None;
        } else if self.logged.is_ok() {
            self.logged = stream.pass_on(self.log);
        }
    }
}
