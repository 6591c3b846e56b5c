//! A document whose commands are pasted and proven.

use samrun_core::{Error, Result};
use samrun_doc::{Command, Document, Snippet};

/// A document, read once for a run.
#[derive(Debug)]
pub struct Doc {
    /// The path from the root.
    pub name: String,
    pub text: String,
    pub parsed: Document,
}

/// Where a git command is in its document: the index of the snippet, and of the command in it.
pub type CommandId = (usize, usize);

impl Doc {
    pub fn new(name: String, text: String) -> Result<Self> {
        let parsed = samrun_doc::read(&name, &text);
        if let Some(limit) = parsed.over_limit {
            let error = Error::input(format!("the document is over {limit}"));
            return Err(error.in_file(&name).hint("split it into several files"));
        }
        Ok(Self { name, text, parsed })
    }

    pub fn command(&self, (snippet, command): CommandId) -> &Command {
        &self.parsed.snippets[snippet].commands[command]
    }

    /// Every git command, in order.
    pub fn commands(&self) -> impl Iterator<Item = (CommandId, &Snippet, &Command)> {
        let snippets = self.parsed.snippets.iter().enumerate();
        snippets.flat_map(|(outer, snippet)| {
            let commands = snippet.commands.iter().enumerate();
            commands.map(move |(inner, command)| ((outer, inner), snippet, command))
        })
    }
}

/// A command with single spaces, as `only` and waivers are compared with it.
pub fn normal(command: &str) -> String {
    command.split_whitespace().collect::<Vec<_>>().join(" ")
}
