//! Random commands, and random changes to the world, as scripts for `sh`.

use fastrand::Rng;
use std::path::PathBuf;

const PATHS: &[&str] = &[
    "a",
    "b",
    "c d",
    "d",
    "d/a",
    "d/e",
    "d/e/a",
    "ignored.log",
    "../shared/a",
];
const LINK_TARGETS: &[&str] = &["a", "d", "e/a", "nowhere", "../shared/a"];

// In these, `{P}` and `{Q}` are paths, `{L}` is a link's target, and `{T}` one of a few texts of the
// same size. Every file is a script.

const LOOKS: &[&str] = &[
    "cat {P}",
    "read -r line < {P}; echo $line",
    "wc -c < {P}",
    "./{P}",
    "test -e {P}",
    "test -d {P}",
    "test -s {P}",
    "test -x {P}",
    "test -L {P}",
    "readlink {P}",
    "ls {P}",
    "echo {P}/*",
    "echo *",
    "find {P} -type f | sort",
    "grep -r t1 {P} | sort",
];

const CHANGES: &[&str] = &[
    "echo echo {T} > {P}",
    "echo echo {T} > {P}",
    "echo echo {T} >> {P}",
    "echo echo {T} 1<> {P}",
    ": > {P}",
    "text=$(cat {P}) && echo \"$text\" > {Q}",
    "echo echo {T} > {P}.new && mv {P}.new {P}",
    "sed -i s/t0/t1/ {P}",
    "cp {P} {Q}",
    "cp -RT {P} {P}.new",
    "touch {P}",
    "mkdir {P}",
    "mkdir -p {P}",
    "ln -s {L} {P}",
    "ln -sfn {L} {P}",
    "chmod 755 {P}",
    "chmod 700 {P}",
    "test -f {P} && chmod 644 {P}",
    "mv {P} {Q}",
    "rm {P}",
    "rm -rf {P}",
    "rmdir {P}",
];

/// `{A}` and `{B}` are commands.
const COMPOUNDS: &[&str] = &[
    "( {A} )",
    "( {A} ) & wait $!",
    "( {A} ) | cat",
    "( cd d && { {A}; } )",
    "if {A}; then {B}; fi",
    "{ {A}; } || { {B}; }",
    "{ {A}; } || exit 3",
];

pub struct Script {
    pub text: String,
    /// It reaches nothing but these, what is on the way to them and what is under them.
    pub named: Vec<PathBuf>,
}

pub fn command(random: &mut Rng) -> Script {
    let mut named = Vec::new();
    let mut text = String::new();
    for _ in 0..random.usize(1..=5) {
        let step = step(random, &mut named);
        text += &match random.u8(..5) {
            0 => format!("bash -c '{step}'; echo $?\n"),
            _ => format!("{step}; echo $?\n"),
        };
    }

    // These reach paths that they do not name.
    if ["echo *", "cd d", "ln -s"]
        .iter()
        .any(|it| text.contains(it))
    {
        named.push(PathBuf::new());
    }
    Script { text, named }
}

/// A change that does not fit the files as they are does nothing.
pub fn changes(random: &mut Rng, count: usize) -> String {
    let change = |_| simple(CHANGES, random, &mut Vec::new()) + "\n";
    (0..count).map(change).collect()
}

fn step(random: &mut Rng, named: &mut Vec<PathBuf>) -> String {
    match random.u8(..5) {
        0 | 1 => simple(LOOKS, random, named),
        2 | 3 => simple(CHANGES, random, named),
        _ => pick(COMPOUNDS, random)
            .replace("{A}", &step(random, named))
            .replace("{B}", &step(random, named)),
    }
}

fn simple(forms: &[&str], random: &mut Rng, named: &mut Vec<PathBuf>) -> String {
    let mut text = pick(forms, random)
        .replace("{T}", &format!("t{}", random.u8(..3)))
        .replace("{L}", pick(LINK_TARGETS, random));
    for place in ["{P}", "{Q}"] {
        if text.contains(place) {
            let path = pick(PATHS, random);
            text = text.replace(place, &format!("\"{path}\""));
            named.extend([path.into(), format!("{path}.new").into()]);
        }
    }
    text
}

fn pick<'a>(choices: &[&'a str], random: &mut Rng) -> &'a str {
    choices[random.usize(..choices.len())]
}
