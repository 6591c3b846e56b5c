//! Another process's way of writing a file while samrun goes back.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

/// One is tracked and one is ignored. No ingredient names them.
pub const FILES: [&str; 2] = ["journal", "journal.log"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// As `>>` does.
    Appends,
    /// As an editor does, by renaming a new file over the old.
    Replaces,
    /// As a server does with its log. Only Linux can tell that a file is open.
    HoldsOpen,
}

pub const STYLES: &[Style] = if cfg!(target_os = "linux") {
    &[
        Style::Appends,
        Style::Appends,
        Style::Replaces,
        Style::HoldsOpen,
    ]
} else {
    &[Style::Replaces]
};

pub struct Writer {
    stop: Arc<AtomicBool>,
    thread: JoinHandle<Vec<String>>,
}

fn open(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

fn replace(path: &Path, draft: &Path, line: &str) -> io::Result<()> {
    let old = fs::read(path).unwrap_or_default();
    fs::write(draft, [&old, line.as_bytes()].concat())?;
    fs::rename(draft, path)
}

impl Writer {
    /// Has written its first line by the time that this returns.
    pub fn start(style: Style, path: PathBuf, draft: PathBuf) -> Self {
        let mut held = (style == Style::HoldsOpen).then(|| open(&path).unwrap());
        let mut write_line = move |number: usize| {
            let line = format!("written {number}\n");
            let written = match &mut held {
                Some(file) => file.write_all(line.as_bytes()),
                None if style == Style::Replaces => replace(&path, &draft, &line),
                None => open(&path).and_then(|mut file| file.write_all(line.as_bytes())),
            };
            written.unwrap();
            line
        };

        let mut lines = vec![write_line(0)];
        let stop = Arc::new(AtomicBool::new(false));
        let is_stopped = stop.clone();
        let thread = std::thread::spawn(move || {
            while !is_stopped.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_millis(1));
                lines.push(write_line(lines.len()));
            }
            lines
        });
        Self { stop, thread }
    }

    /// Every line that reached the disk.
    pub fn stop(self) -> Vec<String> {
        self.stop.store(true, Ordering::Relaxed);
        self.thread.join().unwrap()
    }
}
