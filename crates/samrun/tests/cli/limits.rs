//! Each limit is refused by name, under a cap on memory and processor time.

use crate::common::{Ran, Sandbox};
use insta::assert_snapshot;

const STEP: &str = "[[step]]\nrun = 'true'\n";

fn capped(sandbox: &Sandbox, args: &str) -> Ran {
    sandbox.try_sh(&format!("ulimit -v 1048576 -t 20; samrun {args}"))
}

#[test]
fn a_scenario_past_a_limit_is_bad_input() {
    let matrix: String = (0..30)
        .map(|n| format!("V{n} = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]\n"))
        .collect();
    for (text, expected) in [
        (format!("{STEP}#{}", "x".repeat(1 << 20)), "limit of 1 MiB"),
        (
            format!("env = {}1{}", "{ a = ".repeat(65), " }".repeat(65)),
            "limit of 64",
        ),
        (format!("env = {}", "[".repeat(500_000)), "limit of 64"),
        (format!("{}b = 1", "a.".repeat(400_000)), "limit of 64"),
        (format!("[{}b]", "a.".repeat(400_000)), "limit of 64"),
        (
            format!("{STEP}[matrix]\n{matrix}"),
            "limit of 1,000,000 units",
        ),
        (format!("{STEP}[retry]\nextra-attempts = 11"), "limit of 10"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("scenarios/a.toml", text);
        capped(&sandbox, "run")
            .exits(2)
            .says("scenarios/a.toml")
            .says(expected);
        assert!(!sandbox.dir.join("_build").exists());
    }
}

#[test]
fn a_huge_file_is_refused_unread() {
    let sandbox = Sandbox::new();
    for name in ["big.md", "big.json"] {
        std::fs::File::create(sandbox.dir.join(name))
            .unwrap()
            .set_len(4 << 30)
            .unwrap();
    }
    capped(&sandbox, "prove --list big.md")
        .exits(2)
        .says("big.md: the file is over the limit of 16 MiB");
    capped(&sandbox, "packet validate big.json")
        .exits(1)
        .says("1 MiB");
    assert_snapshot!(capped(&sandbox, "replay big.json").exits(2).transcript(), @r"
    error: big.json: this is not a whole samrun bundle: invalid gzip header
    ");
    sandbox.sh("mv big.json samrun.toml");
    capped(&sandbox, "run")
        .exits(2)
        .says("samrun.toml: the file is over the limit of 1 MiB");
}

#[test]
fn frontmatter_and_packets_past_a_limit_are_findings() {
    let aliases: String = (1..30)
        .map(|n| {
            format!(
                "a{n}: &a{n} [{}]\n",
                vec![format!("*a{}", n - 1); 9].join(", ")
            )
        })
        .collect();
    let sandbox = Sandbox::new();
    for fields in [
        format!("a0: &a0 x\n{aliases}"),
        format!("a: {}\n", "[".repeat(100_000)),
        format!("a: {}\n", "x".repeat(1 << 20)),
    ] {
        sandbox.write(
            "SKILL.md",
            format!("---\nname: a\ndescription: b\n{fields}---\nText\n"),
        );
        capped(&sandbox, "gate SKILL.md").exits(1).says("limit");
    }
    sandbox.write("deep.json", "[".repeat(100_000));
    capped(&sandbox, "packet validate deep.json")
        .exits(1)
        .says("64");
}

#[test]
fn ten_times_the_usual_size_works() {
    let sandbox = Sandbox::new();
    // A script too long for one argument, in a scenario near its limit.
    sandbox.write(
        "scenarios/a.toml",
        format!(
            "[[step]]\noutput = '^end$'\nrun = '''\n{}echo end'''",
            ": a line\n".repeat(100_000)
        ),
    );
    capped(&sandbox, "run").exits(0);
    sandbox.write(
        "long.md",
        "# Part\n\nText with `git status -s`.\n\n```sh\ngit log <sha>\n```\n\n".repeat(5000),
    );
    capped(&sandbox, "prove --list long.md")
        .exits(0)
        .says("10000 commands");
}
