//! Each version of Landlock that this kernel has must stop the same things. A kernel that is given
//! the rules of an older version enforces only those.

use super::Confinement;
use super::kernel::{Rules, VERSIONS, is_supported};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use std::ffi::CString;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;

/// Calls `test` on a confined thread, with its workspace and a file outside that must stay as it is.
fn under_each_version(network: bool, test: impl Fn(&Path, &Path) + Sync) {
    for abi in VERSIONS {
        if !is_supported(abi) {
            let _ = writeln!(io::stderr(), "skipped: this system has no Landlock {abi}");
            continue;
        }

        let [workspace, evidence, outside] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let file = outside.path().join("file");
        fs::write(&file, "mine").unwrap();
        let confinement = Confinement {
            network,
            ..Confinement::default()
        };
        let rules = Rules::for_version(abi, workspace.path(), evidence.path(), &confinement);

        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().name(format!("Landlock {abi}"));
            let confined = || {
                rules.unwrap().restrict_thread().unwrap();
                test(workspace.path(), &file);
            };
            thread.spawn_scoped(scope, confined).unwrap();
        });
        assert_eq!(fs::read_to_string(file).unwrap(), "mine", "Landlock {abi}");
    }
}

#[track_caller]
fn assert_denied<T: std::fmt::Debug>(result: Result<T, impl Into<io::Error>>) {
    let error = result.map_err(Into::into).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
}

#[allow(unsafe_code, reason = "neither std nor rustix truncates by path")]
fn truncate(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `path` ends in a NUL and outlives the call.
    match unsafe { libc::truncate(path.as_ptr(), 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[test]
fn a_file_outside_cannot_be_written_removed_or_truncated() {
    under_each_version(true, |workspace, file| {
        assert_denied(fs::write(file, "changed"));
        assert_denied(fs::remove_file(file));
        assert_denied(fs::rename(file, workspace.join("taken")));
        assert_denied(truncate(file));

        for mode in [OFlags::RDONLY, OFlags::WRONLY | OFlags::RDWR] {
            let flags = mode | OFlags::TRUNC;
            assert_denied(rustix::fs::open(file, flags, Mode::empty()));
            assert_denied(rustix::fs::openat(CWD, file, flags, Mode::empty()));
            rustix::fs::openat2(CWD, file, flags, Mode::empty(), ResolveFlags::empty())
                .unwrap_err();
        }
    });
}

#[test]
fn tcp_is_closed_unless_the_network_is_allowed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();

    under_each_version(false, |workspace, _| {
        assert_denied(TcpStream::connect(address));
        assert_denied(TcpListener::bind("127.0.0.1:0"));
        UnixListener::bind(workspace.join("socket")).unwrap();
    });
    under_each_version(true, |_, _| drop(TcpStream::connect(address).unwrap()));
}

#[test]
fn a_child_can_work_in_the_workspace_and_nowhere_else() {
    let script = r#"git init -q; mkdir d; echo long >a; echo b >a; mv a d/a; ln d/a b; git add .
        git -c user.name=T -c user.email=t@example.invalid commit -qm one; git gc -q
        ! (: >"$1")"#;

    under_each_version(false, |workspace, file| {
        let mut bash = Command::new("bash");
        bash.args(["-ec", script, "bash"]).arg(file);
        bash.current_dir(workspace).env_clear();
        bash.env("PATH", std::env::var_os("PATH").unwrap());

        let output = bash.env("HOME", workspace).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    });
}
