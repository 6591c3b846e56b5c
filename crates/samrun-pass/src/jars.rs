//! Java's code comes compressed, where no search of a file's bytes finds the name of a variable.

use crate::job::variables_in_file;
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive};
use std::collections::BTreeSet;
use std::io::Read;

/// No more of one class is searched.
const LARGEST_CLASS: u64 = 16 << 20;

/// The variables of the job that its compressed classes name. What cannot be unpacked cannot be run either.
pub(crate) fn variables_in(name: &[u8], jar: &[u8]) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let Ok(jar) = ZipArchive::from_slice(jar) else {
        return found;
    };

    let mut headers = jar.entries();
    let mut class = Vec::new();
    while let Ok(Some(header)) = headers.next_entry() {
        if header.compression_method() == CompressionMethod::DEFLATE
            && header.file_path().as_ref().ends_with(b".class")
            && let Ok(entry) = jar.get_entry(header.wayfinder())
        {
            class.clear();
            let mut unpacked = DeflateDecoder::new(entry.data()).take(LARGEST_CLASS);
            if unpacked.read_to_end(&mut class).is_ok() {
                found.extend(variables_in_file(name, &class));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use flate2::write::DeflateEncoder;
    use std::io::Write;

    #[test]
    fn a_compressed_class_names_a_variable() {
        let mut bytes = Vec::new();
        let mut jar = rawzip::ZipArchiveWriter::new(&mut bytes);
        for (name, text) in [
            ("A.class", "\0\x0fGITHUB_HEAD_REF\x01"),
            ("README", "GITHUB_SHA "),
        ] {
            let file = jar
                .new_file(name)
                .compression_method(CompressionMethod::DEFLATE);
            let (mut entry, config) = file.start().unwrap();
            let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Default::default()));
            writer.write_all(text.repeat(50).as_bytes()).unwrap();

            let (encoder, descriptor) = writer.finish().unwrap();
            encoder.finish().unwrap();
            entry.finish(descriptor).unwrap();
        }
        jar.finish().unwrap();

        assert_eq!(
            Vec::from_iter(variables_in(b"/lib/a.jar", &bytes)),
            ["GITHUB_HEAD_REF"]
        );
    }
}
