//! Where a copy of an ignored or excluded file may be, and where it may not.

use crate::common::Sandbox;

/// `conf/.env` is ignored by a rule that fits only that place.
fn with_secret() -> Sandbox {
    let repo = Sandbox::repo();
    repo.sh(
        "mkdir conf; echo a > conf/a; echo /conf/.env > .gitignore; git add .; git commit -qm conf
             echo TOKEN=hunter2 > conf/.env",
    );
    repo
}

fn store_has_secret(repo: &Sandbox) -> bool {
    repo.try_sh("grep -rq hunter2 .git/samrun").status == 0
}

#[test]
fn exclude_reads_as_in_gitignore() {
    let repo = Sandbox::repo();
    repo.write(
        "samrun.toml",
        "exclude = ['*.key', '!public.key', 'tmp/', '/top']",
    );
    let patch = repo.sh("samrun phase save one; mkdir -p a/tmp b
         echo hunter2 | tee a/deep.key a/tmp/x top > /dev/null
         touch a/public.key b/tmp a/top; samrun phase save two; samrun phase diff one two");
    for saved in ["a/public.key", "b/tmp", "a/top"] {
        assert!(patch.contains(saved), "{saved} is not in {patch}");
    }
    assert!(!store_has_secret(&repo));

    repo.write("samrun.toml", "exclude = ['!a']");
    repo.run(&["phase", "save"])
        .exits(2)
        .says("nothing to take back");
}

#[test]
fn an_exclusion_outlives_all_but_an_edit() {
    for (change, ends_it) in [
        ("git checkout -q none", false),
        ("git checkout -q older", false),
        ("git reset -q --hard older", false),
        ("git rm -q samrun.toml; git commit -qm gone", false),
        ("echo '# none' > samrun.toml", true),
        ("echo '# none' > samrun.toml; git commit -qam edit", true),
    ] {
        let repo = with_secret();
        repo.sh("git branch none; echo '# old' > samrun.toml; git add .; git commit -qm old; git branch older
                 echo 'exclude = [\".env\"]' > samrun.toml; git commit -qam exclude; samrun phase save");
        repo.sh(&format!(
            "{change}; samrun phase prune; samrun phase save; samrun phase begin p"
        ));
        assert_eq!(store_has_secret(&repo), ends_it, "{change}");
    }
}

#[test]
fn a_commit_takes_no_ignored_file_that_was_moved_or_copied() {
    for (flags, task) in [
        ("", "git mv conf config"),
        ("", "git mv conf config; echo MORE=1 >> config/.env"),
        ("", "git mv conf config; git add -A; git commit -qm mine"),
        ("", "cp conf/.env backup"),
        ("", "cp conf/.env conf/a"),
        ("", "cp conf/.env backup; rm .gitignore; git add -A"),
        ("--exclude /conf/.env", "git mv conf config"),
    ] {
        let repo = with_secret();
        repo.sh(&format!(
            "samrun phase begin p {flags}; {task}; echo new > new; samrun phase commit one
                          echo more >> new; git add -A; samrun phase commit two"
        ));
        repo.try_sh("git log -p | grep hunter2").exits(1);
        repo.sh("git cat-file -e HEAD:new; grep -rq hunter2 --exclude-dir=.git .");
    }
}

#[test]
fn a_copy_that_is_left_out_is_named_and_public_bytes_are_committed() {
    let repo = with_secret();
    repo.sh(
        "cp conf/a conf/.env; samrun phase begin p; cp conf/a b; samrun phase commit one
             git cat-file -e HEAD:b; samrun phase end
             echo hunter2 > conf/.env; samrun phase begin q; cp conf/.env backup",
    );
    repo.run(&["phase", "commit", "two"])
        .exits(1)
        .says("your ignored files, moved or copied: backup");
}

#[test]
fn a_full_prune_deletes_a_removed_worktrees_store_and_names_a_living_ones() {
    let repo = with_secret();
    repo.sh(
        "for name in removed deleted living; do git worktree add -q ../$name; done
             for name in removed deleted; do cp conf/.env ../$name/conf; done
             for name in removed deleted living; do samrun phase save --repo ../$name; done
             git worktree remove --force ../removed; rm -r ../deleted",
    );
    repo.run(&["phase", "saved"])
        .says("the removed worktree `removed`");
    repo.run(&["phase", "prune", "--keep", "1"]).exits(0);
    assert!(store_has_secret(&repo));

    repo.run(&["phase", "prune"])
        .exits(0)
        .says("the worktree `living`");
    assert!(!store_has_secret(&repo));
    repo.run(&["phase", "saved", "--repo", "../living"])
        .says("1 point");
}

#[test]
fn a_killed_gates_checkout_is_removed_by_the_next_gate_or_prune() {
    for next in ["samrun gate", "samrun phase prune"] {
        let repo = with_secret();
        repo.write(
            "samrun.toml",
            "[gate]\ncommands = ['test -z \"${PID:-}\" || kill -9 $PID']",
        );
        repo.sh("mkdir ../killed; echo new > new; git add new
                 TMPDIR=$PWD/../killed bash -c 'PID=$$ exec samrun gate' || true
                 grep -rq hunter2 ../killed");
        assert_eq!(repo.sh(&format!("{next} > /dev/null; ls -A ../killed")), "");
    }
}

#[test]
fn the_gates_commands_get_no_excluded_file_at_any_depth() {
    let repo = with_secret();
    let config = "exclude = ['.env']\n[gate]\ncommands = ['test -e conf/a; test ! -e conf/.env']";
    repo.write("samrun.toml", config);
    repo.run(&["gate"]).exits(0);
}
