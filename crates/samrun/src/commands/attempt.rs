//! `samrun attempt`. Like aios-core's tracker, it works in the current folder.

use super::Context;
use crate::cli::Exit;
use samrun_core::Result;
use samrun_sam::attempt::Command;

pub fn run(command: Command, context: &Context) -> Result<Exit> {
    let reply = command.run(&context.folder()?)?;
    if !reply.text.is_empty() {
        context.out.say(reply.text.trim_end());
    }
    context.out.json(&reply.json);
    Ok(Exit::Passed)
}
