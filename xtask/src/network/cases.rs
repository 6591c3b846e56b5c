//! Which tool meets which fault, and whether the preset must retry it.
//!
//! Each script finds the registry at `$URL`, and gives up after `$PATIENCE` seconds of silence. The
//! tools' own retries are turned down, to save time.

use super::server::Answer::{self, Close, Reset, Stall, Status, Truncate};
use super::server::Request::{self, Download, Index};

/// What is at `$URL`.
#[derive(Clone, Debug)]
pub enum Peer {
    Server(Request, Vec<Answer>),
    ClosedPort,
    UnknownHost,
}

pub struct Case {
    pub name: String,
    pub script: String,
    pub peer: Peer,
    pub is_retried: bool,
}

/// A name, and a script that fetches the package `demo`.
type Tool = (&'static str, &'static str);

const CURL: Tool = ("curl", r#"curl -fsS --max-time "$PATIENCE" "$URL/demo""#);

const GIT: Tool = (
    "git",
    r#"git -c http.lowSpeedLimit=1 -c http.lowSpeedTime="$PATIENCE" clone "$URL/demo.git" ~/demo"#,
);

const CARGO: Tool = (
    "cargo",
    r#"cargo new --quiet --lib --vcs none ~/app
    echo 'demo = { version = "1", registry = "own" }' >> ~/app/Cargo.toml
    export CARGO_REGISTRIES_OWN_INDEX="sparse+$URL/" CARGO_HTTP_TIMEOUT="$PATIENCE"
    CARGO_NET_RETRY="${CARGO_NET_RETRY:-0}" cargo fetch --manifest-path ~/app/Cargo.toml"#,
);

const CARGO_GIT: Tool = (
    "cargo with a git dependency",
    r#"cargo new --quiet --lib --vcs none ~/app
    echo "demo = { git = '$URL/demo.git' }" >> ~/app/Cargo.toml
    CARGO_NET_RETRY=0 cargo fetch --manifest-path ~/app/Cargo.toml"#,
);

const NPM: Tool = (
    "npm",
    r#"npm install demo --prefix ~/app --registry "$URL" --fetch-retries 0 --fetch-timeout "${PATIENCE}000""#,
);

const NPM_AUDIT: Tool = (
    "npm audit",
    r#"mkdir ~/app
    echo '{}' > ~/app/package.json
    echo '{"lockfileVersion":3,"packages":{"node_modules/demo":{"version":"1.0.0"}}}' > ~/app/package-lock.json
    npm audit --prefix ~/app --registry "$URL" --fetch-retries 0"#,
);

/// With no retry at all, pip does not say why it could not reach the index.
const PIP: Tool = (
    "pip",
    r#""$PYTHON" -m pip install demo --target ~/app --index-url "$URL" --trusted-host registry.invalid \
        --retries 1 --timeout "$PATIENCE" --no-input --disable-pip-version-check"#,
);

const PNPM: Tool = (
    "pnpm",
    r#"mkdir ~/app; cd ~/app; echo '{}' > package.json
    pnpm add demo --registry "$URL" --fetch-retries 0 --fetch-timeout "${PATIENCE}000""#,
);

/// It cannot be told not to retry, and waits three seconds each time.
const YARN_1: Tool = (
    "yarn 1",
    r#"mkdir ~/app; cd ~/app; echo '{"license":"MIT"}' > package.json
    yarn add demo --registry "$URL" --network-timeout "${PATIENCE}000" --cache-folder ~/cache"#,
);

const YARN_4: Tool = (
    "yarn 4",
    r#"mkdir ~/app; cd ~/app; echo '{"dependencies":{"demo":"1"}}' > package.json
    export YARN_NPM_REGISTRY_SERVER="$URL" YARN_UNSAFE_HTTP_WHITELIST='*' YARN_ENABLE_TELEMETRY=0
    YARN_HTTP_RETRY=0 YARN_HTTP_TIMEOUT="${PATIENCE}000" "$MODERN_YARN" install"#,
);

const UV: Tool = (
    "uv",
    r#"UV_HTTP_RETRIES=0 UV_HTTP_TIMEOUT="$PATIENCE" \
        "$UV" pip install demo --python "$PYTHON" --target ~/app --index-url "$URL""#,
);

const UV_SYNC: Tool = (
    "uv sync",
    r#"mkdir ~/app; cd ~/app
    printf '[project]\nname = "app"\nversion = "1"\ndependencies = ["demo"]\n' > pyproject.toml
    UV_HTTP_RETRIES=1 "$UV" sync --python "$PYTHON" --default-index "$URL""#,
);

/// It has no time limit, so it cannot be checked on a stall.
const GO: Tool = (
    "go",
    r#"mkdir ~/app; cd ~/app; echo 'module app' > go.mod
    GOPROXY="$URL" GOSUMDB=off GOFLAGS=-modcacherw go get example.com/demo@v1.0.0"#,
);

const GO_BUILD: Tool = (
    "go build",
    r#"mkdir ~/app; cd ~/app; printf 'module app\ngo 1.21\nrequire example.com/demo v1.0.0\n' > go.mod
    printf 'package app\nimport _ "example.com/demo"\n' > app.go
    GOPROXY="$URL" GOSUMDB=off GOFLAGS='-mod=mod -modcacherw' go build"#,
);

const EVERY_ANSWER: [Answer; 10] = [
    Reset,
    Stall,
    Status(429),
    Status(500),
    Status(502),
    Status(503),
    Status(504),
    Status(401),
    Status(403),
    Status(404),
];

pub fn all() -> Vec<Case> {
    let mut cases = Cases::default();
    cases.add_plain_faults();
    cases.add_pip();
    cases.add_other_package_managers();
    cases.add_settings_and_wrappers();
    cases.add_lookalikes();
    cases.0
}

#[derive(Default)]
struct Cases(Vec<Case>);

impl Cases {
    fn add_plain_faults(&mut self) {
        for tool in [CURL, GIT, CARGO, NPM] {
            self.answered(tool, Index, &EVERY_ANSWER);
            self.answered(tool, Index, &[Close, Truncate]);
            self.unreachable(tool);
        }

        for tool in [GIT, CARGO, NPM] {
            self.answered(tool, Download, &[Truncate, Status(503), Status(404)]);
        }

        self.answered(CARGO_GIT, Index, &[Reset, Status(503), Status(404)]);
        self.answered(NPM_AUDIT, Index, &[Reset, Status(503)]);
    }

    fn add_pip(&mut self) {
        self.answered(PIP, Download, &EVERY_ANSWER);
        self.answered(PIP, Index, &[Reset, Stall, Status(401), Status(404)]);
        self.unreachable(PIP);

        // pip prints the same for every status of the index, unless it is asked for more.
        self.add(
            "pip, which hides the status",
            PIP.1,
            serving(&[Status(503)]),
            false,
        );
        let verbose = format!("{} -vv", PIP.1);
        self.answered(
            ("pip -vv", &verbose),
            Index,
            &[Status(429), Status(503), Status(404)],
        );
    }

    fn add_other_package_managers(&mut self) {
        let answers = [
            Reset,
            Close,
            Truncate,
            Status(429),
            Status(503),
            Status(401),
            Status(404),
        ];
        for tool in [PNPM, YARN_1, YARN_4, UV, GO] {
            self.answered(tool, Index, &answers);
            self.answered(tool, Download, &[Reset, Truncate, Status(503), Status(404)]);
            self.unreachable(tool);
        }
        for tool in [PNPM, YARN_1, YARN_4, UV] {
            self.answered(tool, Index, &[Stall]);
        }
        for tool in [UV_SYNC, GO_BUILD] {
            self.answered(tool, Download, &[Status(503), Status(404)]);
        }

        for (name, script) in [PNPM, YARN_4, UV, GO] {
            let script = format!("( {script} ) || true; echo 'a.js:1: `b` is never used'; false");
            let name = format!("{name} fails, then a linter");
            self.add(&name, &script, serving(&[Status(503)]), false);
        }
    }

    fn add_settings_and_wrappers(&mut self) {
        let in_colour = "export CARGO_TERM_COLOR=always npm_config_color=always";
        let scripts = [
            ("cargo in colour", format!("{in_colour}\n{}", CARGO.1)),
            ("npm in colour", format!("{in_colour}\n{}", NPM.1)),
            (
                "cargo with git's command line",
                format!("export CARGO_NET_GIT_FETCH_WITH_CLI=true\n{}", CARGO_GIT.1),
            ),
            ("curl with its meter", r#"curl -f "$URL""#.to_owned()),
            (
                "curl with the body",
                r#"curl -sS --fail-with-body "$URL""#.to_owned(),
            ),
            ("curl into tar", format!("{} | tar -xz", CURL.1)),
            (
                "curl under make",
                r#"printf 'all:\n\tcurl -fsS %s\n' "$URL" > ~/Makefile; make -C ~"#.to_owned(),
            ),
            (
                "git pull",
                r#"git init -q ~/demo; git -C ~/demo pull "$URL/demo.git""#.to_owned(),
            ),
        ];

        for (name, script) in &scripts {
            self.answered((name, script), Index, &[Status(503)]);
        }
    }

    /// The output tells of a fault of the network, but something else made the command fail.
    fn add_lookalikes(&mut self) {
        let recovers = serving(&[Status(503), Status(200)]);
        let then_404 = serving(&[Status(503), Status(404)]);
        let curl = r#"curl -fsS --retry 1 -o ~/demo "$URL""#;
        let python_test = r#""$PYTHON" -c 'assert 503 == 200, "ECONNRESET"'"#;
        let node_test =
            r#"node -e 'console.error("npm error code ECONNRESET"); assert.equal(503, 200)'"#;

        for (name, script, peer) in [
            ("curl recovers, then a 404", curl.to_owned(), &then_404),
            (
                "curl recovers, then a silent check fails",
                format!("{curl}\ntest -d ~/demo"),
                &recovers,
            ),
            (
                "curl recovers, then python asserts",
                format!("{curl}\n{python_test}"),
                &recovers,
            ),
            (
                "curl recovers, then node asserts",
                format!("{curl}\n{node_test}"),
                &recovers,
            ),
            (
                "cargo recovers, then a 404",
                format!("CARGO_NET_RETRY=1\n{}", CARGO.1),
                &then_404,
            ),
            (
                "git is tried twice, then a 404",
                format!("{0} || {0}", GIT.1),
                &then_404,
            ),
            (
                "pip recovers, then a 404",
                format!("{} --retries 2", PIP.1),
                &serving(&[Reset, Status(404)]),
            ),
            (
                "a test fails, then a download",
                format!("{python_test} || true\n{}", CURL.1),
                &serving(&[Status(503)]),
            ),
        ] {
            self.add(name, &script, peer.clone(), false);
        }
    }

    fn answered(&mut self, (name, script): (&str, &str), request: Request, answers: &[Answer]) {
        for &answer in answers {
            let is_retried = !matches!(answer, Status(401 | 403 | 404));
            let name = format!("{name}, {request:?} {answer:?}");
            self.add(
                &name,
                script,
                Peer::Server(request, vec![answer]),
                is_retried,
            );
        }
    }

    fn unreachable(&mut self, (name, script): Tool) {
        for peer in [Peer::ClosedPort, Peer::UnknownHost] {
            self.add(&format!("{name}, {peer:?}"), script, peer, true);
        }
    }

    fn add(&mut self, name: &str, script: &str, peer: Peer, is_retried: bool) {
        self.0.push(Case {
            name: name.to_owned(),
            script: script.to_owned(),
            peer,
            is_retried,
        });
    }
}

fn serving(answers: &[Answer]) -> Peer {
    Peer::Server(Index, answers.to_vec())
}
