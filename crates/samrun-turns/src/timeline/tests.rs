use super::*;
use crate::event::{Seen, Task};

/// Reads a day from words. A word is `[WHO/]KIND[:ID]`, where WHO is another conversation, `sub` for
/// a subagent or `tree` for a worktree. `*` before it says that files have changed, and `!` that its
/// hook failed.
fn events(day: &str) -> Vec<Event> {
    let mut events: Vec<Event> = Vec::new();
    let mut has_changed = false;
    for (at, word) in (0..).zip(day.split_whitespace()) {
        let bare = word.trim_start_matches(['*', '!']);
        let (who, bare) = bare.split_once('/').unwrap_or(("", bare));
        let (name, id) = bare.split_once(':').unwrap_or((bare, ""));
        let mut event = Event {
            at,
            tree: if who == "tree" { who } else { "" }.to_owned(),
            conversation: (who == "b").then(|| who.to_owned()),
            subagent: (who == "sub").then(|| who.to_owned()),
            kind: kind(name, id),
            ..Event::default()
        };

        has_changed |= word.contains('*');
        if !word.contains('!') {
            let mut earlier = events.iter().filter(|it| it.tree == event.tree).rev();
            let last = earlier.find_map(|it| it.point.clone());
            event.point = Some(Listed {
                number: at,
                id: at.to_string(),
            });
            event.seen = Some(Seen {
                point: at.to_string(),
                same_as: last.filter(|_| !has_changed).map(|it| it.id),
                ..Seen::default()
            });
            has_changed = false;
        }
        events.push(event);
    }
    events
}

fn kind(name: &str, text: &str) -> Kind {
    let id = Some(text.to_owned()).filter(|id| !id.is_empty());
    let saved = |cause, took_back| Kind::Saved { cause, took_back };
    match name {
        "prompt" => Kind::Prompt,
        "notice" => Kind::Notice { task: id },
        "pre" | "delegate" => Kind::ToolBegan {
            id,
            delegates: name == "delegate",
        },
        "post" => Kind::ToolEnded {
            id,
            background: None,
        },
        "launched" => Kind::ToolEnded {
            id: None,
            background: id,
        },
        "stop" => Kind::Stop {
            running: Some(Vec::from_iter(id.map(|id| Task {
                is_subagent: id == "sub",
                label: String::new(),
                id,
            }))),
        },
        "lost" => Kind::Lost,
        "save" => saved(Cause::Save, None),
        "undo" => {
            let turn = text.parse().unwrap();
            saved(Cause::Undo, Some(TookBack::Numbered { turn }))
        }
        "redo" => {
            let from = text.parse().unwrap();
            saved(Cause::Redo, Some(TookBack::Span { from, to: from + 1 }))
        }
        "result" => saved(Cause::AfterUndo, None),
        other => panic!("no event is called {other}"),
    }
}

/// Who made each step: a turn, `?` and the turns in doubt, `user` or `samrun`. `…` marks a step that
/// runs up to the present, and brackets one that is undone.
fn steps(day: &str) -> String {
    let timeline = Timeline::of(&events(day), 1);
    let word = |step: &Step| {
        let turns = Vec::from_iter(step.by.turns().iter().map(u64::to_string)).join("+");
        let by = match step.by {
            By::Tool(_) => turns,
            By::Unknown(_) => format!("?{turns}"),
            By::User => "user".to_owned(),
            By::Samrun => "samrun".to_owned(),
        };
        match (step.is_undone, &step.to) {
            (true, _) => format!("[{by}]"),
            (false, None) => format!("{by}…"),
            (false, Some(_)) => by,
        }
    };
    Vec::from_iter(timeline.steps.iter().map(word)).join(" ")
}

#[track_caller]
fn check(table: &[(&str, &str)]) {
    for (day, expected) in table {
        assert_eq!(steps(day), *expected, "{day}");
    }
}

#[test]
fn a_tool_has_what_changed_while_it_ran_and_the_user_the_rest() {
    check(&[
        ("prompt pre *post stop", "1"),
        ("prompt *pre *post *stop *prompt stop", "user 1 user user"),
        ("prompt *stop", "user"),
        ("prompt *post stop", "1"),
        ("prompt pre:x *pre:y *post:x *post:y *stop", "1 1 1 user"),
        ("prompt pre *save *post stop *save", "1 1 user"),
        ("prompt pre *post stop *pre *post stop", "1 user 1"),
        ("pre *post stop pre *post stop", "1 2"),
    ]);
}

#[test]
fn a_tool_that_never_reports_leaves_doubt_until_the_agent_goes_on() {
    check(&[
        ("prompt pre *prompt *stop", "?1 user"),
        ("prompt pre *stop *prompt stop", "?1 user"),
        ("prompt pre", "?1…"),
        ("prompt", "?1…"),
        ("prompt pre *post *prompt stop", "1 user"),
        ("prompt pre:x *pre:y *post:y *stop", "?1 1 ?1"),
        ("prompt pre *prompt pre *post stop", "?1 2"),
    ]);
}

#[test]
fn a_failed_or_lost_hook_leaves_doubt() {
    check(&[
        ("prompt pre *!post stop", "?1"),
        ("prompt !pre *post stop", "?1"),
        ("prompt pre *!post !stop", "?1…"),
        ("prompt pre *post *!stop !prompt pre *post stop", "1 user 2"),
        ("prompt pre:x post:x *post:y stop", "?1"),
        ("prompt stop !lost *pre *post stop", "?2 3"),
    ]);
}

#[test]
fn background_work_belongs_to_the_prompt_that_started_it() {
    check(&[
        ("prompt pre post stop:x *notice:x *stop", "?1 user"),
        ("prompt pre launched:x *stop:x", "?1 ?1…"),
        (
            "prompt stop:x prompt pre *post *stop *prompt stop",
            "2 ?1 user",
        ),
        (
            "prompt stop:sub *sub/pre *sub/post notice:sub pre *post stop",
            "user 1 1",
        ),
        (
            "prompt stop:sub prompt sub/pre *sub/post pre *post stop:sub",
            "1 2",
        ),
        (
            "prompt stop:sub prompt stop:sub notice:sub pre *post stop",
            "1",
        ),
        ("prompt stop:sub sub/pre prompt stop:sub", "?1…"),
        ("prompt delegate sub/pre *sub/post *post stop", "1 user"),
        ("prompt delegate *post stop", "1"),
    ]);
}

#[test]
fn a_prompt_that_is_typed_ahead_is_served_after_the_stop() {
    check(&[
        (
            "prompt pre *post prompt pre *post stop pre *post stop",
            "1 1 2",
        ),
        ("prompt pre *prompt *post stop", "1 1"),
        ("prompt pre *post prompt pre *post stop prompt stop", "1 2"),
    ]);
}

#[test]
fn conversations_and_worktrees_keep_their_own_steps() {
    check(&[
        ("prompt b/prompt b/pre *b/post pre *post stop b/stop", "2 1"),
        (
            "prompt b/prompt pre *b/pre *post *b/post stop b/stop",
            "1 ?1+2 2",
        ),
        (
            "prompt tree/pre *tree/post tree/stop *prompt stop",
            "1 user",
        ),
        ("prompt pre tree/post tree/stop *prompt stop", "?1"),
    ]);
}

#[test]
fn an_undo_stands_until_it_is_taken_back() {
    check(&[
        ("prompt pre *post stop undo:1 *result", "[1] samrun"),
        (
            "prompt pre *post stop undo:1 *result redo:4 *result",
            "1 [samrun] samrun",
        ),
        (
            "prompt pre *undo:1 *result *prompt stop",
            "[?1] samrun user",
        ),
        (
            "prompt pre *post stop:sub undo:1 *result sub/pre *sub/post",
            "[1] samrun 1",
        ),
        (
            "prompt pre *post stop prompt pre undo:1 *result post stop",
            "[1] samrun",
        ),
    ]);
}

#[test]
fn the_latest_turn_is_the_one_that_acted_last() {
    for (day, expected) in [
        (
            "prompt b/prompt b/pre *b/post pre *post b/stop stop",
            [1, 2],
        ),
        (
            "prompt stop:x prompt pre *post stop:x *notice:x stop",
            [2, 1],
        ),
    ] {
        let timeline = Timeline::of(&events(day), 1);
        let order = Vec::from_iter(timeline.latest_first().iter().map(|turn| turn.number));
        assert_eq!(order, expected, "{day}");
    }
}

#[test]
fn a_turn_whose_first_points_are_gone_says_so() {
    let timeline = Timeline::of(&events("!prompt !pre *post stop prompt pre *post stop"), 7);
    let turns = timeline.turns.iter().map(|it| (it.number, it.lacks_start));
    assert_eq!(Vec::from_iter(turns), [(7, true), (8, false)]);
}
