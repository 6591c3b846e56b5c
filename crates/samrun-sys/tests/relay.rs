//! A signal stops the whole process for good, so this test has one to itself.

use samrun_sys::process::{Console, End, Launcher, Log, Spawn, end_after_signal};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

const SCRIPT: &str = r#"
    trap 'echo USR1; kill -INT $PPID' USR1
    trap 'echo TERM; exit 1' TERM
    trap 'echo INT; sleep 2.5; echo cleaned up; exit 7' INT
    sleep 60 &
    kill -USR1 $PPID
    wait; wait"#;

#[test]
fn signals_reach_the_command_as_themselves_and_it_has_time_to_clean_up() {
    let dir = tempfile::tempdir().unwrap();
    let mut log = Log::create(&dir.path().join("log"), None).unwrap();
    let launcher = Launcher::new(dir.path()).unwrap();
    let mut bash = Spawn::from(Command::new("bash"));
    bash.args(["-c", SCRIPT]).attach(&Console {
        stdout: Arc::new(|_| ()),
        stderr: None,
    });

    let ran = launcher.run(bash, Duration::from_secs(60), &mut log);

    assert_eq!(ran.unwrap_err().to_string(), "interrupted");
    assert_eq!(end_after_signal(), Some(End::Exit(7)));
    let printed = std::fs::read_to_string(&log.path).unwrap();
    assert_eq!(printed, "USR1\nINT\ncleaned up\n");
}
