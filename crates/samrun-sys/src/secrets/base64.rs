//! The forms that a secret takes in base64, alone or inside a longer text such as `user:password`.

use super::variable::SHORTEST;
use base64ct::{Base64Unpadded, Base64UrlUnpadded, Encoding};

/// The lengths at which `base64` and `openssl` break their lines.
const LINE_LENGTHS: [usize; 2] = [76, 64];

/// A short value has none, since its few letters would turn up by chance.
pub fn forms(value: &[u8]) -> Vec<Vec<u8>> {
    if value.len() < SHORTEST {
        return Vec::new();
    }

    let mut forms = Vec::from(alignments::<Base64Unpadded>(value));
    let in_lines = LINE_LENGTHS.map(|length| Vec::from_iter(forms[0].chunks(length)).join(&b'\n'));

    forms.extend(alignments::<Base64UrlUnpadded>(value));
    forms.extend(in_lines);
    forms.sort();
    forms.dedup();
    forms
}

/// After none, one or two other bytes: the letters that depend on the value alone.
fn alignments<Alphabet: Encoding>(value: &[u8]) -> [Vec<u8>; 3] {
    [0, 1, 2].map(|before: usize| {
        let bytes = [&vec![0; before], value].concat();
        let letters = Alphabet::encode_string(&bytes).into_bytes();
        letters[(before * 8).div_ceil(6)..bytes.len() * 8 / 6].to_vec()
    })
}

#[cfg(test)]
mod tests {
    use super::super::guard::Guard;

    #[test]
    fn a_value_is_masked_at_each_alignment_wherever_the_output_is_cut() {
        for (value, text, masked) in [
            ("hunter2", "aHVudGVyMg==", "***g=="),
            ("hunter2", "Omh1bnRlcjI=", "Om***I="),
            ("hunter2", "dTpodW50ZXIyCg==", "dTp***Cg=="),
            ("a???b>>>c", "YT8/P2I+Pj5j YT8_P2I-Pj5j", "*** ***"),
            ("hunter2", "aHVudGVyQQ==", "aHVudGVyQQ=="),
            ("short", "c2hvcnQ=", "c2hvcnQ="),
        ] {
            let mut guard = Guard::default();
            guard.declare(None, value.as_bytes());

            let text = text.as_bytes();
            for length in 0..=text.len() {
                let (first, rest) = text.split_at(guard.settled(&text[..length], length));
                let whole = [guard.mask(first), guard.mask(rest)].concat();
                assert_eq!(String::from_utf8_lossy(&whole), masked, "at {length}");
            }
        }
    }
}
