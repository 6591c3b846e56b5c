//! Turns the table of calls into a seccomp filter.
//!
//! `seccompiler` cannot do it: it has no action to notify, and kills other architectures' programs.

use super::calls::{self, Call, FIRST_UNKNOWN};
use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W};
use libc::{seccomp_data, sock_filter};
use std::mem::offset_of;

/// As `linux/audit.h` numbers them.
pub const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") {
    0xc000_003e
} else {
    0xc000_00b7
};

const ALLOW: sock_filter = statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW);
const NOTIFY: sock_filter = statement(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF);
const MISSING: sock_filter = statement(
    BPF_RET | BPF_K,
    libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
);

/// `inherited` are the descriptors whose use is to be seen.
pub fn build(inherited: &[i32]) -> Vec<sock_filter> {
    let mut filter = vec![
        load(offset_of!(seccomp_data, arch)),
        skip_if(BPF_JEQ, ARCHITECTURE),
        NOTIFY,
        load(offset_of!(seccomp_data, nr)),
        skip_unless(BPF_JGE, FIRST_UNKNOWN as u32, 1),
        NOTIFY,
    ];
    for (number, call) in calls::all() {
        let verdict = verdict(call, inherited);
        filter.push(skip_unless(BPF_JEQ, number as u32, verdict.len()));
        filter.extend(verdict);
    }
    filter.push(ALLOW);
    filter
}

/// Instructions that always return.
fn verdict(call: Call, inherited: &[i32]) -> Vec<sock_filter> {
    match call {
        Call::Missing => vec![MISSING],
        Call::Use(positions) => notify_if_among(positions, inherited),
        Call::Control => notify_if_among(&[0], inherited),
        Call::HandleChildren => notify_if_among(&[0], &[libc::SIGCHLD]),
        // The C library's `fstat` is such a call, and follows nearly every `open`.
        Call::StatAt(_, flags) => vec![
            load(low_half(0)),
            skip_unless(BPF_JEQ, libc::AT_FDCWD as u32, 1),
            NOTIFY,
            load(low_half(flags)),
            skip_if(BPF_JSET, libc::AT_EMPTY_PATH as u32),
            NOTIFY,
            ALLOW,
        ],
        // With no address it is a `send`, to where the socket is connected.
        Call::SendTo => vec![load(low_half(5)), skip_if(BPF_JEQ, 0), NOTIFY, ALLOW],
        _ => vec![NOTIFY],
    }
}

fn notify_if_among(positions: &[usize], values: &[i32]) -> Vec<sock_filter> {
    /// A jump is short, so past this many the supervisor is left to tell them apart.
    const MOST_VALUES: usize = 32;

    if values.is_empty() {
        return vec![ALLOW];
    }
    if values.len() > MOST_VALUES {
        return vec![NOTIFY];
    }

    let mut verdict = Vec::new();
    for &position in positions {
        verdict.push(load(low_half(position)));
        for &value in values {
            verdict.extend([skip_unless(BPF_JEQ, value as u32, 1), NOTIFY]);
        }
    }
    verdict.push(ALLOW);
    verdict
}

fn low_half(position: usize) -> usize {
    let within = if cfg!(target_endian = "big") { 4 } else { 0 };
    offset_of!(seccomp_data, args) + 8 * position + within
}

fn load(offset: usize) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

fn skip_if(test: u32, value: u32) -> sock_filter {
    sock_filter {
        jt: 1,
        ..statement(BPF_JMP | test | BPF_K, value)
    }
}

fn skip_unless(test: u32, value: u32, instructions: usize) -> sock_filter {
    sock_filter {
        jf: u8::try_from(instructions).expect("a verdict is short"),
        ..statement(BPF_JMP | test | BPF_K, value)
    }
}

const fn statement(code: u32, value: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k: value,
    }
}
