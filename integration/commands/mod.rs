//! The commands: the operator can see why, and can undo.

/// Makes two tests of each story that takes a [`Mode`].
macro_rules! both_ways {
    ($($story:ident),+ $(,)?) => {$(
        mod $story {
            #[test]
            fn with_the_daemon_stopped() {
                super::$story(crate::commands::Mode::Stopped);
            }

            #[test]
            fn with_the_daemon_running() {
                super::$story(crate::commands::Mode::Running);
            }
        }
    )+};
}

mod capture;
mod causes;
mod offline;
mod plans;
mod schema;
mod secrets;
mod settings;
mod terminal;
mod transcripts;
mod undo;
mod upgrades;
mod wait;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Daemon, Node};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Stopped,
    Running,
}

/// A node that has applied what it holds, with or without its daemon.
struct Machine {
    daemon: Option<Daemon>,
    node: Node,
}

impl Machine {
    fn boot(node: Node, mode: Mode) -> Self {
        let daemon = match mode {
            Mode::Running => Some(node.start()),
            Mode::Stopped => None,
        };
        node.apply();
        Self { daemon, node }
    }

    /// Restarts the daemon, if there is one, and ends with a pass, as a boot does.
    fn reboot(&mut self) {
        if let Some(daemon) = self.daemon.take() {
            daemon.stop();
            self.daemon = Some(self.node.start());
        }
        self.node.apply();
    }
}

impl Deref for Machine {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"))
}

/// The image of a Deployment whose container has its name.
fn image(node: &Node, name: &str) -> Value {
    node.container(&format!("deploy/{name}"), name)["image"].clone()
}

fn memory(node: &Node, name: &str) -> Value {
    node.container(&format!("deploy/{name}"), name)["resources"]["limits"]["memory"].clone()
}

/// Sets the memory limit to 300Mi, as `kubectl set resources` does.
fn raise_memory(node: &Node, name: &str) {
    let path = "/spec/template/spec/containers/0/resources/limits/memory";
    node.patch_as(
        "kubectl-set",
        &format!("deploy/{name}"),
        json!([{"op": "replace", "path": path, "value": "300Mi"}]),
    );
}

/// The content of every file below `dir`.
fn files_in(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(dir)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    files
        .map(|file| {
            (
                file.path().strip_prefix(dir).unwrap().to_owned(),
                std::fs::read(file.path()).unwrap(),
            )
        })
        .collect()
}
