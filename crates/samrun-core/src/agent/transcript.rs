//! Turns an agent's structured output into lines for a person. The log keeps the events as they came.

use super::Preset;
use super::event::{self, Fields, Kind};
use crate::text::{MIB, printable};
use serde::Deserialize;

/// A longer line is taken to be no event, so that memory stays flat.
const LONGEST_EVENT: usize = 16 * MIB as usize;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ShownEvent {
    event: Kind,
    text: Fields,
}

/// Takes output in pieces. What is no event passes through as it is.
pub struct Transcript {
    shown: &'static [ShownEvent],
    /// The beginning of a line that may be an event.
    held: Vec<u8>,
    in_plain_line: bool,
}

impl Transcript {
    pub fn of(preset: &'static Preset) -> Self {
        Self {
            shown: &preset.transcript,
            held: Vec::new(),
            in_plain_line: false,
        }
    }

    /// What can be shown now that these bytes have come.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut shown = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let starts_event = !self.in_plain_line && piece.starts_with(b"{");
            self.in_plain_line = !piece.ends_with(b"\n");

            if self.shown.is_empty() || (self.held.is_empty() && !starts_event) {
                shown.extend_from_slice(piece);
                continue;
            }
            self.held.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.held.len() > LONGEST_EVENT {
                shown.extend(self.flush());
            }
        }
        shown
    }

    /// What is left to show at the end of the output.
    pub fn flush(&mut self) -> Vec<u8> {
        let line = std::mem::take(&mut self.held);
        let Some(event) = event::parse(&line) else {
            return line;
        };

        let kinds = self.shown.iter().filter(|kind| kind.event.fits(&event));
        let texts: Vec<_> = kinds.flat_map(|kind| kind.text.of(&event)).collect();
        if texts.is_empty() {
            return Vec::new();
        }
        format!("{}\n", printable(texts.join(" ").trim_end())).into_bytes()
    }
}
