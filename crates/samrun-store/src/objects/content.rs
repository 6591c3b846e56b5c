//! Contents of any length. Long ones are cut where their own bytes say, so an edit or an append
//! changes only the chunks that it touches, and memory stays flat.

use super::Objects;
use super::encoding::{self, Object};
use crate::Id;
use fastcdc::v2020::FastCDC;
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::io::{self, Read, Write};
use std::ops::ControlFlow;

const KIB: usize = 1024;
/// Small chunks suit git's index, in which a commit changes a few scattered places.
const SHORTEST_CHUNK: usize = 4 * KIB;
const AVERAGE_CHUNK: usize = 16 * KIB;
/// Up to this length a content is one object, so a chunk is never itself in chunks.
const LONGEST_CHUNK: usize = 64 * KIB;
/// How much is cut at a time.
const WINDOW: usize = 1024 * KIB;

impl Objects {
    /// Stores bytes as one object, however many they are.
    pub fn put_whole(&self, bytes: &[u8]) -> Result<Id> {
        let id = Id::of(bytes);
        if !bytes.is_empty() {
            self.add(id, || encoding::encode_bytes(bytes))?;
        }
        Ok(id)
    }

    pub fn put(&self, bytes: &[u8]) -> Result<Id> {
        if bytes.len() <= LONGEST_CHUNK {
            return self.put_whole(bytes);
        }
        let put = self.put_stream(bytes, bytes.len() as u64)?;
        Ok(put.cannot("write to", &self.folder)?.0)
    }

    /// Stores the first `size` bytes of `source`, or all if it has fewer, and returns their id and
    /// length. The inner error is the source's; the outer one is the store's.
    pub fn put_stream(&self, source: impl Read, size: u64) -> Result<io::Result<(Id, u64)>> {
        let mut source = source.take(size);
        let mut window = Vec::with_capacity(size.min(WINDOW as u64) as usize);
        let mut whole = blake3::Hasher::new();
        let mut list = Vec::new();

        loop {
            let bytes_left = WINDOW - window.len();
            let is_last = match source
                .by_ref()
                .take(bytes_left as u64)
                .read_to_end(&mut window)
            {
                Ok(read) => read < bytes_left,
                Err(cause) => return Ok(Err(cause)),
            };
            if is_last && list.is_empty() && window.len() <= LONGEST_CHUNK {
                return Ok(Ok((self.put_whole(&window)?, window.len() as u64)));
            }

            let mut cut = 0;
            for chunk in FastCDC::new(&window, SHORTEST_CHUNK, AVERAGE_CHUNK, LONGEST_CHUNK) {
                // A cut near the window's end could depend on where the window ends.
                if !is_last && chunk.offset + LONGEST_CHUNK > window.len() {
                    break;
                }
                cut = chunk.offset + chunk.length;
                list.extend(self.put_whole(&window[chunk.offset..cut])?.0);
            }
            whole.update(&window[..cut]);
            window.drain(..cut);

            if is_last {
                break;
            }
        }

        // The list is a content like any other, so a long one is in chunks too.
        let id = Id::from(whole.finalize());
        let list_id = self.put(&list)?;
        self.add(id, || {
            encoding::encode_chunks(id, list_id, list.len() as u64)
        })?;
        Ok(Ok((id, whole.count())))
    }

    fn read_list(&self, list: Id) -> Result<Vec<Id>> {
        let ids = self.read(list)?;
        Ok(ids.as_chunks().0.iter().copied().map(Id).collect())
    }

    /// Hands the content to `visit` piece by piece, each of them checked.
    fn visit(
        &self,
        id: Id,
        visit: &mut dyn FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        if id == Id::of(b"") {
            return Ok(ControlFlow::Continue(()));
        }
        match self.get(id)? {
            Object::Bytes(bytes) => Ok(visit(&bytes)),
            Object::Chunks { list, .. } => {
                for chunk in self.read_list(list)? {
                    if self.visit(chunk, visit)?.is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
                Ok(ControlFlow::Continue(()))
            }
        }
    }

    /// The inner error is the writer's; the outer one is the store's.
    pub fn copy(&self, id: Id, to: &mut dyn Write) -> Result<io::Result<()>> {
        let mut written = Ok(());
        let _ = self.visit(id, &mut |piece| {
            written = to.write_all(piece);
            match written {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            }
        })?;
        Ok(written)
    }

    pub fn read_prefix(&self, id: Id, limit: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let _ = self.visit(id, &mut |piece| {
            bytes.extend_from_slice(piece);
            if bytes.len() < limit {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })?;
        bytes.truncate(limit);
        Ok(bytes)
    }

    pub fn read(&self, id: Id) -> Result<Vec<u8>> {
        self.read_prefix(id, usize::MAX)
    }

    /// Reads the whole content, only to see that it is sound.
    pub fn verify(&self, id: Id) -> Result<()> {
        self.visit(id, &mut |_| ControlFlow::Continue(())).map(drop)
    }

    /// The objects that hold a content of this size, itself included.
    pub fn parts(&self, id: Id, size: u64) -> Result<Vec<Id>> {
        if id == Id::of(b"") {
            return Ok(Vec::new());
        }
        let mut parts = vec![id];
        if size > LONGEST_CHUNK as u64
            && let Object::Chunks { list, list_size } = self.get(id)?
        {
            parts.extend(self.parts(list, list_size)?);
            parts.extend(self.read_list(list)?);
        }
        Ok(parts)
    }
}
