//! The real Traefik, with the addon's arguments and ServiceAccount.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::process::Command;

use nix::libc;
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, send, socket};

use crate::support::{Process, eventually, run, tool};

use super::*;

/// Set for the copy of the test that runs in a network namespace.
const IS_ISOLATED: &str = "TEST_IN_OWN_NETWORK";

/// The test runs itself again with nothing but loopback, control plane and all. Traefik can then
/// listen on the ports of its pod, and reach nothing outside.
#[test]
fn traefik_routes_an_ingress_as_the_addon_runs_it() {
    if std::env::var_os(IS_ISOLATED).is_some() {
        bring_loopback_up();
        return route_an_ingress();
    }
    let mut isolated = Command::new(tool("unshare"));
    isolated
        .env(IS_ISOLATED, "1")
        .args(["--user", "--map-root-user", "--net"])
        .arg(std::env::current_exe().unwrap())
        .arg("traefik_routes_an_ingress_as_the_addon_runs_it");
    run(&mut isolated).ok().says("1 passed");
}

fn route_an_ingress() {
    let node = Node::new().embedded();
    node.set("enable", ["traefik"]).apply();
    let container = node.container("deploy/kube-system/traefik", "traefik");
    let port = |name: &str| {
        let ports = container["ports"].as_array().unwrap();
        let port = ports.iter().find(|port| port["name"] == name).unwrap();
        u16::try_from(port["containerPort"].as_u64().unwrap()).unwrap()
    };
    let published = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.80"}]}});
    node.set_status("svc/kube-system/traefik", published);
    expose(&node, port("metrics"));

    let arguments = container["args"].as_array().unwrap();
    let traefik = Process::start(
        Command::new(tool("traefik"))
            .env_clear()
            .env("KUBECONFIG", kubeconfig_of_account(&node, "traefik"))
            .current_dir(node.path(""))
            .args(arguments.iter().map(|argument| argument.as_str().unwrap())),
    );
    for probe in ["livenessProbe", "readinessProbe"] {
        let request = &container[probe]["httpGet"];
        let probed = port(request["port"].as_str().unwrap());
        eventually(&format!("its {probe} passes"), || {
            get(probed, request["path"].as_str().unwrap()).contains("200 OK")
        });
    }
    eventually("the Ingress is served", || {
        get(port("web"), "/metrics").contains("traefik_config_reloads_total")
    });
    eventually("the Ingress has the Service's address", || {
        node.field("ingress/web", "/status/loadBalancer/ingress/0/ip") == "192.0.2.80"
    });
    assert_contains(get(port("traefik"), "/metrics"), "404 Not Found");
    let log = traefik.log();
    assert!(!log.contains("forbidden") && !log.contains("ERR"), "{log}");
}

/// Makes an Ingress whose one backend is a port on loopback.
fn expose(node: &Node, backend: u16) {
    node.create(&json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
        "spec": {"ports": [{"name": "http", "port": 80}]},
    }));
    // The API server would refuse a loopback address.
    let slice = json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
        "metadata": {"name": "web", "namespace": "default", "labels": {"kubernetes.io/service-name": "web"}},
        "addressType": "IPv4",
        "endpoints": [{"addresses": ["127.0.0.1"], "conditions": {"ready": true, "serving": true}}],
        "ports": [{"name": "http", "port": backend}],
    });
    node.put_in_etcd("/registry/endpointslices/default/web", &slice);
    let service = json!({"name": "web", "port": {"name": "http"}});
    let path = json!({"path": "/", "pathType": "Prefix", "backend": {"service": service}});
    node.create(&json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "web"},
        "spec": {"ingressClassName": "traefik", "rules": [{"host": "web.example", "http": {"paths": [path]}}]},
    }));
}

/// The whole response, or nothing if there is none.
fn get(port: u16, path: &str) -> String {
    let mut response = String::new();
    if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", port)) {
        write!(stream, "GET {path} HTTP/1.0\r\nHost: web.example\r\n\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
    }
    response
}

/// Does `ip link set lo up`, on a machine that need not have `ip`.
fn bring_loopback_up() {
    const LENGTH: u32 = 32;
    const LOOPBACK_INDEX: u32 = 1;
    let up = libc::IFF_UP.to_ne_bytes();
    let request: [&[u8]; 8] = [
        // The `nlmsghdr`, whose sequence number and sender are zero.
        &LENGTH.to_ne_bytes(),
        &libc::RTM_NEWLINK.to_ne_bytes(),
        &u16::try_from(libc::NLM_F_REQUEST).unwrap().to_ne_bytes(),
        &[0; 8],
        // The `ifinfomsg`: any family and type, the interface, its flags, and which of them change.
        &[0; 4],
        &LOOPBACK_INDEX.to_ne_bytes(),
        &up,
        &up,
    ];
    let netlink = socket(
        AddressFamily::Netlink,
        SockType::Raw,
        SockFlag::empty(),
        SockProtocol::NetlinkRoute,
    )
    .unwrap();
    send(netlink.as_raw_fd(), &request.concat(), MsgFlags::empty()).unwrap();
}
