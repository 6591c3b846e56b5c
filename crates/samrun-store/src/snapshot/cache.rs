//! What one snapshot leaves for the next. The stat data is in the trees themselves, so this is only
//! their roots and the last verdict on large paths. Losing it costs time and nothing else.

use crate::disk::{as_bytes, create_private_folder, locked, names_in, remove_file};
use crate::needs::Needs;
use crate::objects::Objects;
use crate::{Id, Place, crash};
use samrun_core::Result;
use serde::{Deserialize, Serialize};
use std::fs::{self, OpenOptions};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const HEADER: &[u8] = b"samrun cache 2\n";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Cache {
    /// The node and the stamp of each area's top folder.
    pub roots: [([u8; 32], Option<u64>); 3],
    /// The list of linked objects, the stamp of git's own, and that of the folder of links.
    pub links: Option<([u8; 32], u64, i64)>,
    pub verdict: Option<Verdict>,
    /// How many files the work tree had.
    pub files: u64,
    /// The stamps of the packs. If one has gone or changed, the trees may have holes.
    pub packs: Vec<u64>,
}

/// Which paths were found to be ignored and large, and on what grounds.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Verdict {
    pub paths: Vec<Vec<u8>>,
    /// Those that are large by themselves, and not only together with their neighbours.
    pub large_alone: Vec<Vec<u8>>,
    /// A stamp of the index, git's settings and ours.
    pub rules: u64,
    pub landmarks: u64,
}

/// The caches of a store: one file for each work tree, and the one that this process made last.
pub(crate) struct Caches {
    folder: PathBuf,
    last: Mutex<Option<(PathBuf, Cache)>>,
}

/// Caches whose trees are being kept, each with its file.
pub(crate) struct Pinned(Vec<(PathBuf, Cache)>);

fn decode(bytes: &[u8]) -> Option<Cache> {
    let body = bytes.strip_prefix(HEADER)?;
    let (cache, rest) = postcard::take_from_bytes(body).ok()?;
    let checksum = Id::of(&body[..body.len() - rest.len()]);
    rest.starts_with(&checksum.0).then_some(cache)
}

impl Cache {
    fn follow(&self, needs: &mut Needs) -> Result<()> {
        for (root, _) in self.roots {
            needs.folder(Id(root))?;
        }
        match self.links {
            Some((list, ..)) => needs.link_list(Id(list)),
            None => Ok(()),
        }
    }

    fn has_its_packs(&self, objects: &Objects) -> Result<bool> {
        let present = objects.pack_stamps()?;
        Ok(self.packs.iter().all(|pack| present.contains(pack)))
    }
}

impl Caches {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            last: Mutex::default(),
        }
    }

    fn file(&self, place: &Place) -> PathBuf {
        self.folder
            .join(format!("{:.16}", Id::of(as_bytes(&place.top))))
    }

    /// The work tree's cache, or an empty one.
    pub(super) fn get(&self, place: &Place, objects: &Objects) -> Result<Cache> {
        self.drop_if_damaged(objects);
        let file = self.file(place);
        if let Some((last, cache)) = &*locked(&self.last)
            && *last == file
            && cache.has_its_packs(objects)?
        {
            return Ok(cache.clone());
        }

        // Another process, such as a hook in a pipeline's task, may have merged the packs since.
        match fs::read(&file).ok().and_then(|bytes| decode(&bytes)) {
            Some(cache) if cache.has_its_packs(objects)? => Ok(cache),
            _ => Ok(Cache::default()),
        }
    }

    pub(super) fn set(&self, place: &Place, cache: Cache) {
        *locked(&self.last) = Some((self.file(place), cache));
    }

    /// Makes all stored objects last, and then the cache that refers to them. Returns their size.
    pub fn flush_with(&self, objects: &Objects) -> Result<u64> {
        let last = locked(&self.last).take();
        let added = objects.flush()?;

        let last = match last {
            Some((file, cache)) if cache.has_its_packs(objects)? => Some((file, cache)),
            _ => None,
        };
        // The snapshot is saved whether or not this tidying succeeds.
        let _ = objects.merge_small_packs();

        if let Some((file, mut cache)) = last {
            cache.packs = objects.pack_stamps()?;
            let _ = self.write(&file, &cache);
            *locked(&self.last) = Some((file, cache));
        }
        self.drop_if_damaged(objects);
        Ok(added)
    }

    /// Written in place and never synced: the checksum tells a torn one.
    fn write(&self, file: &Path, cache: &Cache) -> Option<()> {
        let body = postcard::to_stdvec(cache).ok()?;
        let bytes = [HEADER, &body, &Id::of(&body).0].concat();

        create_private_folder(&self.folder).ok()?;
        crash::point();
        let mut options = OpenOptions::new();
        let file = options
            .write(true)
            .create(true)
            .mode(0o600)
            .open(file)
            .ok()?;
        file.write_all_at(&bytes, 0).ok()
    }

    /// Adds what the caches refer to, and returns those that are whole. The others are removed.
    pub fn pin(&self, objects: &Objects, needs: &mut Needs) -> Result<Pinned> {
        let mut pinned = Vec::new();
        for name in names_in(&self.folder)? {
            let file = self.folder.join(name);
            let cache = fs::read(&file).ok().and_then(|bytes| decode(&bytes));
            match cache {
                Some(cache) if cache.has_its_packs(objects)? && cache.follow(needs).is_ok() => {
                    pinned.push((file, cache));
                }
                _ => remove_file(&file)?,
            }
        }
        Ok(Pinned(pinned))
    }

    /// Lets pinned caches outlive a change of the packs, and of the folder of links from the first
    /// stamp to the second.
    pub fn renew(&self, pinned: Pinned, objects: &Objects, links: [i64; 2]) -> Result<()> {
        for (file, mut cache) in pinned.0 {
            cache.packs = objects.pack_stamps()?;
            if let Some((_, _, folder)) = &mut cache.links
                && *folder == links[0]
            {
                *folder = links[1];
            }
            // One that is not written is known by its packs to be out of date.
            let _ = self.write(&file, &cache);
        }
        Ok(())
    }

    /// After damage, the next snapshot reads every file again, and so stores anew what was lost.
    pub fn drop_if_damaged(&self, objects: &Objects) {
        if objects.take_found_damage() {
            // In a store that cannot be written, no snapshot can be saved either.
            let _ = self.clear();
        }
    }

    pub fn clear(&self) -> Result<()> {
        *locked(&self.last) = None;
        let names = names_in(&self.folder)?;
        names
            .iter()
            .try_for_each(|name| remove_file(&self.folder.join(name)))
    }
}
