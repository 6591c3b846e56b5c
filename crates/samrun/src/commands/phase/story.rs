//! Tells the points that hooks made as the story of their conversations, for `phase saved`.

use samrun_recovery::{Cause, Point, TookBack};
use std::collections::HashMap;

/// What one line needs to know of all the others.
pub(super) struct Story<'a> {
    /// In the order of their first points.
    conversations: Vec<&'a str>,
    /// The label of each point, by its number.
    labels: HashMap<u64, &'a str>,
}

impl<'a> Story<'a> {
    pub fn of(points: impl Iterator<Item = &'a Point>) -> Self {
        let mut conversations = Vec::new();
        let mut labels = HashMap::new();
        for point in points {
            if let Some(name) = point.about.conversation.as_deref()
                && !conversations.contains(&name)
            {
                conversations.push(name);
            }
            labels.extend(point.about.label.as_deref().map(|it| (point.number, it)));
        }
        Self {
            conversations,
            labels,
        }
    }

    /// A prompt stands out, and what the agent did about it is indented.
    pub fn tell(&self, point: &Point, name: String) -> String {
        let about = &point.about;
        if let Some(TookBack::Turn { start, .. }) = about.took_back
            && let Some(prompt) = self.labels.get(&start)
        {
            return format!("before undoing: {prompt}");
        }
        if !about.cause.is_from_hook() {
            return name;
        }

        let mut known = self.conversations.iter();
        let speaker = match known.position(|it| Some(*it) == about.conversation.as_deref()) {
            Some(at) if self.conversations.len() > 1 => format!("#{} ", at + 1),
            _ => String::new(),
        };
        match about.cause {
            Cause::TurnStart => format!("{speaker}> {name}"),
            _ => format!("{speaker}    {name}"),
        }
    }
}
