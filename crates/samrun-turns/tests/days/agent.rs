//! Plays agents and their user. It leaves out only what no hook can tell: a write by someone else
//! during a tool that reports, and a tool or a prompt of which every event is lost.

use super::{Day, Turn};
use samrun_recovery::Cause;
use samrun_turns::record::{self, Report};
use samrun_turns::{Event, Kind, Task};
use std::time::Duration;

/// Who sends an event, and for which turn.
#[derive(Clone, Copy)]
struct Sender {
    conversation: usize,
    turn: usize,
    is_subagent: bool,
}

pub struct Background {
    sender: Sender,
    id: String,
}

impl Day {
    fn one_in(&mut self, n: u8) -> bool {
        self.random.u8(..n) == 0
    }

    /// Whether an event goes astray here, on a day when that happens.
    fn goes_astray(&mut self, what: &'static str) -> bool {
        let does = self.is_rough && self.one_in(7);
        if does {
            self.met.push(what);
        }
        does
    }

    fn send(&mut self, sender: Sender, kind: Kind) {
        let cause = match kind {
            Kind::Prompt | Kind::Notice { .. } => Cause::TurnStart,
            Kind::ToolBegan { .. } => Cause::BeforeTool,
            Kind::ToolEnded { .. } => Cause::Tool,
            _ => Cause::TurnEnd,
        };
        self.clock += 1;
        self.turns[sender.turn].last_active = self.clock;
        self.story.push(format!("{} {kind:?}", sender.turn + 1));

        let event = Event {
            conversation: Some(sender.conversation.to_string()),
            subagent: sender.is_subagent.then(|| format!("task-{}", sender.turn)),
            kind,
            ..Event::default()
        };
        if self.clock > 1 && self.goes_astray("a failed hook") {
            self.story.push("  failed".to_owned());
            record::note(&self.tree.repo, &event).unwrap();
            return;
        }
        let label = String::new();
        record::record(
            &self.tree,
            Report {
                event,
                cause,
                label,
            },
            Duration::MAX / 4,
        )
        .unwrap();
    }

    /// `turn` is `None` for the user.
    fn write(&mut self, turn: Option<usize>) {
        self.clock += 1;
        self.story.push(format!(
            "  {:?} writes {}",
            turn.map(|it| it + 1),
            self.clock
        ));
        let write = self.files.write(&mut self.random, self.clock.to_string());
        self.files.put_on_disk(&self.tree.repo.top);
        if let Some(turn) = turn {
            self.turns[turn].writes.push(write);
        }
    }

    fn fill_caches(&mut self) {
        let file = ["src/b.pyc", "debug.log"][self.random.usize(..2)];
        let bytes = format!("\0{}", self.random.u64(..));
        std::fs::write(self.tree.repo.top.join(file), bytes).unwrap();
    }

    fn commit(&mut self) {
        self.met.push("a commit");
        let commit = ["commit", "-qam", "work", "--allow-empty"];
        super::git(&self.tree.repo.top, &commit);
    }

    fn begin_tool(&mut self, sender: Sender) -> Option<String> {
        let id = Some(format!("tool-{}", self.clock));
        let kind = Kind::ToolBegan {
            id: id.clone(),
            delegates: false,
        };
        self.send(sender, kind);
        id
    }

    fn end_tool(&mut self, sender: Sender, id: Option<String>, background: Option<String>) {
        self.send(sender, Kind::ToolEnded { id, background });
    }

    fn work(&mut self, sender: Sender) {
        let writes = self.random.u8(..3);
        (0..writes).for_each(|_| self.write(Some(sender.turn)));
        if self.one_in(4) {
            self.fill_caches();
        }
        if writes > 0 && self.one_in(20) {
            self.commit();
        }
    }

    fn tool(&mut self, sender: Sender) {
        let id = self.begin_tool(sender);
        self.work(sender);
        self.end_tool(sender, id, None);
    }

    /// A tool of which one event may be lost. It follows one that reported in full.
    fn further_tool(&mut self, sender: Sender) {
        if self.goes_astray("a lost beginning") {
            self.work(sender);
            self.end_tool(sender, Some(format!("lost-{}", self.clock)), None);
        } else if self.goes_astray("a lost end") {
            self.begin_tool(sender);
            self.work(sender);
        } else {
            self.tool(sender);
        }
    }

    fn prompt(&mut self, conversation: usize) -> Sender {
        let sender = Sender {
            conversation,
            turn: self.turns.len(),
            is_subagent: false,
        };
        self.turns.push(Turn {
            began: self.clock + 1,
            ..Turn::default()
        });
        self.send(sender, Kind::Prompt);
        sender
    }

    fn stop(&mut self, sender: Sender) {
        let own = |it: &&Background| it.sender.conversation == sender.conversation;
        let running = self.background.iter().filter(own).map(|it| Task {
            id: it.id.clone(),
            is_subagent: it.sender.is_subagent,
            label: String::new(),
        });
        let running = Some(running.collect());
        self.send(sender, Kind::Stop { running });
    }

    /// What happens while no tool runs.
    pub fn pause(&mut self) {
        match self.random.u8(..12) {
            0..3 => self.write(None),
            3 => self.fill_caches(),
            4 if self.one_in(4) => self.commit(),
            5..8 => match self.random.choice(&self.background).map(|it| it.sender) {
                Some(sender) if sender.is_subagent => self.tool(sender),
                Some(sender) if !self.turns[sender.turn].was_undone => {
                    self.write(Some(sender.turn))
                }
                _ => {}
            },
            _ => {}
        }
    }

    pub fn turn(&mut self, conversation: usize) {
        let sender = self.prompt(conversation);
        if self.one_in(8) {
            self.pause();
            return self.stop(sender);
        }
        self.tool(sender);

        for _ in 0..self.random.u8(..3) {
            self.pause();
            if conversation == 0 && self.one_in(6) {
                self.met.push("two conversations");
                self.turn(1);
            }
            self.further_tool(sender);
        }
        self.pause();
        self.end_turn(sender);
    }

    fn end_turn(&mut self, sender: Sender) {
        let id = format!("task-{}", sender.turn);
        if self.goes_astray("Esc") {
            self.begin_tool(sender);
            return self.work(sender);
        } else if self.background.is_empty() && self.goes_astray("a lost stop") {
            return;
        } else if self.goes_astray("a background command") {
            let tool = self.begin_tool(sender);
            self.end_tool(sender, tool, Some(id.clone()));
            self.background.push(Background { sender, id });
        } else if self.one_in(6) {
            self.met.push("a subagent");
            let sender = Sender {
                is_subagent: true,
                ..sender
            };
            self.background.push(Background { sender, id });
        } else if self.one_in(8) {
            self.met.push("a prompt typed ahead");
            let next = self.prompt(sender.conversation);
            self.tool(sender);
            self.stop(sender);
            self.tool(next);
        }
        self.stop(sender);
    }

    /// The agent is told that the oldest background task has ended, in a conversation that is idle.
    pub fn finish_background(&mut self) {
        let Some(conversation) = self.background.first().map(|it| it.sender.conversation) else {
            return;
        };
        let idle = self.prompt(conversation);
        self.stop(idle);

        let Background { mut sender, id } = self.background.remove(0);
        sender.is_subagent = false;
        self.send(sender, Kind::Notice { task: Some(id) });
        self.tool(sender);
        self.stop(sender);
    }
}
