//! There is never a second default StorageClass.

use super::*;

const DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";

fn with_local_storage() -> Node {
    let node = Node::new();
    ship(&node, "local-storage", "1.0.0", &[]);
    node
}

fn other_default() -> serde_json::Value {
    json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "example.com/fast",
        "metadata": {"name": "fast", "annotations": {DEFAULT: "true"}}})
}

fn defaults(node: &Node) -> Vec<serde_json::Value> {
    let classes = node
        .list("storageclass")
        .into_iter()
        .filter(|class| class["metadata"]["annotations"][DEFAULT] == "true");
    classes
        .map(|class| class["metadata"]["name"].clone())
        .collect()
}

#[test]
fn local_path_stays_no_default_even_when_an_upgrade_creates_it_anew() {
    let node = with_local_storage().applied();
    assert_eq!(defaults(&node), ["local-path"]);
    node.kubectl(&format!(
        "annotate --overwrite storageclass local-path {DEFAULT}=false"
    ));
    ship(
        &node,
        "local-storage",
        "1.1.0",
        &[("reclaimPolicy: Delete", "reclaimPolicy: Retain")],
    );
    node.apply();
    assert_eq!(
        node.field("storageclass/local-path", "/reclaimPolicy"),
        "Retain"
    );
    assert_eq!(defaults(&node), [""; 0]);

    node.create(&other_default());
    node.apply();
    node.delete("storageclass/fast");
    node.apply();
    assert_eq!(defaults(&node), [""; 0]);
}

#[test]
fn a_deleted_local_path_does_not_come_back_as_a_second_default() {
    let node = with_local_storage().applied();
    node.delete("storageclass/local-path");
    node.create(&other_default());
    node.apply();
    assert!(node.exists("storageclass/local-path"));
    assert_eq!(defaults(&node), ["fast"]);
    node.assert_settled();

    ship(
        &node,
        "local-storage",
        "1.1.0",
        &[("defaultVolumeType: local", "defaultVolumeType: hostPath")],
    );
    node.lose_store().apply();
    assert_eq!(defaults(&node), ["fast"]);
}

#[test]
fn a_cluster_with_a_default_class_gets_no_local_storage_until_it_is_adopted() {
    let node = with_local_storage();
    node.create(&other_default());
    let audit = node.audit();
    node.apply();
    assert_eq!(node.addon("local-storage")["state"], "foreign");
    assert_eq!(audit.object_writes(), []);

    node.run("adopt local-storage --yes").ok();
    assert!(node.exists("storageclass/local-path"));
    assert_eq!(defaults(&node), ["fast"]);
}

#[test]
fn a_default_class_in_a_file_is_the_only_default() {
    let node = with_local_storage();
    node.declare("fast.yaml", &[other_default()]).apply();
    assert_eq!(defaults(&node), ["fast"]);
}

#[test]
fn local_path_is_the_default_only_while_no_other_class_is() {
    let node = with_local_storage().applied();
    node.create(&other_default());
    node.run("apply").ok().says("another class is the default");
    assert_eq!(defaults(&node), ["fast"]);
    node.delete("storageclass/fast");
    node.run("apply").ok().says("no other class is the default");
    assert_eq!(defaults(&node), ["local-path"]);
}
