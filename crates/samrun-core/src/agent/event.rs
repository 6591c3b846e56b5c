//! Structured output: one JSON object a line.

use serde::Deserialize;
use serde_json::{Map, Value};

/// The event on this line, if it holds one.
pub(super) fn parse(line: &[u8]) -> Option<Value> {
    let event: Value = serde_json::from_slice(line).ok()?;
    event.get("type").is_some().then_some(event)
}

/// Picks out the events that have these fields with these values. `a/b` is a field within `a`.
#[derive(Debug, Deserialize)]
pub(super) struct Kind(Map<String, Value>);

impl Kind {
    pub fn fits(&self, event: &Value) -> bool {
        let has = |(name, value)| event.pointer(&format!("/{name}")) == Some(value);
        self.0.iter().all(has)
    }
}

/// JSON pointers into an event.
#[derive(Debug, Default, Deserialize)]
pub(super) struct Fields(Vec<String>);

impl Fields {
    /// The texts and numbers that the event has there.
    pub fn of(&self, event: &Value) -> Vec<String> {
        let mut found = Vec::new();
        for pointer in &self.0 {
            match event.pointer(pointer) {
                Some(Value::String(text)) if !text.trim().is_empty() => found.push(text.clone()),
                Some(Value::Number(number)) => found.push(number.to_string()),
                _ => {}
            }
        }
        found
    }
}
