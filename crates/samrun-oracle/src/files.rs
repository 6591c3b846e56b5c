//! What a file is and holds, as read from the disk.

use sha1::Sha1;
use sha1::digest::DynDigest;
use sha2::Sha256;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

/// The hash by which a repository names its objects.
#[derive(Clone, Copy)]
pub(super) enum ObjectFormat {
    Sha1,
    Sha256,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    File,
    Folder,
    Link,
    /// The `.git` of a repository inside the work tree.
    Repository,
    Special,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::File => "file",
            Self::Folder => "folder",
            Self::Link => "link",
            Self::Repository => "repository",
            Self::Special => "special file",
        })
    }
}

/// Some bytes, known by their hashes.
#[derive(Clone)]
pub(super) struct Content {
    /// The same whatever becomes of the repository and its object format.
    pub hash: blake3::Hash,
    /// The id that git would give these very bytes, which finds them under a ref.
    pub id: String,
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

impl Content {
    /// A commit, or another object that is known only by its id.
    pub fn object(id: &str) -> Self {
        Self {
            hash: blake3::hash(format!("object {id}").as_bytes()),
            id: id.to_owned(),
        }
    }

    fn blob(size: u64, bytes: impl Read, format: ObjectFormat) -> io::Result<Self> {
        let mut ours = blake3::Hasher::new();
        let mut gits: Box<dyn DynDigest> = match format {
            ObjectFormat::Sha1 => Box::new(Sha1::default()),
            ObjectFormat::Sha256 => Box::new(Sha256::default()),
        };
        gits.update(format!("blob {size}\0").as_bytes());

        let mut reader = BufReader::new(bytes);
        while let chunk @ [_, ..] = reader.fill_buf()? {
            ours.update(chunk);
            gits.update(chunk);
            let length = chunk.len();
            reader.consume(length);
        }

        let id = gits.finalize();
        Ok(Self {
            hash: ours.finalize(),
            id: id.iter().map(|byte| format!("{byte:02x}")).collect(),
        })
    }
}

/// One entry of a folder.
#[derive(Clone, PartialEq)]
pub(super) struct Item {
    pub kind: Kind,
    /// `None` for what has none, or cannot be read.
    pub content: Option<Content>,
    pub mode: u32,
}

impl Item {
    pub fn read(entry: &walkdir::DirEntry, format: ObjectFormat) -> io::Result<Self> {
        let facts = entry.metadata()?;
        let mut item = Self {
            kind: Kind::Special,
            content: None,
            mode: facts.permissions().mode() & 0o7777,
        };

        if facts.is_dir() {
            item.kind = Kind::Folder;
        } else if facts.is_file() {
            item.kind = Kind::File;
            item.content = File::open(entry.path())
                .and_then(|file| Content::blob(facts.len(), file, format))
                .ok();
        } else if facts.is_symlink() {
            let target = fs::read_link(entry.path())?.into_os_string();
            let target = target.as_bytes();
            item.kind = Kind::Link;
            item.content = Some(Content::blob(target.len() as u64, target, format)?);
            item.mode = 0;
        }
        Ok(item)
    }
}
