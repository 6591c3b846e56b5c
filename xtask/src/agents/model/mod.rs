//! The scripted model: a server on loopback that answers each request with the next step of a script.

mod api;
mod http;

use super::program::Program;
use super::slots::Slot;
use anyhow::{Context, Result};
use http::Request;
use serde_json::Value;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

pub use http::Response;

/// One answer of the model's. A path may begin with a variable of the program's, such as `$SAMRUN_INPUTS`.
#[derive(Clone)]
pub enum Step {
    /// Create a file, with the program's own tool for edits.
    Create {
        path: String,
        text: String,
    },
    /// Read a file, with the program's own tool if it has one.
    Read(String),
    Shell(String),
    /// Call this tool of Claude Code's.
    Call {
        tool: &'static str,
        input: Value,
    },
    /// End the turn with these words.
    Say(String),
    Fail(Response),
    /// Never answer.
    Hang,
}

impl Step {
    pub fn create(path: &str, text: &str) -> Self {
        Self::Create {
            path: path.to_owned(),
            text: text.to_owned(),
        }
    }

    pub fn read(path: &str) -> Self {
        Self::Read(path.to_owned())
    }

    pub fn shell(command: &str) -> Self {
        Self::Shell(command.to_owned())
    }

    pub fn say(text: &str) -> Self {
        Self::Say(text.to_owned())
    }
}

/// The model's answers to one start of the program. The last is repeated, so that a failure outlasts
/// the program's own retries.
pub type Conversation = Vec<Step>;

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

struct State {
    program: Program,
    /// The file in which each start of the program leaves a line with its process id.
    starts: PathBuf,
    script: Vec<Conversation>,
    /// The words of a subagent's prompt, and the answers to it that are left.
    subagent: Option<(String, Conversation)>,
    /// The body of each request, by conversation.
    requests: Vec<Vec<String>>,
    /// Given up once the case only waits.
    slot: Option<Slot>,
}

impl Model {
    pub fn start(program: Program, starts: PathBuf, slot: Slot) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let url = format!("http://{}", listener.local_addr()?);
        let state = Arc::new(Mutex::new(State {
            program,
            starts,
            script: Vec::new(),
            subagent: None,
            requests: Vec::new(),
            slot: Some(slot),
        }));

        // The listener lasts as long as the chore, so no later case gets its port.
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&shared);
                std::thread::spawn(move || {
                    if let Err(error) = serve(stream, &state) {
                        eprintln!("the model of {}: {error:#}", program.name());
                    }
                });
            }
        });
        Ok(Self { url, state })
    }

    /// Sets the conversations, one for each time that the program will be started.
    pub fn script(&self, mut conversations: Vec<Conversation>) {
        let mut state = lock(&self.state);
        if state.program == Program::Aider {
            // aider runs no command of the model's unless a person confirms it. It runs the tests
            // after each edit instead, and asks again only if they fail.
            for conversation in &mut conversations {
                conversation.retain(|step| !matches!(step, Step::Shell(_)));
            }
        }
        state.requests = vec![Vec::new(); conversations.len()];
        state.script = conversations;
    }

    /// Sets the answers to the subagent whose prompt has these words.
    pub fn script_subagent(&self, prompt: &str, steps: Conversation) {
        lock(&self.state).subagent = Some((prompt.to_owned(), steps));
    }

    /// The process id of each start of the program so far.
    pub fn starts(&self) -> Result<Vec<u32>> {
        read_starts(&lock(&self.state).starts)
    }

    /// The requests of one conversation, counted from 0, as JSON text.
    pub fn requests(&self, conversation: usize) -> Vec<String> {
        lock(&self.state).requests[conversation].clone()
    }

    /// Whether the program's first request of that conversation, which holds the prompt, has `words`.
    pub fn was_told(&self, conversation: usize, words: &str) -> bool {
        let requests = self.requests(conversation);
        requests.first().is_some_and(|first| first.contains(words))
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        lock(&self.state).slot = None;
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Result<Response> {
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        if let Some(response) = api::aside(self.program, &request.path, &body) {
            return Ok(response);
        }

        if let Some((prompt, steps)) = &mut self.subagent
            && body["messages"][0].to_string().contains(prompt.as_str())
        {
            let id = format!("subagent_{}", steps.len());
            let step = match steps.len() {
                0 | 1 => steps.first().context("an empty conversation")?.clone(),
                _ => steps.remove(0),
            };
            return Ok(api::respond(self.program, &step, &id));
        }

        let pids = read_starts(&self.starts)?;
        let start = pids.len();
        let steps = start
            .checked_sub(1)
            .and_then(|index| self.script.get(index))
            .with_context(|| format!("the script has no conversation {start}"))?;
        let requests = &mut self.requests[start - 1];
        let number = requests.len();
        requests.push(body.to_string());

        let step = steps
            .get(number)
            .or(steps.last())
            .context("an empty conversation")?;
        let is_retrying = number >= steps.len();
        if is_retrying || matches!(step, Step::Hang) {
            self.slot = None;
        }

        let mut step = step.clone();
        if let Step::Create { path, .. } | Step::Read(path) = &mut step {
            *path = expand(path, pids[start - 1])?;
        }
        Ok(api::respond(self.program, &step, &format!("step_{number}")))
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Result<()> {
    let Some(request) = Request::read(&mut stream)? else {
        return Ok(());
    };
    let response = lock(state).answer(&request)?;
    response.send(stream)
}

/// Replaces a path's leading variable with its value in that process.
fn expand(path: &str, pid: u32) -> Result<String> {
    let Some(path) = path.strip_prefix('$') else {
        return Ok(path.to_owned());
    };
    let (name, rest) = path.split_at(path.find('/').unwrap_or(path.len()));

    let environment = std::fs::read_to_string(format!("/proc/{pid}/environ"))?;
    let value = environment
        .split('\0')
        .find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
        .with_context(|| format!("the program has no ${name}"))?;
    Ok(format!("{value}{rest}"))
}

fn read_starts(file: &Path) -> Result<Vec<u32>> {
    let text = std::fs::read_to_string(file)?;
    Ok(text.lines().map(str::parse).collect::<Result<_, _>>()?)
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().expect("no thread panics with the lock")
}
