//! Credentials that change, and rights that are missing.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::fixtures::{config_map, deployment, with, yaml};
use crate::support::{
    Cluster, Node, Options, TOKEN, eventually, free_port, run, scratch, throughout, tool, words,
};

/// Makes the server trust a new client certificate and a new token, and no longer the last ones.
fn issue_credentials(dir: &Path, generation: u32) {
    let openssl = |arguments: &str| {
        let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
        run(Command::new(tool("openssl"))
            .current_dir(dir)
            .args(words(common))
            .args(words(arguments)))
        .ok();
    };
    openssl(&format!(
        "-subj /CN=clients-{generation} -keyout ca.key -out ca.crt"
    ));
    openssl(
        "-subj /O=system:masters/CN=node -keyout client.key -out client.crt -CA ca.crt -CAkey ca.key \
         -addext basicConstraints=critical,CA:FALSE",
    );
    let tokens =
        format!("{TOKEN},admin,1,system:masters\ntoken-{generation},node,2,system:masters\n");
    fs::write(dir.join("tokens.csv"), tokens).unwrap();
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_rotated_credentials_are_picked_up() {
    let scratch = scratch();
    let dir = scratch.path();
    issue_credentials(dir, 0);
    let flags = [
        ("client-ca-file", "ca.crt"),
        ("token-auth-file", "tokens.csv"),
    ];
    let flags = flags
        .map(|(flag, file)| format!("--{flag}={}", dir.join(file).display()))
        .into();
    let cluster = Cluster::fresh(Options {
        flags,
        ..Options::default()
    });

    // One node's kubeconfig is rewritten with each token. The other's stays, and the files that it names change.
    let by_token = Node::on(&cluster, "node-a");
    let by_certificate = Node::on(&cluster, "node-b");
    kubeconfig_for(&by_token, json!({"token": "token-0"}));
    kubeconfig_for(
        &by_certificate,
        json!({"client-certificate": dir.join("client.crt"), "client-key": dir.join("client.key")}),
    );
    let nodes = [("token", &by_token), ("certificate", &by_certificate)];
    let _daemons = nodes.map(|(_, node)| node.set("kubeconfig", node.path("kubeconfig")).start());

    for generation in 0..3 {
        if generation > 0 {
            cluster.stop_server();
            issue_credentials(dir, generation);
            cluster.start_server();
            kubeconfig_for(&by_token, json!({"token": format!("token-{generation}")}));
        }
        for (name, node) in nodes {
            let value = generation.to_string();
            node.declare(
                &format!("{name}.yaml"),
                &[config_map(name, json!({"key": value}))],
            );
            eventually(&format!("{name} {value} works"), || {
                cluster.field(&format!("cm/{name}"), "/data/key") == value
            });
        }
    }
}

fn kubeconfig_for(node: &Node, user: Value) {
    let admin = yaml(&Cluster::kubeconfig_text(&node.url(), TOKEN));
    node.put(
        &node.path("kubeconfig"),
        with(admin, json!({"users": [{"name": "test", "user": user}]})).to_string(),
    );
}

#[test]
fn a_token_file_is_read_as_client_go_reads_it() {
    let node = Node::new();
    node.set("kubeconfig", node.path("kubeconfig"));
    let file = node.path("token");
    kubeconfig_for(&node, json!({"tokenFile": "token"}));
    for text in [format!("{TOKEN}\n"), format!(" {TOKEN}\r\n\r\n")] {
        node.put(&file, text).apply();
    }
    kubeconfig_for(&node, json!({"tokenFile": file, "token": "outdated"}));
    node.apply();

    node.put(&file, "\n");
    kubeconfig_for(&node, json!({"tokenFile": file, "token": TOKEN}));
    node.apply();
    kubeconfig_for(&node, json!({"tokenFile": file}));
    node.run("apply").exits(2).says("token is empty");
    fs::remove_file(&file).unwrap();
    node.run("apply").exits(2).says("token cannot be read");
}

/// MicroK8s issues such certificates.
#[test]
fn a_client_certificate_of_version_1_is_accepted() {
    let scratch = scratch();
    let dir = scratch.path();
    issue_credentials(dir, 0);
    let openssl = |arguments| {
        run(Command::new(tool("openssl"))
            .current_dir(dir)
            .args(words(arguments)))
        .ok()
    };
    openssl("req -new -key client.key -subj /O=system:masters/CN=node -out client.csr");
    // The default configuration would add extensions, which take version 3.
    openssl(
        "req -x509v1 -config /dev/null -in client.csr -CA ca.crt -CAkey ca.key -days 1 -out client.crt",
    );
    openssl("x509 -in client.crt -noout -text").says("Version: 1 ");

    let flags = vec![format!("--client-ca-file={}", dir.join("ca.crt").display())];
    let node = Node::on(
        &Cluster::fresh(Options {
            flags,
            ..Options::default()
        }),
        "node-a",
    );
    node.set("kubeconfig", node.path("kubeconfig"));
    let embedded = |name| BASE64_STANDARD.encode(fs::read(dir.join(name)).unwrap());
    for (name, user) in [
        (
            "files",
            json!({"client-certificate": dir.join("client.crt"), "client-key": dir.join("client.key")}),
        ),
        (
            "data",
            json!({"client-certificate-data": embedded("client.crt"), "client-key-data": embedded("client.key")}),
        ),
    ] {
        kubeconfig_for(&node, user);
        node.declare("app.yaml", &[config_map(name, json!({}))])
            .apply();
        assert!(node.exists(&format!("cm/{name}")));
    }
}

#[test]
fn a_proxy_variable_is_not_used_for_loopback() {
    let node = Node::new();
    node.declare("app.yaml", &[config_map("app", json!({}))]);
    run(node
        .command("apply")
        .env("HTTPS_PROXY", format!("http://127.0.0.1:{}", free_port())))
    .ok();
    assert!(node.exists("cm/app"));
}

#[test]
fn the_proxy_of_a_kubeconfig_is_used_with_its_password() {
    let node = Node::new();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = node.port();
    let url = format!("http://user:p%40ss@{}", proxy.local_addr().unwrap());
    let (seen, heads) = mpsc::channel();
    thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            let head = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            let _ = seen.send(head.collect::<Vec<_>>().join("\n"));
            let upstream = TcpStream::connect(("127.0.0.1", server)).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (mut from, mut to) in [
                (client.try_clone().unwrap(), upstream.try_clone().unwrap()),
                (upstream, client),
            ] {
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    let mut kubeconfig = yaml(&Cluster::kubeconfig_text(&node.url(), TOKEN));
    kubeconfig["clusters"][0]["cluster"]["proxy-url"] = url.into();
    node.put(&node.path("kubeconfig"), kubeconfig.to_string())
        .set("kubeconfig", node.path("kubeconfig"));

    node.declare("app.yaml", &[config_map("app", json!({}))])
        .apply();
    let head = heads.try_recv().unwrap();
    assert!(
        head.starts_with("CONNECT ") && head.contains(&BASE64_STANDARD.encode("user:p@ss")),
        "{head}"
    );
    assert!(node.exists("cm/app"));
}

#[test]
fn the_token_of_a_credential_plugin_is_used() {
    let node = Node::new();
    let version = "client.authentication.k8s.io/v1";
    let answer =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": TOKEN}});
    kubeconfig_for(
        &node,
        json!({"exec": {"apiVersion": version, "command": "/bin/echo", "args": [answer.to_string()]}}),
    );
    node.set("kubeconfig", node.path("kubeconfig"))
        .declare("app.yaml", &[config_map("app", json!({}))])
        .apply();
    assert!(node.exists("cm/app"));
}

#[test]
fn a_credential_plugin_that_hangs_does_not_hold_up_a_stop() {
    let node = Node::new();
    // It ends with the daemon.
    let script = format!(
        ": >{}; while kill -0 $PPID; do /bin/sleep 0.2; done",
        node.path("asked").display()
    );
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script]});
    kubeconfig_for(&node, json!({"exec": plugin}));
    let mut daemon = node.set("kubeconfig", node.path("kubeconfig")).start();
    eventually("the plugin runs", || node.path("asked").exists());
    daemon.signal(Signal::SIGTERM);
    eventually("the daemon stops", || !daemon.is_running());
}

fn allow(cluster: &Cluster, groups: &[&str]) {
    let version = "rbac.authorization.k8s.io/v1";
    let name = json!({"name": "limited"});
    let rules = json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]);
    cluster.apply_as(
        "admin",
        &json!({"apiVersion": version, "kind": "ClusterRole", "metadata": name, "rules": rules}),
    );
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
    let objects = |n: &str| {
        [
            config_map("web", json!({"release": n})),
            deployment("web", &format!("web:{n}")),
        ]
    };
    node.declare("web.yaml", &objects("1"))
        .declare("old.yaml", &[deployment("old", "old:1")])
        .apply();
    node.patch("deploy/web", json!({"spec": {"replicas": 7}}));
    let uid = node.uid("deploy/web");

    allow(
        &node,
        &[
            "",
            "manifestd.io",
            "apiextensions.k8s.io",
            "events.k8s.io",
            "storage.k8s.io",
        ],
    );
    node.put(
        &node.path("kubeconfig"),
        Cluster::kubeconfig_text(&node.url(), "limited-token"),
    );
    node.set("kubeconfig", node.path("kubeconfig"))
        .set("pruneAfter", "1s")
        .set("resync", "5s");
    let _daemon = node
        .declare("web.yaml", &objects("2"))
        .remove("old.yaml")
        .start();
    eventually("the ConfigMap changes", || {
        node.field("cm/web", "/data/release") == "2"
    });
    node.run("apply").exits(1).says("forbidden");
    throughout(
        Duration::from_secs(2),
        "Deployments stay as they are",
        || node.exists("deploy/old") && node.container("deploy/web", "web")["image"] == "web:1",
    );

    allow(&node, &["*"]);
    eventually("the Deployments follow", || {
        !node.exists("deploy/old") && node.container("deploy/web", "web")["image"] == "web:2"
    });
    assert_eq!(
        (
            node.uid("deploy/web"),
            node.field("deploy/web", "/spec/replicas")
        ),
        (uid, json!(7))
    );
}
