//! The notes that a command earns by itself, each found by trying it.

use crate::alone::Checker;
use crate::effect;
use crate::infer::Plan;
use crate::sample::{self, Need, ORIGIN_DIR, WORK};
use crate::unit::Unit;
use samrun_core::Result;
use std::collections::BTreeSet;

/// Whether `git add` or `git commit` took work that was lying about, and that it does not name.
pub(crate) fn gathers_work(plan: &Plan, unit: &Unit) -> Result<bool> {
    let is_everything = |operand: &String| [".", "./", "*", ":/"].contains(&operand.as_str());
    let is_chosen = plan.has_flag(&["-p", "--patch", "-i", "--interactive", "-e", "-N"]);
    if is_chosen && plan.verb != "commit" || !plan.operands.iter().all(is_everything) {
        return Ok(false);
    }

    // A plain commit is meant to take what is staged, and so is an amend that keeps its message.
    let takes_more = plan.has_flag(&["-a", "--all"])
        || !plan.operands.is_empty()
        || plan.has_flag(&["--amend"]) && !plan.has_flag(&["--no-edit", "-C", "-p", "--patch"]);
    let unstaged = format!("{WORK}un");
    let search: &[&str] = match plan.verb.as_str() {
        "add" | "stage" => &["grep", "-q", "--cached", &unstaged],
        "commit" if takes_more => &["grep", "-q", WORK, "HEAD"],
        _ => return Ok(false),
    };
    Ok(unit.git_at_top(search)?.succeeded())
}

impl Checker<'_, '_> {
    /// Whether a push goes through, and drops the commit, after a colleague has pushed to each branch.
    pub fn overwrites(&mut self, plan: &Plan) -> Result<bool> {
        let is_forced = plan.flags.iter().any(|flag| flag.starts_with("--force"))
            || plan.has_flag(&["-f", "--mirror"])
            || plan.operands.iter().any(|operand| operand.starts_with('+'));
        if plan.verb != "push" || !is_forced {
            return Ok(false);
        }

        let mut unit = self.worker.unit(self.git)?;
        unit.prepare(&plan.needs, &sample::actions(&plan.needs, plan.state))?;
        let made = unit.git(&[
            ORIGIN_DIR,
            "commit-tree",
            "-p",
            "main",
            "-m",
            "A colleague's",
            "main^{tree}",
        ])?;
        let theirs = made.printed().trim().to_owned();

        let mut branches = BTreeSet::from(["main"]);
        for operand in plan.operands.iter().skip(1) {
            let target = operand.rsplit([':', '+']).next().unwrap_or_default();
            branches.insert(target.trim_start_matches("refs/heads/"));
        }
        branches.retain(|name| {
            let is_tag =
                |need: &Need| matches!(need, Need::Ref { name: tag, .. } if tag.ends_with(name));
            *name != "HEAD" && *name != sample::TAG && !plan.needs.iter().any(is_tag)
        });
        let mut shared = Vec::new();
        for branch in branches {
            let name = format!("refs/heads/{branch}");
            if unit
                .git(&[ORIGIN_DIR, "update-ref", &name, &theirs])?
                .succeeded()
            {
                shared.push(name);
            }
        }

        unit.run(plan, None)?;
        let refs = effect::refs(&unit.work().join("origin.git"));
        Ok(shared
            .iter()
            .any(|name| refs.get(name).is_some_and(|id| *id != theirs)))
    }
}
