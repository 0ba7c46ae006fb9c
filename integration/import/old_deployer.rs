//! Stands in for the deployers of k3s, RKE2 and k0s, by the rules in their source: k3s's `pkg/deploy`, which RKE2
//! shares, with wrangler's `pkg/apply`; and k0s's `pkg/applier`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::fixtures::{documents, with};
use crate::support::{Node, Output};

const SET: &str = "objectset.rio.cattle.io/hash";
const STACK: &str = "k0s.k0sproject.io/stack";
const CHECKSUM: &str = "k0s.k0sproject.io/stack-checksum";
const LAST_APPLIED: &str = "k0s.k0sproject.io/last-applied-configuration";

pub(super) struct OldDeployer<'a> {
    node: &'a Node,
    name: &'static str,
    /// Of every object that it has applied.
    paths: BTreeSet<String>,
}

impl<'a> OldDeployer<'a> {
    pub(super) fn new(node: &'a Node, name: &'static str) -> Self {
        let deployer = Self {
            node,
            name,
            paths: BTreeSet::new(),
        };
        fs::create_dir_all(deployer.dir()).unwrap();
        deployer
    }

    pub(super) fn dir(&self) -> PathBuf {
        self.node.path("old/manifests")
    }

    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.node.put(&self.dir().join(name), content);
        self
    }

    pub(super) fn declare(&self, name: &str, objects: &[Value]) -> &Self {
        self.write(name, documents(objects))
    }

    /// The arguments of `manifestd` that import from it.
    pub(super) fn import_line(&self, flags: &str) -> String {
        format!(
            "import {} --from {} {flags}",
            self.name,
            self.dir().display()
        )
    }

    pub(super) fn import(&self, flags: &str) -> Output {
        self.node.run(&self.import_line(flags))
    }

    /// What it does at each start.
    pub(super) fn start(&mut self) {
        if self.name == "k0s" {
            self.apply_stacks()
        } else {
            self.start_disabling(&[])
        }
    }

    /// k3s applies every file again. `--disable` comes before markers, and deletes by label.
    pub(super) fn start_disabling(&mut self, disabled: &[&str]) {
        let files = files_in(&self.dir());
        let base_name = |name: &str| name.rsplit('/').next().unwrap().to_owned();
        let skipped: BTreeSet<_> = files
            .iter()
            .filter_map(|name| name.strip_suffix(".skip"))
            .map(base_name)
            .collect();
        for name in &files {
            let base = base_name(name);
            let path = self.dir().join(name);
            let addon = base.split('.').next().unwrap();
            let is_manifest = base.ends_with(".yaml");
            if disabled.iter().any(|disabled| {
                name.starts_with(&format!("{disabled}/")) || (is_manifest && *disabled == addon)
            }) {
                self.prune(SET, addon, &[]);
                fs::remove_file(path).unwrap();
            } else if is_manifest && !skipped.contains(&base) {
                let Some(objects) = read(&path) else { continue };
                let kept: Vec<_> = objects
                    .into_iter()
                    .map(|object| self.apply_to_set(addon, object))
                    .collect();
                self.prune(SET, addon, &kept);
            }
        }
    }

    /// An object without its label is taken back, and every declared field is reset.
    fn apply_to_set(&mut self, addon: &str, object: Value) -> String {
        let annotations = json!({
            "objectset.rio.cattle.io/applied": "H4sIAAAAAAAA/6quBQQAAP//Q7+mowIAAAA",
            "objectset.rio.cattle.io/id": "",
            "objectset.rio.cattle.io/owner-gvk": "k3s.cattle.io/v1, Kind=Addon",
            "objectset.rio.cattle.io/owner-name": addon,
            "objectset.rio.cattle.io/owner-namespace": "kube-system",
        });
        let object = with(
            object,
            json!({"metadata": {"labels": {SET: addon}, "annotations": annotations}}),
        );
        let path = path_of(&object);
        match self.get(&path) {
            None => self.create(&object),
            Some(_) => self.send("PATCH", &path, "merge-patch+json", &object),
        }
        path
    }

    /// k0s leaves an object alone while its checksum is right, and replaces one that has lost its marks.
    fn apply_stacks(&mut self) {
        let mut stacks = BTreeMap::<String, Vec<String>>::new();
        for name in files_in(&self.dir()) {
            let Some((stack, file)) = name.split_once('/') else {
                continue;
            };
            if !file.ends_with(".yaml") || file.contains('/') {
                continue;
            }
            let objects = read(&self.dir().join(&name));
            for object in objects.unwrap_or_default() {
                let path = path_of(&object);
                let text = object.to_string();
                let checksum = blake3::hash(text.as_bytes()).to_string();
                let marks = json!({"labels": {STACK: stack}, "annotations": {CHECKSUM: checksum, LAST_APPLIED: text}});
                let object = with(object, json!({"metadata": marks}));
                match self.get(&path) {
                    None => self.create(&object),
                    Some(live) if live["metadata"]["annotations"][CHECKSUM] == checksum => {}
                    Some(_) => self.send("PUT", &path, "json", &object),
                }
                stacks.entry(stack.into()).or_default().push(path);
            }
        }
        for (stack, kept) in &stacks {
            self.prune(STACK, stack, kept);
        }
    }

    /// k0s sees the directory go, and deletes what has the stack's label.
    pub(super) fn remove_stack(&self, stack: &str) {
        fs::remove_dir_all(self.dir().join(stack)).unwrap();
        self.prune(STACK, stack, &[]);
    }

    fn prune(&self, label: &str, set: &str, kept: &[String]) {
        for path in self.paths.iter().filter(|path| !kept.contains(path)) {
            if self
                .get(path)
                .is_some_and(|live| live["metadata"]["labels"][label] == set)
            {
                self.send(
                    "DELETE",
                    path,
                    "json",
                    &json!({"propagationPolicy": "Background"}),
                );
            }
        }
    }

    /// Every object that it has applied: the uid, and all but metadata and status.
    pub(super) fn objects(&self) -> BTreeMap<String, Value> {
        let substance = |live: Value| {
            let uid = live["metadata"]["uid"].clone();
            with(live, json!({"uid": uid, "metadata": null, "status": null}))
        };
        self.paths
            .iter()
            .map(|path| {
                (
                    path.clone(),
                    self.get(path).map(substance).unwrap_or_default(),
                )
            })
            .collect()
    }

    /// The names of the objects that have any of its marks.
    pub(super) fn marked(&self) -> Vec<String> {
        let is_mark = |key: &String| {
            key.starts_with("objectset.rio.cattle.io/")
                || [STACK, LAST_APPLIED].contains(&key.as_str())
        };
        let metadata = self
            .paths
            .iter()
            .filter_map(|path| self.get(path))
            .map(|live| live["metadata"].clone());
        let marked = metadata.filter(|metadata| {
            ["labels", "annotations"]
                .iter()
                .filter_map(|map| metadata[map].as_object())
                .any(|map| map.keys().any(is_mark))
        });
        let names: BTreeSet<_> = marked
            .map(|metadata| metadata["name"].as_str().unwrap().to_owned())
            .collect();
        names.into_iter().collect()
    }

    fn get(&self, path: &str) -> Option<Value> {
        let (status, body) = self
            .node
            .request("GET", path, "application/json", &Value::Null);
        assert!(matches!(status, 200 | 404), "GET {path}: {status} {body}");
        (status == 200).then_some(body)
    }

    fn create(&mut self, object: &Value) {
        let path = path_of(object);
        self.send("POST", path.rsplit_once('/').unwrap().0, "json", object);
        self.paths.insert(path);
    }

    fn send(&self, method: &str, path: &str, format: &str, body: &Value) {
        let manager = if self.name == "k0s" {
            "k0s"
        } else {
            "deploy@node-a"
        };
        let url = format!("{path}?fieldManager={manager}");
        let (status, reply) =
            self.node
                .request(method, &url, &format!("application/{format}"), body);
        assert!(
            (200..300).contains(&status),
            "{method} {path}: {status} {reply}"
        );
    }
}

/// The relative names of all files below `dir`, sorted.
pub(super) fn files_in(dir: &Path) -> Vec<String> {
    let entries = WalkDir::new(dir)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files
        .map(|file| {
            file.path()
                .strip_prefix(dir)
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned()
        })
        .collect()
}

/// `None` for a file that does not parse.
fn read(path: &Path) -> Option<Vec<Value>> {
    let text = fs::read_to_string(path).unwrap();
    let documents =
        serde_yaml::Deserializer::from_str(&text).map(|document| Value::deserialize(document).ok());
    Some(
        documents
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .filter(Value::is_object)
            .collect(),
    )
}

fn path_of(object: &Value) -> String {
    let [version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap());
    let root = if version.contains('/') { "apis" } else { "api" };
    let scope = match object["metadata"]["namespace"]
        .as_str()
        .unwrap_or("default")
    {
        _ if kind.starts_with("Cluster") || kind.ends_with("Class") || kind == "APIService" => {
            String::new()
        }
        namespace => format!("/namespaces/{namespace}"),
    };
    let plural = format!(
        "{}{}",
        kind.to_lowercase(),
        if kind.ends_with('s') { "es" } else { "s" }
    );
    format!(
        "/{root}/{version}{scope}/{plural}/{}",
        object["metadata"]["name"].as_str().unwrap()
    )
}
