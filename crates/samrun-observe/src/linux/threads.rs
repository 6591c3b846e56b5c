//! Remembers each thread's program and current folder, which are slow to ask for at every call.

use super::paths::Id;
use super::process::Thread;
use crate::Program;
use rustix::process::Pid;
use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

/// How long a thread's id is trusted not to have passed to another.
const ID_LIFETIME: Duration = Duration::from_millis(500);

struct Known {
    program: usize,
    since: Instant,
}

#[derive(Default)]
pub struct Threads {
    pub programs: Vec<Program>,
    /// Each program's place in `programs`.
    places: HashMap<Program, usize>,
    known: HashMap<Pid, Known>,
    folders: HashMap<Pid, Id>,
    /// Threads whose `chdir` may not have happened yet. It also moves the other threads of a process.
    moving: Vec<Pid>,
}

impl Threads {
    /// Notes that the thread has made a call, so its last one is over. Returns its program.
    pub fn note_call(&mut self, thread: Pid) -> usize {
        self.moving.retain(|moving| *moving != thread);
        if let Some(known) = self.known.get(&thread)
            && known.since.elapsed() < ID_LIFETIME
        {
            return known.program;
        }

        let place = self.places.entry(Thread(thread).program());
        let program = *place.or_insert_with_key(|program| {
            self.programs.push(program.clone());
            self.programs.len() - 1
        });
        let since = Instant::now();
        self.known.insert(thread, Known { program, since });
        self.folders.remove(&thread);
        program
    }

    pub fn note_exec(&mut self, thread: Pid) {
        self.known.remove(&thread);
    }

    pub fn note_chdir(&mut self, thread: Pid) {
        self.folders.clear();
        self.moving.push(thread);
    }

    pub fn folder_of(&self, thread: Pid) -> Option<Id> {
        self.folders.get(&thread).copied()
    }

    /// Whether a folder that is read from now on stays right until the next `chdir`.
    pub fn are_settled(&mut self) -> bool {
        self.moving.retain(|id| Thread(*id).folder().exists());
        self.moving.is_empty()
    }

    pub fn remember_folder(&mut self, thread: Pid, folder: Id) {
        self.folders.insert(thread, folder);
    }

    /// The names of those that are still running.
    pub fn names(&self) -> String {
        let threads = self.known.keys().map(|id| Thread(*id));
        let alive = threads.filter_map(|thread| thread.name().filter(|_| thread.may_be_watched()));
        let names: BTreeSet<_> = alive.collect();
        if names.is_empty() {
            return "a process".to_owned();
        }
        Vec::from_iter(names).join(", ")
    }
}
