//! Heading anchors, as GitHub makes them.

use std::collections::HashMap;

/// Each slug given out, with the last suffix tried on it.
#[derive(Default)]
pub(super) struct Slugs(HashMap<String, usize>);

impl Slugs {
    pub fn next(&mut self, title: &str) -> String {
        let kept = |c: &char| c.is_alphanumeric() || matches!(c, '-' | '_' | '\u{300}'..='\u{36f}');
        let base: String = title
            .to_lowercase()
            .replace(' ', "-")
            .chars()
            .filter(kept)
            .collect();
        let mut slug = base.clone();
        while self.0.contains_key(&slug) {
            let repeats = self.0.entry(base.clone()).or_default();
            *repeats += 1;
            slug = format!("{base}-{repeats}");
        }
        self.0.insert(slug.clone(), 0);
        slug
    }
}
