//! What a copy of a file's bytes and mode lacks: its owner and its extended attributes.

use rustix::buffer::spare_capacity;
use rustix::fs::{lgetxattr, llistxattr};
use rustix::process::{getegid, geteuid};
use samrun_sys::stat::Facts;
use std::collections::BTreeMap;
use std::path::Path;

/// The kernel's limit, for the list of names and for a value.
const LARGEST: usize = 64 << 10;
/// The system gives every file one, which differs in each container.
const LABEL: &[u8] = b"security.selinux";
const ACL: &[u8] = b"system.posix_acl_access";
const INHERITED_ACL: &[u8] = b"system.posix_acl_default";
const SET_GROUP_ID: u32 = 0o2000;

/// Each name and its value. A path that is absent has none.
pub fn attributes_of(path: &Path) -> BTreeMap<Vec<u8>, Vec<u8>> {
    let mut names = Vec::with_capacity(LARGEST);
    let _ = llistxattr(path, spare_capacity(&mut names));

    let names = names.split(|byte| *byte == 0);
    let with_value = |name: &[u8]| {
        let mut value = Vec::with_capacity(LARGEST);
        let _ = lgetxattr(path, name, spare_capacity(&mut value));
        (name.to_vec(), value)
    };
    names
        .filter(|name| !name.is_empty() && *name != LABEL)
        .map(with_value)
        .collect()
}

/// Whether it has none but what its folder gives every new file. A folder is never replaced, and so keeps
/// what it has.
pub fn has_usual_attributes(path: &Path, file: &Facts) -> bool {
    let is_inherited = |name: &Vec<u8>| {
        name == ACL && attributes_of(&path.with_file_name("")).contains_key(INHERITED_ACL)
    };
    file.is_dir() || attributes_of(path).keys().all(is_inherited)
}

/// Whether a file that samrun made at this path would get the same owner.
pub fn has_usual_owner(path: &Path, file: &Facts) -> bool {
    let folder = path.parent().and_then(|it| Facts::of_path(it).ok());
    let group = match folder {
        Some(folder) if folder.mode & SET_GROUP_ID != 0 => folder.owner.1,
        _ => getegid().as_raw(),
    };
    file.owner == (geteuid().as_raw(), group)
}
