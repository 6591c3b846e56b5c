//! Works out what each stopped call is about to do, and notes it.

mod files;
mod others;

use super::calls::{self, Call};
use super::filter::ARCHITECTURE;
use super::kernel::Request;
use super::network::Network;
use super::paths::{Act, Paths};
use super::process::{Inherited, Thread};
use crate::{Observation, Program, Unseen, WantsHash};
use rustix::process::Pid;
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::time::{Duration, Instant};

/// How long a thread's id is trusted not to have passed to another.
const ID_LIFETIME: Duration = Duration::from_millis(500);

pub struct Recorder {
    calls: HashMap<i64, Call>,
    paths: Paths,
    network: Network,
    inherited: Inherited,
    keeps_privileges: bool,
    /// Each program's place in `observation.programs`.
    programs: HashMap<Program, usize>,
    /// Each thread's program, and when that was read.
    threads: HashMap<Pid, (usize, Instant)>,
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
            programs: HashMap::new(),
            threads: HashMap::new(),
            observation: Observation::default(),
        }
    }

    /// Fails if the calling thread cannot be read.
    pub fn record(&mut self, request: &Request) -> io::Result<()> {
        let caller = Caller {
            thread: Thread(request.thread),
            program: self.program_of(request.thread),
            args: request.args,
        };
        if request.architecture != ARCHITECTURE {
            let program = self.observation.programs[caller.program].path.clone();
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
        if !has_ended {
            let threads = self.threads.keys().map(|id| Thread(*id));
            let alive = threads.filter(|thread| thread.name().is_some() && thread.may_be_watched());
            let names: BTreeSet<_> = alive.filter_map(Thread::name).collect();
            let names = Vec::from_iter(names).join(", ");
            let names = Some(names).filter(|names| !names.is_empty());
            self.observation.left_behind = names.or(Some("a process".to_owned()));
        }

        self.network.finish(&mut self.observation);
        self.observation.paths = self.paths.finish();
        self.observation.unseen.append(&mut self.paths.unseen);
        self.observation
    }

    fn note_unseen(&mut self, unseen: Unseen) {
        self.observation.unseen.insert(unseen);
    }

    fn program_of(&mut self, thread: Pid) -> usize {
        if let Some((program, read)) = self.threads.get(&thread)
            && read.elapsed() < ID_LIFETIME
        {
            return *program;
        }

        let known = &mut self.observation.programs;
        let entry = self.programs.entry(Thread(thread).program());
        let program = *entry.or_insert_with_key(|program| {
            known.push(program.clone());
            known.len() - 1
        });
        self.threads.insert(thread, (program, Instant::now()));
        program
    }
}
