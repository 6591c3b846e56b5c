use crate::utf16;
use pulldown_cmark::{Event, Parser, Tag};
use samrun_sam::record::{Record, appendix_for, now};

pub fn sample() -> Record {
    Record {
        timestamp: "2030-01-31T12:00:00Z".into(),
        tier: "T-2".into(),
        phase: "execution".into(),
        task: Some("write-notes".into()),
        artifacts: vec!["notes.md".into(), "pkg/__init__.py".into()],
        reason: "coding_cli.timeout after 3 attempts".into(),
        action: "restored the state from before the phase".into(),
    }
}

/// Whatever the text, the record renders as the same Markdown elements.
pub fn assert_stays_text(text: &str) {
    let text = || text.to_owned();
    let record = Record {
        phase: text(),
        task: Some(text()),
        artifacts: vec![text()],
        reason: text(),
        ..sample()
    };
    let structure = |record: &Record| {
        let rendered = record.render();
        let markup = Parser::new(&rendered)
            .filter(|event| !matches!(event, Event::Text(_) | Event::Code(_)));
        (rendered.lines().count(), markup.count())
    };
    assert_eq!(
        structure(&record),
        structure(&sample()),
        "{}",
        record.render()
    );
}

/// Whatever came before, the record's heading is a heading.
pub fn assert_visible_after(existing: &str) {
    let added = String::from_utf8_lossy(&appendix_for(existing.as_bytes(), &sample())).into_owned();
    let whole = format!("{existing}{added}")
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let headings = Parser::new(&whole)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })));
    let last = headings.last().map(|(_, range)| whole[range].trim());
    assert_eq!(last, Some("## Failure record"), "{whole:?}");
}

#[test]
fn the_format_is_the_stored_one() {
    assert_eq!(sample().render(), include_str!("samples/record-1.md"));
    assert_eq!(now().len(), sample().timestamp.len());
}

#[test]
fn users_text_stays_text() {
    for text in [
        "a\n## Forged\n- Tier: T-1",
        "<!-- open",
        "`` a `",
        "[a](b) *c*",
        "__init__",
        "a\\",
        "",
    ] {
        assert_stays_text(text);
    }
}

#[test]
fn a_long_list_of_artifacts_is_cut() {
    let artifacts = (1..=205).map(|number| format!("f{number}")).collect();
    assert!(
        Record {
            artifacts,
            ..sample()
        }
        .render()
        .contains("`f200` and 5 more\n")
    );
}

#[test]
fn the_appendix_fits_what_is_there() {
    let record = sample().render();
    for (existing, glue) in [
        ("", ""),
        ("# State", "\n\n"),
        ("# State\n", "\n"),
        ("# State\n\n", ""),
        ("````sh\n```\n", "````\n\n"),
        ("- ```\n  a\n  ```\n", "\n"),
        ("<!-- note", "\n-->\n\n"),
    ] {
        assert_eq!(
            appendix_for(existing.as_bytes(), &sample()),
            format!("{glue}{record}").as_bytes()
        );
        assert_visible_after(existing);
    }
    let windows = format!("\n{record}").replace('\n', "\r\n");
    assert_eq!(appendix_for(b"caf\xE9\r\n", &sample()), windows.as_bytes());
    for pair in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(
            appendix_for(&utf16("\u{FEFF}# State\r\n", pair), &sample()),
            utf16(&windows, pair)
        );
    }
}
