//! How one object is laid out in a pack: a byte for its encoding, then its bytes in that encoding.

use crate::Id;

const PLAIN: u8 = 0;
/// The length (4 bytes), then an LZ4 block.
const LZ4: u8 = 1;
/// The id (32 bytes) and length (8) of a content that lists the chunks' ids, then a hash of those
/// two and the whole's id.
const CHUNKS: u8 = 2;

/// No object is longer, so a damaged length cannot claim much memory.
const LONGEST: usize = 1 << 20;

/// What an id stands for.
pub(super) enum Object {
    Bytes(Vec<u8>),
    Chunks { list: Id, list_size: u64 },
}

pub(super) fn encode_bytes(bytes: &[u8]) -> Vec<u8> {
    const HEAD: usize = 5;
    let mut stored = vec![LZ4; HEAD + lz4_flex::block::get_maximum_output_size(bytes.len())];
    stored[1..HEAD].copy_from_slice(&(bytes.len() as u32).to_le_bytes());

    match lz4_flex::compress_into(bytes, &mut stored[HEAD..]) {
        Ok(len) if HEAD + len <= bytes.len() => stored.truncate(HEAD + len),
        _ => {
            stored.clear();
            stored.push(PLAIN);
            stored.extend_from_slice(bytes);
        }
    }
    stored
}

pub(super) fn encode_chunks(id: Id, list: Id, list_size: u64) -> Vec<u8> {
    let mut stored = vec![CHUNKS];
    stored.extend(list.0);
    stored.extend(list_size.to_le_bytes());
    stored.extend(*blake3::keyed_hash(&id.0, &stored[1..]).as_bytes());
    stored
}

/// The object, or `None` if these are not sound bytes for that id.
pub(super) fn decode(id: Id, stored: &[u8]) -> Option<Object> {
    let (&encoding, body) = stored.split_first()?;
    let bytes = match encoding {
        PLAIN => body.to_vec(),
        LZ4 => {
            let (len, block) = body.split_first_chunk()?;
            let len = u32::from_le_bytes(*len) as usize;
            lz4_flex::decompress(block, len.min(LONGEST)).ok()?
        }
        CHUNKS => {
            let list = Id(*body.first_chunk()?);
            let list_size = u64::from_le_bytes(*body[32..].first_chunk()?);
            let is_sound = stored == encode_chunks(id, list, list_size);
            return is_sound.then_some(Object::Chunks { list, list_size });
        }
        _ => return None,
    };
    (Id::of(&bytes) == id).then_some(Object::Bytes(bytes))
}
