//! `include_dir!` notices a changed hazard, but not a new one.

fn main() {
    println!("cargo::rerun-if-changed=hazards");
}
