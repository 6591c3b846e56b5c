//! The system calls that are watched, and what their arguments mean. A number here is the position
//! of an argument.

use super::paths::Act;
use libc::*;

/// The first call that this table does not know of. From here on, numbers are the same everywhere.
pub const FIRST_UNKNOWN: c_long = 463;

/// How a call names a path.
#[derive(Clone, Copy)]
pub struct PathArg {
    /// The descriptor of the folder that a relative name starts in, if not the current one.
    pub folder: Option<usize>,
    /// With no name, or an empty one, the descriptor itself is meant.
    pub name: Option<usize>,
    pub follow: Follow,
}

/// Whether a link at the end of the path is followed.
#[derive(Clone, Copy)]
pub enum Follow {
    Always,
    Never,
    /// Unless these flags have `AT_SYMLINK_NOFOLLOW`.
    UnlessTold(usize),
    /// If these flags have `AT_SYMLINK_FOLLOW`.
    IfTold(usize),
}

#[derive(Clone, Copy)]
pub enum Call {
    Path(PathArg, Act),
    /// With its flags. It is not stopped where it is only an `fstat`.
    StatAt(PathArg, usize),
    /// With its flags.
    Open(PathArg, usize),
    /// `openat2`, whose flags are in memory.
    OpenHow,
    /// With its flags, if it has any.
    Rename(PathArg, PathArg, Option<usize>),
    Link(PathArg, PathArg),
    /// `statfs`, whose path comes first.
    AskForSpace,
    /// It changes the current folder.
    Enter(PathArg),
    Execute(PathArg),
    /// It uses the descriptors at these positions, and is stopped only for inherited ones.
    Use(&'static [usize]),
    /// `fcntl`, which may copy an inherited descriptor.
    Control,
    Bind,
    Listen,
    Connect,
    SendTo,
    SendMessage,
    SendMessages,
    Kill,
    /// `rt_sigaction`, for `SIGCHLD` only.
    HandleChildren,
    Seccomp,
    /// It changes the machine, or what paths mean.
    Unseen(&'static str),
    /// Its work cannot be seen. A program that finds it missing uses other calls.
    Missing,
}

const fn named(name: usize, follow: Follow) -> PathArg {
    PathArg {
        folder: None,
        name: Some(name),
        follow,
    }
}

pub const fn at(folder: usize, follow: Follow) -> PathArg {
    PathArg {
        folder: Some(folder),
        name: Some(folder + 1),
        follow,
    }
}

pub const FOLLOWED: PathArg = named(0, Follow::Always);
const ITSELF: PathArg = named(0, Follow::Never);
const AT_FOLLOWED: PathArg = at(0, Follow::Always);
const AT_ITSELF: PathArg = at(0, Follow::Never);
const DESCRIPTOR: PathArg = PathArg {
    folder: Some(0),
    name: None,
    follow: Follow::Never,
};
/// The `libc` crate lacks it for some targets.
const FCHMODAT2: c_long = 452;

pub fn all() -> impl Iterator<Item = (c_long, Call)> {
    [PATHS, OLD_PATHS, DESCRIPTORS, OTHERS].concat().into_iter()
}

#[rustfmt::skip]
const PATHS: &[(c_long, Call)] = &[
    (SYS_openat, Call::Open(AT_FOLLOWED, 2)),
    (SYS_newfstatat, Call::StatAt(at(0, Follow::UnlessTold(3)), 3)),
    (SYS_statx, Call::StatAt(at(0, Follow::UnlessTold(2)), 2)),
    (SYS_openat2, Call::OpenHow),
    (SYS_getdents64, Call::Path(DESCRIPTOR, Act::List)),
    (SYS_readlinkat, Call::Path(AT_ITSELF, Act::Probe)),
    (SYS_faccessat, Call::Path(AT_FOLLOWED, Act::Probe)),
    (SYS_faccessat2, Call::Path(at(0, Follow::UnlessTold(3)), Act::Probe)),
    (SYS_chdir, Call::Enter(FOLLOWED)),
    (SYS_fchdir, Call::Enter(DESCRIPTOR)),
    (SYS_statfs, Call::AskForSpace),
    (SYS_getxattr, Call::Path(FOLLOWED, Act::ReadAttributes)),
    (SYS_lgetxattr, Call::Path(ITSELF, Act::ReadAttributes)),
    (SYS_listxattr, Call::Path(FOLLOWED, Act::ReadAttributes)),
    (SYS_llistxattr, Call::Path(ITSELF, Act::ReadAttributes)),
    (SYS_fgetxattr, Call::Path(DESCRIPTOR, Act::ReadAttributes)),
    (SYS_flistxattr, Call::Path(DESCRIPTOR, Act::ReadAttributes)),
    (SYS_inotify_add_watch, Call::Path(named(1, Follow::Always), Act::Probe)),
    (SYS_name_to_handle_at, Call::Path(at(0, Follow::IfTold(4)), Act::Probe)),
    (SYS_execve, Call::Execute(FOLLOWED)),
    (SYS_execveat, Call::Execute(at(0, Follow::UnlessTold(4)))),
    (SYS_mkdirat, Call::Path(AT_ITSELF, Act::Create)),
    (SYS_mknodat, Call::Path(AT_ITSELF, Act::Create)),
    (SYS_symlinkat, Call::Path(at(1, Follow::Never), Act::Create)),
    (SYS_unlinkat, Call::Path(AT_ITSELF, Act::Remove)),
    (SYS_truncate, Call::Path(FOLLOWED, Act::Edit)),
    (SYS_renameat, Call::Rename(AT_ITSELF, at(2, Follow::Never), None)),
    (SYS_renameat2, Call::Rename(AT_ITSELF, at(2, Follow::Never), Some(4))),
    (SYS_linkat, Call::Link(at(0, Follow::IfTold(4)), at(2, Follow::Never))),
    (SYS_fchmod, Call::Path(DESCRIPTOR, Act::SetMode)),
    (SYS_fchmodat, Call::Path(AT_FOLLOWED, Act::SetMode)),
    (FCHMODAT2, Call::Path(at(0, Follow::UnlessTold(3)), Act::SetMode)),
    (SYS_utimensat, Call::Path(at(0, Follow::UnlessTold(3)), Act::SetTimes)),
    (SYS_fchown, Call::Path(DESCRIPTOR, Act::SetAttributes)),
    (SYS_fchownat, Call::Path(at(0, Follow::UnlessTold(4)), Act::SetAttributes)),
    (SYS_setxattr, Call::Path(FOLLOWED, Act::SetAttributes)),
    (SYS_lsetxattr, Call::Path(ITSELF, Act::SetAttributes)),
    (SYS_fsetxattr, Call::Path(DESCRIPTOR, Act::SetAttributes)),
    (SYS_removexattr, Call::Path(FOLLOWED, Act::SetAttributes)),
    (SYS_lremovexattr, Call::Path(ITSELF, Act::SetAttributes)),
    (SYS_fremovexattr, Call::Path(DESCRIPTOR, Act::SetAttributes)),
];

/// Newer architectures have only the forms above.
#[cfg(not(target_arch = "x86_64"))]
const OLD_PATHS: &[(c_long, Call)] = &[];

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLD_PATHS: &[(c_long, Call)] = &[
    (SYS_open, Call::Open(FOLLOWED, 1)),
    (SYS_creat, Call::Path(FOLLOWED, Act::Truncate)),
    (SYS_stat, Call::Path(FOLLOWED, Act::Stat)),
    (SYS_lstat, Call::Path(ITSELF, Act::Stat)),
    (SYS_access, Call::Path(FOLLOWED, Act::Probe)),
    (SYS_readlink, Call::Path(ITSELF, Act::Probe)),
    (SYS_getdents, Call::Path(DESCRIPTOR, Act::List)),
    (SYS_mkdir, Call::Path(ITSELF, Act::Create)),
    (SYS_mknod, Call::Path(ITSELF, Act::Create)),
    (SYS_symlink, Call::Path(named(1, Follow::Never), Act::Create)),
    (SYS_unlink, Call::Path(ITSELF, Act::Remove)),
    (SYS_rmdir, Call::Path(ITSELF, Act::Remove)),
    (SYS_rename, Call::Rename(ITSELF, named(1, Follow::Never), None)),
    (SYS_link, Call::Link(ITSELF, named(1, Follow::Never))),
    (SYS_chmod, Call::Path(FOLLOWED, Act::SetMode)),
    (SYS_chown, Call::Path(FOLLOWED, Act::SetAttributes)),
    (SYS_lchown, Call::Path(ITSELF, Act::SetAttributes)),
    (SYS_utime, Call::Path(FOLLOWED, Act::SetTimes)),
    (SYS_utimes, Call::Path(FOLLOWED, Act::SetTimes)),
    (SYS_futimesat, Call::Path(AT_FOLLOWED, Act::SetTimes)),
];

const DESCRIPTORS: &[(c_long, Call)] = &[
    (SYS_read, Call::Use(&[0])),
    (SYS_readv, Call::Use(&[0])),
    (SYS_pread64, Call::Use(&[0])),
    (SYS_preadv, Call::Use(&[0])),
    (SYS_preadv2, Call::Use(&[0])),
    (SYS_recvfrom, Call::Use(&[0])),
    (SYS_recvmsg, Call::Use(&[0])),
    (SYS_write, Call::Use(&[0])),
    (SYS_writev, Call::Use(&[0])),
    (SYS_pwrite64, Call::Use(&[0])),
    (SYS_mmap, Call::Use(&[4])),
    (SYS_sendfile, Call::Use(&[0, 1])),
    (SYS_tee, Call::Use(&[0, 1])),
    (SYS_splice, Call::Use(&[0, 2])),
    (SYS_copy_file_range, Call::Use(&[0, 2])),
    (SYS_dup, Call::Use(&[0])),
    #[cfg(target_arch = "x86_64")]
    (SYS_dup2, Call::Use(&[0])),
    (SYS_dup3, Call::Use(&[0])),
    (SYS_fcntl, Call::Control),
];

const OTHERS: &[(c_long, Call)] = &[
    (SYS_bind, Call::Bind),
    (SYS_listen, Call::Listen),
    (SYS_connect, Call::Connect),
    (SYS_sendto, Call::SendTo),
    (SYS_sendmsg, Call::SendMessage),
    (SYS_sendmmsg, Call::SendMessages),
    (SYS_kill, Call::Kill),
    (SYS_rt_sigaction, Call::HandleChildren),
    (SYS_seccomp, Call::Seccomp),
    (SYS_io_uring_setup, Call::Missing),
    (SYS_chroot, Call::Unseen("chroot")),
    (SYS_pivot_root, Call::Unseen("pivot_root")),
    (SYS_setns, Call::Unseen("setns")),
    (SYS_mount, Call::Unseen("mount")),
    (SYS_umount2, Call::Unseen("umount")),
    (SYS_move_mount, Call::Unseen("move_mount")),
    (SYS_mount_setattr, Call::Unseen("mount_setattr")),
    (SYS_open_by_handle_at, Call::Unseen("open_by_handle_at")),
    (SYS_swapon, Call::Unseen("swapon")),
    (SYS_swapoff, Call::Unseen("swapoff")),
    (SYS_init_module, Call::Unseen("init_module")),
    (SYS_finit_module, Call::Unseen("finit_module")),
    (SYS_delete_module, Call::Unseen("delete_module")),
    (SYS_sethostname, Call::Unseen("sethostname")),
    (SYS_settimeofday, Call::Unseen("settimeofday")),
    (SYS_clock_settime, Call::Unseen("clock_settime")),
    (SYS_bpf, Call::Unseen("bpf")),
    (SYS_add_key, Call::Unseen("add_key")),
    (SYS_mq_open, Call::Unseen("mq_open")),
    (SYS_msgget, Call::Unseen("msgget")),
];
