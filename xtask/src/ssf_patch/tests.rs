use super::{BRANCH, DOCUMENT, git, patch};
use std::fs;
use tempfile::TempDir;

const FRAMEWORK: &str = "\
# Framework

### 3.1 Maker

Makes.

```markdown
## Appendix Q: A template
```

---

### 3.2 Checker

Checks with `git diff --stat`.

### 3.3 Closer (last)

Closes.

## Appendix A: First

### Sources

---

## Appendix B: Taken

Text.

---

## Extensions
";

const APPENDIX: &str = "\
# Appendix B: Recovery

Appendix B serves sections 3.1 and 3.2, and 3.3 Closer, on git 2.25 or later.
See [B.1](#b1-roll-back), [sources](#sources) and [the design](design.md#why).

## B.1 Roll back

```sh
# Appendix B, B.1
git commit -m 'Appendix B' -- B.1
```

Then `git tag B.1` as B.1 says.

## Sources
";

const INSERTED: &str = "\
Text.

---

## Appendix C: Recovery

Appendix C serves sections 3.1 and 3.2, and 3.3 Closer, on git 2.25 or later.
See [C.1](#c1-roll-back), [sources](#sources-1) and the design (samrun's `docs/design.md`).

### C.1 Roll back

```sh
# Appendix B, B.1
git commit -m 'Appendix B' -- B.1
```

Then `git tag B.1` as C.1 says.

### Sources
";

struct Repository {
    dir: TempDir,
    name: String,
}

impl Repository {
    fn new(folder: &str, framework: &str) -> Self {
        let repo = Self {
            dir: TempDir::new().unwrap(),
            name: format!("{folder}{DOCUMENT}"),
        };
        repo.git("init --quiet");
        repo.git("symbolic-ref HEAD refs/heads/main");
        for setting in [
            "user.name Test",
            "user.email test@example.com",
            "commit.gpgsign false",
            "core.autocrlf false",
        ] {
            repo.git(&format!("config {setting}"));
        }
        fs::create_dir_all(repo.dir.path().join(folder)).unwrap();
        repo.write(&repo.name, framework);
        repo.git("add .");
        repo.git("commit --quiet --message start");
        repo
    }

    fn git(&self, words: &str) -> String {
        git(self.dir.path(), &words.split(' ').collect::<Vec<_>>()).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.dir.path().join(name), text).unwrap();
    }

    fn text(&self) -> String {
        fs::read_to_string(self.dir.path().join(&self.name)).unwrap()
    }

    fn state(&self) -> [String; 3] {
        [
            self.text(),
            self.git("status --porcelain --branch"),
            self.git("for-each-ref"),
        ]
    }

    fn patch(&self) -> String {
        patch(self.dir.path(), APPENDIX).unwrap()
    }

    #[track_caller]
    fn refuses(&self, appendix: &str, cause: &str) {
        let before = self.state();
        let error = patch(self.dir.path(), appendix).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(self.state(), before);
    }
}

fn expected() -> String {
    let ends = ["template\n```\n", "--stat`.\n", "Closes.\n"];
    ends.iter()
        .fold(FRAMEWORK.replace("Text.\n", INSERTED), |text, end| {
            text.replace(
                end,
                &format!("{end}\n→ See [Appendix C: Recovery](#appendix-c-recovery)\n"),
            )
        })
}

#[test]
fn the_appendix_takes_the_next_letter_and_only_its_prose_changes() {
    let repo = Repository::new("", FRAMEWORK);
    let body = repo.patch();
    assert_eq!(repo.text(), expected());
    assert!(body.contains("plan/tasks-5-sam-error-recovery.md") && body.contains("Backlog item"));
}

#[test]
fn only_the_document_is_committed_and_only_on_the_branch() {
    let repo = Repository::new("method/", FRAMEWORK);
    repo.write("staged.txt", "mine");
    repo.git("add staged.txt");
    repo.patch();
    let commits = repo.git("log --format=%s --name-only main..HEAD");
    assert_eq!(
        commits,
        format!("docs(ssf): add Appendix C — Recovery\n\n{}\n", repo.name)
    );
    assert_eq!(
        repo.git("status --porcelain --branch"),
        format!("## {BRANCH}\nA  staged.txt\n")
    );
}

#[test]
fn a_second_run_changes_nothing_from_either_branch() {
    let repo = Repository::new("method/", FRAMEWORK);
    let body = repo.patch();
    for branch in [BRANCH, "main"] {
        repo.git(&format!("switch --quiet {branch}"));
        let before = repo.state();
        assert_eq!(repo.patch(), body);
        assert_eq!(repo.state(), before);
    }
}

#[test]
fn line_ends_and_a_byte_order_mark_are_kept() {
    let windows = |text: &str| format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    let repo = Repository::new("", &windows(FRAMEWORK));
    repo.patch();
    assert_eq!(repo.text(), windows(&expected()));
}

#[test]
fn the_last_appendix_may_end_the_file_without_a_line_end() {
    let tail = "\n\n---\n\n## Extensions\n";
    let repo = Repository::new("", &FRAMEWORK.replace(tail, ""));
    repo.patch();
    assert_eq!(repo.text(), expected().replace(tail, "\n"));
}

#[test]
fn a_wrong_appendix_is_refused() {
    let repo = Repository::new("", FRAMEWORK);
    for (right, wrong, cause) in [
        ("and 3.2", "and\n3.7", "there is no section 3.7"),
        (
            "3.3 Closer",
            "3.3 Opener",
            "section 3.3 is titled \"Closer\"",
        ),
        (", and 3.3 Closer", "", "at least three"),
        ("3.3 Closer", "[TODO: confirm section N.N]", "placeholder"),
        ("(#sources)", "(#gone)", "no heading for #gone"),
        (
            "`git tag B.1`",
            "`git tag\nB.1`",
            "would change its commands",
        ),
    ] {
        repo.refuses(&APPENDIX.replace(right, wrong), cause);
    }
}

#[test]
fn a_clone_that_is_not_ready_is_refused() {
    let repo = Repository::new("", FRAMEWORK);
    repo.git(&format!("branch {BRANCH}"));
    repo.refuses(APPENDIX, "exists without the appendix");
    repo.write(DOCUMENT, "edited");
    repo.refuses(APPENDIX, "uncommitted changes");
    repo.git(&format!("rm --quiet --force --cached {DOCUMENT}"));
    repo.refuses(APPENDIX, "git tracks no");
}

#[test]
fn a_commit_that_git_rejects_leaves_no_trace() {
    let repo = Repository::new("", FRAMEWORK);
    repo.git("config commit.cleanup invalid");
    repo.refuses(APPENDIX, "the commit failed");
}

/// The other tests use a sample, so this one notices an edit to the real text that stops the insertion.
#[test]
fn the_real_appendix_is_inserted_and_linked_from_each_section_that_it_cites() {
    let repo = Repository::new(
        "",
        "# Framework\n\n\
         ### 2.2 The Pipeline Architecture\n\n\
         ### 3.5 Execution Agent\n\n\
         ### 3.6 Forensic Review Agent\n\n\
         ### 3.8 Orchestrator\n\n\
         ### 3.9 Final Verification Agent\n\n\
         ## Appendix H: Last\n",
    );
    let appendix = fs::read_to_string(crate::project::root().join("docs/appendix-b.md")).unwrap();

    patch(repo.dir.path(), &appendix).unwrap();

    let text = repo.text();
    assert!(text.contains("\n## Appendix I: Error Recovery and Rollback Procedures\n"));
    assert_eq!(text.matches("→ See [Appendix I: ").count(), 5);
}
