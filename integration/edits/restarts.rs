//! `kubectl rollout restart` is an edit that stays, but that `capture`, `diff` and `status` leave out.

use std::fs;

use super::{assert_mentions, node_with};
use crate::support::fixtures::deployment;

#[test]
fn a_restart_is_neither_captured_nor_undone() {
    let node = node_with(&[deployment("app", "app:1")]);
    node.kubectl("rollout restart deploy/app");
    node.kubectl("annotate deploy/app kubernetes.io/change-cause=restart");
    assert_eq!(node.json("capture app.yaml")["written"], false);

    node.kubectl("annotate deploy/app team=shop");
    node.kubectl("scale deploy/app --replicas 3");
    let template = node.field("deploy/app", "/spec/template");
    node.run("capture app.yaml").ok();
    let drop_in = fs::read_to_string(node.dir().join("app.yaml.d/90-captured.yaml")).unwrap();
    assert_mentions(&drop_in, &["team: shop", "replicas: 3"]);
    for word in ["restartedAt", "change-cause", "template"] {
        assert!(!drop_in.contains(word), "{drop_in}");
    }

    node.apply();
    node.run("diff").ok().says("No edits");
    assert_eq!(node.edits("app.yaml"), [""; 0]);
    assert_eq!(node.field("deploy/app", "/spec/template"), template);
    node.declare("app.yaml", &[deployment("app", "app:2")])
        .apply();
    assert_eq!(
        node.field("deploy/app", "/spec/template/metadata"),
        template["metadata"]
    );
}
