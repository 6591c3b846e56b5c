//! A step of the script in the words of each program's API.

use super::Step;
use super::http::Response;
use crate::agents::program::Program;
use serde_json::{Value, json};

/// Answers a request that is no part of the conversation, such as one for a title or a commit message.
pub fn aside(program: Program, path: &str, body: &Value) -> Option<Response> {
    let endpoint = match program {
        Program::Aider => "/v1/chat/completions",
        Program::Claude => "/v1/messages",
        Program::Codex => "/v1/responses",
        Program::Gemini => ":streamGenerateContent",
    };
    let path = path.split_once('?').map_or(path, |(path, _query)| path);
    if !path.ends_with(endpoint) {
        return Some(Response::json(404, json!({})));
    }

    if program == Program::Aider && body["stream"] != true {
        let message = json!({ "role": "assistant", "content": "Do the task" });
        let choice = json!({ "index": 0, "message": message, "finish_reason": "stop" });
        return Some(Response::json(
            200,
            json!({ "id": "aside", "choices": [choice] }),
        ));
    }
    None
}

/// `id` tells this answer from the others of its conversation.
pub fn respond(program: Program, step: &Step, id: &str) -> Response {
    let action = match step {
        Step::Hang => return Response::Hang,
        Step::Fail(failure) => return failure.clone(),
        Step::Call { tool, input } => return Response::Events(anthropic_call(tool, input, id)),
        Step::Create { path, text } => Action::Create { path, text },
        Step::Read(path) => Action::Read(path),
        Step::Shell(command) => Action::Shell(command),
        Step::Say(text) => Action::Say(text),
    };

    Response::Events(match program {
        Program::Aider => chat_completion(action, id),
        Program::Claude => anthropic_message(action, id),
        Program::Codex => openai_response(action, id),
        Program::Gemini => gemini_content(action),
    })
}

/// A step that the model really answers.
#[derive(Clone, Copy)]
enum Action<'a> {
    Create { path: &'a str, text: &'a str },
    Read(&'a str),
    Shell(&'a str),
    Say(&'a str),
}

fn anthropic_message(action: Action, id: &str) -> Vec<Value> {
    let call = |name: &str, input: Value| anthropic_call(name, &input, id);
    match action {
        Action::Create { path, text } => {
            call("Write", json!({ "file_path": path, "content": text }))
        }
        Action::Read(path) => call("Read", json!({ "file_path": path })),
        Action::Shell(command) => call("Bash", json!({ "command": command })),
        Action::Say(text) => anthropic_events(
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
            id,
        ),
    }
}

fn anthropic_call(name: &str, input: &Value, id: &str) -> Vec<Value> {
    anthropic_events(
        json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
        json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
        "tool_use",
        id,
    )
}

fn anthropic_events(block: Value, delta: Value, stop_reason: &str, id: &str) -> Vec<Value> {
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({
        "id": id, "type": "message", "role": "assistant", "model": "scripted", "content": [],
        "usage": usage,
    });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn openai_response(action: Action, id: &str) -> Vec<Value> {
    let shell = |command: &str| {
        json!({
            "type": "function_call", "call_id": id, "name": "exec_command",
            "arguments": json!({ "cmd": command }).to_string(),
        })
    };
    let item = match action {
        Action::Create { path, text } => {
            let added: String = text.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n");
            json!({ "type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": patch })
        }
        Action::Read(path) => shell(&format!("cat '{path}'")),
        Action::Shell(command) => shell(command),
        Action::Say(text) => json!({
            "type": "message", "role": "assistant", "id": id,
            "content": [{ "type": "output_text", "text": text }],
        }),
    };

    let usage = json!({ "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 });
    vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ]
}

fn gemini_content(action: Action) -> Vec<Value> {
    let call = |name: &str, args: Value| json!({ "functionCall": { "name": name, "args": args } });
    let part = match action {
        Action::Create { path, text } => {
            call("write_file", json!({ "file_path": path, "content": text }))
        }
        Action::Read(path) => call("read_file", json!({ "file_path": path })),
        Action::Shell(command) => call("run_shell_command", json!({ "command": command })),
        Action::Say(text) => json!({ "text": text }),
    };

    vec![json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2 },
    })]
}

/// aider has no tools: it finds edits and commands in the text.
fn chat_completion(action: Action, id: &str) -> Vec<Value> {
    let content = match action {
        Action::Create { path, text } => {
            format!("{path}\n```\n<<<<<<< SEARCH\n=======\n{text}>>>>>>> REPLACE\n```\n")
        }
        Action::Read(path) => format!("Please add {path} to the chat."),
        Action::Shell(command) => format!("```bash\n{command}\n```\n"),
        Action::Say(text) => text.to_owned(),
    };

    let chunk = |delta: Value, finish_reason: Value| {
        json!({
            "id": id, "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o",
            "choices": [{ "index": 0, "delta": delta, "finish_reason": finish_reason }],
        })
    };
    vec![
        chunk(
            json!({ "role": "assistant", "content": content }),
            Value::Null,
        ),
        chunk(json!({}), json!("stop")),
    ]
}
