//! Credentials that change, and rights that are missing.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::fixtures::{config_map, deployment, with, yaml};
use crate::support::{Cluster, Node, Options, TOKEN, eventually, run, scratch, throughout, tool, words};

/// Makes the server trust a new client certificate and a new token, and no longer the last ones.
fn issue_credentials(dir: &Path, generation: u32) {
    let openssl = |arguments: &str| {
        let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
        run(Command::new(tool("openssl")).current_dir(dir).args(words(common)).args(words(arguments))).ok();
    };
    openssl(&format!("-subj /CN=clients-{generation} -keyout ca.key -out ca.crt"));
    openssl(
        "-subj /O=system:masters/CN=node -keyout client.key -out client.crt -CA ca.crt -CAkey ca.key \
         -addext basicConstraints=critical,CA:FALSE",
    );
    let tokens = format!("{TOKEN},admin,1,system:masters\ntoken-{generation},node,2,system:masters\n");
    fs::write(dir.join("tokens.csv"), tokens).unwrap();
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_rotated_credentials_are_picked_up() {
    let scratch = scratch();
    let dir = scratch.path();
    issue_credentials(dir, 0);
    let flags = [("client-ca-file", "ca.crt"), ("token-auth-file", "tokens.csv")];
    let flags = flags.map(|(flag, file)| format!("--{flag}={}", dir.join(file).display())).into();
    let cluster = Cluster::fresh(Options { flags, ..Options::default() });

    // One node's kubeconfig is rewritten with each token. The other's stays, and the files that it names change.
    let (by_token, by_certificate) = (Node::on(&cluster, "node-a"), Node::on(&cluster, "node-b"));
    let give = |node: &Node, user: Value| {
        let admin = yaml(&Cluster::kubeconfig_text(&cluster.url(), TOKEN));
        let kubeconfig = with(admin, json!({"users": [{"name": "test", "user": user}]}));
        node.put(&node.path("kubeconfig"), kubeconfig.to_string());
    };
    give(&by_token, json!({"token": "token-0"}));
    give(&by_certificate, json!({"client-certificate": dir.join("client.crt"), "client-key": dir.join("client.key")}));
    let nodes = [("token", &by_token), ("certificate", &by_certificate)];
    let _daemons = nodes.map(|(_, node)| node.set("kubeconfig", node.path("kubeconfig")).start());

    for generation in 0..3 {
        if generation > 0 {
            cluster.stop_server();
            issue_credentials(dir, generation);
            cluster.start_server();
            give(&by_token, json!({"token": format!("token-{generation}")}));
        }
        for (name, node) in nodes {
            let value = generation.to_string();
            node.declare(&format!("{name}.yaml"), &[config_map(name, json!({"key": value}))]);
            eventually(&format!("{name} {value} works"), || cluster.field(&format!("cm/{name}"), "/data/key") == value);
        }
    }
}

fn allow(cluster: &Cluster, groups: &[&str]) {
    let (version, name) = ("rbac.authorization.k8s.io/v1", json!({"name": "limited"}));
    let rules = json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]);
    cluster.apply_as("admin", &json!({"apiVersion": version, "kind": "ClusterRole", "metadata": name, "rules": rules}));
    let binding = json!({
        "apiVersion": version, "kind": "ClusterRoleBinding", "metadata": name,
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "limited"},
        "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "limited"}],
    });
    cluster.apply_as("admin", &binding);
}

#[test]
fn a_forbidden_kind_waits_and_the_rest_goes_on() {
    let node = Node::new();
    let objects = |n: &str| [config_map("web", json!({"release": n})), deployment("web", &format!("web:{n}"))];
    node.declare("web.yaml", &objects("1")).declare("old.yaml", &[deployment("old", "old:1")]).apply();
    node.patch("deploy/web", json!({"spec": {"replicas": 7}}));
    let uid = node.uid("deploy/web");

    allow(&node, &["", "manifestd.io", "apiextensions.k8s.io", "events.k8s.io", "storage.k8s.io"]);
    node.put(&node.path("kubeconfig"), Cluster::kubeconfig_text(&node.url(), "limited-token"));
    node.set("kubeconfig", node.path("kubeconfig")).set("pruneAfter", "1s").set("resync", "5s");
    let _daemon = node.declare("web.yaml", &objects("2")).remove("old.yaml").start();
    eventually("the ConfigMap changes", || node.field("cm/web", "/data/release") == "2");
    node.run("apply").exits(1).says("forbidden");
    throughout(Duration::from_secs(2), "Deployments stay as they are", || {
        node.exists("deploy/old") && node.container("deploy/web", "web")["image"] == "web:1"
    });

    allow(&node, &["*"]);
    eventually("the Deployments follow", || {
        !node.exists("deploy/old") && node.container("deploy/web", "web")["image"] == "web:2"
    });
    assert_eq!((node.uid("deploy/web"), node.field("deploy/web", "/spec/replicas")), (uid, json!(7)));
}
