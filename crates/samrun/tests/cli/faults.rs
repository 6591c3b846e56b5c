//! When the machine lets samrun down, it says so, leaves nothing behind and loses nothing.

use crate::common::Sandbox;

/// Past this many blocks a write fails, as it does on a full disk.
const SMALL_DISK: &str = "trap '' XFSZ; ulimit -f 64";

#[test]
fn a_log_that_cannot_be_written_is_no_pass() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "scenarios/loud.toml",
        "[[step]]\nrun = 'head -c 1000000 /dev/zero'\n",
    );
    sandbox.write("scenarios/quiet.toml", "[[step]]\nrun = 'true'\n");
    sandbox
        .try_sh(&format!("{SMALL_DISK}; samrun run"))
        .exits(4)
        .says("cannot write")
        .says("loud");
    assert_eq!(sandbox.sh("ls \"$TMPDIR\""), "");
    let again = sandbox.json(&["run"]).exits(0);
    assert_eq!(
        [
            &again.unit("loud")["status"],
            &again.unit("quiet")["status"]
        ],
        ["passed", "resumed"]
    );
}

#[test]
fn a_checkpoint_that_cannot_grow_stays_whole() {
    let sandbox = Sandbox::new();
    let values: Vec<_> = (0..300).collect();
    sandbox.write(
        "scenarios/a.toml",
        format!("matrix.N = {values:?}\n[[step]]\nrun = 'true'\n"),
    );
    let first = sandbox
        .try_sh(&format!("{SMALL_DISK}; samrun run --format json"))
        .exits(4)
        .says("checkpoint");
    serde_json::from_str::<serde_json::Value>(&sandbox.read("_build/checkpoint.json")).unwrap();
    let (passed, resumed) = (
        first.summary()["passed"].clone(),
        sandbox.json(&["run"]).exits(0).summary()["resumed"].clone(),
    );
    assert!(
        passed.as_u64() > Some(0) && passed.as_u64() < Some(300),
        "{passed}"
    );
    assert_eq!(resumed, passed);
}

#[test]
fn a_build_folder_that_cannot_be_written_stops_the_run_before_it_starts() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "scenarios/a.toml",
        format!(
            "[[step]]\nrun = 'touch {}'\n",
            sandbox.outside("ran").display()
        ),
    );
    // Modes do not stop root, but a file in the folder's place does.
    sandbox.sh("if [ \"$(id -u)\" = 0 ]; then touch _build; else mkdir -m 555 _build; fi");
    sandbox.run(&["run"]).exits(4).says("_build");
    assert!(!sandbox.outside("ran").exists());
    assert_eq!(sandbox.sh("ls \"$TMPDIR\""), "");
}

#[test]
fn other_tools_files_in_the_build_folder_stay() {
    let sandbox = Sandbox::new();
    sandbox.write("scenarios/a.toml", "[[step]]\nrun = 'false'\n");
    let theirs = [
        "_build/html/index.html",
        "_build/logs/old.log",
        "_build/samrun/runs/notes.txt",
    ];
    for file in theirs {
        sandbox.write(file, "theirs");
    }
    sandbox.sh("for _ in $(seq 12); do samrun run || true; done; samrun checkpoint clear");
    theirs
        .iter()
        .for_each(|file| assert_eq!(sandbox.read(file), "theirs"));
}
