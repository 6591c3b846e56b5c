//! Plants secrets in arguments, variables, files, commit subjects and output, runs every verb to a
//! failure, and searches all that samrun wrote or printed of its own.

use crate::common::{Ran, Sandbox};
use flate2::read::GzDecoder;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

const SEED: u64 = 1;

/// Puts each secret in its output, a file, a file's name and a commit's subject, and fails.
const LEAK: &str = r#"
minted=$(echo "$HALVES" | tr -d ' ')
echo "::add-mask::$minted"
all="$API_TOKEN $LICENCE $minted https://ci:$(echo "$URL_HALVES" | tr -d ' ')@host/r.git"
echo "out $all"; echo "err $all" >&2; echo "$DEPLOY_KEY" | sed 's/^/  /'
echo "$all" > leaked.txt; echo x > "leaked-$LICENCE"
git add leaked*; git commit -qm "use $all"
echo "$all" >> leaked.txt
exit 1
"#;
const VARIABLES: &str = "secret-env = ['LICENCE']\n";

struct Planted {
    sandbox: Sandbox,
    /// The parts of the secrets that no quoting changes.
    needles: Vec<(&'static str, String)>,
    variables: Vec<(&'static str, String)>,
    leaks: BTreeSet<String>,
}

impl Planted {
    fn new() -> Self {
        let mut random = fastrand::Rng::with_seed(SEED);
        let mut needles = Vec::new();
        let mut word = |kind| {
            let word: String = (0..10).map(|_| random.alphanumeric()).collect();
            needles.push((kind, word.clone()));
            word
        };

        // The script joins the halves, so that samrun meets these two only in what it prints.
        let halves = |word: String| format!("{} {}", &word[..5], &word[5..]);
        let variables = vec![
            (
                "API_TOKEN",
                format!("{}'\"<&{}", word("named"), word("named")),
            ),
            ("DEPLOY_KEY", format!("{}\n{}", word("line"), word("line"))),
            ("LICENCE", word("declared")),
            ("URL", format!("https://ci:{}@host/r.git", word("argument"))),
            ("HALVES", halves(word("announced"))),
            ("URL_HALVES", halves(word("printed URL"))),
        ];

        let sandbox = Sandbox::repo();
        sandbox.write("../leak.sh", LEAK);
        Self {
            sandbox,
            needles,
            variables,
            leaks: BTreeSet::new(),
        }
    }

    /// Runs a line of bash in which `$ALL` holds each secret that an argument can have.
    fn sh(&self, script: &str) -> Ran {
        let script = format!(r#"ALL="$API_TOKEN $DEPLOY_KEY $URL"; {script}"#);
        let mut bash = self.sandbox.command("bash");
        bash.args(["-ec", &script]).envs(self.variables.clone());
        bash.env("RUNNER_TEMP", self.sandbox.outside("tmp"));
        bash.output().unwrap().into()
    }

    /// Runs samrun, and searches what it prints and all that it has written so far.
    #[track_caller]
    fn samrun(&mut self, status: i32, arguments: &str) {
        let ran = self.sh(&format!("samrun {arguments}")).exits(status);
        let printed = [ran.stdout, ran.stderr].concat();
        for line in printed
            .lines()
            .filter(|line| !is_passed_through(arguments, line))
        {
            self.search(&format!("the output of `{arguments}`"), line.as_bytes());
        }

        let top = self.sandbox.outside("");
        let entries = walkdir::WalkDir::new(&top).into_iter();
        for entry in entries.filter_entry(|entry| !is_users_own(entry.path())) {
            let path = entry.unwrap().into_path();
            let name = path.strip_prefix(&top).unwrap().display().to_string();
            self.search("a file's name", name.as_bytes());
            if path.is_file() && !path.is_symlink() {
                self.search(&name, &unpacked(&path));
            }
        }
    }

    fn search(&mut self, place: &str, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        for (kind, needle) in &self.needles {
            // Not all of it, since a text may be cut short before it is masked.
            if let Some(line) = text.lines().find(|line| line.contains(&needle[..7])) {
                self.leaks
                    .insert(format!("{place} has the {kind} secret: {line:.200}"));
            }
        }
    }

    /// Each of these files must have been written, with something masked in it.
    #[track_caller]
    fn finish(self, masked: &str) {
        let leaks = Vec::from_iter(self.leaks).join("\n");
        assert!(leaks.is_empty(), "{leaks}");
        self.sandbox.sh(&format!(
            "for file in {masked}; do gzip -dcf \"$file\" | grep -aF '***' > /dev/null || {{ echo \"$file\"; exit 1; }}; done"
        ));
    }
}

/// The lines of [`LEAK`], which `exec` has to pass on as they are.
fn is_passed_through(arguments: &str, line: &str) -> bool {
    let is_line_of_key = line.starts_with("  ") && line.len() == 12;
    let is_own = ["out ", "err ", "::add-mask::"]
        .iter()
        .any(|start| line.starts_with(start));
    arguments.starts_with("exec") && (is_own || is_line_of_key)
}

/// What the script and git wrote, and the store's private copies of that, which must restore exactly.
fn is_users_own(path: &Path) -> bool {
    let own = [
        ".git/logs",
        ".git/index",
        ".git/COMMIT_EDITMSG",
        ".git/samrun/content",
    ];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("leaked") || own.iter().any(|own| path.ends_with(own))
}

fn unpacked(path: &Path) -> Vec<u8> {
    let bytes = std::fs::read(path).unwrap();
    if path.extension().is_none_or(|extension| extension != "gz") {
        return bytes;
    }

    let mut unpacked = Vec::new();
    GzDecoder::new(&bytes[..])
        .read_to_end(&mut unpacked)
        .unwrap();
    unpacked
}

#[test]
fn exec_and_what_reads_its_results() {
    let mut planted = Planted::new();
    let exec = "exec --secret-env LICENCE --junit ../junit.xml";
    planted
        .variables
        .push(("GITHUB_ACTIONS", "true".to_owned()));

    planted.samrun(
        1,
        &format!(r#"{exec} -v -- sh ../leak.sh "$ALL" "$LICENCE""#),
    );
    planted.samrun(
        1,
        &format!(r#"{exec} --format json --name "n $ALL" -- sh ../leak.sh"#),
    );
    planted.samrun(0, &format!(r#"{exec} -- true "$ALL" "$LICENCE""#));
    planted.samrun(2, &format!(r#"{exec} -- "missing $ALL""#));
    planted.samrun(0, "report --out ../report.html");
    planted.samrun(0, "checkpoint show");
    planted.samrun(2, r#"checkpoint why "$ALL""#);
    planted.samrun(2, r#"checkpoint merge "$ALL""#);

    planted.finish("../junit.xml ../report.html _build/checkpoint.json _build/samrun/runs/*/*.gz");
}

#[test]
fn run_prove_and_replay() {
    let mut planted = Planted::new();
    let passed = "pass-env = ['API_TOKEN', 'DEPLOY_KEY', 'HALVES', 'URL_HALVES']";
    let step = "[[step]]\ndoc = 'guide.md#leak'";
    let sandbox = &planted.sandbox;
    sandbox.write(
        "scenarios/leak.toml",
        format!("{VARIABLES}{passed}\n{step}"),
    );
    sandbox.write("guide.md", format!("# Leak\n\n```sh\n{LEAK}```\n"));

    planted.samrun(1, "-v run --junit ../junit.xml");
    planted.samrun(0, "report --out ../report.html");
    planted.samrun(1, "replay _build/samrun/runs/*/*.tar.gz");
    planted.samrun(1, "prove guide.md --format json");
    planted.samrun(2, r#"list "$ALL" --no-such-flag="$ALL""#);
    planted.samrun(2, r#"run "$ALL""#);

    planted.finish("../junit.xml ../report.html _build/samrun/runs/*/*.log");
}

#[test]
fn check_and_gate() {
    let mut planted = Planted::new();
    planted.sh(r#"printf '```sh\ngit remote add --no-such-flag o %s\ngit %s\n```\n' "$URL" "${DEPLOY_KEY#*$'\n'}" > leaked.md
        mkdir leaked; printf -- '---\nname: %s\n---\n' "$URL" > leaked/SKILL.md
        printf '{"%s": 1}' "$URL" > leaked.json"#).exits(0);

    planted.samrun(1, "check -v leaked.md --report ../check.html");
    planted.samrun(1, "check leaked.md --format json");
    planted.samrun(0, "prove --list leaked.md");
    planted.samrun(1, "gate leaked/SKILL.md");
    planted.samrun(1, "packet validate leaked.json");
    planted.samrun(2, r#"init --no-such-flag="$ALL""#);
    planted.samrun(2, r#"schema "$ALL""#);
    planted.samrun(2, r#"completions "$ALL""#);

    planted.finish("../check.html");
}

#[test]
fn apply_and_its_bundle() {
    let mut planted = Planted::new();
    let task = r#"{ id = 'leak', run = 'sh "$OUTSIDE/leak.sh"' }"#;
    let pipeline = format!("{VARIABLES}story = 'S-1'\nphase = [{{ id = 'p', task = [{task}] }}]");
    planted.sandbox.write("../pipeline.toml", pipeline);

    planted.samrun(1, "apply ../pipeline.toml -v");
    planted.samrun(1, "apply ../pipeline.toml --format json");
    planted.samrun(0, "report --repo . --out ../report.html");
    planted.samrun(0, "phase bundle --out ../bundle.tar.gz");
    planted.samrun(1, "replay ../bundle.tar.gz");
    planted.samrun(0, "packet new");

    planted.finish("STATE.md docs/stories/*/*/*.json .git/samrun/logs/* ../*.html ../*.gz");
}

#[test]
fn phase_hook_and_attempt() {
    let mut planted = Planted::new();
    let prompt = r#"{"hook_event_name": "UserPromptSubmit", "prompt": "use %s and %s"}"#;

    planted.samrun(
        0,
        &format!(r#"hook < <(printf '{prompt}' "$URL" "${{DEPLOY_KEY#*$'\n'}}")"#),
    );
    planted.samrun(0, r#"phase save "$URL""#);
    planted.samrun(0, "phase begin work");
    planted
        .sh(r#"echo "$ALL" > leaked.txt; git add .; git commit -qm "$ALL"; echo 2 >> leaked.txt"#)
        .exits(0);
    planted.samrun(0, "phase diff");
    planted.samrun(0, "phase status");
    planted.samrun(2, r#"phase rollback --reason why --to "$ALL""#);
    planted.samrun(0, r#"phase rollback --reason "$ALL" --task "$URL""#);
    planted.samrun(0, "phase saved");
    planted.samrun(2, r#"phase restore "$ALL""#);

    planted.samrun(
        0,
        r#"attempt start S-1 1.1 --approach "$ALL" --notes "$ALL""#,
    );
    planted.samrun(0, r#"attempt complete S-1 1.1 --fail --error "$ALL""#);
    planted.samrun(0, r#"attempt abandon S-1 1.1 "$ALL""#);
    planted.samrun(2, r#"attempt history S-1 "$ALL""#);

    planted.finish("STATE.md docs/stories/*/*/*.json");
}
