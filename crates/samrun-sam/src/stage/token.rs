//! The token `ARTIFACT:TYPE(ID)` that heads an artifact.

use super::ArtifactKind;
use super::markdown::{self, is_among, words};

/// How many lines with text, past the frontmatter, count as the head.
const HEAD_LINES: usize = 10;
const MOST_FRONTMATTER_LINES: usize = 100;

/// A token that comes after one of these words is another artifact's.
const CITING: [&str; 31] = [
    "after",
    "against",
    "based",
    "depends",
    "dependencies",
    "follows",
    "for",
    "from",
    "implements",
    "input",
    "inputs",
    "next",
    "of",
    "on",
    "parent",
    "predecessor",
    "predecessors",
    "previous",
    "reference",
    "references",
    "related",
    "requires",
    "reviewed",
    "reviews",
    "see",
    "source",
    "sources",
    "successor",
    "successors",
    "supersedes",
    "upstream",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: ArtifactKind,
    /// Without a leading `TASK:` or `SCOPE:`. It is the agent's text, so not fit for a path.
    pub id: String,
}

/// The artifact's own token: not one that it cites, and not an unfilled template.
pub fn token(text: &str) -> Option<Token> {
    let lines = || markdown::lines(text).filter(|line| !line.is_empty());
    let frontmatter = match lines().next() {
        Some("---") => lines()
            .skip(1)
            .take(MOST_FRONTMATTER_LINES)
            .position(|line| line == "---"),
        _ => None,
    };
    let head = lines().take(frontmatter.map_or(0, |length| length + 2) + HEAD_LINES);
    let (mut titled, mut citing) = (false, false);
    for line in head {
        let heading = line.starts_with('#');
        if let Some((before, kind, id)) = find(line) {
            let fresh =
                heading || (markdown::list_item(line).is_none() && words(before).next().is_some());
            if (fresh || !citing) && introduces_own(before, heading) {
                return filled(id).map(|id| Token {
                    kind,
                    id: id.to_owned(),
                });
            }
        } else {
            // What comes under "## Inputs" or "Based on:" is cited too.
            let label = (heading && titled) || markdown::plain(line).ends_with(':');
            citing = label && words(line).any(|word| is_among(word, &CITING));
        }
        titled |= heading;
    }
    None
}

/// The text before the line's first token, and the token's parts.
fn find(line: &str) -> Option<(&str, ArtifactKind, &str)> {
    line.match_indices("ARTIFACT:")
        .find_map(|(at, mark)| {
            let rest = line[at + mark.len()..].trim_start();
            ArtifactKind::ALL.into_iter().find_map(|kind| {
                let inside = rest.strip_prefix(kind.token_name())?.strip_prefix('(')?;
                Some((&line[..at], kind, inside))
            })
        })
        .and_then(|(before, kind, inside)| Some((before, kind, inside.split_once(')')?.0)))
}

fn introduces_own(before: &str, heading: bool) -> bool {
    let cites = |word| is_among(word, &CITING);
    let Some(last) = words(before).next_back() else {
        return true;
    };
    if heading {
        return !cites(last);
    }
    let labelled = before
        .rsplit(char::is_alphanumeric)
        .next()
        .is_some_and(|gap| gap.contains([':', '|', '=']));
    labelled && !words(before).any(cites)
}

fn filled(id: &str) -> Option<&str> {
    let id = id.trim();
    let id = ["TASK:", "SCOPE:"]
        .iter()
        .find_map(|kind| id.strip_prefix(kind))
        .unwrap_or(id)
        .trim();
    let placeholder = id.contains(['{', '}', '<', '>', '…']) || id.contains("...");
    (!id.is_empty() && !placeholder && !["ID", "SCOPE_OR_ID"].contains(&id)).then_some(id)
}
