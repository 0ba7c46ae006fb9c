//! Every kind of edit outlives a restart and two upgrades that change the edited field, while their other changes
//! arrive. The cases run side by side, each on an object of its own in the bundled addon `matrix`.

mod cases;
mod objects;

use base64::prelude::*;
use serde_json::{Value, json};

pub(crate) use cases::cases;

use super::text;
use crate::support::fixtures::documents;
use crate::support::{Cluster, Node, Options, Version, eventually};

pub(crate) const ADDON: &str = "matrix";
/// The release that is edited. The one before it is for `rollout undo` to return to.
pub(crate) const EDITED_RELEASE: u32 = 2;

pub(crate) struct Case {
    /// This is also the name of its object.
    pub(crate) name: &'static str,
    declared: fn(&str, u32) -> Value,
    how: How,
    /// Where the edit shows, as [`at`] reads it, and what is there.
    edited: &'static str,
    value: Value,
    /// A field that nobody edits, and that each release changes.
    other: &'static str,
}

enum How {
    /// The arguments of kubectl, with `@` for the object.
    Kubectl(&'static str),
    /// A sed script for `kubectl edit`.
    Editor(&'static str),
    /// A merge patch or a JSON patch.
    Patch(Value),
    /// A kubectl verb that is given the whole manifest, with the second text replaced by the third.
    Resubmit(&'static str, &'static str, &'static str),
}

impl Case {
    /// The case's object, such as `Deployment/scale`.
    pub(crate) fn object(&self) -> String {
        format!(
            "{}/{}",
            text(&(self.declared)(self.name, 1)["kind"]),
            self.name
        )
    }

    pub(crate) fn is_kept(&self, cluster: &Cluster) -> bool {
        at(&cluster.get(&self.object()), self.edited) == self.value
    }

    fn edit(&self, cluster: &Cluster) {
        let object = self.object();
        assert!(!self.is_kept(cluster), "{} would change nothing", self.name);
        match &self.how {
            How::Kubectl(arguments) => {
                cluster.kubectl(&arguments.replace('@', &object));
            }
            How::Editor(script) => cluster.kubectl_edit(&object, script),
            How::Patch(patch) => {
                cluster.patch(&object, patch.clone());
            }
            How::Resubmit(verb, from, to) => {
                let manifest = (self.declared)(self.name, EDITED_RELEASE)
                    .to_string()
                    .replace(from, to);
                cluster.kubectl_with(&format!("{verb} -f -"), manifest);
            }
        }
        assert!(
            self.is_kept(cluster),
            "{} did not make its edit: {}",
            self.name,
            cluster.get(&object)
        );
    }

    /// What is wrong with the live object once `release` is applied.
    fn faults(&self, cluster: &Cluster, release: u32) -> Vec<String> {
        let live = cluster.get(&self.object());
        let mut declared = (self.declared)(self.name, release);
        for (key, clear) in declared["stringData"]
            .as_object()
            .cloned()
            .unwrap_or_default()
        {
            declared["data"][key] = BASE64_STANDARD.encode(text(&clear)).into();
        }
        let other = at(&declared, self.other);
        assert!(!other.is_null(), "{} declares no {}", self.name, self.other);
        let mut faults = Vec::new();
        for (path, expected) in [(self.edited, &self.value), (self.other, &other)] {
            let found = at(&live, path);
            if found != *expected {
                faults.push(format!("{}: {path} is {found}, not {expected}", self.name));
            }
        }
        faults
    }
}

/// Follows keys, list items by name or index, and lines by index. `*` gives a list's names or a map's keys.
fn at(object: &Value, path: &str) -> Value {
    path.split('/').fold(object.clone(), |value, step| {
        match (&value, step.parse::<usize>()) {
            (Value::Array(items), _) if step == "*" => {
                items.iter().map(|item| item["name"].clone()).collect()
            }
            (Value::Object(map), _) if step == "*" => map.keys().cloned().collect(),
            (Value::String(lines), Ok(index)) => json!(lines.lines().nth(index)),
            (_, Ok(index)) => value[index].clone(),
            (Value::Array(items), _) => items
                .iter()
                .find(|item| item["name"] == step)
                .cloned()
                .unwrap_or_default(),
            _ => value[step].clone(),
        }
    })
}

fn manifests(release: u32) -> String {
    let mut all = vec![objects::widget_definition()];
    all.extend(
        cases()
            .iter()
            .map(|case| (case.declared)(case.name, release)),
    );
    documents(&all)
}

/// Puts a release of the addon into the node's catalogue.
pub(crate) fn ship(node: &Node, release: u32) -> &Node {
    node.bundle(ADDON, &format!("{release}.0.0"), manifests(release))
}

fn ship_as_file(node: &Node, release: u32) -> &Node {
    node.write("matrix.yaml", manifests(release))
}

/// A new node that has applied [`EDITED_RELEASE`], after which every case has made its edit.
pub(crate) fn edited_node() -> Node {
    edited(Node::new(), ship)
}

fn edited(node: Node, deliver: fn(&Node, u32) -> &Node) -> Node {
    for release in 1..=EDITED_RELEASE {
        deliver(&node, release).apply();
        record_rollout(&node, "rollout-undo", release);
    }
    for case in cases() {
        case.edit(&node);
    }
    node
}

/// Makes the ReplicaSet that the Deployment controller would, annotations and all.
fn record_rollout(cluster: &Cluster, name: &str, revision: u32) {
    let number = json!({"metadata": {"annotations": {"deployment.kubernetes.io/revision": revision.to_string()}}});
    let live = cluster.patch_as("kube-controller-manager", &format!("deploy/{name}"), number);
    let metadata = &live["metadata"];
    let spec = &live["spec"];
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": metadata["uid"], "controller": true});
    cluster.create(&json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet",
        "metadata": {
            "name": format!("{name}-{revision}"), "ownerReferences": [owner],
            "labels": spec["selector"]["matchLabels"], "annotations": metadata["annotations"],
        },
        "spec": {"selector": spec["selector"], "template": spec["template"]},
    }));
}

/// Runs the steps, and fails with the faults of all cases together.
fn survive(node: Node, before_each_step: impl Fn(&Node)) -> Node {
    let mut faults = Vec::new();
    let mut check = |step: &str, release: u32| {
        let status = node.addon(ADDON);
        for case in cases() {
            let mut found = case.faults(&node, release);
            let listed = status["objects"]
                .as_array()
                .unwrap()
                .iter()
                .find(|object| object["name"] == case.name)
                .unwrap();
            // A restart is kept, but is not listed.
            if listed["edits"] == json!([]) && case.name != "rollout-restart" {
                found.push(format!("{}: status lists no edit", case.name));
            }
            faults.extend(found.iter().map(|fault| format!("after {step}, {fault}")));
        }
    };

    before_each_step(&node);
    let daemon = node.start();
    eventually("the first pass is over", || {
        node.addon(ADDON)["state"] != "pending"
    });
    node.apply();
    daemon.stop();
    check("the restart", EDITED_RELEASE);

    for release in [EDITED_RELEASE + 1, EDITED_RELEASE + 2] {
        before_each_step(&node);
        ship(&node, release).apply();
        check(&format!("release {release}"), release);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    node.assert_settled();
    node
}

#[test]
fn every_edit_survives() {
    let node = survive(edited_node(), |_| {});
    assert_eq!(
        node.field("cm/distant-lines", "/data/text"),
        objects::text("mine", EDITED_RELEASE + 2)
    );
}

#[test]
fn every_edit_survives_with_the_store_lost_before_each_step() {
    let node = survive(edited_node(), |node| {
        node.lose_store();
    });
    // The merge base went with the store, so the edited text stays whole.
    assert_eq!(
        node.field("cm/distant-lines", "/data/text"),
        objects::text("mine", EDITED_RELEASE)
    );
    super::assert_mentions(&node.warnings(ADDON), &["distant-lines", "data.text"]);
}

#[test]
fn every_edit_survives_on_the_oldest_kubernetes() {
    let cluster = Cluster::fresh(Options {
        version: Version::V1_29,
        ..Options::default()
    });
    survive(edited(Node::on(&cluster, "node-a"), ship), |_| {});
}

#[test]
fn a_changed_file_displaces_and_saves_only_the_edits_in_its_way() {
    let beside_the_change = [
        "rollout-restart",
        "env-reordered",
        "true-to-absent",
        "true-to-false",
        "distant-lines",
    ];
    let node = edited(Node::new(), ship_as_file);
    ship_as_file(&node, EDITED_RELEASE + 1).apply();

    let saved = super::saved(&node, "matrix.yaml");
    for case in cases() {
        let is_in_the_way = !beside_the_change.contains(&case.name);
        let is_saved = saved.contains(&format!(r#""name":"{}""#, case.name));
        assert_eq!(
            case.is_kept(&node),
            !is_in_the_way,
            "is {} kept?",
            case.name
        );
        assert_eq!(is_saved, is_in_the_way, "is {} saved?", case.name);
    }
    node.assert_settled();
}
