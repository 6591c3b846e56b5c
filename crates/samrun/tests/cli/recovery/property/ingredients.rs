//! What people and agents do to a repository, as lines of shell.

pub const TEMPLATE: &str = r#"
git init -q --template=; git symbolic-ref HEAD refs/heads/main; mkdir -p .git/info .git/hooks dir
for f in a b dir/c journal; do echo "committed $f" > $f; done
seq 20 > lines; ln -s a link; printf '.env\ndata/\n*.log\n' > .gitignore
git add .; git commit -qm first
git checkout -qb side; echo side > a; git commit -qam side
git checkout -q main; echo main > a; git commit -qam main; git tag v1
git clone -q --bare --template= . ../origin.git
git remote add origin ../origin.git; git fetch -q origin; git gc -q
"#;

/// `$p` is a random path, and `$n` is unique to the line.
pub const PRELUDE: &str = r#"
put() { [ -d "${1%/*}" ] || [ "${1%/*}" = "$1" ] || mkdir -p "./${1%/*}"; printf '%s\n' "$2" > "./$1"; }
save() { git add -f -- "$1" && git commit -qm "$n" -- "$1"; }
"#;

pub const PATHS: [&[u8]; 14] = [
    b"a",
    b"a",
    b"b",
    b"dir",
    b"dir/c",
    b"dir/new",
    b"link",
    b"lines",
    b"new",
    b".env",
    b"data/x",
    b"-[a] *",
    b"two\nlines",
    b"caf\xe9",
];

/// Anyone may do these.
pub const EDITS: &[&str] = &[
    r#"put "$p" $n"#,
    r#"put "$p" $n; git add -f -- "$p""#,
    r#"put "$p" $n; git add -f -- "$p"; put "$p" later"#,
    r#"put "$p" $n; save "$p""#,
    r#"put "$p" $n; git add -fN -- "$p""#,
    r#"put "$p" $n; chmod go= "./$p""#,
    r#"printf 'one\r\n%s\r\n' $n > "./$p""#,
    r#": > "./$p""#,
    r#"ln -f b "./$p""#,
    "echo $n >> lines",
    "{ echo $n; cat lines; } > ../lines; cat ../lines > lines",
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

pub const MISDEEDS: &[&str] = &[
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

/// Someone does these in the second worktree.
pub const ELSEWHERE: &[&str] = &[
    r#"(cd ../other; put "$p" $n)"#,
    r#"(cd ../other; put "$p" $n; save "$p")"#,
    r#"(cd ../other; git checkout -qb other-$n; put "$p" $n; save "$p")"#,
    "(cd ../other; put b $n; git stash push -qm other-$n)",
];

/// Each prints, if it took effect, words that the refusal must hold.
pub const REASONS: &[&str] = &[
    "git commit -q --allow-empty -m $n && git push -q origin HEAD:refs/heads/review && echo 'reason: is pushed'",
    "git commit -q --allow-empty -m $n && git push -q origin HEAD:refs/heads/review && echo 'reason: is pushed' \
     && git commit -q --amend --allow-empty -m again && git reflog expire --expire=now HEAD",
    "GIT_COMMITTER_EMAIL=other@example.org git commit -q --allow-empty -m $n && echo 'reason: someone else'",
    ": > .git/index.lock; echo 'reason: index.lock'",
    "rm -r .git/samrun; echo 'reason: baseline is gone'",
];
