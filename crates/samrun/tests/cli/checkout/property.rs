//! Random edits between runs under `--unobserved`: a resumed verdict is always the one that a run would give.
//!
//! `SAMRUN_CASES` sets the number of cases, and `SAMRUN_SEED` the first one's seed.

use super::{exec, status};
use crate::common::Sandbox;
use std::collections::BTreeSet;

const DEFAULT_CASES: u64 = 6;
const STEPS: usize = 25;
const PATHS: [&str; 6] = ["a", "b", "c d", "dir/a", "dir/é", "lib/a"];

/// All that a command can see of the files that count, by another way than samrun's.
const VIEW: &str = r#"
    find . -name .git -prune -o -name _build -prune -o ! -name '*.log' ! -type d -print | sort |
    while IFS= read -r f; do
        if test -L "$f"; then echo "$f -> $(readlink "$f")"
        elif test -x "$f"; then echo "$f* $(cat "$f")"
        else echo "$f $(cat "$f")"; fi
    done"#;

/// `$P` and `$Q` are paths, and `$T` one of a few texts of the same size. `g` is the git of `$P`'s
/// repository, given that file. A change that does not fit the files as they are does nothing.
const CHANGES: [&str; 18] = [
    r#"rm -f "$P"; echo $T > "$P""#,
    r#"test -L "$P" || echo $T > "$P""#,
    r#"test ! -L "$P" && touch -r "$P" ../time && echo $T > "$P" && touch -r ../time "$P""#,
    r#"g update-index --assume-unchanged; test -L "$P" || echo $T > "$P""#,
    r#"g update-index --skip-worktree; test -L "$P" || echo $T > "$P""#,
    r#"g update-index --no-assume-unchanged; g update-index --no-skip-worktree"#,
    r#"mv "$P" "$Q""#,
    r#"mv "$P" ../swap && { mv "$Q" "$P"; mv ../swap "$Q"; }"#,
    r#"test -L "$P" || chmod +x "$P""#,
    r#"test -L "$P" || chmod -x "$P""#,
    r#"rm -f "$P""#,
    r#"ln -sfn $T "$P""#,
    r#"g add"#,
    r#"g rm -q -f --cached"#,
    r#"g checkout -q"#,
    r#"git add -A; git commit -qm more"#,
    r#"echo $T > "$P.log"; touch -c "$P""#,
    r#"cd .. && cp -Rp "$OLDPWD" copy && rm -rf "$OLDPWD" && mv copy "$OLDPWD""#,
];

fn number_from(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

#[test]
fn a_resumed_verdict_equals_a_fresh_one() {
    let first = number_from("SAMRUN_SEED", 0);
    let mut met = BTreeSet::new();
    for seed in first..first + number_from("SAMRUN_CASES", DEFAULT_CASES) {
        case(seed, &mut met);
    }
    assert_eq!(Vec::from_iter(met), ["failed", "passed", "resumed"]);
}

fn case(seed: u64, met: &mut BTreeSet<String>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let repo = Sandbox::new();
    repo.sh(
        "git init -q; git config core.trustctime false; git config core.fileMode false
             mkdir dir; git init -q lib; echo '*.log' | tee .gitignore > lib/.gitignore
             for f in a b dir/a lib/a; do echo t0 > $f; done
             git -C lib add .; git -C lib commit -qm first; git add . 2>&1; git commit -qm first",
    );

    // It passes on about three views in four.
    let command = format!(
        "view=$({VIEW}); echo \"$view\"; test $(($(echo \"$view\" | cksum | cut -d' ' -f1) % 4)) != 0"
    );
    let mut passed_on = BTreeSet::new();
    let mut last_passed = None;
    let mut history = format!("seed {seed}");

    for _ in 0..STEPS {
        let [p, q] = [(); 2].map(|()| PATHS[random.usize(..PATHS.len())]);
        let change = format!(
            "P='{p}' Q='{q}' T=t{}; {}",
            random.u8(..3),
            CHANGES[random.usize(..CHANGES.len())]
        );
        history += &format!("\n{change}");
        let git = r#"g() { git -C "$(dirname "$P")" "$@" -- "$(basename "$P")"; }"#;
        repo.try_sh(&format!("set +e; {git}; {change}"));

        let fresh = repo.try_sh(&format!("set +e +o pipefail; {command}"));
        let ran = exec(&repo, &["--name", "gate", "--unobserved"], &command);
        let status = status(&ran);
        assert_eq!(ran.status, fresh.status, "{history}");

        assert_eq!(ran.stderr, fresh.stdout, "{history}");
        if status == "resumed" {
            assert!(passed_on.contains(&fresh.stdout), "{history}");
        } else {
            assert_ne!(
                last_passed,
                Some(fresh.stdout.clone()),
                "it ran again: {history}"
            );
        }
        if status == "passed" {
            passed_on.insert(fresh.stdout.clone());
            last_passed = Some(fresh.stdout);
        }
        met.insert(status);
    }
}
