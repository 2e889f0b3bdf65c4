//! `include_dir!` does not tell Cargo what it embeds.

fn main() {
    println!("cargo::rerun-if-changed=templates");
    println!("cargo::rerun-if-changed=tests/sample");
}
