//! What version 0.1.0 has applied and stored, under this version.

use std::process::Command;

use serde_json::{Value, json};

use super::previous::{run_previous, running_pods};
use crate::support::fixtures::{config_map, deployment, job, with};
use crate::support::{Node, corpus, eventually, run};
use crate::takeover::{helm_chart, helm_chart_definition};

fn web(key: &str, last_line: &str) -> [Value; 2] {
    let text = format!("first\n2\n3\n4\n5\n{last_line}\n");
    [
        config_map("web", json!({"key": key, "text": text})),
        deployment("web", "web:1"),
    ]
}

/// Edits, a merged text, a displaced value, a rollback, a finished Job and a `HelmChart` for k3s's controller.
fn live_with_the_previous_version(node: &Node) {
    let apply = || run_previous(node, "apply").ok();
    run(Command::new("cp")
        .args(["-r", "--no-preserve=mode"])
        .arg(corpus("bundles"))
        .arg(node.dir()))
    .ok();
    node.create(&helm_chart_definition("HelmChart"));
    let migration = with(
        job("migrate", "migrate:1"),
        json!({"spec": {"ttlSecondsAfterFinished": 0}}),
    );
    node.declare("web.yaml", &web("1", "last"))
        .declare("migrate.yaml", &[migration])
        .declare(
            "chart.yaml",
            &[helm_chart("shop", json!({"chart": "shop"}))],
        )
        .declare("pinned.yaml", &[deployment("pinned", "pinned:1")]);
    apply();

    node.patch("deploy/web", json!({"spec": {"replicas": 2}}));
    node.patch(
        "cm/web",
        json!({"data": {"key": "displaced", "text": "edited\n2\n3\n4\n5\nlast\n"}}),
    );
    node.patch(
        "deploy/kube-system/coredns",
        json!({"spec": {"minReadySeconds": 1}}),
    );
    node.declare("web.yaml", &web("2", "changed"))
        .declare("pinned.yaml", &[deployment("pinned", "pinned:2")]);
    apply();
    run_previous(node, "rollback pinned.yaml --yes").ok();

    eventually(
        "the Jobs have run and gone, and each rollout is over",
        || {
            let is_rolled_out = |deployment: &Value| {
                let (wanted, status) = (&deployment["spec"]["replicas"], &deployment["status"]);
                status["observedGeneration"] == deployment["metadata"]["generation"]
                    && ["replicas", "updatedReplicas", "availableReplicas"]
                        .iter()
                        .all(|count| status[count] == *wanted)
            };
            node.list("jobs").is_empty() && node.list("deploy").iter().all(is_rolled_out)
        },
    );
    apply();
}

/// The parts of `history` that both versions have.
fn history(printed: &Value) -> Vec<Value> {
    let revisions = printed["revisions"].as_array().unwrap().iter();
    let brief = |revision: &Value| {
        let saved = revision["saved"].as_array().unwrap().iter();
        let values: Vec<&Value> = saved.map(|saved| &saved["values"]).collect();
        json!([
            revision["revision"],
            revision["time"],
            revision["version"],
            values
        ])
    };
    revisions.map(brief).collect()
}

#[test]
#[ignore = "needs version 0.1.0 and TEST_CORPUS"]
fn an_upgrade_and_the_way_back_change_nothing() {
    let node = Node::with_controllers().embedded();
    live_with_the_previous_version(&node);
    let pods = running_pods(&node);
    assert!(pods.len() > 10, "{pods:?}");
    let addons = [
        "web.yaml",
        "pinned.yaml",
        "migrate.yaml",
        "chart.yaml",
        "coredns",
    ];
    let histories = addons
        .map(|addon| history(&run_previous(&node, &format!("history {addon} -o json")).json()));
    assert!(json!(histories[0]).to_string().contains("displaced"));

    let audit = node.audit();
    let daemon = node.start();
    node.apply();
    daemon.stop();
    node.assert_settled();
    // The bundle local-storage has a new version, with one more rule in its role.
    let written = || {
        let mut writes = audit.object_writes();
        writes.retain(|write| !(write.uri.contains("/rbac.") && write.name.contains("local-path")));
        writes
    };
    assert_eq!(written(), []);
    for (addon, before) in addons.iter().zip(&histories) {
        assert_eq!(history(&node.json(&format!("history {addon}"))), *before);
    }
    assert_eq!(node.edits("web.yaml"), ["data.text", "spec.replicas"]);
    assert_eq!(node.edits("coredns"), ["spec.minReadySeconds"]);
    assert_eq!(node.addon("pinned.yaml")["state"], "held");

    run_previous(&node, "apply").ok();
    node.apply();
    assert_eq!(written(), []);
    assert_eq!(running_pods(&node), pods);

    // Only the merge base that version 0.1 has stored lets this change in beside the edit.
    node.declare("web.yaml", &web("2", "upgraded")).apply();
    assert_eq!(
        node.field("cm/web", "/data/text"),
        "edited\n2\n3\n4\n5\nupgraded\n"
    );

    node.set("releases.only", false);
    run_previous(&node, "apply").exits(2).says("releases");
}
