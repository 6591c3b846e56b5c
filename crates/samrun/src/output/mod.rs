//! Everything that samrun prints.

mod annotations;
pub mod check;
pub mod failure;
mod human;
mod last_run;
mod named;
mod progress;
mod reporter;

pub use annotations::Annotations;
pub use human::seconds;
pub use last_run::LastRun;
pub use named::{holds_other_work, void_named, write_named};
pub use reporter::Reporter;

use console::style;
use samrun_core::event::Event;
use samrun_core::text::printable;
use samrun_core::{Error, ErrorKind, Result};
use samrun_sys::process::signals;
use serde::Serialize;
use std::io::{BufWriter, Stdout, Write};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

const SIGPIPE: i32 = 13;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Human,
    Json,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Color {
    #[default]
    Auto,
    Always,
    Never,
}

/// Standard output and standard error, in the format that the user chose.
pub struct Output {
    pub format: Format,
    stdout: Mutex<BufWriter<Stdout>>,
    /// Why standard output could not be written.
    lost: OnceLock<Error>,
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Where standard error is closed there is nobody left to tell.
pub fn to_stderr(bytes: &[u8]) {
    let _ = std::io::stderr().write_all(bytes);
}

/// Stops the work in order, and gives the error to end with. With nobody reading, that is a quiet one.
pub fn lose_stdout(cause: &std::io::Error) -> Error {
    signals::raise(SIGPIPE);
    match cause.kind() {
        std::io::ErrorKind::BrokenPipe => Error::interrupted(SIGPIPE),
        _ => Error::system(format!("cannot write to standard output: {cause}")),
    }
}

impl Output {
    pub fn new(format: Format, color: Color) -> Self {
        let no_color = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        if color != Color::Auto || no_color {
            console::set_colors_enabled(color == Color::Always);
            console::set_colors_enabled_stderr(color == Color::Always);
        }
        Self {
            format,
            stdout: Mutex::new(BufWriter::with_capacity(64 << 10, std::io::stdout())),
            lost: OnceLock::new(),
        }
    }

    fn check(&self, written: std::io::Result<()>) {
        if let Err(cause) = written {
            self.lost.get_or_init(|| lose_stdout(&cause));
        }
    }

    /// A line in either format.
    pub fn raw(&self, line: &str) {
        self.check(writeln!(locked(&self.stdout), "{line}"));
    }

    /// A line for people, which may hold any text.
    pub fn say(&self, line: impl AsRef<str>) {
        if self.format == Format::Human {
            self.raw(&printable(line.as_ref()));
        }
    }

    /// A line for programs.
    pub fn json(&self, value: &impl Serialize) {
        if self.format == Format::Json {
            self.raw(&serde_json::to_string(value).expect("output has text keys"));
        }
    }

    /// An object with `event` as its first key, and then the value's own.
    pub fn event(&self, event: &str, value: &impl Serialize) {
        #[derive(Serialize)]
        struct Tagged<'a, T> {
            event: &'a str,
            #[serde(flatten)]
            value: &'a T,
        }
        self.json(&Tagged { event, value });
    }

    pub fn flush(&self) {
        self.check(locked(&self.stdout).flush());
    }

    pub fn finish(&self) -> Result<()> {
        self.flush();
        self.lost.get().cloned().map_or(Ok(()), Err)
    }

    pub fn warn(&self, message: impl Into<String>) {
        let message = message.into();
        self.flush();

        let label = style("warning:").yellow().bold().for_stderr();
        to_stderr(format!("{label} {}\n", printable(&message)).as_bytes());
        self.json(&Event::Warning { message });
    }

    /// For verbs whose only events are warnings.
    pub fn warnings(&self) -> impl Fn(Event) + Sync {
        |event| {
            if let Event::Warning { message } = event {
                self.warn(message);
            }
        }
    }

    pub fn error(&self, error: &Error) {
        let (label, hint) = match error.kind {
            ErrorKind::Interrupted(SIGPIPE) => return,
            ErrorKind::Interrupted(_) => (
                "samrun:",
                Some(
                    "no command is left running, and finished work is kept; run it again to go on",
                ),
            ),
            ErrorKind::Refused => ("refused:", error.hint.as_deref()),
            ErrorKind::Input | ErrorKind::System => ("error:", error.hint.as_deref()),
        };

        let label = style(label).red().bold().for_stderr();
        let mut text = format!("{label} {}\n", printable(&error.to_string()));
        if let Some(hint) = hint {
            text += &format!(
                "{} {}\n",
                style("hint:").cyan().for_stderr(),
                printable(hint)
            );
        }
        to_stderr(text.as_bytes());
    }
}
