//! `include_dir!` does not tell cargo about the files that it embeds.

fn main() {
    println!("cargo::rerun-if-changed=manifests");
}
