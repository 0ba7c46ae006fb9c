//! A release that the real Helm has installed is adopted, and handed back.

use std::process::Command;

use serde_json::{Value, json};

use super::fixtures::{
    Helm, declare_chart, helm_chart, release_secrets, rendered_chart, write_chart,
};
use crate::files::sops::{encrypt_keys, new_key, state};
use crate::support::fixtures::{config_map, crd, with};
use crate::support::{Node, eventually, run, run_with_input, tool, words};

const FIRST_REVISION: &str = "sh.helm.release.v1.shop.v1";

/// A node without controllers, on whose cluster Helm has installed the chart.
fn installed(program: &str, flags: &str) -> Node {
    let node = Node::new();
    write_chart(&node);
    Helm::new(&node, program)
        .run(&format!("install shop charts/shop {flags}"))
        .ok();
    node
}

/// Any change to this replaces the pods.
fn pod_template(node: &Node) -> Value {
    node.field("deploy/shop", "/spec/template")
}

fn sorted_edits(node: &Node) -> Vec<String> {
    let mut edits = node.edits("shop.yaml");
    edits.sort();
    edits
}

fn edit_by_hand(node: &Node) {
    node.kubectl("set resources deploy/shop --limits memory=300Mi");
    node.kubectl("label deploy/shop tier- team=blue");
    node.patch(
        "cm/shop",
        json!({"data": {"text": "edited\n2\n3\n4\n5\nlast\n"}}),
    );
}

fn from_helm_and_back(program: &str) {
    let node = Node::with_controllers();
    let helm = Helm::new(&node, program);
    write_chart(&node);
    helm.run("install shop charts/shop --set hasHooks=true")
        .ok();
    helm.run("upgrade shop charts/shop --set hasHooks=true,colour=blue")
        .ok();
    edit_by_hand(&node);
    node.kubectl("rollout status deploy/shop");
    eventually("one pod is left", || node.pods("shop:1").len() == 1);
    let pod = || node.pods("shop:1")[0]["metadata"]["uid"].clone();
    let (template, first_pod) = (pod_template(&node), pod());
    let secret = node.field("secret/shop", "/data");
    let jobs = || ["job/migrate", "job/seed"].map(|job| node.uid(job));
    let helms_jobs = jobs();

    let audit = node.audit();
    declare_chart(&node, json!({"hasHooks": true, "colour": "blue"}));
    let daemon = node.start();
    node.run("apply")
        .ok()
        .says("the Helm release default/shop exists; `manifestd adopt shop.yaml`");
    assert_eq!(node.addon("shop.yaml")["state"], "foreign");
    node.run("adopt shop.yaml").says(FIRST_REVISION);
    assert_eq!(audit.object_writes(), []);

    node.run("adopt shop.yaml --yes").ok();
    assert_eq!(node.addon("shop.yaml")["state"], "applied");
    daemon.stop();
    node.assert_settled_once_healthy();
    assert_eq!(jobs(), helms_jobs);
    let edits = [
        "data.text",
        "metadata.labels.team",
        "metadata.labels.tier",
        "spec.template.spec.containers[shop].resources.limits.memory",
    ];
    assert_eq!(sorted_edits(&node), edits);
    assert_eq!((pod_template(&node), pod()), (template, first_pod));
    assert_eq!(node.field("secret/shop", "/data"), secret);
    assert!(
        !node
            .kubectl("get deploy,svc,cm,crd --show-managed-fields -o yaml")
            .contains("manager: helm")
    );
    assert!(release_secrets(&node).is_empty());
    helm.run("uninstall shop").exits(1).says("not found");

    let values =
        json!({"hasHooks": true, "image": "shop:2", "lastLine": "new", "hasOptions": false});
    declare_chart(&node, values.clone());
    node.apply();
    let container = node.container("deploy/shop", "shop");
    assert_eq!(container["image"], "shop:2");
    assert_eq!(container["resources"]["limits"]["memory"], "300Mi");
    assert_eq!(
        node.field("cm/shop", "/data"),
        json!({"colour": "red", "text": "edited\n2\n3\n4\n5\nnew\n"})
    );
    assert!(!node.exists("cm/options"));
    assert_eq!(sorted_edits(&node), edits);
    assert_eq!(node.field("secret/shop", "/data"), secret);
    assert!(jobs()[0] != helms_jobs[0] && jobs()[1] == helms_jobs[1]);

    back_to_helm(&node, program, &values);
}

/// The steps of docs/moving-from-helm.md.
fn back_to_helm(node: &Node, program: &str, values: &Value) {
    let helm = Helm::new(node, program);
    let objects = ["deploy/shop", "cm/shop", "crd/baskets.example.com"];
    let uids = objects.map(|object| node.uid(object));
    let force = if program == "helm" {
        "--force-conflicts"
    } else {
        ""
    };
    node.put(&node.path("values.yaml"), values.to_string());
    let daemon = node.start();
    node.apply();

    let audit = node.audit();
    helm.run(&format!(
        "install shop charts/shop --values values.yaml --take-ownership --no-hooks --skip-crds {force}"
    ))
    .ok();
    eventually("the addon is foreign", || {
        node.addon("shop.yaml")["state"] == "foreign"
    });
    node.remove("shop.yaml").apply();
    node.run("prune --yes").ok();
    daemon.stop();
    let mut writes = audit.object_writes();
    writes.retain(|write| !write.name.starts_with("manifestd-hooks-"));
    assert_eq!(writes, []);
    assert_eq!(node.status()["orphaned"], json!([]));
    assert_eq!(node.record("shop.yaml"), None);
    assert!(!node.exists("job/drain"));
    assert_eq!(objects.map(|object| node.uid(object)), uids);

    helm.run(&format!(
        "upgrade shop charts/shop --set image=shop:3 {force}"
    ))
    .ok();
    assert_eq!(node.container("deploy/shop", "shop")["image"], "shop:3");
    helm.run("uninstall shop").ok();
    assert!(!node.exists("cm/shop"));
}

#[test]
fn a_release_of_helm_4_is_adopted_with_its_edits_and_handed_back() {
    from_helm_and_back("helm");
}

#[test]
fn a_release_of_helm_3_is_adopted_with_its_edits_and_handed_back() {
    from_helm_and_back("helm-3");
}

#[test]
fn prune_runs_no_delete_hook_of_a_chart_that_helm_has_taken_back() {
    let node = Node::with_controllers();
    write_chart(&node);
    declare_chart(&node, json!({"hasHooks": true}));
    node.declare("other.yaml", &[config_map("other", json!({}))])
        .apply();
    Helm::new(&node, "helm-3")
        .run("install shop charts/shop --take-ownership --no-hooks --skip-crds")
        .ok();
    node.remove("shop.yaml").run("prune --yes").ok();
    assert!(node.exists("deploy/shop") && !node.exists("job/drain"));
}

#[test]
fn an_adopted_chart_is_the_same_on_a_second_node_and_without_the_store() {
    let first = Node::with_controllers();
    write_chart(&first);
    Helm::new(&first, "helm")
        .run("install shop charts/shop --set hasHooks=true")
        .ok();
    edit_by_hand(&first);
    let chart = [rendered_chart(&first, json!({"hasHooks": true}))];
    let second = Node::on(&first, "node-b");
    for node in [&first, &second] {
        node.declare("shop.yaml", &chart).apply();
    }
    first.run("adopt shop.yaml --yes").ok();
    let edits = sorted_edits(&first);
    assert_eq!(edits.len(), 4);

    let audit = first.audit();
    for node in [&second, first.lose_store()] {
        node.apply();
        assert_eq!(node.addon("shop.yaml")["state"], "applied");
        assert_eq!(sorted_edits(node), edits);
    }
    assert_eq!(audit.object_writes(), []);
}

#[test]
fn what_the_file_changes_is_no_edit_and_what_it_lacks_stays() {
    let node = installed("helm-3", "");
    node.kubectl("scale deploy/shop --replicas 0");
    let mut definition = crd("Basket");
    definition["spec"]["versions"][1]["served"] = false.into();
    node.put(
        &node.path("charts/shop/crds/basket.yaml"),
        definition.to_string(),
    );
    declare_chart(&node, json!({"colour": "green", "hasOptions": false}));

    node.run("adopt shop.yaml --yes")
        .ok()
        .says("has ConfigMap default/options, which the file does not declare");
    assert_eq!(node.edits("shop.yaml"), ["spec.replicas"]);
    assert_eq!(node.field("cm/shop", "/data/colour"), "green");
    assert_eq!(node.field("cm/shop", "/data/option"), Value::Null);
    assert_eq!(
        node.field("crd/baskets.example.com", "/spec/versions/1/served"),
        false
    );
    assert!(node.exists("cm/options"));
    node.assert_settled();
}

#[test]
fn an_annotation_that_differs_on_each_upgrade_restarts_no_pod() {
    let node = installed("helm", "");
    Helm::new(&node, "helm")
        .run("upgrade shop charts/shop --set rollsAlways=true")
        .ok();
    let template = pod_template(&node);
    declare_chart(&node, json!({"rollsAlways": true}));
    node.run("adopt shop.yaml --yes").ok();
    node.assert_settled();
    assert_eq!(pod_template(&node), template);
}

#[test]
fn what_a_failed_upgrade_has_written_is_no_edit() {
    let node = installed("helm-3", "");
    Helm::new(&node, "helm-3")
        .run("upgrade shop charts/shop --set colour=blue,port=99999")
        .exits(1);
    assert_eq!(node.field("cm/shop", "/data/colour"), "blue");
    declare_chart(&node, json!({}));
    node.run("adopt shop.yaml --yes").ok();
    assert_eq!(node.edits("shop.yaml"), [""; 0]);
    assert_eq!(node.field("cm/shop", "/data/colour"), "red");
    assert!(release_secrets(&node).is_empty());
}

#[test]
fn the_saved_secret_brings_the_release_back() {
    let node = installed("helm", "");
    let manifest = || Helm::new(&node, "helm").run("get manifest shop");
    let before = manifest().ok().stdout;
    declare_chart(&node, json!({}));
    node.run("adopt shop.yaml --yes").ok();
    manifest().exits(1);

    let history = node.json("history shop.yaml --show-secrets");
    let saved = &history["revisions"][0]["saved"][0];
    assert_eq!(saved["name"], FIRST_REVISION);
    node.create(&saved["body"]);
    assert_eq!(manifest().ok().stdout, before);

    // This is also what an adoption leaves that is cut short after its last object.
    assert_eq!(node.addon("shop.yaml")["state"], "foreign");
    node.run("adopt shop.yaml --yes").ok();
    assert!(release_secrets(&node).is_empty());
    node.assert_settled();
}

fn declare_encrypted_colour(node: &Node) {
    let config = with(
        helm_chart("shop", json!({"values": {"colour": "clear-value"}})),
        json!({"kind": "HelmChartConfig"}),
    );
    let recipient = new_key(node, "age.key");
    let text = serde_yaml::to_string(&config).unwrap();
    encrypt_keys(node, &recipient, "site.yaml", &text, "^values$");
}

#[test]
fn the_release_of_a_chart_with_encrypted_values_is_saved_encrypted() {
    let node = installed("helm", "--set colour=clear-value");
    let release = node.field(&format!("secret/{FIRST_REVISION}"), "/data/release");
    declare_encrypted_colour(&node);
    declare_chart(&node, json!({}));
    node.run("adopt shop.yaml --yes").ok();
    assert!(release_secrets(&node).is_empty());
    let stored = state(&node);
    assert!(!stored.contains("clear-value") && !stored.contains(&release.as_str().unwrap()[..200]));

    let history = node.json("history shop.yaml --show-secrets");
    let mut sops = Command::new(tool("sops"));
    sops.env_clear()
        .env("SOPS_AGE_KEY_FILE", node.path("age.key"))
        .args(words(
            "decrypt --input-type binary --output-type binary /dev/stdin",
        ));
    let body = history["revisions"][0]["saved"][0]["body"].to_string();
    let secret = run_with_input(&mut sops, body).ok().json();
    assert_eq!(secret["data"]["release"], release);
}

#[test]
fn adopt_runs_no_install_hook_even_if_the_workload_is_gone() {
    let node = installed("helm", "--set hasHooks=true --no-hooks");
    node.delete("deploy/shop");
    declare_chart(&node, json!({"hasHooks": true}));
    node.run("adopt shop.yaml --yes").ok();
    assert!(node.list("jobs").is_empty() && release_secrets(&node).is_empty());
}

#[test]
fn a_hook_that_helm_has_left_is_saved_encrypted_too() {
    let node = Node::new();
    write_chart(&node);
    let hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: early, annotations: \
        {helm.sh/hook: 'pre-install,pre-upgrade'}}, data: {colour: {{ .Values.colour }} }}";
    node.put(
        &node.path("charts/shop/templates/early.yaml"),
        format!("---\n# A hook.\n{hook}"),
    );
    Helm::new(&node, "helm")
        .run("install shop charts/shop --set colour=clear-value")
        .ok();
    declare_encrypted_colour(&node);
    declare_chart(&node, json!({}));
    node.run("adopt shop.yaml --yes").ok();
    declare_chart(&node, json!({"image": "shop:2"}));
    node.run("apply").ok().says("was replaced by a hook");
    assert!(!state(&node).contains("clear-value"));
}

#[test]
fn a_release_in_config_maps_is_adopted_too() {
    let node = Node::new();
    write_chart(&node);
    let mut install = Helm::new(&node, "helm").command("install shop charts/shop");
    run(install.env("HELM_DRIVER", "configmap")).ok();
    declare_chart(&node, json!({"colour": "green"}));
    node.run("apply")
        .says("the Helm release default/shop exists");
    node.run("adopt shop.yaml --yes").ok();
    assert_eq!(node.field("cm/shop", "/data/colour"), "green");
    assert!(!node.exists(&format!("cm/{FIRST_REVISION}")));
}

#[test]
fn the_release_stays_unless_all_of_it_can_be_adopted() {
    let node = installed("helm", "");
    let secret = format!("secret/{FIRST_REVISION}");
    let data = node.field(&secret, "/data");
    declare_chart(&node, json!({}));
    let adopt = || node.run("adopt shop.yaml --yes").exits(1);

    let audit = node.audit();
    node.kubectl(&format!(
        "label {secret} status=pending-upgrade --overwrite"
    ));
    adopt().says("is pending-upgrade; wait until Helm has finished");
    node.kubectl(&format!("label {secret} status=deployed --overwrite"));
    node.patch(&secret, json!({"data": {"release": "AAAA"}}));
    adopt().says("the Helm release default/shop cannot be read");
    assert_eq!(audit.object_writes(), []);

    node.patch(&secret, json!({"data": data}));
    declare_chart(&node, json!({}));
    node.write(
        "shop.yaml.d/selector.yaml",
        "{kind: Deployment, metadata: {name: shop}, spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}}}}",
    );
    adopt().says("stays, because Deployment default/shop is not adopted");
    assert_eq!(release_secrets(&node), [FIRST_REVISION]);

    node.remove("shop.yaml.d");
    node.run("adopt shop.yaml --yes").ok();
    assert!(release_secrets(&node).is_empty());
    assert_eq!(node.edits("shop.yaml"), [""; 0]);
}
