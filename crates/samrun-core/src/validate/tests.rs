use super::*;

fn complaint(text: &str) -> String {
    let source = Source {
        file: "s.toml".into(),
        text: text.into(),
    };
    let error = scenario(&source).unwrap_err();
    format!("{error}; {}", error.hint.as_deref().unwrap_or_default())
}

#[test]
fn each_mistake_names_its_line_and_a_way_out() {
    let step = "[[step]]\nrun = 'true'\n";
    for (text, expected) in [
        (
            format!("\nfixtur = 'a'\n{step}"),
            "s.toml:2: unknown key `fixtur`; did you mean `fixture`?",
        ),
        (
            format!("timeout = 5\n{step}"),
            "s.toml:1: `timeout`: invalid value: integer `5`; expected a duration",
        ),
        (
            format!("inputs = 'a'\n{step}"),
            "s.toml:1: `inputs`: invalid type: string \"a\"; expected a list",
        ),
        (
            format!("{step}output = '('\n"),
            "s.toml:3: `output`: bad regex (unclosed group)",
        ),
        (
            format!("{step}exit = 'no'\n"),
            "s.toml:3: `exit`: invalid value",
        ),
        (
            format!("{step}{step}doc = 'a#b'\n"),
            "s.toml:3: a step needs exactly one",
        ),
        (
            format!("[retry]\non = ['net.*']\n{step}"),
            "s.toml:2: `net.*` is not an error code",
        ),
        (
            format!("[retry]\non = ['expect.failed']\n{step}"),
            "s.toml:2: `expect.failed` is never",
        ),
        (
            format!("[retry]\nextra-attempts = 11\n{step}"),
            "s.toml:2: `extra-attempts` is over the limit of 10",
        ),
        (
            format!("{step}[expect]\nsame-as = 'x'\n"),
            "s.toml:4: there is no snapshot step `x`",
        ),
        (
            format!("{step}[expect]\noutcome = 'complete'\n"),
            "s.toml:4: unknown value `complete`; did you mean `completed`?",
        ),
        (
            format!("inputs = ['../x']\n{step}"),
            "s.toml:1: `../x` leads out",
        ),
        (
            format!("a = {}{}", "[".repeat(70), "]".repeat(70)),
            "s.toml:1: nested deeper than the limit of 64",
        ),
        (
            format!("a = {}", "[".repeat(100_000)),
            "s.toml:1: nested deeper than the limit of 64",
        ),
        (
            "[[phase]]\nid = 'p'\n[[phase.task]]\nid = 't'\n".into(),
            "s.toml:3: the key `run` is missing",
        ),
        (
            format!("{step}output = 'done|'\n"),
            "s.toml:1: `output` cannot fail",
        ),
        (
            format!("{step}[[step]]\nsnapshot = 's'\n[expect]\nsame-as = 's'"),
            "s.toml:6: `same-as` cannot fail: nothing runs after",
        ),
        (
            format!(
                "expect = {{ same-as = 's', except = ['**'], compare = ['files'] }}\n\
                     [[step]]\nsnapshot = 's'\n{step}"
            ),
            "s.toml:1: `same-as` cannot fail: `except`",
        ),
        (
            format!("remotes = {{ u = '../../o.git' }}\n{step}"),
            "s.toml:1: `../../o.git` leads out of the workspace",
        ),
        (
            "[[step]]\ndoc = ['a#b', 'a#c']\nblock = 1".into(),
            "s.toml:1: `block` and `only` need a single section",
        ),
        (
            String::new(),
            "s.toml:1: the scenario has no phase and no step",
        ),
    ] {
        let found = complaint(&text);
        assert!(
            found.starts_with(expected),
            "{found:?} should start with {expected:?}"
        );
    }
}
