//! Why a pass must not go into the checkpoint: something that it rests on is not what its identity says.

use samrun_unit::load::{Unit, first_unreadable};
use std::collections::BTreeSet;

/// The most files that a warning names.
const NAMED: usize = 20;

/// What happened around a unit while it ran.
#[derive(Default)]
pub(super) struct Meanwhile {
    /// The files that were seen with other bytes.
    pub differed: BTreeSet<String>,
    pub read_input: bool,
}

/// `after` is the same unit, with the checkout as the run left it.
pub(super) fn reason(before: &Unit, after: &Unit, meanwhile: Meanwhile) -> Option<String> {
    const SO: &str = "so the pass is not checkpointed";

    if let Some(tool) = before.spec.tools.iter().find(|tool| tool.has_changed()) {
        let tool = tool.path.display();
        return Some(format!("{tool} changed during the run, {SO}"));
    }

    let checkout = before.spec.checkout.as_ref()?;
    let (old, new) = before.files.as_ref().zip(after.files.as_ref())?;
    let changes = describe(old.changes(new), meanwhile.differed);
    if !changes.is_empty() {
        let [outputs, unaffected] = match checkout.command_line {
            Some(_) => ["--outputs", "--unaffected-by"],
            None => ["`outputs`", "`unaffected-by`"],
        };
        return Some(format!(
            "files changed during the run, {SO}: {changes}; \
             if the command writes them, ignore them in git or name them with {outputs} or {unaffected}"
        ));
    }

    let mut lists = [new].into_iter().chain(&after.outputs);
    if let Some(file) = lists.find_map(|list| first_unreadable(list)) {
        return Some(format!("{file} cannot be read, {SO}"));
    }
    if let Some(outputs) = &after.outputs
        && let Some(glob) = checkout.missing_output(outputs)
    {
        return Some(format!(
            "the output `{glob}` names no file from the work tree's top, {SO}"
        ));
    }
    if meanwhile.read_input {
        return Some(format!(
            "its standard input is in no identity, {SO}; if it needs none, add `< /dev/null`"
        ));
    }
    None
}

fn describe(mut changes: Vec<(String, &str)>, mut differed: BTreeSet<String>) -> String {
    for (path, _) in &changes {
        differed.remove(path);
    }
    changes.extend(
        differed
            .into_iter()
            .map(|path| (path, "changed and put back")),
    );

    let named = changes.iter().take(NAMED);
    let mut phrases: Vec<_> = named
        .map(|(path, how)| format!("{} ({how})", samrun_core::text::one_line(path)))
        .collect();
    if changes.len() > NAMED {
        phrases.push(format!("and {} more", changes.len() - NAMED));
    }
    phrases.join(", ")
}
