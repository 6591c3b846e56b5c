use super::{Place, bytes, observer};
use samrun_observe::{Content, FileType, Unseen};
use std::path::Path;

const TREE: &str = "mkdir -p d/e; echo a > a; echo b > d/b; ln -s d/e deep; ln -s ../b d/e/up";

#[test]
fn each_kind_of_access_is_told_apart() {
    #[rustfmt::skip]
    let cases: &[(&str, &[&str])] = &[
        (": < a", &["a: read"]),
        ("test -s a", &["a: stat"]),
        ("! test -e no/such/file", &["no/such/file: absent stat"]),
        ("! : > no/file", &["no: absent probe"]),
        ("! test -e a/b", &["a: probe"]),
        (": d/*", &["d: list"]),
        ("readlink deep", &["deep: read"]),
        (": < deep/up", &["d/b: read", "d/e/up: read", "d/e: probe", "d: probe", "deep: read"]),
        (": < deep/../b", &["d/b: read", "d/e: probe", "d: probe", "deep: read"]),
        ("cd d; : < /proc/self/cwd/b", &["d/b: read", "d: stat"]),
        (": < a; cd d; : < b; cd ..; : < a", &["a: read", "d/b: read", "d: stat"]),
        ("exec 7< d; : < /dev/fd/7/b", &["d/b: read", "d: read"]),
        ("echo x > a; : < a", &["a: truncate"]),
        ("echo x > new; : < new", &["new: absent truncate"]),
        ("echo x >> a", &["a: append"]),
        ("echo x >> a; : < a", &["a: read append"]),
        ("echo x 1<> a", &["a: read write"]),
        ("mkdir new; : new/*", &["new: absent probe create"]),
        ("! mkdir d", &["d: probe"]),
        ("unlink a; ! test -e a", &["a: probe remove"]),
        ("! rmdir d", &["d: list remove"]),
        ("chmod +x a", &["a: stat mode"]),
        ("link a new", &["a: read link", "new: absent probe create"]),
        ("ln -s loop loop; ! : < loop", &["loop: absent probe create"]),
    ];
    for (script, expected) in cases {
        let place = Place::new(TREE);
        let observation = place.observe(script);
        assert_eq!(place.summary(&observation), *expected, "{script}");
        assert_eq!(observation.unseen, [].into(), "{script}");
        assert_eq!(observation.left_behind, None, "{script}");
    }
}

#[test]
fn a_name_is_relative_to_the_descriptor_that_it_comes_with() {
    let place = Place::new(TREE);
    let observation = place.observe("rm -r d");
    for name in ["d", "d/b", "d/e", "d/e/up"] {
        let entry = place.entry(&observation, name);
        assert!(entry.changes.remove && entry.after.is_none(), "{entry:?}");
    }
}

#[test]
fn what_was_read_is_kept_from_before_it_was_rewritten() {
    for script in [
        "cat a; echo new > a",
        "sed -i s/a/new/ a",
        "echo new >> a",
        "mv a moved",
        "ln a other; echo new > other",
    ] {
        let place = Place::new(TREE);
        let observation = place.observe(script);
        let entry = place.entry(&observation, "a");
        assert_eq!(entry.content, bytes("a\n"), "{script}");
        assert!(entry.changes.any() && !entry.is_disturbed, "{script}");
        assert_eq!(observation.unseen, [].into(), "{script}");
    }
}

#[test]
fn a_listing_leaves_out_the_commands_own_changes() {
    let place = Place::new(TREE);
    let observation = place.observe("rm d/b; : > d/early; ls d; : > d/late");

    let entry = place.entry(&observation, "d");
    let entries = [
        ("b".into(), FileType::RegularFile),
        ("e".into(), FileType::Directory),
    ];
    assert_eq!(entry.content, Some(Content::Folder(entries.into())));
    assert!(!entry.is_disturbed);
}

#[test]
fn a_renamed_folder_is_followed_entry_by_entry() {
    let place = Place::new(TREE);
    let observation = place.observe("mv d new; ln -s new d; cat d/b");

    let old = place.entry(&observation, "d/b");
    assert_eq!((&old.content, old.after), (&bytes("b\n"), None));
    let new = place.entry(&observation, "new/b");
    assert!(new.before.is_none() && new.changes.create && !new.looks.any());
}

#[test]
fn a_current_folder_is_followed_when_it_is_renamed() {
    let place = Place::new(TREE);
    let observation = place.observe("cd d/e; : < ../b; mv ../e ../../e; : < ../a");
    assert!(place.entry(&observation, "a").looks.read);
}

#[test]
fn a_change_by_someone_else_is_told_from_the_commands_own() {
    for (first, outsider, last, name) in [
        ("cat a", "echo new > a", ":", "a"),
        ("cat a", "echo new > a", "echo own > a", "a"),
        ("! test -e new", ": > new", ":", "new"),
        ("ls d", ": > d/new", ":", "d"),
        ("cat deep/up", "ln -sfn d deep", ":", "deep"),
    ] {
        let place = Place::new(TREE);
        let observer = observer();
        place.run_under(&observer, first);
        place.run(outsider);
        place.run_under(&observer, last);
        let observation = observer.finish();
        assert!(place.entry(&observation, name).is_disturbed, "{outsider}");
    }
}

#[test]
fn a_write_to_a_file_with_other_names_cannot_be_followed() {
    let place = Place::new("echo a > a; ln a b");
    let unseen = Unseen::HardLink(place.path.join("a"));
    assert_eq!(place.observe("echo x > a").unseen, [unseen].into());
}

#[test]
fn a_script_brings_its_interpreter_and_that_its_loader() {
    let place = Place::new("cp $BASH shell; echo '#! ./shell -e' > script; chmod +x script");
    let observation = place.observe("./script");

    assert!(place.entry(&observation, "script").looks.execute);
    assert!(place.entry(&observation, "shell").looks.execute);
    let is_loader = |path: &Path| path.to_string_lossy().contains("/ld-");
    let mut executed = observation.paths.iter().filter(|it| it.looks.execute);
    assert!(executed.any(|entry| is_loader(&entry.path)));
}

#[test]
fn an_access_names_the_program_that_made_it() {
    let place = Place::new("git init -q");
    let observation = place.observe("git symbolic-ref HEAD; cat .git/description");

    let readers = |name| {
        let programs = place.entry(&observation, name).programs.iter();
        let args = programs.map(|index| observation.programs[*index].args.join(" ".as_ref()));
        args.collect::<Vec<_>>()
    };
    assert_eq!(readers(".git/HEAD"), ["git symbolic-ref HEAD"]);
    assert_eq!(readers(".git/description"), ["cat .git/description"]);
}
