//! Input past a limit is refused by name, within 512 MiB of address space. `docs/limits.md` has the times.

use std::fs::File;
use std::process::Command;

use super::typed;
use crate::support::{Node, Output, run, tool};

fn check_capped(node: &Node) -> Output {
    let check = node.command("check");
    run(Command::new(tool("prlimit"))
        .env_clear()
        .arg(format!("--as={}", 512 << 20))
        .arg(check.get_program())
        .args(check.get_args()))
}

#[test]
fn each_limit_of_a_file_is_named() {
    let laughs: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)))
        .collect();
    let objects: String = (0..20_001)
        .map(|n| format!(r#"{{"apiVersion":"v1","kind":"A","metadata":{{"name":"{n}"}}}}"#))
        .collect();
    let node = Node::offline();
    node.write(
        "aliases.yaml",
        format!("a0: &a0 {{k: lol-lol-lol}}\n{laughs}"),
    )
    .write("nesting.yaml", "[".repeat(1 << 20));
    node.write(
        "values.json",
        format!("{{\"a\":[{}0]}}", "{\"a\":0},".repeat(2_000_000)),
    )
    .write("objects.json", objects);
    File::create(node.dir().join("size.yaml"))
        .unwrap()
        .set_len(8 << 30)
        .unwrap();
    let output = check_capped(&node).exits(1).says("5 problems");
    for limit in [
        "16 MiB",
        "100 levels",
        "1000000 values",
        "20000 objects",
        "32 MiB",
    ] {
        assert!(
            output.text().contains(&format!("limit of {limit}")),
            "{limit}: {}",
            output.text()
        );
    }
}

#[test]
fn too_many_files_are_refused_as_a_whole() {
    let node = Node::offline();
    for index in 0..=50_000 {
        File::create(node.dir().join(format!("{index}.yaml"))).unwrap();
    }
    check_capped(&node)
        .exits(1)
        .says("limit of 50000 files")
        .says("1 problem");
}

#[test]
fn a_file_of_20_mb_is_read() {
    let value = format!(
        "|\n{}",
        "    one of many lines of a long description\n".repeat(5000)
    );
    let node = Node::offline();
    node.write(
        "big.yaml",
        (0..100)
            .map(|n| format!("---\n{}", typed(&format!("c{n}"), &value)))
            .collect::<String>(),
    );
    check_capped(&node).ok();
}
