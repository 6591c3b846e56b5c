//! The prerequisites that an RT-ICA assessment marks `MISSING`.

use super::markdown::{self, cells, from_first_word, is_among, plain, words};

const STATUSES: [&str; 2] = ["available", "derivable"];
const NOTHING: [&str; 6] = ["none", "nothing", "no", "nil", "zero", "n"];
/// In a header or an introduction, these announce what the statuses mean.
const LEGEND: [&str; 5] = ["legend", "meaning", "meanings", "definition", "definitions"];
/// How an explanation of the status starts, as opposed to a prerequisite's name.
const DEFINITION: [&str; 10] = [
    "cannot", "can", "must", "not", "means", "blocks", "block", "neither", "requires", "needs",
];

/// Whether it has a table of prerequisites, or a list that gives each a status.
pub fn lists_prerequisites(text: &str) -> bool {
    let lines: Vec<&str> = markdown::lines(text).collect();
    let is_status = |word| is_among(word, &STATUSES) || word == "MISSING";

    lines.iter().enumerate().any(|(at, line)| {
        let is_entry = line.starts_with('|') || markdown::list_item(line).is_some();
        let heads_table = line.to_lowercase().contains("prerequisite")
            && markdown::table_rows(&lines[at..])
                .is_some_and(|rows| !rows.is_empty() && !rows.iter().any(|row| offers_choice(row)));
        heads_table || (is_entry && words(line).any(is_status) && !offers_choice(line))
    })
}

/// The names of the table rows and list items whose status is `MISSING`, in order.
pub fn missing_prerequisites(text: &str) -> Vec<String> {
    let lines: Vec<&str> = markdown::lines(text).collect();
    let mut missing = Vec::new();
    let mut in_legend = false;
    let mut at = 0;

    while let Some(&line) = lines.get(at) {
        if let Some(rows) = markdown::table_rows(&lines[at..]) {
            missing.extend(in_table(&plain(line), rows));
            at += 1 + rows.len();
        } else if line.starts_with('|') {
            missing.extend(in_row(&plain(line), None));
        } else if let Some(item) = markdown::list_item(line) {
            missing.extend(in_item(&plain(item), in_legend));
        } else if !line.is_empty() {
            in_legend = words(line).any(|word| is_among(word, &LEGEND));
            let line = plain(line);
            if line.starts_with("MISSING:") {
                missing.extend(in_item(&line, false));
            }
        }
        at += 1;
    }
    missing
}

fn in_table(header: &str, rows: &[&str]) -> Vec<String> {
    let headers = cells(header);
    let status = headers
        .iter()
        .position(|cell| words(cell).any(|word| is_among(word, &["status"])));
    if status == Some(0) && words(header).any(|word| is_among(word, &LEGEND)) {
        return Vec::new();
    }

    rows.iter()
        .filter_map(|row| in_row(&plain(row), status))
        .collect()
}

/// The name in a row that is marked missing. `status` is the column for that mark, if one is known.
fn in_row(row: &str, status: Option<usize>) -> Option<String> {
    if offers_choice(row) {
        return None;
    }

    let mut cells = cells(row);
    let marked = (0..cells.len()).find(|&column| {
        status.is_none_or(|status| status == column) && after_missing(cells[column]).is_some()
    })?;
    cells.remove(marked);
    let first = *cells.first()?;

    // A row that starts with the status may also be a count or a legend.
    if marked == 0 {
        return is_name(first).then(|| first.to_owned());
    }

    let name = cells
        .into_iter()
        .find(|name| name.contains(char::is_alphabetic));
    Some(name.unwrap_or(first).to_owned())
}

fn in_item(item: &str, in_legend: bool) -> Option<String> {
    let item = ["[ ]", "[x]"]
        .iter()
        .find_map(|tick| item.strip_prefix(tick))
        .unwrap_or(item)
        .trim();
    if offers_choice(item) {
        return None;
    }

    match after_missing(item) {
        Some(_) if in_legend => None,
        Some(rest) => name_after_status(rest),
        None => name_before_status(item),
    }
}

/// As in "MISSING: an API key".
fn name_after_status(rest: &str) -> Option<String> {
    let name = rest
        .trim_start_matches([':', ']', ')', '-', '—', '–', '|', ' '])
        .trim();
    is_name(name).then(|| name.to_owned())
}

/// As in "An API key: MISSING".
fn name_before_status(item: &str) -> Option<String> {
    let separators = item.match_indices([':', '-', '—', '–', '|', '(', '[', '=', '→']);

    for (at, separator) in separators.take(32) {
        let name = &item[..at];
        // The hyphen of "non-missing" separates nothing.
        if separator == "-" && !name.ends_with(' ') {
            continue;
        }
        let Some(rest) = after_missing(&item[at + separator.len()..]) else {
            continue;
        };
        let is_count = rest.starts_with(':') && !is_name(rest);
        if is_count {
            continue;
        }

        let name = name
            .trim_end()
            .trim_end_matches("Status")
            .trim_end_matches("status")
            .trim_end_matches([':', '-', '—', '–', '|', '(', ',', ' ']);
        return Some(if name.is_empty() { item } else { name }.to_owned());
    }
    None
}

/// What follows the status, if the text starts with it. In "missing file" the word is prose.
fn after_missing(text: &str) -> Option<&str> {
    let (word, rest) = from_first_word(text).split_at_checked("missing".len())?;
    let prose = rest.starts_with(char::is_alphanumeric)
        || (word != "MISSING" && rest.trim_start().starts_with(char::is_alphanumeric));
    (word.eq_ignore_ascii_case("missing") && !prose).then_some(rest)
}

/// Whether `MISSING` is one of the statuses on offer, as in the unfilled template.
fn offers_choice(text: &str) -> bool {
    let words: Vec<&str> = words(text).filter(|word| *word != "or").collect();
    words.windows(3).any(|three| {
        let other_statuses = three.iter().filter(|word| is_among(word, &STATUSES));
        other_statuses.count() == 2 && three.iter().any(|word| is_among(word, &["missing"]))
    })
}

/// Whether what follows `MISSING` names something, and is no count or definition.
fn is_name(text: &str) -> bool {
    let mut words = words(text);
    let Some(first) = words.next() else {
        return false;
    };

    let is_count = first
        .parse::<u32>()
        .is_ok_and(|count| count == 0 || words.next().is_none());
    !is_count && !is_among(first, &NOTHING) && !is_among(first, &DEFINITION)
}
