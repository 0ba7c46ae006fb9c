//! The packages and units under a real systemd. `make test-systemd` runs these, as root.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::assemble;
use super::container::Container;
use crate::support::{fixtures::*, *};

const COREDNS: &str = "cm/kube-system/coredns";

struct Machine {
    os: Container,
    cluster: Cluster,
}

impl Machine {
    fn new() -> Self {
        Self {
            cluster: Cluster::lease(),
            os: Container::boot(),
        }
    }

    /// Puts a package of the binary under test at `/root/package.FORMAT`.
    fn fetch(&self, format: &str, release: u32) {
        self.os.copy(
            &assemble(format, release, scratch().path()),
            &format!("/root/package.{format}"),
        );
    }

    fn give_kubeconfig(&self, path: &str) {
        self.os
            .write(path, fs::read(self.cluster.kubeconfig()).unwrap());
        self.os.sh(&format!("chmod 600 {path}"));
    }

    /// Drops a file with a ConfigMap of that name, and waits for the daemon to apply it.
    #[track_caller]
    fn drop_file(&self, name: &str) {
        self.declare(name, "1");
        self.wait_for(name);
    }

    fn declare(&self, name: &str, value: &str) {
        self.os.write(
            &format!("/var/lib/manifests/{name}.yaml"),
            documents(&[config_map(name, json!({"a": value}))]),
        );
    }

    #[track_caller]
    fn wait_for(&self, name: &str) {
        eventually(&format!("{name} is applied"), || {
            self.cluster.exists(&format!("cm/{name}"))
        });
    }

    fn corefile(&self) -> String {
        self.cluster
            .field(COREDNS, "/data/Corefile")
            .as_str()
            .unwrap()
            .to_owned()
    }

    fn uids(&self) -> [String; 3] {
        ["cm/web", COREDNS, "deploy/kube-system/coredns"].map(|object| self.cluster.uid(object))
    }

    #[track_caller]
    fn addon(&self, name: &str) -> Value {
        self.os
            .try_sh(&format!("manifestd status {name} -o json"))
            .json()["addons"][0]
            .clone()
    }
}

#[test]
#[ignore = "needs root and systemd-nspawn"]
fn the_deb_from_installation_to_purge() {
    let mut machine = Machine::new();
    installing_starts_it_before_there_is_a_cluster(&machine);
    it_applies_files_and_honours_a_skip(&machine);
    machine
        .cluster
        .kubectl_edit("-n kube-system cm/coredns", "s/cache 30/cache 77/");
    let uids = machine.uids();
    let undisturbed = |machine: &Machine, step: &str| {
        machine.drop_file(step);
        assert!(
            machine.corefile().contains("cache 77"),
            "the edit is gone after the {step}"
        );
        assert_eq!(
            machine.cluster.field("cm/web", "/data/a"),
            "1",
            "the skip did not hold after the {step}"
        );
        assert_eq!(machine.uids(), uids);
    };

    machine.cluster.stop_server();
    machine.os.reboot();
    assert_eq!(machine.os.service("ActiveState"), "active");
    machine.cluster.start_server();
    undisturbed(&machine, "reboot");

    upgrading_keeps_settings_and_state(&machine);
    undisturbed(&machine, "upgrade");
    the_watchdog_restarts_a_frozen_daemon(&machine);
    undisturbed(&machine, "freeze");
    the_ready_unit_waits_for_healthy_addons(&machine);

    machine.os.sh("dpkg --purge manifestd");
    assert_eq!(machine.os.service("ActiveState"), "inactive");
    assert_eq!(
        machine
            .os
            .sh("find /etc/systemd /usr /var/lib/manifestd* -name 'manifestd*' || true"),
        ""
    );
    assert!(machine.os.path("/var/lib/manifests/web.yaml").exists());
    assert_eq!(machine.uids(), uids);
    assert!(machine.corefile().contains("cache 77"));
}

fn installing_starts_it_before_there_is_a_cluster(machine: &Machine) {
    machine.fetch("deb", 1);
    machine.os.sh("dpkg --install /root/package.deb");
    assert_eq!(machine.os.service("ActiveState"), "active");
    assert_eq!(
        machine
            .os
            .sh("stat -c %a /var/lib/manifests /var/lib/manifestd"),
        "700\n700"
    );
    eventually("the status line says why", || {
        machine
            .os
            .service("StatusText")
            .starts_with("Waiting for the cluster")
    });

    machine.give_kubeconfig("/etc/kubernetes/admin.conf");
    eventually("CoreDNS is applied", || {
        machine.cluster.exists("deploy/kube-system/coredns")
    });
    let journal = || machine.os.sh("journalctl ADDON=coredns --output cat");
    eventually("the journal has lines by addon", || {
        journal().contains("Deployment kube-system/coredns")
    });
    machine
        .os
        .try_sh("setpriv --reuid nobody manifestd status")
        .exits(2)
        .says("sudo");
}

fn it_applies_files_and_honours_a_skip(machine: &Machine) {
    machine.drop_file("web");
    machine.os.sh("touch /var/lib/manifests/web.yaml.skip");
    machine.declare("web", "2");
    machine.os.sh("manifestd apply");
    assert_eq!(machine.addon("web.yaml")["state"], "skipped");
    assert_eq!(machine.cluster.field("cm/web", "/data/a"), "1");
}

fn upgrading_keeps_settings_and_state(machine: &Machine) {
    let pid = machine.os.service("MainPID");
    machine
        .os
        .sh("echo 'pruneAfter: 1h' >>/etc/manifestd/config.yaml; systemctl reload manifestd");
    eventually("the reload is logged", || {
        machine
            .os
            .sh("journalctl --unit manifestd")
            .contains("settings reloaded")
    });
    assert_eq!(machine.os.service("MainPID"), pid);
    let history = machine.os.sh("manifestd history web.yaml -o json");

    machine.fetch("deb", 2);
    machine.os.sh(
        "dpkg --install /root/package.deb; grep -qx 'pruneAfter: 1h' /etc/manifestd/config.yaml",
    );
    assert_ne!(machine.os.service("MainPID"), pid);
    assert_eq!(machine.os.sh("manifestd history web.yaml -o json"), history);
}

fn the_watchdog_restarts_a_frozen_daemon(machine: &Machine) {
    let sooner = "[Service]\nWatchdogSec=6\nTimeoutAbortSec=1\nRestartSec=0\n";
    machine.os.write(
        "/etc/systemd/system/manifestd.service.d/sooner.conf",
        sooner,
    );
    machine.os.sh("systemctl daemon-reload; systemctl restart manifestd; systemctl kill --signal STOP manifestd");
    eventually("systemd has restarted it", || {
        machine.os.service("NRestarts") != "0"
    });
    assert!(
        machine
            .os
            .sh("journalctl --unit manifestd")
            .contains("Watchdog timeout")
    );
    machine
        .os
        .sh("rm -r /etc/systemd/system/manifestd.service.d; systemctl daemon-reload");
}

fn the_ready_unit_waits_for_healthy_addons(machine: &Machine) {
    let state = || {
        machine
            .os
            .sh("systemctl show manifestd-ready --value --property ActiveState")
    };
    machine
        .os
        .sh("systemctl enable manifestd-ready; systemctl start --no-block manifestd-ready");
    eventually("it has started", || state() == "activating");
    throughout(
        std::time::Duration::from_secs(2),
        "it waits for the pods",
        || state() == "activating",
    );
    machine.cluster.set_all_ready();
    for service in machine
        .cluster
        .list("apiservice")
        .iter()
        .filter(|service| service["spec"]["service"].is_object())
    {
        // No pod runs here, so the server will never find an aggregated API available.
        let addon = service["metadata"]["annotations"]["manifestd.io/owner"]
            .as_str()
            .unwrap();
        machine
            .os
            .sh(&format!("touch /var/lib/manifests/{addon}.skip"));
    }
    eventually("it has finished", || state() == "active");
}

#[test]
#[ignore = "needs root and systemd-nspawn"]
fn the_tarball_installs_and_its_sandbox_lets_through_what_it_must() {
    let machine = Machine::new();
    machine.fetch("tar", 1);
    machine
        .os
        .sh("cd /root; tar -xf package.tar; manifestd-*/install");
    assert_eq!(machine.os.service("UnitFileState"), "enabled");

    for (number, path) in [
        "/etc/rancher/k3s/k3s.yaml",
        "/etc/rancher/rke2/rke2.yaml",
        "/var/lib/k0s/pki/admin.conf",
        "/etc/kubernetes/admin.conf",
        "/var/lib/microshift/resources/kubeadmin/kubeconfig",
        "/var/snap/microk8s/current/credentials/client.config",
    ]
    .into_iter()
    .enumerate()
    {
        machine.os.sh("systemctl stop manifestd; rm -rf /etc/rancher /etc/kubernetes /var/lib/k0s /var/lib/microshift");
        machine.give_kubeconfig(path);
        machine
            .os
            .sh(&format!("chown daemon {path}; systemctl start manifestd"));
        machine.drop_file(&format!("distribution-{number}"));
    }

    machine.os.write(
        "/home/operator/linked.yaml",
        documents(&[config_map("linked", json!({}))]),
    );
    machine
        .os
        .sh("chown -R daemon /home/operator; chmod -R go= /home/operator");
    machine
        .os
        .sh("ln -s /home/operator/linked.yaml /var/lib/manifests");
    machine.wait_for("linked");
    kustomize_and_sops_run(&machine);
    helm_runs(&machine);
    the_sandbox_is_in_force(&machine);

    let uid = machine.cluster.uid("cm/linked");
    machine.os.sh("/root/manifestd-*/install --uninstall");
    assert_eq!(machine.os.service("ActiveState"), "inactive");
    assert_eq!(
        machine.os.sh("find /etc/systemd /usr -name '*manifestd*'"),
        ""
    );
    assert!(machine.os.path("/var/lib/manifests/shop/map.yaml").exists());
    assert_eq!(machine.cluster.uid("cm/linked"), uid);
}

/// The system calls that the filter groups of RHEL 8's systemd lack, among others of their age.
const NEWER_CALLS: &str =
    "clone3 close_range epoll_pwait2 faccessat2 openat2 pidfd_open pidfd_send_signal";

#[test]
#[ignore = "needs root and systemd-nspawn"]
fn both_units_run_under_the_filter_of_an_older_systemd() {
    let machine = Machine::new();
    machine.give_kubeconfig("/etc/kubernetes/admin.conf");
    machine.os.write(
        "/etc/manifestd/config.yaml.d/addons.yaml",
        "disable: [coredns, local-storage, metrics-server]\n",
    );
    for unit in ["manifestd", "manifestd-ready"] {
        machine.os.write(
            &format!("/etc/systemd/system/{unit}.service.d/older.conf"),
            format!("[Service]\nSystemCallFilter=~{NEWER_CALLS}\n"),
        );
    }
    machine.fetch("deb", 1);
    machine.os.sh("dpkg --install /root/package.deb");
    kustomize_and_sops_run(&machine);
    helm_runs(&machine);
    machine.os.sh("systemctl start manifestd-ready");
    assert_eq!(machine.os.service("NRestarts"), "0");

    // With another error the daemon cannot start a thread, which shows that the filter is in force.
    machine.os.write(
        "/etc/systemd/system/manifestd.service.d/other-error.conf",
        "[Service]\nSystemCallErrorNumber=EPERM\n",
    );
    machine
        .os
        .try_sh("systemctl daemon-reload; systemctl restart manifestd")
        .exits(1);
}

fn the_sandbox_is_in_force(machine: &Machine) {
    let process = format!("/proc/{}", machine.os.service("MainPID"));
    let status = machine.os.try_sh(&format!("cat {process}/status")).ok();
    status
        .says("CapEff:\t0000000000000004")
        .says("NoNewPrivs:\t1")
        .says("Seccomp:\t2");
    machine
        .os
        .try_sh(&format!("touch {process}/root/var/lib/manifests/new"))
        .exits(1)
        .says("Read-only");
}

/// The chart looks an object up, so Helm must also reach the cluster from the sandbox.
fn helm_runs(machine: &Machine) {
    let os = &machine.os;
    os.copy(&tool("helm"), "/usr/local/bin/helm");
    os.write(
        "/root/web/chart/Chart.yaml",
        "{apiVersion: v2, name: web, version: 1.0.0}",
    );
    os.write(
        "/root/web/chart/templates/map.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: rendered}\n\
         data: {uid: {{ (lookup \"v1\" \"Namespace\" \"\" \"default\").metadata.uid }} }\n",
    );
    os.write(
        "/root/web/web.yaml",
        "{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {name: web}, spec: {chart: ./chart}}",
    );
    os.sh("mv /root/web /var/lib/manifests");
    machine.wait_for("rendered");
    assert_eq!(
        machine.cluster.field("cm/rendered", "/data/uid"),
        machine.cluster.uid("ns/default")
    );
}

fn kustomize_and_sops_run(machine: &Machine) {
    for name in ["kustomize", "sops"] {
        machine
            .os
            .copy(&tool(name), &format!("/usr/local/bin/{name}"));
    }
    machine.os.write(
        "/root/shop/map.yaml",
        documents(&[config_map("map", json!({}))]),
    );
    machine.os.write(
        "/root/shop/kustomization.yaml",
        "namePrefix: shop-\nresources: [map.yaml]\n",
    );
    machine.os.sh("mv /root/shop /var/lib/manifests");
    machine.wait_for("shop-map");

    let key = run(&mut Command::new(tool("age-keygen"))).ok().stdout;
    let recipient = key
        .split_whitespace()
        .find(|word| word.starts_with("age1"))
        .unwrap();
    machine.os.write("/etc/manifestd/age.key", &key);
    machine.os.write(
        "/etc/manifestd/config.yaml.d/sops.yaml",
        "sops: {ageKeyFile: /etc/manifestd/age.key}\n",
    );
    machine.os.write(
        "/root/clear.yaml",
        documents(&[config_map("sealed", json!({"word": "swordfish"}))]),
    );
    machine.os.sh(&format!(
        "chmod 600 /etc/manifestd/age.key; cd /root
         sops --encrypt --age {recipient} --encrypted-regex '^data$' clear.yaml >sealed.yaml
         mv sealed.yaml /var/lib/manifests"
    ));
    machine.wait_for("sealed");
    assert_eq!(
        machine.cluster.field("cm/sealed", "/data/word"),
        "swordfish"
    );
}

#[test]
#[ignore = "needs root and systemd-nspawn"]
fn the_rpm_from_installation_to_removal() {
    let machine = Machine::new();
    machine.give_kubeconfig("/var/lib/microshift/resources/kubeadmin/kubeconfig");
    // The container's rpm knows of no /bin/sh, which dpkg installed.
    let rpm = "rpm --force-debian --nodeps";
    // The container has no SELinux, so these stand-ins only record how its tools are called.
    for program in ["selinuxenabled", "semanage", "restorecon"] {
        let path = format!("/usr/sbin/{program}");
        machine.os.write(
            &path,
            format!("#!/bin/sh\necho {program} \"$@\" >>/root/calls\n"),
        );
        machine.os.sh(&format!("chmod +x {path}"));
    }
    machine.fetch("rpm", 1);
    machine.os.sh(&format!(
        "{rpm} --install /root/package.rpm; echo 'resync: 1h' >>/etc/manifestd/config.yaml"
    ));
    machine.drop_file("web");
    assert_eq!(
        machine
            .os
            .sh("cat /root/calls; stat -c %a /var/lib/local-path-provisioner"),
        "selinuxenabled\n\
         semanage fcontext -a -t container_file_t /var/lib/local-path-provisioner(/.*)?\n\
         restorecon /var/lib/local-path-provisioner\n\
         700"
    );

    let pid = machine.os.service("MainPID");
    machine.fetch("rpm", 2);
    machine.os.sh(&format!(
        "{rpm} --upgrade /root/package.rpm; grep -qx 'resync: 1h' /etc/manifestd/config.yaml"
    ));
    assert_ne!(machine.os.service("MainPID"), pid);
    assert_eq!(machine.os.service("UnitFileState"), "enabled");
    machine.drop_file("upgrade");

    machine.os.sh(&format!("{rpm} --erase manifestd"));
    assert_eq!(machine.os.service("ActiveState"), "inactive");
    assert_eq!(
        machine.os.sh("find /etc/systemd /usr -name '*manifestd*'"),
        ""
    );
    assert!(
        machine.os.path("/var/lib/manifests/web.yaml").exists() && machine.cluster.exists("cm/web")
    );
}
