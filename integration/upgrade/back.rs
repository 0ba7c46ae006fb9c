//! Version 0.1.0 comes back to a node with charts and a release, and then this version does.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::previous::{run_previous, running_pods, start_previous};
use crate::releases::site::{Files, file, ship, standing};
use crate::support::fixtures::{annotated, config_map, deployment, job, with};
use crate::support::{Audit, Node, eventually};
use crate::takeover::{
    declare_chart, helm_chart, helm_chart_definition, rendered_chart, write_chart,
};

/// When the state directory is lost.
#[derive(Clone, Copy, PartialEq)]
enum Loss {
    Never,
    /// Version 0.1 starts without it, and this version finds what that one has stored.
    OnTheWayBack,
    BothWays,
}

/// It is gone as soon as it has ended, so only what manifestd has stored keeps it from running again.
fn brief_job(name: &str) -> Value {
    let ttl = json!({"spec": {"ttlSecondsAfterFinished": 0}});
    with(job(name, &format!("{name}:1")), ttl)
}

fn loose_files() -> Files {
    vec![
        file(
            "web.yaml",
            &[
                deployment("web", "web:1"),
                config_map("web", json!({"edited": "no"})),
            ],
        ),
        file("import.yaml", &[brief_job("import")]),
    ]
}

/// The files that were loose, and a chart with a Job and a hook.
fn release_files(version: u32) -> Files {
    let templates = [
        deployment("db", "db:{{ .Values.version }}"),
        brief_job("index"),
        annotated(
            brief_job("vacuum"),
            "helm.sh/hook",
            "pre-install,pre-upgrade",
        ),
    ];
    let spec = json!({"chart": "./charts/db", "values": {"version": version}});
    let annotations =
        json!({"manifestd.io/helm": "render", "helmcharts.helm.cattle.io/unmanaged": "true"});
    let chart = with(
        helm_chart("db", spec),
        json!({"metadata": {"annotations": annotations}}),
    );
    let own = vec![
        (
            "charts/db/Chart.yaml",
            "{apiVersion: v2, name: db, version: 1.0.0}".into(),
        ),
        file("charts/db/templates/objects.yaml", &templates),
        file("db.yaml", &[chart]),
    ];
    [loose_files(), own].concat()
}

/// Version 0.1 applies loose files. This version moves them into a release, and adds a chart beside it.
fn set_up(node: &Node) {
    for (name, text) in loose_files() {
        node.write(name, text);
    }
    for name in ["stays", "goes"] {
        node.declare(&format!("{name}.yaml"), &[config_map(name, json!({}))]);
    }
    run_previous(node, "apply").ok();
    eventually("the Job has run", || node.list("jobs").is_empty());
    run_previous(node, "apply").ok();

    let daemon = node.start();
    write_chart(node);
    declare_chart(node, json!({"hasHooks": true}));
    ship(node, 1, &release_files(1));
    node.apply();
    node.remove("web.yaml").remove("import.yaml").apply();
    node.patch("cm/web", json!({"data": {"edited": "yes"}}));
    node.patch("deploy/shop", json!({"spec": {"minReadySeconds": 1}}));
    node.run("wait --timeout 2m").ok();
    eventually("the Jobs have run", || {
        !node.exists("job/index") && !node.exists("job/vacuum")
    });
    node.apply();
    daemon.stop();
    node.assert_settled_once_healthy();
}

/// The uid and the content of each object of the charts and the release.
fn objects(node: &Node) -> BTreeMap<&'static str, Value> {
    let names = [
        "deploy/web",
        "cm/web",
        "deploy/db",
        "deploy/shop",
        "svc/shop",
        "secret/shop",
        "cm/shop",
        "cm/options",
        "crd/baskets.example.com",
        "job/migrate",
        "job/seed",
    ];
    let content = |name| {
        let live = node.get(name);
        let metadata = &live["metadata"];
        json!([
            metadata["uid"],
            metadata["deletionTimestamp"],
            live["spec"],
            live["data"]
        ])
    };
    names
        .into_iter()
        .map(|name| (name, content(name)))
        .collect()
}

/// Where the kind is served, version 0.1 applies a `HelmChart`, and this version removes it again.
fn written(audit: &Audit) -> Vec<String> {
    let mut writes = audit.object_writes();
    writes.retain(|write| write.resource != "helmcharts");
    writes.into_iter().map(|write| write.name).collect()
}

/// Gives version 0.1 every occasion to prune. That it prunes `goes.yaml` shows that nothing holds it back.
fn let_the_previous_version_prune(node: &Node) {
    node.set("pruneAfter", "100ms");
    run_previous(node, "apply");
    // It spares the objects of a file that fails, so the chart's file is away for a while.
    let chart = std::fs::read(node.dir().join("shop.yaml")).unwrap();
    node.remove("goes.yaml").remove("shop.yaml");
    let daemon = start_previous(node);
    eventually("version 0.1 prunes", || {
        run_previous(node, "apply --yes");
        !node.exists("cm/goes")
    });
    daemon.stop();
    run_previous(node, "prune --yes").ok();
    run_previous(node, "apply --yes").ok();
    node.write("shop.yaml", chart);
    run_previous(node, "apply");
}

fn go_back_and_return(node: &Node, loss: Loss) {
    set_up(node);
    let before = (objects(node), running_pods(node));

    let audit = node.audit();
    if loss != Loss::Never {
        node.lose_store();
    }
    let_the_previous_version_prune(node);
    assert_eq!(written(&audit), ["goes"]);
    let mut state = node.state_dir().read_dir().unwrap().flatten();
    assert!(!state.any(|entry| entry.file_name().to_string_lossy().starts_with("set-aside")));

    if loss == Loss::BothWays {
        node.lose_store();
    }
    node.apply();
    node.assert_settled_once_healthy();
    assert_eq!(written(&audit), ["goes"]);
    assert_eq!((objects(node), running_pods(node)), before);
    assert_eq!(standing(node), "1 applied");
    assert_eq!(node.edits("web.yaml"), ["data.edited"]);
    assert_eq!(node.edits("shop.yaml"), ["spec.minReadySeconds"]);
    assert_eq!(node.status()["orphaned"], json!([]));
    assert!(node.list("helmcharts").is_empty());

    // The charts are ours as before: an upgrade runs its hooks, keeps the edit and prunes.
    declare_chart(node, json!({"hasHooks": true, "hasOptions": false}));
    ship(node, 2, &release_files(2));
    let applied = node.apply();
    let hooks = applied["hooks"].as_array().unwrap().iter();
    let mut hooks: Vec<String> = hooks
        .map(|hook| format!("{} {}", hook["event"], hook["name"]))
        .collect();
    hooks.sort();
    assert_eq!(
        hooks,
        [r#""pre-upgrade" "migrate""#, r#""pre-upgrade" "vacuum""#]
    );
    assert!(!node.exists("cm/options"));
    assert_eq!(node.field("deploy/shop", "/spec/minReadySeconds"), 1);
    assert_eq!(node.container("deploy/db", "db")["image"], "db:2");
    assert!(
        !written(&audit)
            .iter()
            .any(|name| name == "index" || name == "import")
    );
}

#[test]
#[ignore = "needs version 0.1.0"]
fn with_its_store_it_prunes_nothing_of_a_chart_or_a_release() {
    go_back_and_return(&Node::with_controllers(), Loss::Never);
}

#[test]
#[ignore = "needs version 0.1.0"]
fn without_its_store_it_prunes_nothing_of_a_chart_or_a_release() {
    go_back_and_return(&Node::with_controllers(), Loss::OnTheWayBack);
}

#[test]
#[ignore = "needs version 0.1.0"]
fn no_job_or_hook_runs_again_if_the_store_is_lost_on_both_ways() {
    go_back_and_return(&Node::with_controllers(), Loss::BothWays);
}

#[test]
#[ignore = "needs version 0.1.0"]
fn where_the_cluster_serves_helm_charts_it_prunes_nothing_either() {
    let node = Node::with_controllers();
    node.create(&helm_chart_definition("HelmChart"));
    node.kubectl("wait --for condition=Established crd/helmcharts.helm.cattle.io");
    go_back_and_return(&node, Loss::Never);
}

/// Version 0.1 takes the files of a chart's directory for manifests, and applies those that parse.
#[test]
#[ignore = "needs version 0.1.0"]
fn a_chart_in_a_directory_comes_through_too() {
    let node = Node::with_controllers();
    write_chart(&node);
    let source = json!({"spec": {"chartContent": null, "chart": "./shop"}});
    let chart = with(rendered_chart(&node, json!({"hasHooks": true})), source);
    std::fs::rename(node.path("charts/shop"), node.dir().join("shop")).unwrap();
    node.declare("shop.yaml", &[chart]).apply();
    node.run("wait --timeout 2m").ok();
    let pods = running_pods(&node);

    let audit = node.audit();
    for command in ["apply", "apply --yes", "prune --yes"] {
        run_previous(&node, command);
    }
    node.apply();
    node.assert_settled_once_healthy();
    assert!(
        written(&audit)
            .iter()
            .all(|name| name == "baskets.example.com")
    );
    assert!(node.exists("crd/baskets.example.com"));
    assert_eq!(running_pods(&node), pods);
    assert_eq!(node.status()["orphaned"], json!([]));
}

/// Version 0.1 passes the `HelmChart` to a controller that was installed after the chart.
#[test]
#[ignore = "needs version 0.1.0"]
fn a_chart_that_it_has_passed_through_is_not_pruned_afterwards() {
    let node = Node::with_controllers();
    write_chart(&node);
    let unannotated = json!({"metadata": {"annotations": null}});
    let chart = with(rendered_chart(&node, json!({})), unannotated);
    node.declare("shop.yaml", &[chart]).apply();
    node.create(&helm_chart_definition("HelmChart"));
    node.kubectl("wait --for condition=Established crd/helmcharts.helm.cattle.io");

    let audit = node.audit();
    run_previous(&node, "apply").ok();
    assert!(node.exists("helmchart/shop"));
    node.run("apply").says("`manifestd adopt shop.yaml`");
    node.run("adopt shop.yaml --yes").ok();
    node.assert_settled_once_healthy();
    assert_eq!(written(&audit), [""; 0]);
    assert!(!node.exists("helmchart/shop"));
}
