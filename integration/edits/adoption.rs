//! Objects that were there before manifestd, and those of other deployers.

use serde_json::{Value, json};

use super::{app, assert_mentions, colour, node_with, object_status, orphans, saved, ship, text};
use crate::support::Node;
use crate::support::fixtures::{config_map, deployment, documents, with};

struct Deployer {
    name: &'static str,
    manager: &'static str,
    /// The labels and annotations that it puts on its objects.
    marks: Value,
}

impl Deployer {
    /// Writes the object with this deployer's marks, as its field manager.
    fn apply(&self, node: &Node, object: Value) {
        node.apply_as(self.manager, &with(object, json!({"metadata": self.marks})));
    }
}

fn deployer(name: &str) -> Deployer {
    deployers()
        .into_iter()
        .find(|deployer| deployer.name == name)
        .unwrap()
}

fn deployers() -> [Deployer; 6] {
    let helm = json!({
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": "default"},
    });
    let flux = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"});
    let k3s = json!({
        "labels": {"objectset.rio.cattle.io/hash": "0a1b2c"},
        "annotations": {
            "objectset.rio.cattle.io/owner-gvk": "k3s.cattle.io/v1, Kind=Addon",
            "objectset.rio.cattle.io/owner-name": "app", "objectset.rio.cattle.io/owner-namespace": "kube-system",
        },
    });
    let argo = json!({"argocd.argoproj.io/tracking-id": "app:/ConfigMap:default/argo"});
    let k0s = json!({"k0s.k0sproject.io/stack": "app"});
    let addon_manager = json!({"addonmanager.kubernetes.io/mode": "Reconcile"});
    let deployer = |name, manager, marks| Deployer {
        name,
        manager,
        marks,
    };
    [
        deployer("helm", "helm", helm),
        deployer("flux", "kustomize-controller", json!({"labels": flux})),
        deployer("argo", "argocd-controller", json!({"annotations": argo})),
        deployer("k3s", "deploy@server", k3s),
        deployer("k0s", "k0s", json!({"labels": k0s})),
        deployer("addon-manager", "kubectl", json!({"labels": addon_manager})),
    ]
}

#[test]
fn a_file_adopts_an_object_and_saves_what_it_displaces() {
    let node = Node::new();
    node.create(&config_map(
        "app",
        json!({"colour": "mine", "size": "mine too"}),
    ));
    let uid = node.uid("cm/app");
    node.declare("app.yaml", &[app("red")]).apply();

    assert_eq!(
        node.field("cm/app", "/data"),
        json!({"colour": "red", "size": "mine too"})
    );
    assert_eq!(node.uid("cm/app"), uid);
    assert_mentions(&saved(&node, "app.yaml"), &["data.colour", "mine"]);
    node.assert_settled();
}

#[test]
fn what_kubectl_apply_made_is_taken_over_without_a_rollout() {
    for verb in ["apply", "apply --server-side"] {
        let node = Node::new();
        let plain = deployment("app", "app:1");
        let pinned = with(
            plain.clone(),
            json!({"spec": {"template": {"spec": {"nodeSelector": {"disk": "fast"}}}}}),
        );
        node.kubectl_with(&format!("{verb} -f -"), pinned.to_string());
        let spec = node.field("deploy/app", "/spec");

        node.declare("app.yaml", &[pinned]).apply();
        assert_eq!(node.field("deploy/app", "/spec"), spec, "{verb}");
        assert!(node.edits("app.yaml").is_empty(), "{verb}");

        node.declare("app.yaml", &[plain]).apply();
        assert_eq!(
            node.field("deploy/app", "/spec/template/spec/nodeSelector"),
            Value::Null,
            "{verb}"
        );
    }
}

#[test]
fn an_old_list_item_that_cannot_stand_beside_ours_is_saved_and_goes() {
    let service = |port: u32| {
        let spec = json!({"ports": [{"name": "http", "port": port}]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "app"}, "spec": spec})
    };
    let node = Node::new();
    node.create(&service(8123));
    node.declare("app.yaml", &[service(80)]).apply();

    assert_eq!(node.field("svc/app", "/spec/ports/0/port"), 80);
    assert_eq!(node.field("svc/app", "/spec/ports/1"), Value::Null);
    assert_mentions(&saved(&node, "app.yaml"), &["8123"]);
    node.assert_settled();
}

#[test]
fn other_deployers_objects_are_left_alone() {
    let node = Node::new();
    for deployer in deployers() {
        let name = deployer.name;
        deployer.apply(&node, config_map(name, json!({"colour": "theirs"})));
        node.declare(
            &format!("{name}.yaml"),
            &[config_map(name, json!({"colour": "ours"}))],
        );
    }
    let audit = node.audit();
    node.apply();
    for Deployer { name, .. } in deployers() {
        let addon = node.addon(&format!("{name}.yaml"));
        assert_eq!(addon["objects"][0]["state"], "foreign", "{addon}");
        assert_mentions(&addon.to_string(), &["adopt"]);
        node.remove(&format!("{name}.yaml"));
    }
    node.apply();
    assert_eq!(audit.object_writes(), []);
}

#[test]
fn objects_handed_over_before_their_file_goes_are_not_pruned() {
    let node =
        node_with(&deployers().map(|deployer| config_map(deployer.name, json!({"colour": "red"}))));
    for Deployer {
        name,
        manager,
        marks,
    } in deployers()
    {
        node.patch_as(manager, &format!("cm/{name}"), json!({"metadata": marks}));
    }
    node.remove("app.yaml").apply();
    for Deployer { name, .. } in deployers() {
        assert!(node.exists(&format!("cm/{name}")), "{name}");
    }
    assert_eq!(
        orphans(&node),
        ["addon-manager", "argo", "flux", "helm", "k0s", "k3s"]
    );
}

#[test]
fn status_says_when_another_deployer_writes_to_our_object() {
    let node = node_with(&[app("red")]);
    deployer("flux").apply(&node, app("theirs"));
    node.apply();
    assert_eq!(colour(&node), "theirs");
    node.run("status app.yaml").says("Flux");
}

#[test]
fn adopt_shows_its_plan_and_with_yes_keeps_every_difference_as_an_edit() {
    let node = Node::new();

    let both =
        |colour: &str, size: &str| config_map("app", json!({"colour": colour, "size": size}));
    deployer("helm").apply(&node, both("theirs", "1"));
    node.declare("app.yaml", &[both("red", "1")]).apply();

    let audit = node.audit();
    node.run("adopt app.yaml")
        .says("ConfigMap default/app")
        .says("--yes");
    audit.assert_no_writes();

    node.run("adopt app.yaml --yes").ok();
    assert_eq!(object_status(&node, "app.yaml", "app")["state"], "applied");
    assert!(node.edits("app.yaml").contains(&"data.colour".to_owned()));
    node.lose_store()
        .declare("app.yaml", &[both("red", "2")])
        .apply();
    assert_eq!(
        node.field("cm/app", "/data"),
        json!({"colour": "theirs", "size": "2"})
    );

    node.remove("app.yaml").apply();
    assert!(
        !node.exists("cm/app"),
        "an adopted object is pruned like any of ours"
    );
}

#[test]
fn a_bundled_addon_that_finds_its_workload_writes_nothing_until_adopted() {
    let node = Node::with_bundle("v1");
    node.kubectl_with("apply -f -", documents(&[deployment("demo", "mine:1")]));
    let audit = node.audit();
    node.apply();
    assert_eq!(audit.object_writes(), []);
    assert_eq!(node.addon("demo")["state"], "foreign");
    assert_mentions(&text(&node.addon("demo")["message"]), &["adopt demo"]);

    node.run("adopt demo --yes").ok();
    assert!(node.exists("cm/demo"));
    node.switch_bundle("v2").apply();
    let container = node.container("deploy/demo", "demo");
    assert_eq!(container["image"], "mine:1");
    assert_eq!(container["resources"]["limits"]["memory"], "110Mi");
}

#[test]
fn a_drop_in_for_a_foreign_addon_fails_and_names_the_remedy() {
    let node = Node::new();
    node.create(&app("mine"));
    ship(&node, 1, &[app("red")]);
    node.write(
        "app.yaml.d/colour.yaml",
        "kind: ConfigMap\nmetadata: {name: app}\ndata: {colour: green}\n",
    );
    node.run("apply").exits(1).says("adopt app");
    assert_eq!(colour(&node), "mine");
}
