//! The processes that a command left behind.

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Its value lies in a folder that no other samrun uses.
const ERROR_FILE: &str = "SAMRUN_ERROR_FILE";

pub(super) struct Group {
    pub leader: Pid,
    /// The inode of the command's output pipe.
    pub pipe: Option<u64>,
}

#[derive(PartialEq)]
pub(super) struct Member {
    pid: i32,
    name: String,
    /// When it started, where the system says; this tells it from a later process of the same id.
    started: Option<u64>,
}

impl Member {
    fn birth(&self) -> Option<String> {
        Some(format!(
            "{} {} {}",
            self.pid,
            self.started?,
            self.name.escape_debug()
        ))
    }
}

fn has_variable(pid: i32, entry: &[u8]) -> bool {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment.split(|byte| *byte == 0).any(|own| own == entry)
}

/// The leaders of the groups that were started with this entry in their environment.
fn leaders_with(entry: &[u8]) -> Vec<Pid> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = processes.filter_map(|process| process.file_name().to_str()?.parse().ok());
    let ours = pids
        .filter(|pid| has_variable(*pid, entry))
        .filter_map(Pid::from_raw);
    ours.filter(|pid| rustix::process::getpgid(Some(*pid)) == Ok(*pid))
        .collect()
}

pub(super) fn describe(members: &[Member]) -> String {
    let names: Vec<_> = members
        .iter()
        .map(|member| format!("{} (pid {})", member.name, member.pid))
        .collect();
    names.join(", ")
}

impl Group {
    /// A quick test that may be wrong one way: a zombie counts too.
    pub fn may_be_alive(&self) -> bool {
        test_kill_process_group(self.leader) != Err(rustix::io::Errno::SRCH)
    }

    /// Those in the group and, on Linux, those that left it but still write to its output.
    pub fn members(&self) -> Vec<Member> {
        let listing = fs::read_dir("/proc")
            .ok()
            .filter(|_| cfg!(target_os = "linux"));
        let Some(processes) = listing else {
            return self.ask_ps();
        };
        let leader = self.leader.as_raw_nonzero().to_string();
        let pipe = self
            .pipe
            .map(|inode| PathBuf::from(format!("pipe:[{inode}]")));
        let members = processes.flatten().filter_map(|process| {
            let pid = process.file_name().to_str()?.parse().ok()?;
            let stat =
                String::from_utf8_lossy(&fs::read(process.path().join("stat")).ok()?).into_owned();
            let (name, facts) = stat.split_once('(')?.1.rsplit_once(") ")?;
            let [state, _, group, session] = facts.split(' ').take(4).collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let writes = |descriptor| {
                pipe.is_some() && fs::read_link(process.path().join(descriptor)).ok() == pipe
            };
            let ours = group == leader || session == leader || writes("fd/1") || writes("fd/2");
            (ours && state != "Z" && state != "X").then(|| Member {
                pid,
                name: name.to_owned(),
                started: facts
                    .split(' ')
                    .nth(19)
                    .and_then(|ticks| ticks.parse().ok()),
            })
        });
        members.collect()
    }

    fn ask_ps(&self) -> Vec<Member> {
        let leader = self.leader.as_raw_nonzero().get();
        let Ok(listed) = Command::new("ps")
            .args(["-A", "-o", "pid=,pgid=,stat=,comm="])
            .output()
        else {
            return Vec::from_iter(self.may_be_alive().then(|| Member {
                pid: leader,
                name: "its process group".into(),
                started: None,
            }));
        };
        let listed = String::from_utf8_lossy(&listed.stdout);
        let members = listed.lines().filter_map(|line| {
            let [pid, group, state, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                return None;
            };
            (group.parse() == Ok(leader) && !state.starts_with('Z')).then_some(Member {
                pid: pid.parse().ok()?,
                name: name.to_owned(),
                started: None,
            })
        });
        members.collect()
    }

    /// Whether it worked shows in `members`.
    pub fn send(&self, signal: Signal, members: &[Member]) {
        let _ = kill_process_group(self.leader, signal);
        for pid in members
            .iter()
            .filter_map(|member| Pid::from_raw(member.pid))
        {
            if rustix::process::getpgid(Some(pid)) != Ok(self.leader) {
                let _ = kill_process(pid, signal);
            }
        }
    }
}

/// Lets a later samrun find a command that outlived a `kill -9`.
///
/// The command's standard input is an empty file with a lock on it. While the lock is held, the
/// command is alive, and so the process id noted beside it has not passed to a stranger. A command
/// that closed its input is known by a variable that only it was given, or as a noted survivor.
pub(super) struct Claim<'a>(pub &'a Path);

impl Claim<'_> {
    pub fn input(&self) -> std::io::Result<File> {
        let path = self.0.join("stdin");
        let file =
            File::open(&path).or_else(|_| File::create(&path).and_then(|_| File::open(&path)))?;
        // Without locks there is no finding it later, which is no reason not to run it.
        let _ = file.try_lock_shared();
        Ok(file)
    }

    /// Comes before the start, since samrun may be killed before it can note the leader.
    pub fn announce(&self, command: &Command) {
        if let Some((_, Some(value))) = command.get_envs().find(|(name, _)| *name == ERROR_FILE) {
            let _ = symlink(value, self.0.join("command"));
        }
    }

    pub fn note(&self, leader: Pid) {
        let _ = symlink(leader.as_raw_nonzero().to_string(), self.0.join("leader"));
    }

    pub fn note_survivors(&self, survivors: &[Member]) {
        let births: Vec<_> = survivors.iter().filter_map(Member::birth).collect();
        let _ = fs::write(self.0.join("survivors"), births.join("\n"));
    }

    pub fn clear(&self) {
        for note in ["command", "leader"] {
            let _ = fs::remove_file(self.0.join(note));
        }
    }

    pub fn orphans(&self) -> Vec<Group> {
        let read = |note| fs::read_link(self.0.join(note)).ok();
        let group = |leader| Group { leader, pipe: None };
        let variable = read("command").map(|value| {
            [
                ERROR_FILE.as_bytes(),
                b"=",
                value.as_os_str().as_encoded_bytes(),
            ]
            .concat()
        });
        let Some(leader) = read("leader").and_then(|id| Pid::from_raw(id.to_str()?.parse().ok()?))
        else {
            return variable
                .iter()
                .flat_map(|entry| leaders_with(entry))
                .map(group)
                .collect();
        };
        let input = File::open(self.0.join("stdin"));
        let held =
            input.is_ok_and(|input| matches!(input.try_lock(), Err(fs::TryLockError::WouldBlock)));
        let survivors = fs::read_to_string(self.0.join("survivors")).unwrap_or_default();
        let is_known = |member: &Member| {
            variable
                .as_ref()
                .is_some_and(|entry| has_variable(member.pid, entry))
                || member
                    .birth()
                    .is_some_and(|birth| survivors.lines().any(|noted| noted == birth))
        };
        Vec::from_iter(
            Some(group(leader)).filter(|group| held || group.members().iter().any(is_known)),
        )
    }
}
