//! Points made by hooks expire, and no other does.

use super::{play, points, project};
use crate::common::{Sandbox, wait_until};
use insta::assert_snapshot;

/// Makes every point so far 20 days older.
fn let_time_pass(repo: &Sandbox) {
    let folder = repo.dir.join(".git/samrun/points");
    for file in Vec::from_iter(folder.read_dir().unwrap().map(|it| it.unwrap().path())) {
        let mut point: serde_json::Value = serde_json::from_str(&repo.read(&file)).unwrap();
        let number = point["number"].as_u64().unwrap() - 20 * 24 * 3600 * 1_000_000;
        point["number"] = number.into();

        let name = format!("{number}_{}.json", point["id"].as_str().unwrap());
        std::fs::write(folder.join(name), point.to_string()).unwrap();
        std::fs::remove_file(file).unwrap();
    }
}

fn store_size(repo: &Sandbox) -> u64 {
    let summary = repo.json(&["phase", "saved"]).exits(0).summary();
    summary["bytes"].as_u64().unwrap()
}

/// Five turns that each replace 300 kB, and a point of the user's that shares the second's bytes.
fn five_large_turns() -> Sandbox {
    let repo = project();
    play(
        &repo,
        "for n in 1 2 3 4 5; do
           turn $n 'head -c 300000 /dev/urandom > data'; cp data ../data-$n
           if [ $n = 2 ]; then samrun phase save mine; fi
         done",
    );
    repo
}

#[test]
fn a_hook_has_old_points_expire_in_the_background() {
    let repo = project();
    play(
        &repo,
        "turn old 'line 1 old'; samrun phase save mine; samrun phase undo",
    );
    let_time_pass(&repo);

    repo.write("samrun.toml", "hook.keep-for = '30d'");
    repo.run(&["hook", "expire"]).says("0 points expired");

    play(&repo, "rm samrun.toml .git/samrun/expiry.json; prompt new");
    let has_finished = || repo.dir.join(".git/samrun/expiry.json").exists();
    wait_until("the expiry has finished", has_finished);
    assert_eq!(
        points(&repo),
        [
            "save mine",
            "undo before undoing: old",
            "after-undo",
            "turn-start new"
        ]
    );
    repo.sh("samrun phase restore mine -- notes; grep old notes");
}

#[test]
fn a_hook_that_finds_the_room_used_up_has_the_oldest_points_expire() {
    let repo = five_large_turns();
    play(&repo, "echo hook.keep-mib = 0 > samrun.toml; prompt 6");
    let has_finished = || repo.dir.join(".git/samrun/expiry.json").exists();
    wait_until("the expiry has finished", has_finished);

    let last_that_acted = [
        "turn-start 5",
        "tool Bash: head -c 300000 /dev/urandom > data",
        "turn-end stop",
    ];
    assert_eq!(
        points(&repo),
        [&["save mine"], &last_that_acted[..], &["turn-start 6"]].concat()
    );
    assert!(store_size(&repo) < 1_000_000);
    repo.sh("samrun phase undo; cmp data ../data-4");
    repo.sh("samrun phase restore mine -- data; cmp data ../data-2");
}

#[test]
fn only_what_no_other_point_needs_counts_towards_the_limit() {
    let repo = five_large_turns();
    repo.write("samrun.toml", "hook.keep-mib = 1");
    assert!(store_size(&repo) > 1_400_000);
    repo.run(&["hook", "expire"]).says("0 points expired");

    play(
        &repo,
        "rm samrun.toml
         for n in 6 7; do turn $n 'head -c 300000 /dev/urandom > data'; done
         echo hook.keep-mib = 1 > samrun.toml",
    );
    repo.run(&["hook", "expire"]).exits(0);
    assert_eq!(points(&repo)[..2], ["save mine", "turn-start 5"]);
    repo.sh("samrun phase restore 5 -- data; cmp data ../data-4");
    repo.run(&["phase", "restore", "4"]).exits(2);
}

#[test]
fn nothing_expires_while_a_point_is_damaged() {
    let repo = five_large_turns();
    repo.sh("echo hook.keep-mib = 0 > samrun.toml
         echo junk > $(grep -l mine .git/samrun/points/*)");
    let before = store_size(&repo);
    assert_snapshot!(repo.run(&["hook", "expire"]).exits(3).transcript(), @r"
    refused: the point [POINT 1] is damaged, so it is unknown which bytes are unused
    hint: run `samrun phase prune [POINT 1]`
    ");

    assert_eq!(store_size(&repo), before);
}

#[cfg(debug_assertions)]
#[test]
fn a_kill_at_any_write_of_an_expiry_costs_no_point_that_stays() {
    let repo = five_large_turns();
    repo.write("samrun.toml", "hook.keep-mib = 0");
    repo.sh("cp -R .git/samrun ../store");

    let is_killed_at = |write: &usize| {
        let killed = repo.try_sh(&format!(
            "rm -r .git/samrun; cp -R ../store .git/samrun
             SAMRUN_CRASH_AT={write} samrun hook expire"
        ));
        assert!([0, 137].contains(&killed.status), "{killed:?}");
        assert!(points(&repo).contains(&"save mine".to_owned()));
        killed.status == 137
    };
    let kills = (1..).take_while(is_killed_at).count();
    assert!(kills >= 9, "only {kills} writes were hit");
}

#[test]
fn a_turn_expires_whole_and_later_ones_keep_their_numbers() {
    let repo = project();
    play(
        &repo,
        "head -c 1500000 /dev/urandom > asset
         prompt tidy; tool 'rm asset'; tool 'line 1 one'; stop; turn next 'line 5 two'
         echo hook.keep-mib = 1 > samrun.toml; samrun hook expire",
    );
    assert_eq!(points(&repo)[0], "turn-start next");
    repo.run(&["undo"]).exits(0).says("undid turn 2");
    repo.run(&["undo"]).exits(2);
    repo.run(&["undo", "1"]).exits(2).says("turn 1 has expired");
}

#[test]
fn git_gc_starts_an_expiry_that_costs_no_turn_and_no_commit() {
    let repo = project();
    play(
        &repo,
        "head -c 700000 /dev/urandom > asset; git add asset; git commit -qm asset; git gc -q
         for n in 1 2 3; do turn $n \"line $n $n$n; git commit -qam $n; git gc -q\"; done
         echo hook.keep-mib = 1 > samrun.toml; stop",
    );
    let has_finished = || repo.dir.join(".git/samrun/expiry.json").exists();
    wait_until("the expiry has finished", has_finished);

    assert_eq!(points(&repo)[0], "turn-start 1");
    assert!(store_size(&repo) < 1_000_000);
    repo.sh("rm .git/objects/pack/*; samrun phase restore 1; git cat-file -e HEAD:asset");
}
