//! The bundled CoreDNS really runs, under containerd and kubelet, and loses power. `make test-node` runs this, as root.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use super::guest::Guest;
use crate::support::{fixtures::*, *};

/// Software emulation is slow, and more so on a busy machine.
const PATIENCE: Duration = Duration::from_secs(900);

#[test]
#[ignore = "needs root and qemu, and takes minutes"]
fn an_edited_corefile_answers_after_a_power_cut() {
    let cluster = Cluster::fresh(Options::default());
    let _controllers = controllers(&cluster);
    let mut guest = Guest::build(&cluster, &local_coredns());

    guest.power_on();
    wait_for_answer(
        &cluster,
        &mut guest,
        "kubernetes.default.svc.cluster.local",
        "10.43.0.1",
    );

    let corefile = cluster
        .field("cm/kube-system/coredns", "/data/Corefile")
        .as_str()
        .unwrap()
        .to_owned();
    let edited = format!(
        "{corefile}plant.example:53 {{\n    hosts {{\n        192.0.2.7 press.plant.example\n    }}\n}}\n"
    );
    let patch = json!({"data": {"Corefile": edited}}).to_string();
    run(cluster
        .kubectl_command()
        .args(words("-n kube-system patch cm coredns -p"))
        .arg(patch))
    .ok();
    wait_for_answer(&cluster, &mut guest, "press.plant.example", "192.0.2.7");

    guest.cut_the_power();
    // Its return shows that the daemon has been over CoreDNS again, with every chance to undo the edit.
    cluster.delete("svc/kube-system/kube-dns");
    guest.power_on();
    wait(&mut guest, "the daemon has made a pass", |_| {
        cluster.exists("svc/kube-system/kube-dns")
    });
    wait_for_answer(&cluster, &mut guest, "press.plant.example", "192.0.2.7");
    assert_eq!(
        cluster.field("cm/kube-system/coredns", "/data/Corefile"),
        edited
    );
    let console = guest.console();
    println!(
        "{}",
        console
            .lines()
            .filter(|line| line.contains("manifestd"))
            .collect::<Vec<_>>()
            .join("\n")
    );
}

/// Settings and a drop-in for the image that `build-guest` makes, and for no addon that would need another.
fn local_coredns() -> [(&'static str, String); 2] {
    let version = run(Command::new(tool("coredns")).arg("-version"))
        .ok()
        .stdout;
    let version = version
        .lines()
        .next()
        .unwrap()
        .trim_start_matches("CoreDNS-");
    let settings = json!({
        "disable": ["local-storage", "metrics-server"],
        "images": {"coredns": format!("localhost/coredns:v{version}")},
    });
    let drop_in = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "coredns", "namespace": "kube-system"},
        "spec": {"template": {"spec": {"containers": [{"name": "coredns", "imagePullPolicy": "Never"}]}}},
    });
    [
        ("/etc/manifestd/config.yaml", settings.to_string()),
        (
            "/var/lib/manifests/coredns.yaml.d/local.yaml",
            documents(&[drop_in]),
        ),
    ]
}

fn controllers(cluster: &Cluster) -> [Process; 2] {
    let command = |name| {
        let mut command = Command::new(tool(name));
        command
            .args(["--secure-port=0", "--leader-elect=false", "--kubeconfig"])
            .arg(cluster.kubeconfig());
        command
    };
    let mut manager = command("kube-controller-manager");
    manager
        .arg("--root-ca-file")
        .arg(&pki().ca)
        .arg("--flex-volume-plugin-dir")
        .arg(scratch().keep());
    [
        Process::start(&mut manager),
        Process::start(&mut command("kube-scheduler")),
    ]
}

#[track_caller]
fn wait_for_answer(cluster: &Cluster, guest: &mut Guest, name: &str, address: &str) {
    wait(
        guest,
        &format!("CoreDNS answers {address} for {name}"),
        |guest| {
            let pods = cluster.list("pod");
            let mut servers = pods
                .iter()
                .filter_map(|pod| pod["status"]["podIP"].as_str());
            servers.any(|server| guest.lookup(server, name).as_deref() == Some(address))
        },
    );
}

#[track_caller]
fn wait(guest: &mut Guest, what: &str, holds: impl Fn(&Guest) -> bool) {
    let start = Instant::now();
    while !holds(guest) {
        assert!(
            !guest.console().contains("Kernel panic") && start.elapsed() < PATIENCE,
            "waited in vain until {what}"
        );
        std::thread::sleep(Duration::from_secs(3));
    }
    println!("after {:.0?}: {what}", start.elapsed());
}
