//! A new preset is a new file, which the compiler does not notice by itself.

fn main() {
    println!("cargo::rerun-if-changed=presets");
}
