//! Hashes a crate's source as it is compiled. A pass holds only for the code that judged it, so
//! these hashes join every unit's identity.
//!
//! Internal to samrun: nothing here is a stable interface.

use proc_macro::{Literal, TokenStream, TokenTree};
use std::path::PathBuf;
use walkdir::WalkDir;

/// Code, and the data that is compiled into it.
const FOLDERS: [&str; 2] = ["src", "presets"];

/// The hash of the calling crate's source, as a string literal.
///
/// It is never stale: a change to any file that the crate is made from compiles the crate again.
#[proc_macro]
pub fn hash(_: TokenStream) -> TokenStream {
    let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    let folders = FOLDERS.map(|name| package.join(name));
    let mut hasher = blake3::Hasher::new();

    for folder in folders.iter().filter(|folder| folder.is_dir()) {
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let file = entry.expect("the source can be listed").into_path();
            if !file.is_file() {
                continue;
            }

            let name = file.strip_prefix(&package).expect("it is in the package");
            let bytes = std::fs::read(&file).expect("the source can be read");
            hasher.update(blake3::hash(name.as_os_str().as_encoded_bytes()).as_bytes());
            hasher.update(blake3::hash(&bytes).as_bytes());
        }
    }
    TokenTree::from(Literal::string(&hasher.finalize().to_hex())).into()
}
