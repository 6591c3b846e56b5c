//! Reads many blobs through one git, and never holds a large one in memory.

use crate::git::joined;
use crate::index::is_blob;
use crate::repo::{Repo, as_path};
use samrun_core::text::MIB;
use samrun_core::{Error, Result};
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout};

/// A blob of up to this size is read whole, so that the same git can answer for the next.
const SMALL: u64 = MIB;

/// Make git stream a packed blob, and map little of the pack at a time.
const FLAT_MEMORY: [&str; 6] = [
    "-c",
    "core.bigFileThreshold=1m",
    "-c",
    "core.packedGitWindowSize=8m",
    "-c",
    "core.packedGitLimit=16m",
];

pub struct Blobs<'a> {
    repo: &'a Repo,
    idle: Option<Batch>,
}

/// A running `git cat-file --batch`, which reads as the blob that it was last asked for.
struct Batch {
    git: Child,
    answers: BufReader<ChildStdout>,
    unread: u64,
}

impl<'a> Blobs<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, idle: None }
    }

    pub fn open(&mut self, id: &str) -> io::Result<Box<dyn Read>> {
        let mut batch = match self.idle.take() {
            Some(batch) => batch,
            None => Batch::start(self.repo).map_err(io::Error::other)?,
        };
        batch.ask(id)?;
        if batch.unread > SMALL {
            return Ok(Box::new(batch));
        }

        let mut bytes = Vec::new();
        batch.read_to_end(&mut bytes)?;
        batch.answers.skip_until(b'\n')?;
        self.idle = Some(batch);
        Ok(Box::new(Cursor::new(bytes)))
    }

    /// The same, from the work tree's file if that is the blob, as it is for most commits.
    pub fn open_at(&mut self, id: &str, path: &Path) -> io::Result<Box<dyn Read>> {
        let file = self.repo.top.join(path);
        let facts = file.symlink_metadata();
        if facts.is_ok_and(|facts| facts.is_file() && facts.len() <= SMALL)
            && let Ok(bytes) = std::fs::read(&file)
            && is_blob(id, bytes.len() as u64, |hasher| {
                hasher.write_all(&bytes).is_ok()
            })
        {
            return Ok(Box::new(Cursor::new(bytes)));
        }
        self.open(id)
    }

    /// The blob that `git add` would make of each of these files that a filter rewrites.
    pub fn filtered(&self, paths: &[&Path]) -> Result<HashMap<PathBuf, String>> {
        let input = joined(paths.iter().map(|path| path.as_os_str().as_bytes()));
        let check = [
            "check-attr",
            "-z",
            "--stdin",
            "filter",
            "working-tree-encoding",
        ];
        let answers = self.repo.call(&check).input(input).run()?;
        let answers: Vec<_> = answers.split(|&byte| byte == 0).collect();

        let mut blobs = HashMap::new();
        for [path, _, value] in answers.as_chunks().0 {
            if !matches!(*value, b"unspecified" | b"unset") {
                let hash = self.repo.call(&["hash-object", "-w", "--"]);
                blobs.insert(as_path(path).to_owned(), hash.arg(as_path(path)).text()?);
            }
        }
        Ok(blobs)
    }
}

impl Batch {
    fn start(repo: &Repo) -> Result<Self> {
        let args = [&FLAT_MEMORY[..], &["cat-file", "--batch=%(objectsize)"]].concat();
        let mut git = repo.call(&args).converse()?;
        let answers = git.stdout.take();
        let answers = answers.ok_or_else(|| Error::system("git cat-file has no output"))?;
        Ok(Self {
            git,
            answers: BufReader::new(answers),
            unread: 0,
        })
    }

    fn ask(&mut self, id: &str) -> io::Result<()> {
        let questions = self.git.stdin.as_mut().ok_or(ErrorKind::BrokenPipe)?;
        questions.write_all(format!("{id}\n").as_bytes())?;

        let mut size = String::new();
        self.answers.read_line(&mut size)?;
        let unreadable = |_| io::Error::other(format!("git cannot read the object {id}"));
        self.unread = size.trim_end().parse().map_err(unreadable)?;
        Ok(())
    }
}

impl Read for Batch {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread == 0 || buffer.is_empty() {
            return Ok(0);
        }

        let count = self.answers.by_ref().take(self.unread).read(buffer)?;
        if count == 0 {
            return Err(io::Error::other("git stopped in the middle of the object"));
        }
        self.unread -= count as u64;
        Ok(count)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // It only reads, so it has nothing to finish.
        let _ = self.git.kill();
        let _ = self.git.wait();
    }
}
