//! The token `ARTIFACT:TYPE(ID)` that heads an artifact.

use super::ArtifactKind;
use super::markdown::{self, is_among, words};

/// How many lines with text, past the frontmatter, count as the head.
const HEAD_LINES: usize = 10;
const MOST_FRONTMATTER_LINES: usize = 100;

/// The id of an artifact whose heading has none.
const WHOLE_FEATURE: &str = "feature";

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

/// How an artifact names itself, so that a stage's output can be told from an older file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: ArtifactKind,
    /// Without a leading `TASK:` or `SCOPE:`. It is the agent's text, so not fit for a path.
    pub id: String,
}

/// The artifact's own token: not one that it cites, and not an unfilled template.
pub fn token(text: &str) -> Option<Token> {
    let lines = markdown::lines(text).filter(|line| !line.is_empty());
    let head = lines.take(frontmatter_lines(text) + HEAD_LINES);
    let mut is_past_title = false;
    let mut is_under_citation = false;

    for line in head {
        let is_heading = line.starts_with('#');

        if let Some((before, kind, id)) = find(line) {
            let has_own_label = is_heading
                || (markdown::list_item(line).is_none() && words(before).next().is_some());
            if (has_own_label || !is_under_citation) && introduces_own(before, is_heading) {
                let id = filled(id)?.to_owned();
                return Some(Token { kind, id });
            }
        } else {
            // What comes under "## Inputs" or "Based on:" is cited too.
            let is_label = (is_heading && is_past_title) || markdown::plain(line).ends_with(':');
            is_under_citation = is_label && words(line).any(|word| is_among(word, &CITING));
        }

        is_past_title |= is_heading;
    }
    None
}

/// How many lines with text the frontmatter takes, with its two rules.
fn frontmatter_lines(text: &str) -> usize {
    let mut lines = markdown::lines(text).filter(|line| !line.is_empty());
    if lines.next() != Some("---") {
        return 0;
    }

    let inside = lines
        .take(MOST_FRONTMATTER_LINES)
        .position(|line| line == "---");
    inside.map_or(0, |inside| inside + 2)
}

/// The text before the line's first token, and the token's parts.
fn find(line: &str) -> Option<(&str, ArtifactKind, &str)> {
    for (at, mark) in line.match_indices("ARTIFACT:") {
        let rest = line[at + mark.len()..].trim_start();

        // What S3 writes amends the plan.
        let names = ArtifactKind::ALL.map(|kind| (kind.token_name(), kind));
        for (name, kind) in names.into_iter().chain([("CONTEXT", ArtifactKind::Plan)]) {
            let Some(rest) = rest.strip_prefix(name) else {
                continue;
            };
            if let Some(inside) = rest.strip_prefix('(') {
                let (id, _) = inside.split_once(')')?;
                return Some((&line[..at], kind, id));
            }
            if line.starts_with('#') && line[..at].trim_matches(['#', ' ']).is_empty() {
                return Some((&line[..at], kind, id_in_heading(kind, rest)?));
            }
        }
    }
    None
}

/// The id in a heading of the harness, such as `# ARTIFACT:EXECUTION — TASK-001`.
fn id_in_heading(kind: ArtifactKind, rest: &str) -> Option<&str> {
    use ArtifactKind::{Discovery, Plan, Verification};
    let is_of_feature = matches!(kind, Discovery | Plan | Verification);

    match rest.trim().strip_prefix(['—', '–', '-', ':']) {
        Some(id) if is_of_feature => Some(id),
        Some(id) => Some(id.split_whitespace().next()?.trim_end_matches(':')),
        None => (is_of_feature && rest.trim().is_empty()).then_some(WHOLE_FEATURE),
    }
}

/// Whether the text before a token presents it as the artifact's own.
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

/// The bare id, unless it is still the template's placeholder.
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
