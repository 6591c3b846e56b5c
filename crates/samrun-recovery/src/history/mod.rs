//! Asks git what happened to the refs since a point. It only gathers facts; `plan` judges them.

mod inner;
mod remotes;

pub(crate) use inner::pushed_inside;

use crate::plan::{Commit, Commits, Evidence};
use crate::refs::{GitState, RefChanges, is_root};
use crate::repo::Repo;
use samrun_core::Result;
use std::collections::{HashMap, HashSet};

/// The logs and objects that tell whose doing each changed ref is.
pub(crate) fn evidence(repo: &Repo, then: GitState, now: GitState) -> Result<Evidence> {
    let mut our_log = repo.read_log("HEAD")?;
    // A log that shrank was expired, and all that is left of it may be new.
    if our_log.len() >= then.head_log {
        our_log.drain(..then.head_log);
    }
    let mut evidence = Evidence {
        then,
        now,
        our_log,
        ..Evidence::default()
    };

    let (then, now) = (&evidence.then.refs, &evidence.now.refs);
    let changed: Vec<&str> = then.differing(now).map(String::as_str).collect();
    if !evidence.alone() && !changed.is_empty() {
        for sibling in repo.siblings() {
            // One whose log cannot be read gives no evidence, so less is touched.
            let log = sibling.read_log("HEAD").unwrap_or_default();
            evidence.their_logs.extend(log);
        }
        let tags = changed.iter().filter(|name| name.starts_with("refs/tags/"));
        evidence.peeled = commits_behind(repo, tags.filter_map(|name| now.id_of(name)))?;
    }

    let roots = changed.iter().filter(|name| is_root(name));
    let roots: Vec<_> = roots
        .filter_map(|name| Some((*name, then.id_of(name)?)))
        .collect();
    let present = resolve(repo, roots.iter().map(|(_, id)| *id), "")?;
    evidence.dangling = roots
        .iter()
        .filter(|(_, id)| !present.contains_key(*id))
        .map(|(name, _)| (*name).to_owned())
        .collect();

    evidence.unconfigured = remotes::unconfigured(repo, then, now)?;
    Ok(evidence)
}

/// The new commits that `changes` takes off HEAD and the branches, newest first.
pub(crate) fn leaving(
    repo: &Repo,
    evidence: &Evidence,
    changes: &RefChanges,
) -> Result<Vec<Commit>> {
    let now = &evidence.now.refs;
    let moved = changes.outstanding(now).map(|(name, _)| name);
    let mut tips: Vec<&str> = moved
        .filter(|name| name.starts_with("refs/heads/"))
        .filter_map(|name| now.id_of(name))
        .collect();
    if now.branch().is_none() {
        tips.extend(now.commit());
    }
    list_commits(repo, &tips, &evidence.then.refs.tips().collect())
}

/// The commits that are leaving, and what the remotes hold of them and of other new ones.
pub(crate) fn commits(repo: &Repo, evidence: &Evidence, changes: &RefChanges) -> Result<Commits> {
    let known: HashSet<&str> = evidence.then.refs.tips().collect();
    let new_commits = |tips: &[&str]| list_commits(repo, tips, &known);
    let leaving = leaving(repo, evidence, changes)?;
    let made_any =
        !leaving.is_empty() || evidence.our_log.iter().any(|it| evidence.made_here(&it.id));
    let traffic = remotes::traffic(repo, evidence, changes, made_any)?;

    let on_remote = new_commits(&as_strs(&traffic.tips))?;
    let mut fetched = HashSet::new();
    if !on_remote.is_empty() {
        let commits = new_commits(&as_strs(&traffic.fetch_tips))?;
        fetched.extend(commits.into_iter().map(|commit| commit.id));
    }

    Ok(Commits {
        leaving,
        on_remote,
        remote_branches: traffic.branches,
        fetched,
        push_tips: traffic.push_tips,
        forced: traffic.forced,
        pushed_inside: None,
    })
}

fn as_strs(ids: &[String]) -> Vec<&str> {
    ids.iter().map(String::as_str).collect()
}

/// The commits that `tips` reach and `known` do not, newest first.
pub(crate) fn list_commits(
    repo: &Repo,
    tips: &[&str],
    known: &HashSet<&str>,
) -> Result<Vec<Commit>> {
    let unknown = tips.iter().filter(|tip| !known.contains(**tip));
    let mut input: String = unknown.map(|tip| format!("{tip}\n")).collect();
    if input.is_empty() {
        return Ok(Vec::new());
    }
    input.extend(known.iter().map(|tip| format!("^{tip}\n")));

    let format = "--format=%H%x00%ce%x00%s";
    let list = [
        "rev-list",
        "--ignore-missing",
        "--encoding=UTF-8",
        format,
        "--stdin",
    ];
    let listed = repo.call(&list).input(input).text()?;
    let commits = listed.lines().filter_map(|line| {
        let mut fields = line.splitn(3, '\0').map(str::to_owned);
        Some(Commit {
            id: fields.next()?,
            committer: fields.next()?,
            subject: fields.next()?,
        })
    });
    Ok(commits.collect())
}

/// Whether git has pruned any of these objects.
pub(crate) fn lacks_any(repo: &Repo, ids: &HashSet<&str>) -> Result<bool> {
    Ok(resolve(repo, ids.iter().copied(), "")?.len() < ids.len())
}

fn commits_behind<'a>(
    repo: &Repo,
    tags: impl Iterator<Item = &'a str>,
) -> Result<HashMap<String, String>> {
    resolve(repo, tags, "^{commit}")
}

/// What each id with `suffix` names, for those that name something.
fn resolve<'a>(
    repo: &Repo,
    ids: impl Iterator<Item = &'a str>,
    suffix: &str,
) -> Result<HashMap<String, String>> {
    let input: String = ids.map(|id| format!("{id}{suffix} {id}\n")).collect();
    if input.is_empty() {
        return Ok(HashMap::new());
    }

    let check = repo.call(&["cat-file", "--batch-check=%(rest) %(objectname)"]);
    let answers = check.input(input).text()?;
    let pairs = answers.lines().filter_map(|line| line.split_once(' '));
    Ok(pairs
        .filter(|(_, found)| *found != "missing")
        .map(|(id, found)| (id.to_owned(), found.to_owned()))
        .collect())
}

/// The address under which git would commit here.
pub(crate) fn committer_email(repo: &Repo) -> Option<String> {
    let ident = repo.call(&["var", "GIT_COMMITTER_IDENT"]).text().ok()?;
    Some(ident.split_once('<')?.1.split_once('>')?.0.to_owned())
}
