//! Follows `docs/tutorial.md`: each `sh` block is run, and must print the lines of the `text` block after it.

use std::path::Path;
use std::process::Command;

use crate::support::{Node, Output, run, tool};

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

#[test]
fn the_commands_of_the_tutorial_print_what_it_shows() {
    let node = Node::with_controllers();
    // The daemon stands in for the package, whose installation `make test-systemd` covers.
    let _daemon = node.start();

    let mut blocks = code_blocks(TUTORIAL);
    blocks.retain(|block| block.language != "console");
    assert!(!blocks.is_empty());
    for step in blocks.chunks(2) {
        let [commands, shown] = step else {
            panic!("the last commands show no output");
        };
        assert_eq!((commands.language, shown.language), ("sh", "text"));

        let printed = shell(&node, commands.text).ok().text();
        println!("{}\n{printed}", commands.text);
        for expected in shown.text.lines() {
            assert!(
                printed.lines().any(|line| is_shown_as(line, expected)),
                "the last commands did not print {expected:?}"
            );
        }
    }
}

struct CodeBlock<'a> {
    language: &'a str,
    text: &'a str,
}

fn code_blocks(page: &str) -> Vec<CodeBlock<'_>> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .map(|block| {
            let (language, text) = block.split_once('\n').unwrap();
            CodeBlock { language, text }
        })
        .collect()
}

/// Runs commands with the node's directory, settings and cluster in place of the machine's.
fn shell(node: &Node, commands: &str) -> Output {
    let commands = commands.replace("/var/lib/manifests", node.dir().to_str().unwrap());
    let script = format!("sudo() {{ \"$@\"; }}\n{commands}");

    let manifestd = Path::new(env!("CARGO_BIN_EXE_manifestd"));
    let (helm, kubectl, sed) = (tool("helm"), tool("kubectl"), tool("sed"));
    let programs = [manifestd, &helm, &kubectl, &sed];
    let path = std::env::join_paths(programs.map(|program| program.parent().unwrap())).unwrap();

    run(Command::new("bash")
        .args(["-euc", &script])
        .current_dir(node.path(""))
        .env_clear()
        .env("PATH", path)
        .env("HOME", node.path("home"))
        .env("KUBECONFIG", node.kubeconfig())
        .env("MANIFESTD_CONFIG", node.config()))
}

/// The width of a column does not matter, and `…` stands for any text.
fn is_shown_as(line: &str, expected: &str) -> bool {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = squeezed(line);
    let expected = squeezed(expected);
    match expected.split_once('…') {
        Some((start, end)) => line.starts_with(start) && line.ends_with(end),
        None => line == expected,
    }
}
