//! Works out what each stopped call is about to do, and notes it.

mod files;
mod others;

use super::calls::{self, Call};
use super::kernel::{Request, bpf::ARCHITECTURE};
use super::network::Network;
use super::paths::{Act, Paths};
use super::process::{Inherited, Thread};
use super::threads::Threads;
use crate::{BeforeChange, Observation, Unseen, WantsHash};
use rustix::process::Pid;
use std::collections::HashMap;
use std::io;

pub struct Recorder {
    calls: HashMap<i64, Call>,
    paths: Paths,
    network: Network,
    inherited: Inherited,
    keeps_privileges: bool,
    threads: Threads,
    observation: Observation,
}

/// The thread that made a call, and the call's arguments.
#[derive(Clone, Copy)]
struct Caller {
    thread: Thread,
    program: usize,
    args: [u64; 6],
}

impl Caller {
    fn int(&self, position: usize) -> i32 {
        self.args[position] as i32
    }
}

impl Recorder {
    pub fn new(wants_hash: WantsHash, inherited: Inherited, keeps_privileges: bool) -> Self {
        Self {
            calls: calls::all().collect(),
            paths: Paths::new(wants_hash),
            network: Network::default(),
            inherited,
            keeps_privileges,
            threads: Threads::default(),
            observation: Observation::default(),
        }
    }

    pub fn before_each_change(&mut self, tell: BeforeChange) {
        self.paths.before_change = tell;
    }

    pub fn tell_of_unseen(&self) {
        if !self.observation.unseen.is_empty() || !self.paths.unseen.is_empty() {
            (self.paths.before_change)(None);
        }
    }

    /// Fails if the calling thread cannot be read.
    pub fn record(&mut self, request: &Request) -> io::Result<()> {
        let caller = Caller {
            thread: Thread(request.thread),
            program: self.threads.note_call(request.thread),
            args: request.args,
        };
        if request.architecture != ARCHITECTURE {
            let program = self.threads.programs[caller.program].path.clone();
            self.note_unseen(Unseen::Architecture(program));
            return Ok(());
        }
        let Some(&call) = self.calls.get(&request.number) else {
            self.note_unseen(Unseen::Call(format!("system call {}", request.number)));
            return Ok(());
        };

        let [first, second, third, _, fifth, sixth] = caller.args;
        match call {
            Call::Path(path, act) => self.touch(caller, path, act)?,
            Call::StatAt(path, _) => self.touch(caller, path, Act::Stat)?,
            Call::Open(path, flags) => self.open(caller, path, caller.int(flags))?,
            Call::OpenHow => self.open_how(caller)?,
            Call::Rename(from, to, flags) => {
                let flags = flags.map_or(0, |flags| caller.args[flags] as u32);
                self.rename(caller, from, to, flags)?;
            }
            Call::Link(from, to) => {
                self.touch(caller, from, Act::Link)?;
                self.touch(caller, to, Act::Create)?;
            }
            Call::AskForSpace => {
                self.touch(caller, calls::FOLLOWED, Act::Probe)?;
                self.observation.saw_free_space.insert(caller.program);
            }
            Call::Enter(path) => {
                self.touch(caller, path, Act::Probe)?;
                self.threads.note_chdir(request.thread);
            }
            Call::Execute(path) => self.execute(caller, path)?,
            Call::Use(positions) => {
                for &position in positions {
                    self.note_use(&caller.thread.descriptor_link(caller.int(position)));
                }
            }
            Call::Control => self.control(caller),
            Call::Bind => self.bind(caller)?,
            Call::Listen => self.network.note_socket(caller.thread, first as i32)?,
            Call::Connect => self.call_server(caller, second, third)?,
            Call::SendTo => self.call_server(caller, fifth, sixth)?,
            Call::SendMessage => self.send_messages(caller, 1)?,
            Call::SendMessages => self.send_messages(caller, third as u32)?,
            Call::Kill => self.kill(caller),
            Call::HandleChildren => self.restart_after_children(caller),
            Call::Seccomp => {
                let listens = second & libc::SECCOMP_FILTER_FLAG_NEW_LISTENER != 0;
                self.observation.tried_to_observe |= listens && third != 0;
            }
            Call::Unseen(name) => self.note_unseen(Unseen::Call(name.to_owned())),
            Call::Missing => {}
        }
        Ok(())
    }

    pub fn note_unreadable(&mut self, thread: Pid) {
        let name = Thread(thread).name().unwrap_or("a process".to_owned());
        self.note_unseen(Unseen::Process(name));
    }

    pub fn finish(mut self, has_ended: bool) -> Observation {
        self.observation.left_behind = (!has_ended).then(|| self.threads.names());
        self.observation.programs = self.threads.programs;
        self.network.finish(&mut self.observation);
        self.observation.paths = self.paths.finish();
        self.observation.unseen.append(&mut self.paths.unseen);
        self.observation.in_proc = self.paths.in_proc;
        self.observation.saw_other_processes = self.paths.saw_other_processes;

        // To free a large tree takes a while.
        let nodes = self.paths.nodes;
        rayon::spawn(move || drop(nodes));
        self.observation
    }

    fn note_unseen(&mut self, unseen: Unseen) {
        self.observation.unseen.insert(unseen);
    }
}
