//! Version 2 of the store had no journal. Its events are read from the points that hooks made.

use crate::event::{Event, Kind, Seen};
use samrun_core::Result;
use samrun_recovery::{Cause, Folder, Point};
use std::collections::HashMap;

pub fn events(folders: &[(String, Folder)]) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for (tree, folder) in folders {
        let points = folder.points().newest_first()?;
        let from_hooks = points.filter(|it| it.about.cause.is_from_hook() && !it.isolated);
        events.extend(from_hooks.map(|point| event(tree, point)));
    }
    events.sort_by_key(|event| event.at);
    Ok(with_unreported_tools(events))
}

fn event(tree: &str, point: Point) -> Event {
    let label = point.about.label.unwrap_or_default();
    let kind = match point.about.cause {
        Cause::TurnStart if label.starts_with("<task-notification>") => Kind::Notice { task: None },
        Cause::TurnStart => Kind::Prompt,
        Cause::Tool => Kind::ToolEnded {
            id: None,
            background: None,
        },
        Cause::TurnEnd => Kind::Stop { running: None },
        // A tool that changed nothing left no point at its end, so its beginning says nothing.
        _ => Kind::Other,
    };

    Event {
        at: point.number,
        tree: tree.to_owned(),
        conversation: point.about.conversation,
        kind,
        label,
        seen: Some(Seen {
            point: point.id,
            ..Seen::default()
        }),
        ..Event::default()
    }
}

/// A turn that never stopped may have been in a tool, of which no point tells.
fn with_unreported_tools(oldest_first: Vec<Event>) -> Vec<Event> {
    let mut goes_on: HashMap<Option<String>, bool> = HashMap::new();
    let mut events = Vec::new();
    for event in oldest_first.into_iter().rev() {
        if event.kind != Kind::Other {
            let is_prompt = event.kind == Kind::Prompt;
            let has_next = goes_on.insert(event.conversation.clone(), !is_prompt);
            if has_next != Some(true) && !matches!(event.kind, Kind::Stop { .. }) {
                events.push(Event {
                    kind: Kind::ToolBegan {
                        id: None,
                        delegates: false,
                    },
                    label: "a tool".to_owned(),
                    ..event.clone()
                });
            }
        }
        events.push(event);
    }
    events.reverse();
    events
}
