//! Tables for the planning. No test here starts a process or touches a file.

use super::*;
use crate::refs::{GitState, LogEntry, Refs};
use samrun_store::Entry;
use std::collections::{BTreeMap, BTreeSet};

/// Paths with their text, as in `"a=1 dir/ dir/b=2 run*=3"`: `/` marks a folder, `*` the exec bit.
fn tree(listing: &str) -> BTreeMap<Vec<u8>, Entry> {
    let entry = |word: &str| match word.split_once('=') {
        None => (word.trim_end_matches('/').into(), Entry::dir(0o755)),
        Some((name, text)) => match name.strip_suffix('*') {
            Some(name) => (name.into(), Entry::file(text.as_bytes(), 0o755)),
            None => (name.into(), Entry::file(text.as_bytes(), 0o644)),
        },
    };
    listing.split_whitespace().map(entry).collect()
}

fn changes(old: &str, new: &str) -> Vec<Change> {
    let (old, new) = (tree(old), tree(new));
    let paths: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let all = paths.into_iter().map(|path| Change {
        area: Area::Work,
        path: path.clone(),
        old: old.get(path).copied(),
        new: new.get(path).copied(),
    });
    all.filter(|it| !is_identical(it.old, it.new)).collect()
}

fn facts(now: &str, target: &str) -> Facts {
    Facts {
        differences: changes(now, target),
        ..Facts::default()
    }
}

fn everything() -> Scope {
    Scope::Everything(Box::new(History {
        undoes_phase: true,
        ..History::default()
    }))
}

/// Asserts that the plan turns `now` into `expected`.
#[track_caller]
fn assert_leads_to(plan: &Plan, now: &str, expected: &str) {
    let mut result = tree(now);
    for change in &plan.files {
        match change.new {
            Some(entry) => result.insert(change.path.clone(), entry),
            None => result.remove(&change.path),
        };
    }

    let expected = tree(expected);
    let is_same = result.keys().eq(expected.keys())
        && (result.values().zip(expected.values())).all(|(a, b)| is_identical(Some(*a), Some(*b)));
    assert!(is_same, "from {now:?}, the plan was {:?}", plan.steps);
}

#[test]
fn named_paths_come_back_with_the_folders_that_they_need() {
    for (now, target, named, expected) in [
        ("a=2 b=2", "a=1 b=1", "a", "a=1 b=2"),
        ("a=2 ab=2", "a=1 ab=1", "a", "a=1 ab=2"),
        ("", "d/ d/a=1 d/b=1", "d/a", "d/ d/a=1"),
        ("d=file", "d/ d/a=1", "d/a", "d/ d/a=1"),
        ("d/ d/new=1 x=2", "d/ d/old=1 x=1", "d", "d/ d/old=1 x=2"),
        ("d/ d/a=1 d/b=1", "", "d/a", "d/ d/b=1"),
        ("a=2 new=1", "a=1", "", "a=1"),
    ] {
        let planned = plan(&facts(now, target), &Scope::Paths(vec![named.into()])).unwrap();
        assert_leads_to(&planned, now, expected);
        assert_eq!(planned.refs, None);
    }
}

fn undo(before: &str, after: &str, now: &str) -> Result<Plan, Obstacle> {
    let replay = Replay {
        changes: changes(after, before),
    };
    plan(&facts(now, before), &Scope::Replay(replay))
}

#[test]
fn an_undo_keeps_every_later_edit() {
    for (before, after, now, expected) in [
        ("a=1 b=1", "a=2 b=1", "a=2 b=3", "a=1 b=3"),
        ("a=1", "a=2", "a=1", "a=1"),
        ("a=1", "a=2", "a*=2", "a*=1"),
        ("a=1", "a*=1", "a*=3", "a=3"),
        ("", "d/ d/a=1", "d/ d/a=1", ""),
        ("", "d/ d/a=1", "d/ d/a=1 d/mine=1", "d/ d/mine=1"),
        ("d/ d/a=1 d/b=1", "d/ d/b=1", "", "d/ d/a=1"),
        ("a=1", "a/ a/b=1", "a/ a/b=1", "a=1"),
    ] {
        assert_leads_to(&undo(before, after, now).unwrap(), now, expected);
    }
}

#[test]
fn an_undo_that_collides_with_a_later_edit_is_an_obstacle() {
    for (before, after, now, path) in [
        ("a=1", "a=2", "a=3", "a"),
        ("", "a=1", "a=mine", "a"),
        ("a=1", "", "a=mine", "a"),
        ("a=1", "a=2", "", "a"),
        ("d/ d/a=1", "d/", "d=mine", "d"),
        ("a=1", "a/", "a/ a/mine=1", "a"),
    ] {
        let obstacle = undo(before, after, now).unwrap_err();
        assert_eq!(obstacle, Obstacle::Conflicts(vec![path.into()]), "{now}");
    }
}

#[test]
fn what_is_left_alone_is_named_and_only_an_ignored_path_costs_nothing() {
    for (why, is_ignored, effect) in [
        (Why::Excluded, false, Effect::None),
        (Why::OpenForWriting, true, Effect::None),
        (Why::OpenForWriting, false, Effect::Unfinished),
        (Why::Forbidden, false, Effect::Unfinished),
        (Why::OtherFileSystem, true, Effect::None),
        (Why::OtherFileSystem, false, Effect::Incomplete),
    ] {
        let now = "a=2 d/ d/db=2 d/db-wal=2";
        let mut facts = facts(now, "a=1");
        facts.left_out.push(LeftOut::new("d/db", why));
        if is_ignored {
            facts.ignored.insert("d/db".into());
        }

        let planned = plan(&facts, &everything()).unwrap();
        assert_leads_to(&planned, now, "a=1 d/ d/db=2 d/db-wal=2");
        assert_eq!(planned.left, [Left::new("d/db", why, effect)]);
    }
}

#[test]
fn a_kept_file_and_its_folder_outlive_a_rollback() {
    let now = "logs/ logs/attempts=2 logs/other=1";
    let mut facts = facts(now, "");
    facts.kept.push("logs/attempts".into());
    assert_leads_to(
        &plan(&facts, &everything()).unwrap(),
        now,
        "logs/ logs/attempts=2",
    );
}

/// `"heads/main=a tags/v1=b"`, with `main` checked out.
fn state(refs: &str, sibling: Option<&str>) -> GitState {
    let pairs = refs.split_whitespace().filter_map(|it| it.split_once('='));
    GitState {
        refs: Refs {
            head: "ref: refs/heads/main".into(),
            all: pairs
                .map(|(name, id)| (format!("refs/{name}"), id.into()))
                .collect(),
            stash: Vec::new(),
        },
        sibling_heads: Vec::from_iter(sibling.map(|name| format!("ref: refs/heads/{name}"))),
        ..GitState::default()
    }
}

/// `"b commit: x; a reset: moving to a"`
fn log(lines: &str) -> Vec<LogEntry> {
    let pairs = lines.split("; ").filter_map(|line| line.split_once(' '));
    pairs
        .map(|(id, message)| LogEntry {
            id: id.into(),
            who: String::new(),
            message: message.into(),
        })
        .collect()
}

#[test]
fn with_another_worktree_a_ref_is_ours_only_on_evidence() {
    const TO_TOPIC: &str = "a checkout: moving from main to topic";
    for (name, was, is, ours, theirs, owned) in [
        ("heads/main", "a", "b", "", "", true),
        ("heads/side", "a", "b", "b commit: x", "", false),
        ("heads/topic", "", "a", TO_TOPIC, "", true),
        ("heads/topic", "", "a", "", "", false),
        ("heads/topic", "a", "", TO_TOPIC, "", true),
        ("heads/topic", "a", "", "", "", false),
        ("heads/topic", "a", "b", TO_TOPIC, "b commit: x", false),
        ("heads/topic", "a", "b", "b rebase (pick): x", "", true),
        ("tags/v1", "", "b", "b commit: x", "", true),
        ("tags/v1", "", "annotated", "b commit: x", "", true),
        (
            "tags/v1",
            "",
            "b",
            "b commit: x",
            "b merge main: Fast-forward",
            false,
        ),
        ("tags/v1", "a", "b", "b reset: moving to b", "", false),
        ("notes/commits", "a", "b", "", "", false),
        ("bisect/bad", "", "a", "", "", true),
        ("remotes/origin/main", "a", "b", "b commit: x", "", false),
    ] {
        let listing = |id: &str| {
            if id.is_empty() {
                String::new()
            } else {
                format!("{name}={id}")
            }
        };
        let evidence = Evidence {
            then: state(&listing(was), Some("side")),
            now: state(&listing(is), Some("side")),
            our_log: log(ours),
            their_logs: log(theirs),
            peeled: [("annotated".into(), "b".into())].into(),
            ..Evidence::default()
        };
        let case = format!("{name} from {was:?} to {is:?}, after {ours:?} and {theirs:?}");
        assert_eq!(evidence.owns(&format!("refs/{name}")), owned, "{case}");
    }
}

#[test]
fn with_one_worktree_all_refs_go_back_but_those_that_mirror_a_remote() {
    let evidence = Evidence {
        then: state(
            "heads/main=a heads/old=a remotes/origin/main=a remotes/removed/x=a",
            None,
        ),
        now: state(
            "heads/main=b tags/new=b remotes/origin/main=c remotes/origin/new=c",
            None,
        ),
        unconfigured: ["refs/remotes/removed/x".into()].into(),
        ..Evidence::default()
    };
    let expected =
        "heads/main=a heads/old=a remotes/origin/main=c remotes/origin/new=c remotes/removed/x=a";
    assert_eq!(
        evidence.now.refs.after(&evidence.own_changes_undone()),
        state(expected, None).refs
    );
}

#[test]
fn a_stash_entry_belongs_to_the_worktree_of_its_branch() {
    let mut evidence = Evidence {
        then: state("", Some("side")),
        now: state("", Some("side")),
        ..Evidence::default()
    };
    evidence.then.refs.stash =
        log("1 On main: cleared here; 2 On side: popped there; 3 On side: stays");
    evidence.now.refs.stash =
        log("3 On side: stays; 4 WIP on main: new here; 5 WIP on side: new there");

    let stash = evidence.own_changes_undone().stash;
    assert_eq!(
        Vec::from_iter(stash.iter().map(|entry| entry.id.as_str())),
        ["1", "3", "5"]
    );
}

#[test]
fn restoring_undoes_only_the_step_that_followed_the_point() {
    let evidence = Evidence {
        then: state("heads/main=b heads/topic=b", None),
        now: state("heads/main=a heads/later=c", None),
        ..Evidence::default()
    };
    let changes = evidence.step_undone(&state("heads/main=a", None).refs);
    let expected = state("heads/main=b heads/topic=b heads/later=c", None);
    assert_eq!(evidence.now.refs.after(&changes), expected.refs);
}

#[test]
fn a_pull_is_told_from_a_push() {
    const PULLED: &str = "b pull: Fast-forward";
    for (committer, our_log, facts, expected) in [
        ("me", "b commit: x", "leaving", "allowed"),
        ("me", "b commit: x", "leaving remote push", "pushed"),
        ("me", "b commit: x", "remote push", "pushed"),
        ("me", "b commit: x", "leaving remote fetch", "pushed"),
        ("me", "", "remote push", "pushed"),
        ("me", "", "leaving remote", "pushed"),
        ("me", PULLED, "leaving remote fetch", "allowed"),
        ("other", PULLED, "leaving remote fetch", "allowed"),
        (
            "other",
            "b pull --rebase (start): checkout b",
            "leaving remote fetch",
            "allowed",
        ),
        ("other", "", "remote fetch", "allowed"),
        ("other", "b commit: x", "leaving", "foreign"),
        ("AGENT", "b commit: x", "leaving", "allowed"),
    ] {
        let commit = Commit {
            id: "b".into(),
            committer: committer.into(),
            subject: String::new(),
        };
        let list = |word| Vec::from_iter(facts.contains(word).then(|| commit.clone()));
        let ids = |word| list(word).into_iter().map(|commit| commit.id).collect();
        let commits = Commits {
            leaving: list("leaving"),
            on_remote: list("remote"),
            fetched: ids("fetch"),
            push_tips: ids("push"),
            ..Commits::default()
        };
        let evidence = Evidence {
            our_log: log(our_log),
            ..Evidence::default()
        };

        let found =
            match commits.beyond_rollback(&evidence, OwnEmails(&["me".into(), "agent".into()])) {
                None => "allowed",
                Some(Obstacle::Pushed { .. }) => "pushed",
                Some(Obstacle::ForeignCommit { .. }) => "foreign",
                Some(other) => panic!("{other}"),
            };
        assert_eq!(
            found, expected,
            "by {committer}, after {our_log:?}: {facts}"
        );
    }
}

#[test]
fn a_deleted_remote_branch_stops_a_rollback_unless_a_fetch_may_have_pruned_it() {
    let judge = |fetched_at| {
        let mut history = History {
            undoes_phase: true,
            ..History::default()
        };
        history.evidence.then = state("remotes/origin/topic=a", None);
        history.evidence.now = GitState {
            fetched_at,
            ..state("", None)
        };
        history.changes = history.evidence.own_changes_undone();
        plan(&Facts::default(), &Scope::Everything(Box::new(history)))
    };

    let deleted = Obstacle::RemoteBranchDeleted {
        branch: "origin/topic".into(),
        was: "a".into(),
    };
    assert_eq!(judge(None).unwrap_err(), deleted);
    let pruned = judge(Some((1, 0))).unwrap();
    assert_eq!(
        (pruned.steps.len(), pruned.left[0].name.as_str()),
        (0, "origin/topic")
    );
}
