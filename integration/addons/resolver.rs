//! The real `coredns` binary, outside a pod. It listens and forwards on loopback only.

use std::fs;
use std::net::{IpAddr, UdpSocket};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::support::{Node, Process, eventually_some, free_port, scratch, tool};

use super::{CONFIG, kubeconfig_of_account};

pub(super) struct Resolver {
    process: Process,
    port: u16,
    _files: TempDir,
}

impl Resolver {
    /// An upstream that gives `address` for every name.
    pub(super) fn answering(address: &str) -> Self {
        let files = scratch();
        let port = free_port();
        let template = format!(
            "template IN A {{\n answer \"{{{{ .Name }}}} 5 IN A {address}\"\n}}\ntemplate ANY ANY"
        );
        fs::write(
            files.path().join("Corefile"),
            format!(".:{port} {{\nbind 127.0.0.1\n{template}\n}}\n"),
        )
        .unwrap();
        Self::start(files, port).unwrap()
    }

    /// Runs on the live ConfigMaps, as a pod would mount them, and as the addon's ServiceAccount.
    /// An upstream that is not on loopback
    /// becomes one that answers nothing. The error is the log of a CoreDNS that refused to start.
    pub(super) fn of_cluster(node: &Node) -> Result<Self, String> {
        let files = scratch();
        let port = free_port();
        let pod = Pod {
            files: &files,
            port,
            kubeconfig: kubeconfig_of_account(node, "coredns").display().to_string(),
        };
        for (config_map, dir) in [(CONFIG, ""), ("cm/kube-system/coredns-custom", "custom")] {
            fs::create_dir_all(files.path().join(dir)).unwrap();
            for (key, text) in node
                .field(config_map, "/data")
                .as_object()
                .into_iter()
                .flatten()
            {
                let adapted: String = text
                    .as_str()
                    .unwrap()
                    .lines()
                    .map(|line| pod.adapt(line) + "\n")
                    .collect();
                fs::write(files.path().join(dir).join(key), adapted).unwrap();
            }
        }
        Self::start(files, port)
    }

    /// Runs the Corefile of `node-local-dns`, filled in as node-cache would, in front of `cluster_dns`.
    pub(super) fn node_cache(node: &Node, cluster_dns: &Self) -> Self {
        let files = scratch();
        let port = free_port();
        let pod = Pod {
            files: &files,
            port,
            kubeconfig: String::new(),
        };
        let template = node.field("cm/kube-system/node-local-dns", "/data/Corefile");
        let text = template
            .as_str()
            .unwrap()
            .replace("__PILLAR__CLUSTER__DNS__", &cluster_dns.address());
        // Every block is bound to loopback anyway.
        let lines = text
            .lines()
            .filter(|line| line.trim() != "bind __PILLAR__LOCAL__DNS__");
        fs::write(
            files.path().join("Corefile"),
            lines.map(|line| pod.adapt(line) + "\n").collect::<String>(),
        )
        .unwrap();
        Self::start(files, port).unwrap()
    }

    fn start(files: TempDir, port: u16) -> Result<Self, String> {
        let mut process = Process::start(
            Command::new(tool("coredns"))
                .env_clear()
                .current_dir(files.path()),
        );
        let started = eventually_some("CoreDNS starts or ends", || {
            if process.is_running() {
                process.log().contains("CoreDNS-").then_some(true)
            } else {
                Some(false)
            }
        });
        if started {
            Ok(Self {
                process,
                port,
                _files: files,
            })
        } else {
            Err(process.log())
        }
    }

    pub(super) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Waits until `name` has the address `expected`.
    #[track_caller]
    pub(super) fn assert_resolves(&self, name: &str, expected: &str) {
        let expected: IpAddr = expected.parse().unwrap();
        let what = format!("{name} has an address\n{}", self.process.log());
        assert_eq!(
            eventually_some(&what, || self.query(name, expected.is_ipv6())),
            expected,
            "{name}"
        );
    }

    fn query(&self, name: &str, ipv6: bool) -> Option<IpAddr> {
        // An id, "recursion desired" and one question.
        let mut message = vec![0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
        for label in name.split('.') {
            message.push(label.len().try_into().unwrap());
            message.extend(label.bytes());
        }
        message.extend([0, 0, if ipv6 { 28 } else { 1 }, 0, 1]);
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(2)))
            .unwrap();
        socket.send_to(&message, self.address()).unwrap();
        let mut buffer = [0; 512];
        let length = socket.recv(&mut buffer).ok()?;
        // With one answer and no other record, the address ends the reply.
        let reply = Some(&buffer[..length]).filter(|reply| reply[6..12] == [0, 1, 0, 0, 0, 0])?;
        Some(if ipv6 {
            IpAddr::from(*reply.last_chunk::<16>()?)
        } else {
            IpAddr::from(*reply.last_chunk::<4>()?)
        })
    }
}

/// What stands in for a pod's mounts, ports and account.
struct Pod<'a> {
    files: &'a TempDir,
    port: u16,
    kubeconfig: String,
}

impl Pod<'_> {
    fn adapt(&self, line: &str) -> String {
        let line = line
            .split('#')
            .next()
            .unwrap()
            .replace("/etc/coredns", self.files.path().to_str().unwrap());
        let words: Vec<_> = line.split_whitespace().collect();
        let brace = if words.last() == Some(&"{") { "{" } else { "" };
        match words[..] {
            [zone, "{"] if zone.ends_with(":53") => {
                format!(
                    "{}{} {{\nbind 127.0.0.1",
                    zone.trim_end_matches("53"),
                    self.port
                )
            }
            [plugin @ ("health" | "ready" | "prometheus"), ..] => {
                format!("{plugin} 127.0.0.1:{} {brace}", free_port())
            }
            ["kubernetes", .., "{"] => format!("{line}\nkubeconfig {} test", self.kubeconfig),
            [plugin @ ("forward" | "proxy"), zone, first, ..]
                if !first.starts_with("127.0.0.1:") =>
            {
                format!("{plugin} {zone} 127.0.0.1:{} {brace}", free_port())
            }
            ["forward", _, _, second, ..] if second != "{" => {
                panic!("only one upstream is supported: {line}")
            }
            // kubeadm writes this option of `cache`, which is newer than the binary.
            ["disable", ..] => String::new(),
            _ => line,
        }
    }
}

/// Fails unless the real CoreDNS starts on the live Corefile and answers for a Service.
#[track_caller]
pub(super) fn assert_serves(node: &Node) {
    let address = node.field("svc/kubernetes", "/spec/clusterIP");
    let resolver =
        Resolver::of_cluster(node).unwrap_or_else(|log| panic!("CoreDNS did not start:\n{log}"));
    resolver.assert_resolves(
        "kubernetes.default.svc.cluster.local",
        address.as_str().unwrap(),
    );
}
