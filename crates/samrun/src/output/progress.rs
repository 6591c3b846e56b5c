//! The progress bar. There is none without a terminal, where plain lines serve.

use super::{Format, Output, guard};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::io::IsTerminal;
use std::time::Duration;

/// At most one bar at a time, which leaves the screen when it is dropped.
pub struct Progress {
    is_watched: bool,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new(out: &Output) -> Self {
        Self {
            is_watched: out.format == Format::Human && std::io::stderr().is_terminal(),
            bar: None,
        }
    }

    pub fn start(&mut self, total: usize) {
        let template = "[{elapsed_precise}] [{bar:24}] {pos}/{len} {wide_msg}";
        self.show(Some(total as u64), template);
    }

    /// Counts work of an unknown total, as "3 mutants tried".
    pub fn count(&mut self, what: &str) {
        if self.bar.is_none() {
            self.show(None, &format!("[{{elapsed_precise}}] {{pos}} {what}"));
        }
        self.advance();
    }

    fn show(&mut self, total: Option<u64>, template: &str) {
        if !self.is_watched {
            return;
        }
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::stderr());
        bar.set_style(style.progress_chars("=> "));
        bar.enable_steady_tick(Duration::from_millis(200));
        self.bar = Some(bar);
    }

    /// For work whose total is only an estimate.
    pub fn set_total(&self, total: usize) {
        if let Some(bar) = &self.bar {
            bar.set_length(total as u64);
        }
    }

    pub fn advance(&self) {
        if let Some(bar) = &self.bar {
            bar.inc(1);
        }
    }

    pub fn set_message(&self, message: impl FnOnce() -> String) {
        if let Some(bar) = &self.bar {
            bar.set_message(samrun_core::text::one_line(&guard::text(&message())));
        }
    }

    /// Prints with the bar out of the way.
    pub fn suspend(&self, print: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
