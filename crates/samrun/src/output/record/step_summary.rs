//! The file whose Markdown GitHub Actions shows on the page of a job.

use super::Recorded;
use crate::output::guard;
use samrun_core::Result;
use std::fs::File;
use std::io::Write;

#[derive(Default)]
pub struct StepSummary {
    last: String,
}

impl StepSummary {
    /// The command and other steps write there too. A run that is ended again appends only if its
    /// verdict has changed.
    pub fn append<E: Recorded>(&mut self, events: &[E]) {
        let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") else {
            return;
        };
        let masked: Result<Vec<E>> = events.iter().map(guard::masked).collect();
        let text = masked.map_or_else(|_| String::new(), |events| E::step_summary(&events));
        if text.is_empty() || text == self.last {
            return;
        }

        // A container may have the variable and not the file, which is no reason to fail the job.
        let file = File::options().append(true).create(true).open(path);
        if let Err(cause) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
            tracing::debug!("cannot write the step summary: {cause}");
        }
        self.last = text;
    }
}
