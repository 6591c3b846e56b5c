//! Resolves the tasks' dependencies, and sorts by them, then by priority, then by number.

use crate::model::{Autonomy, Plan, Status, Task};
use samrun_core::Result;
use samrun_core::scenario::order::by_dependencies;
use samrun_core::text::suggest;
use std::collections::HashMap;

const DEFAULT_PRIORITY: u32 = 3;

/// One spelling for `T1`, `T01`, `TASK-001` and `1`.
pub fn canonical_id(id: &str) -> String {
    let id = id.to_lowercase();
    let number = regex!(r"^(?:task[ _-]?)?t?([0-9].*)$").replace(&id, "$1");
    regex!(r"(^|[^0-9])0+([0-9])")
        .replace_all(&number, "$1$2")
        .into_owned()
}

/// The numbers in an id, by which `T2` comes before `T10`.
pub(crate) fn numbers(id: &str) -> Vec<u64> {
    let runs = id.split(|ch: char| !ch.is_ascii_digit());
    runs.filter_map(|run| run.parse().ok()).collect()
}

pub(crate) fn sort(plan: &mut Plan) -> Result<()> {
    let tasks = &mut plan.tasks;
    tasks.sort_by_cached_key(|task| {
        let priority = task.priority.unwrap_or(DEFAULT_PRIORITY);
        (priority, numbers(&task.id), task.id.clone())
    });
    let needs = resolve(tasks)?;

    let mut order = by_dependencies(&needs).map_err(|cycle| {
        let ids: Vec<_> = cycle.iter().map(|&at| tasks[at].id.as_str()).collect();
        let message = format!("the tasks depend on each other: {}", ids.join(" → "));
        let error = tasks[cycle[0]].error(message);
        error.hint("remove one of these dependencies")
    })?;

    let mut waves = vec![0; tasks.len()];
    for &at in &order {
        let after_each = needs[at].iter().map(|&need| waves[need] + 1);
        waves[at] = after_each.max().unwrap_or(0);
    }
    if plan.autonomy == Autonomy::PerWave {
        order.sort_by_key(|&at| waves[at]);
    }

    for pair in order.windows(2) {
        let (last, next) = (pair[0], pair[1]);
        let unit = match plan.autonomy {
            Autonomy::PerTask => "task",
            Autonomy::PerWave if waves[next] > waves[last] => "wave",
            _ => continue,
        };
        tasks[next].approval = Some(format!("the plan asks for a person after each {unit}"));
    }
    for task in tasks.iter_mut() {
        if task.status == Status::Blocked {
            task.approval = Some("the plan marks it as blocked".to_owned());
        }
    }

    let take = |at: usize| std::mem::take(&mut tasks[at]);
    plan.tasks = order.into_iter().map(take).collect();
    Ok(())
}

/// The positions that each task depends on. Its `after` is respelled as those tasks spell their ids.
fn resolve(tasks: &mut [Task]) -> Result<Vec<Vec<usize>>> {
    let ids: Vec<_> = tasks.iter().map(|task| task.id.clone()).collect();
    let mut exact = HashMap::new();
    let mut loose: HashMap<String, Vec<usize>> = HashMap::new();
    for (at, id) in ids.iter().enumerate() {
        if exact.insert(id, at).is_some() {
            let error = tasks[at].error(format!("two tasks have the id `{id}`"));
            return Err(error.hint("give each an id of its own"));
        }
        loose.entry(canonical_id(id)).or_default().push(at);
    }

    let find = |name: &String| match (exact.get(name), loose.get(&canonical_id(name))) {
        (Some(&at), _) => Some(at),
        (None, Some(alike)) if alike.len() == 1 => Some(alike[0]),
        _ => None,
    };

    let mut all = Vec::new();
    for task in tasks {
        let mut needs = Vec::new();
        for name in &task.after {
            let Some(need) = find(name) else {
                let message = format!("`{}` depends on `{name}`, which is no task here", task.id);
                let hint = suggest(name, ids.iter().map(String::as_str));
                return Err(task.error(message).hint(hint));
            };
            if !needs.contains(&need) {
                needs.push(need);
            }
        }
        task.after = needs.iter().map(|&at| ids[at].clone()).collect();
        all.push(needs);
    }
    Ok(all)
}
