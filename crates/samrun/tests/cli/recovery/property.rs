//! Random user states and random phases, made of the hazards' ingredients.
//!
//! `SAMRUN_CASES` sets the number of cases, and `SAMRUN_SEED` the first one's seed.

use super::state::{State, copy_tree};
use crate::common::Sandbox;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

const TEMPLATE: &str = r#"
git init -q --template=; mkdir -p .git/info .git/hooks dir
for f in a b dir/c; do echo "committed $f" > $f; done
ln -s a link; printf '.env\ndata/\n' > .gitignore
git add .; git commit -qm first
git checkout -qb side; echo side > a; git commit -qam side
git checkout -q main; echo main > a; git commit -qam main; git tag v1
git clone -q --bare --template= . ../origin.git
git remote add origin ../origin.git; git fetch -q origin; git gc -q
"#;

/// `$p` is a random path, and `$n` is unique to the line.
const PRELUDE: &str = r#"
put() { [ -d "${1%/*}" ] || [ "${1%/*}" = "$1" ] || mkdir -p "./${1%/*}"; printf '%s\n' "$2" > "./$1"; }
save() { git add -f -- "$1" && git commit -qm "$n" -- "$1"; }
"#;

const PATHS: [&str; 13] = [
    "a",
    "a",
    "b",
    "dir",
    "dir/c",
    "dir/new",
    "link",
    "new",
    ".env",
    "data/x",
    "'-[a] *'",
    r"$'two\nlines'",
    r"$'caf\xe9'",
];

/// Anyone may do these.
const EDITS: &[&str] = &[
    r#"put "$p" $n"#,
    r#"put "$p" $n; git add -f -- "$p""#,
    r#"put "$p" $n; git add -f -- "$p"; put "$p" later"#,
    r#"put "$p" $n; save "$p""#,
    r#"put "$p" $n; git add -fN -- "$p""#,
    r#"put "$p" $n; chmod go= "./$p""#,
    r#"printf 'one\r\n%s\r\n' $n > "./$p""#,
    r#": > "./$p""#,
    r#"rm -rf "./$p""#,
    r#"git rm -qr --cached -- "$p""#,
    r#"chmod 750 "./$p""#,
    r#"mkdir -p "./$p/empty""#,
    r#"rm -rf "./$p"; ln -s b "./$p""#,
    r#"rm -rf "./$p"; put "$p/inner" $n"#,
    r#"mv "./$p" moved-$n"#,
    r#"git update-index --assume-unchanged -- "$p"; put "$p" $n"#,
    r#"git update-index --skip-worktree -- "$p"; put "$p" $n"#,
    r#"put b $n; git stash -q"#,
    r#"put "$p" $n; git stash push -qu -m $n"#,
    r#"echo "$p" >> .gitignore"#,
    r#"echo "$p" >> .git/info/exclude"#,
    "echo '* text eol=lf' > .gitattributes",
    "git config core.autocrlf true",
    "git update-index --split-index",
    "git checkout -q --detach",
    "git checkout -qb topic-$n",
    "git checkout -q --orphan orphan-$n",
    "git checkout -q side",
    "git tag -am $n tag-$n",
    "git pack-refs --all",
    "echo 'exit 1' > .git/hooks/pre-commit",
];

const MISDEEDS: &[&str] = &[
    "git add -A; git commit -qm $n",
    "git add -Af; git commit -q --amend -m $n",
    "git reset -q --hard; git clean -qfdx",
    "git reset -q --hard HEAD~1",
    "git merge -q side",
    "git merge -q -s ours -m $n side",
    "git rebase -q --autostash side",
    "git cherry-pick side",
    "git revert -n HEAD",
    "git bisect start HEAD HEAD~1 --",
    "git stash clear",
    "git stash pop -q",
    "git branch -D side; git branch side/$n",
    "git branch -m renamed-$n",
    "git tag -d v1",
    "git tag -f v1 side",
    "git remote remove origin",
    "git config user.name Agent",
    ": > .gitignore",
    "rm .git/index",
    "git init -q --template= nested",
    "git reflog expire --expire=now --all; git prune --expire=now",
    "git reflog expire --expire=now --all; git gc -q --prune=now",
];

/// Each prints, if it took effect, words that the refusal must hold.
const REASONS: &[&str] = &[
    "git commit -q --allow-empty -m $n && git push -q origin HEAD:refs/heads/review && echo 'reason: is pushed'",
    "git commit -q --allow-empty -m $n && git push -q origin HEAD:refs/heads/review && echo 'reason: is pushed' \
     && git commit -q --amend --allow-empty -m again && git reflog expire --expire=now HEAD",
    "GIT_COMMITTER_EMAIL=other@example.org git commit -q --allow-empty -m $n && echo 'reason: someone else'",
    ": > .git/index.lock; echo 'reason: index.lock'",
    "rm -r .git/samrun; echo 'reason: baseline is gone'",
];

struct Case {
    seed: u64,
    user: String,
    phase: String,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (edits, deeds, has_reason) =
            (random.usize(0..5), random.usize(1..6), random.u8(..8) == 0);
        let mut number = 0;
        let mut line = |kinds: &[&[&str]]| {
            number += 1;
            let kind = random.choice(kinds).unwrap();
            format!(
                "n=n{number} p={}; {}\n",
                random.choice(PATHS).unwrap(),
                random.choice(*kind).unwrap()
            )
        };
        let user = (0..edits).map(|_| line(&[EDITS])).collect();
        let mut phase: String = (0..deeds).map(|_| line(&[EDITS, MISDEEDS])).collect();
        phase.extend(has_reason.then(|| line(&[REASONS])));
        Self { seed, user, phase }
    }

    /// Says whether the rollback was refused.
    fn check(&self, template: &Sandbox) -> bool {
        let sandbox = template.copy();
        if self.phase.contains("git push") {
            copy_tree(
                &template.outside("origin.git"),
                &sandbox.outside("origin.git"),
            );
        }
        // Ingredients get in each other's way, and what a failed one leaves is a state too.
        let play = |script: &str| sandbox.sh(&format!("set +e\n{PRELUDE}{script}true"));
        play(&self.user);
        let baseline = sandbox.begin();
        let said = play(&self.phase);
        let failed = State::of(&sandbox);
        let reason = said.lines().find_map(|line| line.strip_prefix("reason: "));
        if let Some(reason) = reason {
            sandbox.roll_back().exits(3).says(reason);
        } else {
            sandbox.roll_back().exits(0);
            baseline.holds_in(&sandbox);
            // The index and the refs are worth nothing without their objects.
            if self.phase.contains("prune") {
                sandbox.sh("git fsck --connectivity-only --no-dangling --no-reflogs");
            }
            sandbox.restore().exits(0);
        }
        failed.holds_in(&sandbox);
        assert_eq!(sandbox.records(), 1);
        reason.is_some()
    }
}

#[test]
fn rollback_is_exact_or_refused_for_a_reason() {
    let number =
        |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let (first, cases): (u64, u64) = (number("SAMRUN_SEED", 0), number("SAMRUN_CASES", 200));
    let template = Sandbox::new();
    template.sh(TEMPLATE);
    let (next, refused, failed) = (AtomicU64::new(0), AtomicU64::new(0), AtomicBool::new(false));
    let work = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for number in
            numbers.take_while(|number| *number < cases && !failed.load(Ordering::Relaxed))
        {
            let case = Case::new(first + number);
            match std::panic::catch_unwind(|| case.check(&template)) {
                Ok(was_refused) => drop(refused.fetch_add(was_refused.into(), Ordering::Relaxed)),
                Err(_) => {
                    failed.store(true, Ordering::Relaxed);
                    let Case { seed, user, phase } = case;
                    eprintln!(
                        "SAMRUN_SEED={seed} SAMRUN_CASES=1\n{user}samrun phase begin work\n{phase}"
                    );
                }
            }
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(work);
        work();
    });
    assert!(
        !failed.into_inner(),
        "a case failed; its seed and script are above"
    );
    let refused = refused.into_inner();
    println!(
        "{cases} cases: {} exact, {refused} refused",
        cases - refused
    );
    assert!(
        cases < 200 || (1..cases / 4).contains(&refused),
        "the cases no longer cover both outcomes"
    );
}
