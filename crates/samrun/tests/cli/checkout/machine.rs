//! The machine, owners and attributes as inputs.

#![cfg(target_os = "linux")]

use super::{exec, runs_again_after, status, why};
use crate::common::{Sandbox, say_skipped};
use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};

#[test]
fn the_host_name_counts_where_it_is_asked_for() {
    let setup = r#"cp "$BASH" ../python3; echo ': "gethostname()"' > host.py"#;
    for command in ["sh -c 'uname -n > /dev/null'", "../python3 host.py"] {
        let line = format!("samrun exec -- {command}");
        runs_again_after(setup, &line, "export HOSTNAME=another");
    }

    let line =
        r#"samrun exec -- sh -c 'uname -s; sed "s/.*/<a hostname=\"&\">/" ../host > junit.xml'"#;
    Sandbox::repo()
        .try_sh(&format!(
            "echo first > ../host; HOSTNAME=first {line}; HOSTNAME=second {line}"
        ))
        .says("samrun: resumed");
}

#[test]
fn the_number_of_processors_counts() {
    let repo = Sandbox::repo();
    let all = repo.sh("nproc");
    assert_eq!(repo.sh("samrun exec -- nproc"), all);

    let usable = rustix::thread::sched_getaffinity(None).unwrap();
    let one = (0..).find(|number| usable.is_set(*number)).unwrap();
    let on_one = repo.sh(&format!("taskset -c {one} samrun exec -- nproc"));
    assert_eq!(on_one.trim(), "1");
}

#[test]
fn a_file_of_the_machine_counts_where_a_script_names_it() {
    let repo = Sandbox::repo();
    repo.write("reads.sh", "read line < /proc/stat");
    repo.write("names.sh", ": /proc/stat");

    for (script, second) in [("sh reads.sh", "passed"), ("sh names.sh", "resumed")] {
        let run = || status(&exec(&repo, &[], script));
        assert_eq!([run(), run()], ["passed", second], "{script}");
    }
}

#[test]
fn a_projects_own_program_or_unused_code_is_no_question_about_the_machine() {
    let repo = Sandbox::repo();
    repo.sh("cp $(type -P true) top; echo ': disk_usage; mkdir -p out' > a.sh");
    let run = || status(&exec(&repo, &[], "./top; sh a.sh"));
    assert_eq!([run(), run()], ["passed", "resumed"]);
}

#[test]
fn extended_attributes_count_and_are_not_lost() {
    const NAME: &str = "user.origin";

    let repo = Sandbox::repo();
    let (source, copy) = (repo.dir.join("README.md"), repo.dir.join("copy"));
    let run = || {
        status(&exec(
            &repo,
            &["--name", "gate"],
            "rm -f copy; cp -a README.md copy",
        ))
    };
    assert_eq!(run(), "passed");
    repo.sh("rm copy");

    if let Err(cause) = setxattr(&source, NAME, b"here", XattrFlags::empty()) {
        return say_skipped(format!("this file system has no attributes: {cause}"));
    }
    assert_eq!(
        why(&repo, "gate"),
        ["files: README.md changed in its attributes"]
    );
    for _ in 0..2 {
        assert_eq!(run(), "passed");
        assert_eq!(getxattr(&copy, NAME, &mut [0; 8]), Ok(4));
        repo.sh("rm copy");
    }

    removexattr(&source, NAME).unwrap();
    assert_eq!(run(), "resumed");
}

#[test]
fn an_output_is_restored_in_a_folder_whose_files_inherit_an_access_list() {
    let repo = Sandbox::repo();
    // Version 2, then the kind, rights and id of the owner, user 1, the group, the mask and the others.
    let mut list = 2u32.to_le_bytes().to_vec();
    for (kind, id) in [
        (1u16, u32::MAX),
        (2, 1),
        (4, u32::MAX),
        (16, u32::MAX),
        (32, u32::MAX),
    ] {
        list.extend(
            [
                &kind.to_le_bytes()[..],
                &7u16.to_le_bytes(),
                &id.to_le_bytes(),
            ]
            .concat(),
        );
    }
    let name = "system.posix_acl_default";
    if let Err(cause) = setxattr(&repo.dir, name, &list, XattrFlags::empty()) {
        return say_skipped(format!("this file system has no access lists: {cause}"));
    }

    let line = "samrun exec -- sh -c 'cat README.md > out'; rm out";
    repo.sh(line);
    repo.try_sh(line).exits(0).says("samrun: resumed");
}

#[test]
#[ignore = "it takes root to give a file away"]
fn as_root_an_owner_counts_and_is_not_lost() {
    runs_again_after("", "samrun exec -- test -O README.md", "chown 1 README.md");

    for (command, undo) in [
        ("install -o 1 README.md made", "rm made"),
        ("cp -p theirs made", "rm made"),
        ("chown 1 folder", "chown 0 folder"),
    ] {
        let repo = Sandbox::repo();
        repo.sh("touch theirs; chown 1 theirs; mkdir folder");
        for _ in 0..2 {
            let given_away = repo.sh(&format!("samrun exec -- {command}; find . -user 1; {undo}"));
            assert_eq!(given_away.lines().count(), 2, "{command}: {given_away}");
        }
    }
}
