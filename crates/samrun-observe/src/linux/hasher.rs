//! Hashes files while the command runs, so that it seldom has to wait.

use crate::{WantsHash, hash_file};
use samrun_sys::stat::Facts;
use std::path::Path;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};

/// To wake the thread costs about as much as to hash a small file.
const FILES_IN_A_BATCH: usize = 64;
const LARGE_FILE: u64 = 1 << 20;

/// A hash that is worked out once, by the first thread that asks.
pub struct LazyHash {
    path: Arc<Path>,
    facts: Facts,
    is_wanted: Arc<WantsHash>,
    hash: OnceLock<Option<blake3::Hash>>,
}

impl LazyHash {
    pub fn get(&self) -> Option<blake3::Hash> {
        *self.hash.get_or_init(|| {
            let is_wanted = (self.is_wanted)(&self.path, &self.facts);
            is_wanted.then(|| hash_file(&self.path, &self.facts))?
        })
    }
}

pub struct Hasher {
    is_wanted: Arc<WantsHash>,
    batch: Vec<Arc<LazyHash>>,
    thread: Sender<Vec<Arc<LazyHash>>>,
}

impl Hasher {
    pub fn new(is_wanted: WantsHash) -> Self {
        let (thread, batches) = channel::<Vec<Arc<LazyHash>>>();
        // Without the thread, each file is hashed when its hash is needed.
        let _ = std::thread::Builder::new().spawn(move || {
            for file in batches.into_iter().flatten() {
                file.get();
            }
        });
        Self {
            is_wanted: Arc::new(is_wanted),
            batch: Vec::new(),
            thread,
        }
    }

    pub fn begin(&mut self, path: &Arc<Path>, facts: Facts) -> Arc<LazyHash> {
        let hash = Arc::new(LazyHash {
            path: path.clone(),
            facts,
            is_wanted: self.is_wanted.clone(),
            hash: OnceLock::new(),
        });

        self.batch.push(hash.clone());
        if self.batch.len() >= FILES_IN_A_BATCH || facts.size >= LARGE_FILE {
            let _ = self.thread.send(std::mem::take(&mut self.batch));
        }
        hash
    }
}
