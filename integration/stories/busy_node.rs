//! One change costs the same whatever else is on the node, and what fails or hangs delays nothing else.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::fixtures::{annotated, config_map, crd, custom, namespace, with};
use crate::support::{Daemon, Node, eventually, throughout};

/// A Namespace with one ConfigMap in it.
fn tenant(name: &str, colour: &str) -> [Value; 2] {
    let settings = config_map("settings", json!({"colour": colour}));
    [
        namespace(name),
        with(settings, json!({"metadata": {"namespace": name}})),
    ]
}

fn colour(node: &Node, tenant: &str) -> Value {
    node.field(&format!("cm/{tenant}/settings"), "/data/colour")
}

/// The scope of each pass that the daemon has logged.
fn scopes(daemon: &Daemon) -> Vec<String> {
    let log = daemon.log();
    let scopes = log
        .lines()
        .filter_map(|line| line.split_once("a pass has taken "));
    scopes.map(|(_, scope)| scope.to_owned()).collect()
}

/// The scopes of the passes from `change` until one has taken `addon`.
fn scopes_of(daemon: &Daemon, addon: &str, change: impl FnOnce()) -> BTreeSet<String> {
    let before = scopes(daemon).len();
    let since = || scopes(daemon).into_iter().skip(before);
    change();
    eventually(&format!("a pass has taken {addon}"), || {
        since().any(|scope| scope.contains(addon))
    });
    since().filter(|scope| scope != "no addon").collect()
}

#[test]
fn a_pass_takes_only_the_addon_that_changed_and_those_tied_to_it() {
    let node = Node::new();
    for name in ["north", "south", "west"] {
        node.declare(&format!("{name}.yaml"), &tenant(name, "red"));
    }
    node.apply();
    let daemon = Daemon::spawn(node.command("run").env("RUST_LOG", "debug"));
    daemon.wait_for_log("a pass has taken all addons");
    let only = |scope: &str| BTreeSet::from([scope.to_owned()]);

    let change = || {
        node.declare("north.yaml", &tenant("north", "blue"));
    };
    assert_eq!(scopes_of(&daemon, "north.yaml", change), only("north.yaml"));
    eventually("the change is made", || colour(&node, "north") == "blue");

    let edit = || drop(node.patch("cm/south/settings", json!({"data": {"colour": "mine"}})));
    // A pass for the change before may still follow.
    let scopes = scopes_of(&daemon, "south.yaml", edit);
    assert!(
        scopes
            .iter()
            .all(|scope| !scope.contains("west") && scope != "all addons"),
        "{scopes:?}"
    );
    eventually("the edit is recorded", || {
        node.record("south.yaml").unwrap()["status"]["edits"] == 1
    });

    let dependent = annotated(
        config_map("user", json!({})),
        "manifestd.io/depends-on",
        "west",
    );
    let add = || {
        node.declare("user.yaml", &[dependent]);
    };
    let scopes = scopes_of(&daemon, "user.yaml", add);
    assert!(
        scopes
            .iter()
            .any(|scope| scope.contains("user.yaml, west.yaml"))
            && scopes.iter().all(|scope| scope != "all addons"),
        "{scopes:?}"
    );
}

#[test]
fn objects_behind_a_dead_webhook_are_retried_as_one_and_all_follow_once_it_is_gone() {
    let node = Node::new();
    let guarded = |name: &str| {
        with(
            config_map(name, json!({})),
            json!({"metadata": {"labels": {"guarded": "yes"}}}),
        )
    };
    node.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "dead"},
        "webhooks": [{
            "name": "dead.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": {"namespace": "default", "name": "nobody"}},
            "objectSelector": {"matchLabels": {"guarded": "yes"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
        }],
    }));
    eventually("the webhook is called", || {
        node.put(&node.path("probe.json"), guarded("probe").to_string());
        let create = format!(
            "create --dry-run=server -f {}",
            node.path("probe.json").display()
        );
        node.try_kubectl(&create)
            .stderr
            .contains("failed calling webhook")
    });
    let names: Vec<String> = (0..40).map(|number| format!("guarded-{number}")).collect();
    for file in names.chunks(10) {
        node.declare(
            &format!("{}.yaml", file[0]),
            &Vec::from_iter(file.iter().map(|name| guarded(name))),
        );
    }
    let daemon = node.start();
    for file in names.chunks(10) {
        daemon.wait_for_log(&format!("{}.yaml failed", file[0]));
    }

    let audit = node.audit();
    node.declare("other.yaml", &[config_map("other", json!({}))]);
    eventually("another file is applied", || node.exists("cm/other"));
    let retries = || {
        audit
            .object_writes()
            .iter()
            .filter(|write| write.name.starts_with("guarded-"))
            .count()
    };
    eventually("the cause is tried again", || retries() > 0);
    // The back-off allows eight tries in its first minute. One try for each object would be forty at once.
    throughout(
        Duration::from_secs(1),
        "one object is tried at a time",
        || retries() < 20,
    );

    node.delete("validatingwebhookconfiguration/dead");
    eventually("all have followed", || {
        names.iter().all(|name| node.exists(&format!("cm/{name}")))
    });
}

#[test]
fn a_shared_record_is_read_once_for_a_change_of_many_objects() {
    let node = Node::new();
    let other = Node::on(&node, "node-b");
    let objects = |colour: &str| {
        Vec::from_iter(
            (0..30).map(|number| config_map(&format!("cm-{number}"), json!({"colour": colour}))),
        )
    };
    node.declare("app.yaml", &objects("red")).apply();
    other.declare("app.yaml", &objects("red")).apply();

    let audit = node.audit();
    assert_eq!(
        node.declare("app.yaml", &objects("blue")).apply()["changed"],
        30
    );
    let requests = audit.requests();
    let reads = requests
        .iter()
        .filter(|request| request.resource == "addons" && request.verb == "get");
    assert_eq!(reads.count(), 1);
}

#[test]
fn a_new_version_or_field_of_a_crd_is_used_in_the_same_apply() {
    let node = Node::new();
    let mut definition = crd("Gadget");
    let mut versions = Vec::new();
    for number in 1..=6 {
        // Every other round adds a field to the newest version, and the others add a version.
        let version = format!("v{}", (number + 1) / 2);
        let fields: serde_json::Map<String, Value> = (1..=number)
            .map(|field| (format!("field{field}"), json!({"type": "integer"})))
            .collect();
        let spec = json!({"type": "object", "properties": fields});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        versions.retain(|known: &Value| known["name"] != version);
        versions.push(json!({"name": version, "served": true, "storage": version == "v1"}));
        for known in &mut versions {
            known["schema"] = schema.clone();
        }
        definition["spec"]["versions"] = json!(versions);

        let gadget = custom("Gadget", "mine", json!({format!("field{number}"): number}));
        let gadget = with(
            gadget,
            json!({"apiVersion": format!("example.com/{version}")}),
        );
        node.declare("gadget.yaml", &[gadget])
            .declare("kinds.yaml", &[definition.clone()])
            .apply();
        let (_, live) = node.request(
            "GET",
            &format!("/apis/example.com/{version}/namespaces/default/gadgets/mine"),
            "application/json",
            &Value::Null,
        );
        assert_eq!(live["spec"], json!({format!("field{number}"): number}));
    }
    node.assert_settled();
}
