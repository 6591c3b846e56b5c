//! What the kernel does with a program before the program makes any call.

use rustix::process::{getegid, geteuid};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

/// As much of a script as the kernel reads.
const HEAD: usize = 256;
/// The start of a 64-bit, little-endian ELF file. Any other's calls are another architecture's.
const ELF: &[u8] = b"\x7fELF\x02\x01";

/// The program on a script's `#!` line, or a binary's dynamic loader.
pub fn interpreter_of(program: &Path) -> Option<PathBuf> {
    let file = File::open(program).ok()?;
    let head = read_at(&file, 0, HEAD)?;
    let named = match head.strip_prefix(b"#!") {
        Some(line) => line.trim_ascii_start().to_vec(),
        None if head.starts_with(ELF) => loader_of(&file, &head)?,
        None => return None,
    };
    let name = named.split(|byte| b" \t\n\0".contains(byte)).next()?;
    Some(OsStr::from_bytes(name).into())
}

fn loader_of(file: &File, head: &[u8]) -> Option<Vec<u8>> {
    use libc::{Elf64_Ehdr, Elf64_Phdr};
    use std::mem::offset_of;

    let start = u64::from_le_bytes(field(head, offset_of!(Elf64_Ehdr, e_phoff))?);
    let count = u16::from_le_bytes(field(head, offset_of!(Elf64_Ehdr, e_phnum))?);
    let headers = read_at(file, start, usize::from(count) * size_of::<Elf64_Phdr>())?;

    let mut headers = headers.chunks(size_of::<Elf64_Phdr>());
    let header = headers.find(|header| header.starts_with(&libc::PT_INTERP.to_le_bytes()))?;
    let name = u64::from_le_bytes(field(header, offset_of!(Elf64_Phdr, p_offset))?);
    read_at(file, name, libc::PATH_MAX as usize)
}

/// The bytes of one field of a C structure.
pub fn field<const SIZE: usize>(bytes: &[u8], offset: usize) -> Option<[u8; SIZE]> {
    bytes.get(offset..)?.first_chunk().copied()
}

fn read_at(file: &File, offset: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    let read = file.read_at(&mut bytes, offset).ok()?;
    bytes.truncate(read);
    Some(bytes)
}

/// Whether it would run as another user or group, or with capabilities. Root has nothing to gain.
pub fn gains_privileges(program: &Path) -> bool {
    let Ok(file) = program.metadata() else {
        return false;
    };
    let changes_user = file.mode() & libc::S_ISUID != 0 && file.uid() != geteuid().as_raw();
    let changes_group = file.mode() & libc::S_ISGID != 0 && file.gid() != getegid().as_raw();
    let has_capabilities = rustix::fs::getxattr(program, "security.capability", &mut [0; 64]);
    changes_user || (!geteuid().is_root() && (changes_group || has_capabilities.is_ok()))
}
