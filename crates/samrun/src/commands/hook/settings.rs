//! The text of an agent's settings, in which samrun's hooks are added and removed. All else stays as
//! it is, comments, order, indentation and line ends included.
//!
//! ```json
//! {"hooks": {"EVENT": [{"hooks": [{"type": "command", "command": "…"}]}]}}
//! ```

use super::agent::Hooks;
use jsonc_parser::cst::{CstArray, CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use samrun_core::{Error, Result};
use serde_json::Value;

pub(super) struct Settings {
    hooks: &'static Hooks,
    root: CstRootNode,
}

/// One command that an event runs.
struct Handler {
    event: String,
    command: String,
    node: CstNode,
    /// The entry of the event's list that holds it, and that entry's own list.
    group: (CstObject, CstArray),
}

/// Whether a command does nothing but call `samrun hook`, wherever that samrun lies.
fn is_ours(command: &str) -> bool {
    let call = command.strip_suffix(" || true").unwrap_or(command);
    let Some(program) = call.strip_suffix(" hook") else {
        return false;
    };

    let quoted = program
        .strip_prefix("'/")
        .and_then(|it| it.strip_suffix('\''));
    let is_one_word = quoted.is_some() || !program.contains(' ');
    let name = program.rsplit('/').next().unwrap_or_default();
    is_one_word && name.starts_with("samrun")
}

impl Settings {
    /// Takes only what the agent itself would. The error has no file.
    pub fn parse(hooks: &'static Hooks, text: &str) -> Result<Self> {
        let options = ParseOptions {
            allow_comments: hooks.reads_comments(),
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let root = CstRootNode::parse(text, &options).map_err(|cause| Error {
            line: Some(cause.line_display()),
            ..Error::input(format!("it is not valid JSON: {}", cause.kind()))
        })?;
        Ok(Self { hooks, root })
    }

    pub fn text(&self) -> String {
        self.root.to_string()
    }

    pub fn value(&self) -> Value {
        self.root.to_serde_value().unwrap_or_default()
    }

    fn hooks(&self) -> Option<CstObject> {
        self.root.object_value()?.object_value("hooks")
    }

    fn our_handlers(&self) -> Vec<Handler> {
        let mut handlers = Vec::new();
        for event in self.hooks().iter().flat_map(CstObject::properties) {
            let groups = event.array_value().map(|list| list.elements());
            for group in groups.iter().flatten().filter_map(CstNode::as_object) {
                let Some(list) = group.array_value("hooks") else {
                    continue;
                };

                for node in list.elements() {
                    let value = node.to_serde_value().unwrap_or_default();
                    if let Some(command) = value["command"].as_str().filter(|it| is_ours(it)) {
                        handlers.push(Handler {
                            event: event.decoded_name().unwrap_or_default(),
                            command: command.to_owned(),
                            node,
                            group: (group.clone(), list.clone()),
                        });
                    }
                }
            }
        }
        handlers
    }

    /// Whether each event runs this command, and no other samrun.
    pub fn is_installed(&self, command: &str) -> bool {
        let handlers = self.our_handlers();
        let is_hooked = |event: &&str| handlers.iter().any(|handler| handler.event == *event);
        self.hooks.events.iter().all(is_hooked)
            && handlers.iter().all(|handler| handler.command == command)
    }

    pub fn add(&self, command: &str) -> Result<()> {
        let not_an_object = |what: &str| Error::input(format!("{what} is not a JSON object"));
        let top = self.root.object_value_or_create();
        let top = top.ok_or_else(|| not_an_object("the file"))?;
        check_once(&top, "hooks")?;
        let hooks = top.object_value_or_create("hooks");
        let hooks = hooks.ok_or_else(|| not_an_object("`hooks`"))?;

        for event in self.hooks.events {
            check_once(&hooks, event)?;
            let not_a_list = || Error::input(format!("`hooks.{event}` is not a list"));
            let groups = hooks.array_value_or_create(event).ok_or_else(not_a_list)?;
            groups.append(match self.hooks.timeout(event) {
                Some(seconds) => json!({
                    "hooks": [{ "type": "command", "command": command, "timeout": seconds }]
                }),
                None => json!({ "hooks": [{ "type": "command", "command": command }] }),
            });
        }
        Ok(())
    }

    /// Removes samrun's hooks, and whatever held only those and is not in `before`. Says whether
    /// there were any.
    pub fn remove(&self, before: &Value) -> bool {
        let handlers = self.our_handlers();
        let (Some(hooks), [_, ..]) = (self.hooks(), &handlers[..]) else {
            return false;
        };

        for handler in handlers {
            let (group, list) = handler.group;
            handler.node.remove();
            if list.elements().is_empty() {
                group.remove();
            }

            let groups = hooks.array_value(&handler.event);
            if groups.is_some_and(|groups| groups.elements().is_empty())
                && before["hooks"][&handler.event].is_null()
                && let Some(event) = hooks.get(&handler.event)
            {
                event.remove();
            }
        }

        if hooks.properties().is_empty()
            && before["hooks"].is_null()
            && let Some(key) = self.root.object_value().and_then(|top| top.get("hooks"))
        {
            key.remove();
        }
        true
    }
}

/// The agent would read the last of two keys of one name, and the hook would go under the first.
fn check_once(object: &CstObject, key: &str) -> Result<()> {
    let mut properties = object.properties();
    properties.retain(|property| property.decoded_name().as_deref() == Some(key));
    if properties.len() > 1 {
        return Err(Error::input(format!("the key `{key}` is there twice")));
    }
    Ok(())
}
