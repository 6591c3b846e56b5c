//! The tests inside a unit, in each kind of report, and the history of flakiness.

use roxmltree::Document;
use samrun_core::event::*;
use samrun_report::{html, junit, step_summary};

fn row(name: &str, status: TestStatus) -> TestRow {
    TestRow {
        suite: "a.test.js".into(),
        name: name.into(),
        status,
        failures: u32::from(status <= TestStatus::Flaky),
        ..TestRow::default()
    }
}

fn unit(name: &str, status: Status, tests: Vec<TestRow>) -> UnitReport {
    let failure = Failure {
        message: "1 test failed".into(),
        ..Failure::default()
    };
    UnitReport {
        name: name.into(),
        status,
        failure: (status == Status::Failed).then_some(failure),
        tests,
        ..UnitReport::default()
    }
}

fn run(units: Vec<UnitReport>) -> Vec<Event> {
    let mut summary = Summary::default();
    units.iter().for_each(|unit| summary.count(unit.status));
    let units = units.into_iter().map(|unit| Event::Unit(Box::new(unit)));
    units.chain([Event::Summary(summary)]).collect()
}

fn mixed() -> Vec<Event> {
    let tests = vec![
        row("adds", TestStatus::Passed),
        row("``</b>|[x](y)\n# h", TestStatus::Failed),
        TestRow {
            passes_alone: true,
            ..row("fetches", TestStatus::Flaky)
        },
        row("parses", TestStatus::Resumed),
    ];
    let lint = UnitReport {
        saved_ms: 61_000,
        ..unit("lint", Status::Resumed, Vec::new())
    };
    run(vec![unit("npm test", Status::Failed, tests), lint])
}

#[test]
fn junit_has_a_case_for_each_test_and_shows_flakiness_without_its_own_element() {
    let xml = junit(&mixed());
    let document = Document::parse(&xml).unwrap();
    let mut suites = document.descendants();
    let suite =
        suites.find(|it| it.has_tag_name("testsuite") && it.attribute("name") == Some("npm test"));

    let cases = suite.unwrap().children().filter(|node| node.is_element());
    let cases: Vec<_> = cases
        .map(|case| {
            let children = case.children().filter(|node| node.is_element());
            let tags: Vec<_> = children.map(|node| node.tag_name().name()).collect();
            format!("{} {tags:?}", case.attribute("classname").unwrap())
        })
        .collect();
    let expected = [
        "a.test.js []",
        r#"a.test.js ["failure"]"#,
        r#"a.test.js (flaky) ["flakyFailure", "system-out"]"#,
        r#"a.test.js ["skipped"]"#,
    ];
    assert_eq!(cases, expected);
}

#[test]
fn the_page_has_a_row_for_each_test() {
    let page = html(&mixed(), &|_| None);
    for text in [
        "adds",
        "fetches",
        "parses",
        "passes alone, fails in company",
        "&lt;/",
    ] {
        assert!(page.contains(text), "{text}");
    }
}

#[test]
fn the_step_summary_says_what_failed_was_flaky_and_was_resumed() {
    let expected = r"
### samrun: 1 unit failed

**Failed**

- `npm test`: `1 test failed`
  - ``` a.test.js: ``</b>|[x](y)\n# h ```

**Flaky**

- `npm test`
  - `a.test.js: fetches` passes alone, fails in company: it may depend on the order

**Resumed**

- `lint`
- 1 test of `npm test`

Time saved: 1 min 1 s

";
    assert_eq!(step_summary(&mixed()), expected);
    let plain_pass = run(vec![unit("lint", Status::Passed, Vec::new())]);
    assert_eq!(step_summary(&plain_pass), "");
}

#[test]
fn the_step_summary_of_ten_thousand_failures_is_short() {
    let tests = (0..10_000).map(|number| row(&format!("t{number}"), TestStatus::Failed));
    let summary = step_summary(&run(vec![unit("test", Status::Failed, tests.collect())]));
    assert!(summary.len() < 1000 && summary.contains("and 9980 more"));
}

#[test]
fn the_history_is_bounded_and_ranks_by_frequency() {
    let flaky = |name: &str| unit("test", Status::Flaky, vec![row(name, TestStatus::Flaky)]);
    let mut history = FlakyHistory::default();
    history.add(&flaky("forgotten"), 1, "then");
    for number in 0..600 {
        history.add(&flaky(["often", "often", "rarely"][number % 3]), 10, "now");
    }

    let ranked = history.ranked();
    let ranks = ranked
        .iter()
        .map(|it| (it.test.as_deref(), it.times, it.cost_ms));
    let expected = [
        (None, 500, 5000),
        (Some("a.test.js: often"), 333, 3330),
        (Some("a.test.js: rarely"), 167, 1670),
    ];
    assert_eq!(ranks.collect::<Vec<_>>(), expected);

    let mut events = run(Vec::new());
    events.push(Event::Flaky(history));
    let page = html(&events, &|_| None);
    assert!(page.contains("Flaky most often") && page.contains("333 times"));
}
