//! What the fuzz tests share. They are seeded and quick; `SAMRUN_FUZZ_SECONDS` makes them go on.

use fastrand::Rng;
use std::time::{Duration, Instant};

pub fn rounds(mut round: impl FnMut(&mut Rng, u64)) {
    let seconds =
        std::env::var("SAMRUN_FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    let seeds = (0..).take_while(|&seed| seed < 300 || Instant::now() < end);
    println!(
        "{} rounds",
        seeds
            .map(|seed| round(&mut Rng::with_seed(seed), seed))
            .count()
    );
}

/// Flips, cuts and repeats some bytes.
pub fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = (start + random.usize(1..40)).min(bytes.len());
        let replacement = match random.u8(..3) {
            0 => Vec::new(),
            1 => bytes[start..end].repeat(2),
            _ => bytes[start..end]
                .iter()
                .map(|&byte| {
                    if random.u8(..8) == 0 {
                        random.u8(..)
                    } else {
                        byte
                    }
                })
                .collect(),
        };
        bytes.splice(start..end, replacement);
    }
}
