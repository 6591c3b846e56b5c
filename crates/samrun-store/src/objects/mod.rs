//! Bytes by their hash. Whatever is read is checked, and nothing counts as already stored until its
//! copy has been read back, so storing the same bytes again fixes a damaged copy.

mod content;
mod draft;
mod encoding;
mod pack;
mod repack;

use crate::Id;
use crate::disk::{Facts, locked, names_in};
use draft::Draft;
use encoding::Object;
use pack::Pack;
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// The packs of one folder, and the draft of the next.
pub(crate) struct Objects {
    folder: PathBuf,
    durable: bool,
    listing: Mutex<Option<Arc<Listing>>>,
    draft: Draft,
    /// The folder, locked as shared, which keeps another process from collecting garbage.
    in_use: Mutex<Option<File>>,
    found_damage: AtomicBool,
}

/// The packs as they were at one moment.
#[derive(Default)]
struct Listing {
    /// Newest first, since that is where most look-ups end.
    packs: Vec<Arc<Pack>>,
    /// The packs that cannot be opened, with the cause.
    broken: Vec<(PathBuf, io::Error)>,
}

impl Objects {
    pub fn new(folder: PathBuf, durable: bool) -> Self {
        Self {
            draft: Draft::new(&folder, durable),
            folder,
            durable,
            listing: Mutex::default(),
            in_use: Mutex::default(),
            found_damage: AtomicBool::new(false),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn listing(&self) -> Result<Arc<Listing>> {
        let known = locked(&self.listing).clone();
        known.map_or_else(|| self.relist(), Ok)
    }

    fn mark_in_use(&self) -> Result<()> {
        let mut in_use = locked(&self.in_use);
        if in_use.is_none()
            && let Ok(folder) = File::open(&self.folder)
        {
            folder.lock_shared().cannot("lock", &self.folder)?;
            *in_use = Some(folder);
        }
        Ok(())
    }

    fn relist(&self) -> Result<Arc<Listing>> {
        self.mark_in_use()?;
        let mut known = locked(&self.listing);
        let earlier = known.take().unwrap_or_default();

        let listing = loop {
            if let Some(listing) = self.list_packs(&earlier)? {
                break Arc::new(listing);
            }
        };
        *known = Some(listing.clone());
        Ok(listing)
    }

    /// `None` if a pack went meanwhile, as its objects may now be in one that was not listed.
    fn list_packs(&self, earlier: &Listing) -> Result<Option<Listing>> {
        let mut listing = Listing::default();
        for name in names_in(&self.folder)? {
            if !name.as_encoded_bytes().ends_with(pack::SUFFIX.as_bytes()) {
                continue;
            }
            let path = self.folder.join(name);
            let facts = match Facts::of_path(&path) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
                facts => facts.cannot("read", &path)?,
            };

            let unchanged = earlier.packs.iter().find(|pack| pack.facts == facts);
            match unchanged.map_or_else(|| Pack::open(&path).map(Arc::new), |pack| Ok(pack.clone()))
            {
                Ok(pack) => listing.packs.push(pack),
                Err(cause) if cause.kind() == ErrorKind::NotFound && facts.is_file() => {
                    return Ok(None);
                }
                Err(cause) => listing.broken.push((path, cause)),
            }
        }
        listing
            .packs
            .sort_by_key(|pack| std::cmp::Reverse(pack.facts.modified));
        Ok(Some(listing))
    }

    /// Looks at the folder again, in case a pack has gone or changed.
    pub fn refresh(&self) -> Result<()> {
        self.relist().map(drop)
    }

    /// A stamp for each pack.
    pub fn pack_stamps(&self) -> Result<Vec<u64>> {
        let listing = self.listing()?;
        Ok(listing
            .packs
            .iter()
            .map(|pack| crate::disk::short_stamp(&pack.facts))
            .collect())
    }

    fn note_damage(&self) {
        if !self.found_damage.swap(true, Ordering::Relaxed) {
            // Whoever met the damage reports it, with or without this file.
            let _ = File::create(self.damage_marker());
        }
    }

    /// It is there from when damage is met until a check of every byte finds none.
    pub fn damage_marker(&self) -> PathBuf {
        self.folder.with_file_name("damaged")
    }

    /// Whether some object was missing or damaged since this was last asked.
    pub fn take_found_damage(&self) -> bool {
        self.found_damage.swap(false, Ordering::Relaxed)
    }

    /// The first sound copy in these packs, or else the faults that were met.
    fn search(listing: &Listing, id: Id) -> Result<Object, Vec<String>> {
        let mut faults = Vec::new();
        for pack in &listing.packs {
            let stored = match pack.find(id) {
                Ok(None) => continue,
                Ok(Some(span)) => pack.read(span),
                Err(cause) => Err(cause),
            };
            match stored.map(|stored| encoding::decode(id, &stored)) {
                Ok(Some(object)) => return Ok(object),
                Ok(None) => faults.push(format!("{}: it is damaged", pack.path.display())),
                Err(cause) => faults.push(format!("{}: {cause}", pack.path.display())),
            }
        }
        Err(faults)
    }

    fn get(&self, id: Id) -> Result<Object> {
        let drafted = self.draft.read(id)?;
        if let Some(object) = drafted.and_then(|stored| encoding::decode(id, &stored)) {
            return Ok(object);
        }
        if let Ok(object) = Self::search(&*self.listing()?, id) {
            return Ok(object);
        }

        // Another process may have written it since the folder was listed.
        let listing = self.relist()?;
        Self::search(&listing, id).map_err(|faults| self.lacks(&listing, faults))
    }

    /// The error for an object of which there is no sound copy. It names the file that is to blame.
    fn lacks(&self, listing: &Listing, mut faults: Vec<String>) -> Error {
        self.note_damage();
        if faults.is_empty() {
            let broken = listing.broken.iter();
            faults.extend(broken.map(|(path, cause)| format!("{}: {cause}", path.display())));
        }

        if faults.is_empty() {
            let folder = self.folder.display();
            return Error::system(format!("a pack in {folder} is missing or damaged"));
        }
        Error::system(format!("cannot read {}", faults.join("; ")))
    }

    /// Fails unless some pack lists the object. It is not read.
    pub fn check_listed(&self, id: Id) -> Result<()> {
        let listing = self.listing()?;
        let lists = |pack: &Arc<Pack>| matches!(pack.find(id), Ok(Some(_)));
        if listing.packs.iter().any(lists) {
            return Ok(());
        }
        self.get(id).map(drop)
    }

    /// The space that an object takes in its pack; none if no pack lists it.
    pub fn stored_size(&self, id: Id) -> Result<u64> {
        let listing = self.listing()?;
        let span = listing.packs.iter().find_map(|pack| pack.find(id).ok()?);
        Ok(span.map_or(0, |span| span.size_in_pack()))
    }

    /// Stores an object, unless there is a sound copy already.
    fn add(&self, id: Id, encode: impl FnOnce() -> Vec<u8>) -> Result<()> {
        match Self::search(&*self.listing()?, id) {
            Ok(_) => return Ok(()),
            Err(faults) if faults.is_empty() => {}
            Err(_) => self.note_damage(),
        }
        if self.draft.contains(id) {
            return Ok(());
        }
        self.draft.add(id, &encode())
    }

    /// Makes all that was stored so far last, and returns how many bytes that took.
    pub fn flush(&self) -> Result<u64> {
        let Some(path) = self.draft.seal()? else {
            return Ok(0);
        };
        let size = Facts::of_path(&path).map_or(0, |facts| facts.size);

        self.relist()?;
        Ok(size)
    }
}
