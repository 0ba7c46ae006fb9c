//! Remote charts, from a chart repository and from a real OCI registry.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::web::*;
use crate::support::fixtures::with;
use crate::support::{Node, Process, eventually, free_port, run, run_with_input, tool};

const PASSWORD: &str = "open sesame";

fn basic_auth() -> String {
    BASE64_STANDARD.encode(format!("shop:{PASSWORD}"))
}

/// Serves the node's `packed/`. Its `index.yaml` needs the password under `/private/`.
pub(crate) struct Repository {
    pub(crate) url: String,
    is_up: Arc<AtomicBool>,
}

impl Repository {
    pub(crate) fn start(node: &Node) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let repository = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            is_up: Arc::new(true.into()),
        };
        let is_up = Arc::clone(&repository.is_up);
        let directory = node.path("packed");
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: String = lines
                    .take_while(|line| !line.is_empty())
                    .map(|line| line + "\n")
                    .collect();
                let path = head.split(' ').nth(1).unwrap_or_default();
                let file = std::fs::read(directory.join(path.rsplit('/').next().unwrap()));
                let (status, body) = match file {
                    _ if !is_up.load(Ordering::SeqCst) => ("503 Down", Vec::new()),
                    _ if path.starts_with("/private/") && !head.contains(&basic_auth()) => {
                        ("401 Unauthorized", Vec::new())
                    }
                    Ok(body) => ("200 OK", body),
                    Err(_) => ("404 Not Found", Vec::new()),
                };
                let head = format!(
                    "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                );
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        repository
    }

    pub(crate) fn set_up(&self, is_up: bool) {
        self.is_up.store(is_up, Ordering::SeqCst);
    }
}

pub(crate) fn publish(node: &Node, version: &str) {
    pack(node, version);
    run(helm(node).args(["repo", "index", "packed"])).ok();
}

fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

#[test]
fn a_chart_is_pulled_once_and_stays_at_the_version_that_it_first_got() {
    let node = Node::new();
    let repository = Repository::start(&node);
    publish(&node, "1.0.0");
    let chart = |spec| {
        with(
            helm_chart(json!({"chart": "web", "repo": repository.url})),
            json!({"spec": spec}),
        )
    };
    node.declare("web.yaml", &[chart(json!({}))]).apply();
    publish(&node, "2.0.0");

    repository.set_up(false);
    let scaled = [chart(json!({"values": {"replicas": 2}}))];
    node.declare("web.yaml", &scaled).apply();
    assert_eq!(node.get("deploy/web")["spec"]["replicas"], 2);
    assert_eq!(node.json("images")["images"], json!(["web:1.0.0"]));

    repository.set_up(true);
    node.lose_store().apply();
    let second = Node::on(node.cluster(), "second");
    second.declare("web.yaml", &scaled).apply();
    assert_eq!(second.addon("web.yaml")["state"], "applied");
    assert_eq!(image(&node), "web:1.0.0");

    node.declare("web.yaml", &[chart(json!({"version": "2.0.0"}))])
        .apply();
    assert_eq!(image(&node), "web:2.0.0");
}

#[test]
fn a_failed_pull_changes_nothing_and_is_tried_again() {
    let node = Node::new();
    let repository = Repository::start(&node);
    let at = |version| {
        [helm_chart(
            json!({"chart": format!("{}/web-{version}.tgz", repository.url)}),
        )]
    };
    publish(&node, "1.0.0");
    node.declare("web.yaml", &at("1.0.0")).apply();
    let _daemon = node.start();
    node.declare("web.yaml", &at("2.0.0"));
    eventually("the pull has failed", || {
        node.addon("web.yaml")["message"]
            .to_string()
            .contains("404")
    });
    assert_eq!(image(&node), "web:1.0.0");
    publish(&node, "2.0.0");
    eventually("the chart is upgraded", || image(&node) == "web:2.0.0");
}

#[test]
fn a_repository_gets_the_password_of_the_auth_secret() {
    for helm in ["helm", "helm-3"] {
        let node = Node::new();
        let repository = Repository::start(&node);
        publish(&node, "1.0.0");
        let apply = || run(&mut command_with(&node, &[("helm", helm)], "apply"));
        let spec = json!({"chart": "web", "repo": format!("{}/private", repository.url), "authSecret": {"name": "login"}});
        let declare = |password: &str| {
            let login = secret("login", json!({"username": "shop", "password": password}));
            node.declare("web.yaml", &[helm_chart(spec.clone()), login]);
        };
        declare("hunter2");
        assert!(!apply().exits(1).says("401").text().contains("hunter2"));
        declare(PASSWORD);
        apply().ok();
        assert_eq!(image(&node), "web:1.0.0");
    }
}

/// A registry that needs the password and the certificate `registry.crt`. Gives its address.
fn start_registry(node: &Node) -> (Process, String) {
    let certificate = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=registry \
        -addext subjectAltName=IP:127.0.0.1 -keyout registry.key -out registry.crt";
    run(Command::new(tool("openssl"))
        .args(certificate.split_whitespace())
        .current_dir(node.path("")))
    .ok();
    // Helm can make the bcrypt hash that the registry wants.
    node.put(
        &node.path("hash/Chart.yaml"),
        "apiVersion: v2\nname: hash\nversion: 1.0.0\n",
    );
    node.put(
        &node.path("hash/templates/a.yaml"),
        format!("line: {{{{ htpasswd \"shop\" \"{PASSWORD}\" }}}}"),
    );
    let rendered = run(helm(node).args(["template", "hash"])).ok().stdout;
    node.put(
        &node.path("htpasswd"),
        rendered.split("line: ").nth(1).unwrap(),
    );

    let address = format!("127.0.0.1:{}", free_port());
    let config = json!({
        "version": "0.1",
        "storage": {"inmemory": {}},
        "auth": {"htpasswd": {"realm": "tests", "path": node.path("htpasswd")}},
        "http": {"addr": address, "tls": {"certificate": node.path("registry.crt"), "key": node.path("registry.key")}},
    });
    node.put(&node.path("registry.yaml"), config.to_string());
    let registry = Process::start(
        Command::new(tool("docker-registry"))
            .env_clear()
            .arg("serve")
            .arg(node.path("registry.yaml")),
    );
    eventually("the registry listens", || {
        TcpStream::connect(&address).is_ok()
    });
    (registry, address)
}

#[test]
fn an_oci_registry_is_reached_with_its_certificate_and_the_registry_secret() {
    let node = Node::new();
    let (_registry, address) = start_registry(&node);
    let login = [
        "registry",
        "login",
        &address,
        "--ca-file=registry.crt",
        "--username=shop",
        "--password-stdin",
    ];
    run_with_input(helm(&node).args(login), PASSWORD).ok();
    let config = json!({"auths": {&address: {"auth": basic_auth()}}});
    node.create(&secret(
        "registry",
        json!({".dockerconfigjson": config.to_string()}),
    ));
    let ca = std::fs::read_to_string(node.path("registry.crt")).unwrap();

    for (program, version) in [("helm", "1.0.0"), ("helm-3", "2.0.0")] {
        let archive = pack(&node, version);
        run(helm(&node).args([
            "push",
            &archive,
            &format!("oci://{address}/charts"),
            "--ca-file=registry.crt",
        ]))
        .ok();
        let apply = |spec| {
            let chart = helm_chart(
                json!({"chart": format!("oci://{address}/charts/web"), "version": version}),
            );
            node.declare("web.yaml", &[with(chart, json!({"spec": spec}))]);
            run(&mut command_with(&node, &[("helm", program)], "apply"))
        };
        apply(json!({"dockerRegistrySecret": {"name": "registry"}}))
            .exits(1)
            .says("certificate");
        apply(json!({"repoCA": ca}))
            .exits(1)
            .says("cannot be pulled");
        apply(json!({"repoCA": ca, "dockerRegistrySecret": {"name": "registry"}})).ok();
        assert_eq!(image(&node), format!("web:{version}"));
    }
}
