//! A machine that manifestd runs on: its directory, state, settings and catalogue, all in a scratch directory.

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Serialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::cluster::Cluster;
use super::daemon::Daemon;
use super::fixtures;
use super::process::{Output, run, scratch, search_path, words};

/// A node has its cluster's methods too, as in `node.kubectl(..)` and `node.get(..)`.
pub(crate) struct Node {
    cluster: Option<Cluster>,
    root: TempDir,
}

impl Deref for Node {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster()
    }
}

impl Node {
    /// `node-a` on an empty cluster, with an empty catalogue.
    pub(crate) fn new() -> Self {
        Self::on(&Cluster::lease(), "node-a")
    }

    /// [`Self::new`] on a cluster with the real controllers, in which pods seem to run as their images say.
    pub(crate) fn with_controllers() -> Self {
        Self::on(&Cluster::with_controllers(), "node-a")
    }

    pub(crate) fn on(cluster: &Cluster, name: &str) -> Self {
        let node = Self {
            cluster: Some(cluster.clone()),
            ..Self::offline()
        };
        node.set("kubeconfig", cluster.kubeconfig())
            .set("nodeName", name);
        node
    }

    /// A node whose kubeconfig, `path("kubeconfig")`, does not exist.
    pub(crate) fn offline() -> Self {
        let node = Self {
            cluster: None,
            root: scratch(),
        };
        for dir in [node.dir(), node.bundle_dir(), node.path("etc")] {
            fs::create_dir(dir).unwrap();
        }
        let settings = json!({
            "dir": node.dir(), "baseDirs": [], "stateDir": node.state_dir(), "bundleDir": node.bundle_dir(),
            "kubeconfig": node.path("kubeconfig"), "nodeName": "node-a",
        });
        node.put(&node.config(), serde_yaml::to_string(&settings).unwrap());
        node
    }

    /// A new node with [`Self::switch_bundle`]'s addon.
    pub(crate) fn with_bundle(release: &str) -> Self {
        let node = Self::new();
        node.switch_bundle(release);
        node
    }

    /// The same node with the catalogue that is in the binary.
    pub(crate) fn embedded(self) -> Self {
        self.unset("bundleDir");
        self
    }

    #[track_caller]
    pub(crate) fn applied(self) -> Self {
        self.apply();
        self
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        self.cluster.as_ref().expect("this node has no cluster")
    }

    /// A path beside the node's directories, for a test's own files.
    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    pub(crate) fn dir(&self) -> PathBuf {
        self.path("manifests")
    }

    pub(crate) fn state_dir(&self) -> PathBuf {
        self.path("state")
    }

    pub(crate) fn bundle_dir(&self) -> PathBuf {
        self.path("bundles")
    }

    pub(crate) fn config(&self) -> PathBuf {
        self.path("etc/config.yaml")
    }

    /// Changes a setting, as in `set("dns.provider", "kube-dns")` or `set("disable", ["coredns"])`.
    pub(crate) fn set(&self, key: &str, value: impl Serialize) -> &Self {
        let mut settings: Value =
            serde_yaml::from_slice(&fs::read(self.config()).unwrap()).unwrap();
        let patch = key
            .rsplit('.')
            .fold(json!(value), |inner, part| json!({part: inner}));
        let removal = key
            .rsplit('.')
            .fold(Value::Null, |inner, part| json!({part: inner}));
        json_patch::merge(&mut settings, &removal);
        json_patch::merge(&mut settings, &patch);
        self.put(&self.config(), serde_yaml::to_string(&settings).unwrap())
    }

    pub(crate) fn unset(&self, key: &str) -> &Self {
        self.set(key, Value::Null)
    }

    /// Puts a whole file into the manifest directory in one step.
    pub(crate) fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        self.put(&self.dir().join(relative), content)
    }

    /// [`Self::write`] for objects, a document each.
    pub(crate) fn declare(&self, relative: &str, objects: &[Value]) -> &Self {
        self.write(relative, fixtures::documents(objects))
    }

    /// Puts a whole file anywhere in one step, making its directories.
    pub(crate) fn put(&self, path: &Path, content: impl AsRef<[u8]>) -> &Self {
        let staged = tempfile::NamedTempFile::new_in(self.root.path())
            .unwrap()
            .into_temp_path();
        fs::write(&staged, content).unwrap();
        fs::set_permissions(&staged, fs::Permissions::from_mode(0o644)).unwrap();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        staged.persist(path).unwrap();
        self
    }

    /// Removes a file or a subdirectory of the manifest directory.
    pub(crate) fn remove(&self, relative: &str) -> &Self {
        let path = self.dir().join(relative);
        if path.is_dir() {
            fs::remove_dir_all(path).unwrap();
        } else {
            fs::remove_file(path).unwrap();
        }
        self
    }

    pub(crate) fn rename(&self, from: &str, to: &str) -> &Self {
        let to = self.dir().join(to);
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::rename(self.dir().join(from), to).unwrap();
        self
    }

    /// Puts a bundled addon into the node's catalogue, in place of any other version of it.
    pub(crate) fn bundle(&self, name: &str, version: &str, template: impl AsRef<[u8]>) -> &Self {
        let dir = self.bundle_dir().join(name);
        self.put(&dir.join("objects.yaml"), template);
        self.put(
            &dir.join("addon.yaml"),
            format!("version: {version}\ndescription: For tests\nenabled: true\n"),
        )
    }

    /// Bundles the addon `demo` at `v1`, `v2`, …, which is [`fixtures::demo`] at version 1.0.0, 2.0.0, ….
    pub(crate) fn switch_bundle(&self, release: &str) -> &Self {
        let number: u32 = release.trim_start_matches('v').parse().unwrap();
        self.bundle(
            "demo",
            &format!("{number}.0.0"),
            fixtures::documents(&fixtures::demo(number)),
        )
    }

    pub(crate) fn lose_store(&self) -> &Self {
        if self.state_dir().exists() {
            fs::remove_dir_all(self.state_dir()).unwrap();
        }
        self
    }

    /// `manifestd ARGUMENTS` with this node's settings and none of the machine's. Single quotes group words.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_manifestd"));
        command
            .env_clear()
            .env("PATH", std::env::join_paths(search_path()).unwrap())
            .current_dir(self.root.path());
        if !arguments.contains("--config") {
            command.arg("--config").arg(self.config());
        }
        command.args(words(arguments));
        command
    }

    /// Runs a command, whatever its exit status.
    pub(crate) fn run(&self, arguments: &str) -> Output {
        run(&mut self.command(arguments))
    }

    /// What a command prints with `-o json`, whatever its exit status.
    #[track_caller]
    pub(crate) fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} -o json")).json()
    }

    /// Runs `apply`, which must succeed, and gives its JSON.
    #[track_caller]
    pub(crate) fn apply(&self) -> Value {
        self.run("apply -o json").ok().json()
    }

    /// Fails unless another `apply` succeeds with no write at all.
    #[track_caller]
    pub(crate) fn assert_settled(&self) {
        let audit = self.audit();
        assert_eq!(self.apply()["changes"], json!([]));
        audit.assert_no_writes();
    }

    /// [`Self::assert_settled`] beside the controllers, where the records must first tell that the rollouts are over.
    #[track_caller]
    pub(crate) fn assert_settled_once_healthy(&self) {
        self.run("wait --timeout 2m").ok();
        let audit = self.audit();
        self.apply();
        assert_eq!(audit.object_writes(), []);
        self.assert_settled();
    }

    #[track_caller]
    pub(crate) fn status(&self) -> Value {
        self.json("status")
    }

    /// An addon's entry in `status`; null if it has none.
    #[track_caller]
    pub(crate) fn addon(&self, name: &str) -> Value {
        let status = self.status();
        status["addons"]
            .as_array()
            .unwrap()
            .iter()
            .find(|addon| addon["name"] == name)
            .cloned()
            .unwrap_or_default()
    }

    /// The paths of an addon's live edits.
    #[track_caller]
    pub(crate) fn edits(&self, addon: &str) -> Vec<String> {
        let addon = self.addon(addon);
        let edits = addon["objects"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|object| object["edits"].as_array().unwrap());
        edits
            .map(|edit| edit["path"].as_str().unwrap().to_owned())
            .collect()
    }

    /// An addon's warnings, a line each.
    #[track_caller]
    pub(crate) fn warnings(&self, addon: &str) -> String {
        let addon = self.addon(addon);
        addon["warnings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|warning| warning.as_str().unwrap())
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Starts the daemon, and waits until it takes commands. Its first pass may still be to come.
    #[track_caller]
    pub(crate) fn start(&self) -> Daemon {
        let mut daemon = Daemon::spawn(&mut self.command("run"));
        daemon.wait_for_socket(&self.state_dir());
        daemon
    }
}
