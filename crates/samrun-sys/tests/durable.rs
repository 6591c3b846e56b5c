use samrun_core::ErrorKind;
use samrun_sys::durable::{Lock, read_limited, read_text, write};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

#[test]
fn a_write_keeps_the_mode_and_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let mode = |name| fs::metadata(at(name)).unwrap().permissions().mode();
    fs::write(at("plain"), "").unwrap();
    write(&at("file"), b"one").unwrap();
    assert_eq!(mode("file"), mode("plain"));

    fs::set_permissions(at("file"), Permissions::from_mode(0o762)).unwrap();
    write(&at("file"), b"two").unwrap();
    assert_eq!(
        (mode("file") & 0o777, fs::read(at("file")).unwrap()),
        (0o762, b"two".to_vec())
    );

    fs::create_dir(at("folder")).unwrap();
    assert_eq!(
        write(&at("folder"), b"x").unwrap_err().kind,
        ErrorKind::System
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[test]
fn a_lock_has_one_holder() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lock");
    let held = Lock::wait(&path).unwrap();
    assert!(Lock::try_take(&path).unwrap().is_none());
    drop(held);
    assert!(Lock::try_take(&path).unwrap().is_some());
}

#[test]
fn a_read_refuses_what_is_too_large_or_not_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::write(at("file"), "a\r\nb").unwrap();
    assert_eq!(read_text(&at("file"), 4).unwrap(), "a\nb");
    assert!(
        Command::new("mkfifo")
            .arg(at("pipe"))
            .status()
            .unwrap()
            .success()
    );
    for (name, cause) in [
        ("file", "limit of 3 bytes"),
        ("pipe", "pipe"),
        ("", "folder"),
        ("gone", "cannot read"),
    ] {
        let error = read_limited(&at(name), 3).unwrap_err();
        assert!(
            error.kind == ErrorKind::Input && error.message.contains(cause),
            "{error}"
        );
        assert_eq!(error.file, Some(at(name).display().to_string()));
    }
}
