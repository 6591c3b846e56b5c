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

/// The names of the table rows and list items whose status is `MISSING`, in order.
pub fn missing_prerequisites(text: &str) -> Vec<String> {
    let lines: Vec<&str> = markdown::lines(text).collect();
    let (mut missing, mut at, mut in_legend) = (Vec::new(), 0, false);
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

fn in_row(row: &str, status: Option<usize>) -> Option<String> {
    let cells = cells(row);
    let marked = |&column: &usize| {
        status.is_none_or(|status| status == column) && after_missing(cells[column]).is_some()
    };
    let column = (0..cells.len())
        .find(marked)
        .filter(|_| !offers_choice(row))?;
    let others = cells
        .iter()
        .enumerate()
        .filter(|&(other, _)| other != column);
    let mut names = others.map(|(_, cell)| *cell);
    if column == 0 {
        return names.next().filter(|name| is_name(name)).map(str::to_owned);
    }
    let name = names.find(|name| name.contains(char::is_alphabetic));
    Some(name.unwrap_or(cells[0]).to_owned())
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
    if let Some(rest) = after_missing(item) {
        let name = rest
            .trim_start_matches([':', ']', ')', '-', '—', '–', '|', ' '])
            .trim();
        return (!in_legend && is_name(name)).then(|| name.to_owned());
    }
    let separators = item
        .match_indices([':', '-', '—', '–', '|', '(', '[', '=', '→'])
        .take(32);
    separators.into_iter().find_map(|(at, mark)| {
        let (name, status) = (&item[..at], &item[at + mark.len()..]);
        // The hyphen of "non-missing" separates nothing.
        let rest = after_missing(status).filter(|_| mark != "-" || name.ends_with(' '))?;
        let counted = rest.starts_with(':') && !is_name(rest);
        let name = name
            .trim_end()
            .trim_end_matches("Status")
            .trim_end_matches("status");
        let name = name.trim_end_matches([':', '-', '—', '–', '|', '(', ',', ' ']);
        (!counted).then(|| if name.is_empty() { item } else { name }.to_owned())
    })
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
        three
            .iter()
            .filter(|word| is_among(word, &STATUSES))
            .count()
            == 2
            && three
                .iter()
                .any(|word| word.eq_ignore_ascii_case("missing"))
    })
}

/// Whether what follows `MISSING` names something, and is no count or definition.
fn is_name(text: &str) -> bool {
    let mut words = words(text);
    words.next().is_some_and(|first| {
        let count = first
            .parse::<u32>()
            .is_ok_and(|count| count == 0 || words.next().is_none());
        !count && !is_among(first, &NOTHING) && !is_among(first, &DEFINITION)
    })
}
