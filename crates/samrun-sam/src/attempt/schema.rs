//! The JSON Schema of an attempt file.

use super::stored::FORMAT_VERSION;
use serde_json::{Value, json};

/// Accepts what samrun writes and what aios-core's tracker writes.
pub fn schema() -> Value {
    let time = json!({ "type": "string", "format": "date-time" });
    let number = json!({ "type": "integer", "minimum": 1 });
    let optional_text = json!({ "type": ["string", "null"] });

    let attempt = json!({
        "type": "object",
        "required": ["number", "timestamp", "approach"],
        "properties": {
            "number": number,
            "timestamp": time,
            "approach": { "type": "string" },
            "changes": { "type": "array", "items": { "type": "string" } },
            "success": { "type": ["boolean", "null"], "description": "Null while the attempt is open." },
            "error": optional_text,
            "duration": optional_text,
            "completedAt": time,
            "notes": optional_text,
            "abandoned": { "type": "boolean" },
            "attemptNumber": number,
            "status": { "enum": ["in-progress", "completed", "abandoned"] },
            "startTime": time,
            "endTime": time,
            "rollbackTarget": optional_text,
        },
    });

    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The attempts of one subtask",
        "type": "object",
        "required": ["subtaskId", "storyId", "attempts", "currentAttempt", "status"],
        "properties": {
            "formatVersion": { "const": FORMAT_VERSION },
            "subtaskId": { "type": "string", "pattern": r"^\d+\.\d+$" },
            "storyId": { "type": "string" },
            "attempts": { "type": "array", "items": attempt },
            "currentAttempt": { "type": "integer", "minimum": 0 },
            "status": { "enum": ["pending", "in_progress", "completed", "failed"] },
            "createdAt": time,
            "updatedAt": time,
        },
    })
}
