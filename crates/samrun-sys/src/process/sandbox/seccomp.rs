//! Seccomp filters that deny what an older Landlock cannot.
//!
//! A filter sees only a system call's numbers, and no path. So it denies a call everywhere, in the
//! workspace too.

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_long};

/// The bits of a socket's type that are not flags such as `SOCK_CLOEXEC`.
const SOCKET_TYPE_MASK: c_int = 0xf;
/// Each call that opens a file, with the position of its flags.
const OPEN_CALLS: &[(c_long, u8)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
    (libc::SYS_openat, 2),
    (libc::SYS_open_by_handle_at, 2),
];

/// A call matches if any of its rules does, or always if it has none.
type Calls = BTreeMap<c_long, Vec<SeccompRule>>;

pub struct Denied {
    pub tcp: bool,
    /// Truncating a file without opening it for writing, which Landlock would check.
    pub truncation: bool,
}

impl Denied {
    pub fn filters(&self) -> Result<Vec<BpfProgram>, BackendError> {
        if !self.tcp && !self.truncation {
            return Ok(Vec::new());
        }

        let mut denied = Calls::new();
        // A filter cannot read these calls' arguments. Programs that find them missing use older ones.
        let mut missing = Calls::from([(libc::SYS_io_uring_setup, Vec::new())]);
        if self.tcp {
            denied.insert(libc::SYS_socket, tcp_sockets()?);
        }
        if self.truncation {
            denied.insert(libc::SYS_truncate, Vec::new());
            for &(call, flags) in OPEN_CALLS {
                denied.insert(call, truncation_without_writing(flags)?);
            }
            missing.insert(libc::SYS_openat2, Vec::new());
        }

        Ok(vec![
            fail_with(libc::EACCES, denied)?,
            fail_with(libc::ENOSYS, missing)?,
        ])
    }
}

fn tcp_sockets() -> Result<Vec<SeccompRule>, BackendError> {
    let rule = |family| {
        SeccompRule::new(vec![
            argument_is(0, !0, family)?,
            argument_is(1, SOCKET_TYPE_MASK, libc::SOCK_STREAM)?,
        ])
    };
    Ok(vec![rule(libc::AF_INET)?, rule(libc::AF_INET6)?])
}

/// Linux obeys `O_TRUNC` even for a file that is opened read-only, or with both mode bits, which
/// means neither reading nor writing.
fn truncation_without_writing(flags: u8) -> Result<Vec<SeccompRule>, BackendError> {
    let both_modes = libc::O_WRONLY | libc::O_RDWR;
    let rule = |mode| {
        let condition = argument_is(flags, both_modes | libc::O_TRUNC, mode | libc::O_TRUNC)?;
        SeccompRule::new(vec![condition])
    };
    Ok(vec![rule(libc::O_RDONLY)?, rule(both_modes)?])
}

fn argument_is(position: u8, mask: c_int, value: c_int) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(
        position,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::MaskedEq(mask.cast_unsigned().into()),
        value.cast_unsigned().into(),
    )
}

fn fail_with(errno: c_int, calls: Calls) -> Result<BpfProgram, BackendError> {
    let calls = calls.into_iter();
    #[allow(
        clippy::useless_conversion,
        reason = "`c_long` has 32 bits on some systems"
    )]
    let calls = calls.map(|(call, rules)| (call.into(), rules)).collect();

    let failure = SeccompAction::Errno(errno.cast_unsigned());
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(calls, SeccompAction::Allow, failure, architecture)?.try_into()
}
