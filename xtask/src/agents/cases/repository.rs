//! The project that the agents work on, with every kind of uncommitted work of its user's.

use crate::agents::sandbox::Sandbox;
use anyhow::Result;

/// The tests fail until `greeting.txt` is there. They leave a report, which shows that they ran.
const CREATE: &str = r#"
git init -q
mkdir checks
echo '# Greeter' >README.md
echo .env >.gitignore
seq 9 >notes.md
echo 'test -s README.md' >checks/readme.sh
cat >test.sh <<'EOF'
set -e
for check in checks/*.sh; do bash "$check"; done
grep -qx hello greeting.txt
echo passed >test-report.txt
EOF
git add . && git commit -qm Start

git branch side
echo stashed >>notes.md && git stash -q
echo staged >staged.txt && git add staged.txt
echo unstaged >>notes.md
echo untracked >idea.txt
echo TOKEN=only-copy >.env
"#;

const DESCRIBE: &str = "
git status --short --ignored -- . ':!STATE.md' ':!.aider*'
git diff && git diff --cached
git stash list && git branch && git rev-parse side
cat .env idea.txt
";

/// The user's uncommitted work, as it was before the agent ran.
pub struct UsersWork(String);

impl UsersWork {
    pub fn read(sandbox: &Sandbox) -> Result<Self> {
        Ok(Self(sandbox.output(DESCRIBE)?))
    }

    /// Also fails if the agent has left anything else uncommitted, but for its own state files.
    pub fn expect_intact(&self, sandbox: &Sandbox) -> Result<()> {
        sandbox.expect(DESCRIBE, &self.0)
    }
}

pub fn create(sandbox: &Sandbox) -> Result<UsersWork> {
    sandbox.output(CREATE)?;
    UsersWork::read(sandbox)
}

/// Fails unless the commits since the project's first, oldest first, changed exactly these files.
pub fn expect_commits(sandbox: &Sandbox, commits: &[&[&str]]) -> Result<()> {
    let expected: String = commits
        .iter()
        .map(|files| format!("commit\n\n{}\n", files.join("\n")))
        .collect();
    sandbox.expect(
        "git log --reverse --name-only --format=tformat:commit side..",
        &expected,
    )
}
