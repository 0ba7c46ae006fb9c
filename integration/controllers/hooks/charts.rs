//! The hooks of a chart that manifestd renders with the real Helm.

use serde_json::{Value, json};

use super::{applied, applied_by, deleted_on, hook, image, job_hook, listed, runs};
use crate::controllers::site::{Site, orphan_reason, pod, secret, with_daemon_and_commands};
use crate::support::fixtures::{config_map, deployment, job, with};
use crate::support::{Behaviour, Node, eventually};
use crate::takeover::helm_chart;

/// Writes the chart `shop`, which has these templates and the Deployment `web`.
fn write_chart(node: &Node, templates: &[Value]) {
    let web = deployment("web", "web:{{ .Values.version }}");
    node.write(
        "charts/shop/Chart.yaml",
        "{apiVersion: v2, name: shop, version: 1.0.0}",
    )
    .declare("charts/shop/templates/web.yaml", &[web])
    .declare("charts/shop/templates/others.yaml", templates);
}

fn declare(node: &Node, version: u32, fields: Value) -> &Node {
    let spec = json!({"chart": "./charts/shop", "values": {"version": version}});
    node.declare("shop.yaml", &[helm_chart("shop", with(spec, fields))])
}

with_daemon_and_commands!(a_chart_is_installed_upgraded_and_removed_with_its_hooks);
fn a_chart_is_installed_upgraded_and_removed_with_its_hooks(site: &Site) {
    write_chart(
        site,
        &[
            job_hook("migrate", "pre-install,pre-upgrade"),
            job_hook("seed", "post-install"),
            job_hook("notify", "post-upgrade"),
            job_hook("probe", "test"),
            job_hook("drain", "pre-delete"),
        ],
    );
    site.declare("other.yaml", &[secret("other", "x")]).apply();
    let fields = json!({"targetNamespace": "shop", "createNamespace": true});
    for (version, order) in [
        (1, &["shop", "migrate", "web", "seed"][..]),
        (2, &["migrate", "web", "notify"]),
    ] {
        let audit = site.audit();
        declare(site, version, fields.clone());
        site.in_one_run("all hooks have run", || {
            applied(&audit).len() >= order.len() && site.addon("shop.yaml")["state"] == "applied"
        });
        assert_eq!(applied(&audit), order);
    }

    site.remove("shop.yaml");
    site.in_one_run("the chart is an orphan", || {
        orphan_reason(site, "web").is_some()
    });
    assert!(site.exists("deploy/shop/web"));
    assert_eq!(listed(site, "prune --yes"), ["pre-delete drain"]);
    assert!(!site.exists("deploy/shop/web"));
    assert_eq!(runs(site), 0);
}

#[test]
fn a_hook_has_the_timeout_of_its_helm_chart() {
    let node = Node::with_controllers();
    write_chart(&node, &[job_hook("migrate", "pre-upgrade")]);
    declare(&node, 1, json!({})).apply();
    node.set_behaviour("migrate:1", Behaviour::Unpullable);
    declare(&node, 2, json!({"timeout": "2s"}))
        .run("apply")
        .exits(1)
        .says("the pre-upgrade hook Job default/migrate has not finished within 2s");
    eventually("the failure has the pod's reason", || {
        node.run("apply")
            .exits(1)
            .text()
            .contains("ImagePullBackOff")
    });
    assert_eq!(image(&node), "web:1");
}

#[test]
fn hooks_that_differ_on_each_render_run_once_on_two_nodes_and_without_the_store() {
    let first = Node::with_controllers();
    let second = Node::on(&first, "node-b");
    let events = "pre-install,pre-upgrade";
    let random_name = json!({"metadata": {"name": "migrate-{{ randNumeric 8 }}"}});
    let templates = [
        hook(with(job("migrate", "migrate:1"), random_name), events),
        deleted_on(
            hook(secret("ticket", "x{{ randAlphaNum 16 }}"), events),
            "hook-succeeded",
        ),
    ];
    for version in [1, 2] {
        for node in [&first, &second] {
            write_chart(node, &templates);
            declare(node, version, json!({})).apply();
        }
        for node in [&first, &second] {
            assert_eq!(applied_by(node.lose_store(), "apply"), [""; 0]);
        }
        assert_eq!(first.list("jobs").len(), version as usize);
        assert_eq!(image(&first), format!("web:{version}"));
    }

    // A node that has lost its render in the middle finds the Job that is under way.
    first.hold_pods("migrate:1");
    let daemon = declare(&first, 3, json!({})).start();
    eventually("the hook runs", || {
        first.addon("shop.yaml").to_string().contains("is running")
    });
    daemon.kill();
    first.lose_store().release_pods("migrate:1");
    first.apply();
    assert_eq!(first.list("jobs").len(), 3);
    assert_eq!(image(&first), "web:3");
}

#[test]
fn a_hook_of_a_chart_cures_a_refusal_in_the_dry_run() {
    let node = Node::with_controllers();
    let name = "level-{{ .Values.version }}";
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": 1});
    write_chart(
        &node,
        &[
            config_map("level", json!({"is": name})),
            with(
                pod("worker", json!({"priorityClassName": name})),
                json!({"metadata": {"name": name}}),
            ),
            hook(class, "pre-install,pre-upgrade"),
        ],
    );
    for version in [1, 2] {
        declare(&node, version, json!({}));
        assert_eq!(listed(&node, "plan").len(), 1);
        // Admission learns of the class by a watch, and so a moment late.
        eventually("apply succeeds", || node.run("apply").code == 0);
        assert!(node.exists(&format!("pod/level-{version}")));
    }
}
