//! How commands behave at a terminal, in a pipe, and for someone without permission.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use super::items;
use crate::support::fixtures::{config_map, deployment};
use crate::support::{Node, Output, run, tool};

const ESCAPE: char = '\u{1b}';

fn shell_line(node: &Node, arguments: &str) -> String {
    format!(
        "'{}' --config '{}' {arguments}",
        env!("CARGO_BIN_EXE_manifestd"),
        node.config().display()
    )
}

/// `script` gives the command a pseudo-terminal.
fn at_a_terminal(node: &Node, variables: &str, arguments: &str) -> Output {
    let line = format!(
        "stty cols 100 rows 30; {variables} {}",
        shell_line(node, arguments)
    );
    let mut script = Command::new(tool("script"));
    run(script
        .args(["-qec", &line, "/dev/null"])
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("TERM", "xterm"))
}

#[test]
fn colour_and_progress_are_for_terminals_only() {
    let node = Node::new();
    node.declare("web.yaml", &[deployment("web", "web:1")]);
    assert!(!node.run("plan").exits(1).text().contains(ESCAPE));
    at_a_terminal(&node, "", "plan")
        .exits(1)
        .says("\u{1b}[32m+ ");
    assert!(
        !at_a_terminal(&node, "NO_COLOR=1", "plan")
            .exits(1)
            .text()
            .contains("\u{1b}[32m")
    );

    at_a_terminal(&node, "", "wait --timeout 5s")
        .exits(1)
        .says("0/1 addons ready  web.yaml");
    assert_eq!(node.run("wait --timeout 1s").exits(1).stderr, "");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let node = Node::offline();
    node.declare(
        "big.yaml",
        &[config_map("big", json!({"text": "line\n".repeat(60_000)}))],
    );
    for arguments in ["render", "render -o json"] {
        let line = format!(
            "set -o pipefail; {} | head -n 1",
            shell_line(&node, arguments)
        );
        assert_eq!(
            run(Command::new("bash").args(["-c", &line])).ok().stderr,
            ""
        );
    }
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let node = Node::offline().embedded();
    let line = format!("{} > /dev/full", shell_line(&node, "render"));
    run(Command::new("sh").args(["-c", &line]))
        .exits(2)
        .says("cannot print");
}

#[test]
fn control_characters_from_files_and_the_cluster_are_escaped() {
    let node = Node::new();
    let hostile = "\u{1b}]0;title\u{7}\u{9b}2J\r";
    node.declare(
        "app.yaml",
        &[config_map("app", json!({"a": "1", "b": "1"}))],
    )
    .apply();
    node.patch(
        "cm/app",
        json!({"data": {"a": hostile, "b": format!("one\n{hostile}\n")}}),
    );
    node.write(&format!("{hostile}.txt"), "")
        .write(&format!("{hostile}.yaml"), "kind: [");
    let commands = [
        "status",
        "diff",
        "plan",
        "check",
        "render",
        "capture app.yaml --stdout",
        "reset app.yaml --yes",
        "history app.yaml",
    ];
    for command in commands
        .into_iter()
        .flat_map(|command| [format!("{command} -o json"), command.to_owned()])
    {
        let text = node.run(&command).text();
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{command}: {text:?}"
        );
    }
    node.run("status").says("]0;title");
    node.run("history app.yaml").says("]0;title");
}

#[test]
fn a_mistyped_addon_gets_a_suggestion() {
    let node = Node::with_bundle("v1");
    node.declare("apps/web.yaml", &[deployment("web", "web:1")])
        .apply();
    let commands = [
        "status", "plan", "apply", "diff", "capture", "reset", "adopt", "prune", "upgrade",
        "history", "rollback", "wait", "render", "images",
    ];
    for command in commands {
        node.run(&format!("{command} dmeo"))
            .exits(2)
            .says(r#"no addon named "dmeo" (did you mean "demo"?)"#);
    }
    node.run("status web")
        .exits(2)
        .says(r#"did you mean "apps/web.yaml"?"#);
    node.run("render demo.yaml").ok().says("demo:1");
    let by_path = node.json(&format!(
        "status {}",
        node.dir().join("apps/web.yaml").display()
    ));
    assert_eq!(items(&by_path["addons"]).len(), 1);
}

#[test]
fn someone_without_permission_is_told_to_use_sudo() {
    let node = Node::with_bundle("v1").applied();
    // A copy, because others may not be able to reach the build directory.
    let binary = node.path("manifestd");
    run(Command::new("cp")
        .arg(env!("CARGO_BIN_EXE_manifestd"))
        .arg(&binary))
    .ok();
    fs::set_permissions(node.state_dir(), Permissions::from_mode(0o000)).unwrap();
    let as_nobody = |arguments: &str| {
        let mut command = Command::new(&binary);
        command
            .env_clear()
            .arg("--config")
            .arg(node.config())
            .arg(arguments);
        if nix::unistd::geteuid().is_root() {
            command.uid(65534).gid(65534);
        }
        run(&mut command)
    };
    for command in ["status", "plan", "apply"] {
        as_nobody(command).exits(2).says("sudo").says("state");
    }
    as_nobody("render").ok().says("demo:1");
    fs::set_permissions(node.state_dir(), Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn completions_and_the_man_page_cover_every_command_and_need_no_settings() {
    let node = Node::offline();
    let help = node.set("nonsense", true).run("--help").ok().stdout;
    let listed = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next()
        .unwrap()
        .lines();
    let commands: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(commands.contains(&"rollback"), "{help}");
    let page = node.run("man").ok().stdout;
    let manual = include_str!("../../docs/commands.md");
    let scripts =
        ["bash", "zsh", "fish"].map(|shell| node.run(&format!("completions {shell}")).ok().stdout);
    for command in commands {
        assert!(
            page.contains(&format!(".SS {command}\n")),
            "the man page lacks {command}"
        );
        assert!(
            manual.contains(&format!("| `{command}")),
            "docs/commands.md lacks {command}"
        );
        assert!(
            scripts.iter().all(|script| script.contains(command)),
            "a shell lacks {command}"
        );
    }
    node.put(&node.path("completions"), &scripts[0]);
    let line = "source completions; COMP_WORDS=(manifestd roll) COMP_CWORD=1; _manifestd manifestd roll manifestd; echo $COMPREPLY";
    assert_eq!(
        run(Command::new("bash")
            .args(["-c", line])
            .current_dir(node.path("")))
        .ok()
        .stdout,
        "rollback\n"
    );
}

#[test]
fn kubectl_shows_useful_columns() {
    let node = Node::with_bundle("v1").applied();
    let table = node.kubectl("get addons.manifestd.io");
    for word in ["VERSION", "STATE", "READY", "demo", "1.0.0"] {
        assert!(table.contains(word), "{table}");
    }
}
