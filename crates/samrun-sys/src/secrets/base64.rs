//! The forms that a secret takes in base64, alone or inside a longer text such as `user:password`.

use super::variable::SHORTEST;

const LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
/// The lengths at which `base64` and `openssl` break their lines.
const LINE_LENGTHS: [usize; 2] = [76, 64];

/// A short value has none, since its few letters would turn up by chance.
pub fn forms(value: &[u8]) -> Vec<Vec<u8>> {
    if value.len() < SHORTEST {
        return Vec::new();
    }

    // After one or two other bytes, the value's first bits share a letter with them.
    let mut forms = Vec::from([0, 4, 2].map(|shared_bits| own_letters(value, shared_bits)));
    let for_urls: Vec<_> = forms.iter().map(|form| url_safe(form)).collect();
    let in_lines = LINE_LENGTHS.map(|length| Vec::from_iter(forms[0].chunks(length)).join(&b'\n'));

    forms.extend(for_urls);
    forms.extend(in_lines);
    forms.sort();
    forms.dedup();
    forms
}

/// The letters that depend on the value alone, whatever comes before and after it.
fn own_letters(value: &[u8], first_bit: usize) -> Vec<u8> {
    let bit = |at: usize| usize::from((value[at / 8] >> (7 - at % 8)) & 1);
    let letter = |start: usize| LETTERS[(start..start + 6).fold(0, |sum, at| sum * 2 + bit(at))];
    let starts = (first_bit..=value.len() * 8 - 6).step_by(6);
    starts.map(letter).collect()
}

fn url_safe(letters: &[u8]) -> Vec<u8> {
    let safe = letters.iter().map(|&letter| match letter {
        b'+' => b'-',
        b'/' => b'_',
        other => other,
    });
    safe.collect()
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
