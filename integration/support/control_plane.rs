//! A real etcd and kube-apiserver on loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::{Api, TOKEN};
use super::etcd::{Etcd, Keys};
use super::pki::pki;
use super::process::{Process, free_port, run, scratch, tool, words};
use super::wait::eventually;

/// kube-controller-manager's token. Its requests stay out of the audit log.
pub(super) const CONTROLLERS_TOKEN: &str = "controllers-token";

/// A request is logged before it is served, so the log is whole by the time that a client has its answer.
const AUDIT_POLICY: &str = "apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{level: None, users: ['system:apiserver', controllers]}, {level: Metadata}]
";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Version {
    #[default]
    V1_34,
    V1_29,
}

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) version: Version,
    /// One range, or two with a comma between them.
    pub(crate) service_range: &'static str,
    /// More flags for kube-apiserver. They come last, and so win.
    pub(crate) flags: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            version: Version::default(),
            service_range: "10.43.0.0/16",
            flags: Vec::new(),
        }
    }
}

pub(super) struct ControlPlane {
    pub(super) api: Api,
    pub(super) port: u16,
    pub(super) etcd_port: u16,
    options: Options,
    running: Mutex<Option<(Process, Etcd)>>,
    dir: TempDir,
}

impl ControlPlane {
    pub(super) fn new(options: Options) -> Self {
        let dir = scratch();
        let port = free_port();
        let tokens = format!(
            "{TOKEN},admin,1,system:masters\nlimited-token,limited,2\n{CONTROLLERS_TOKEN},controllers,3,system:masters\n"
        );
        fs::write(dir.path().join("tokens.csv"), tokens).unwrap();
        fs::write(dir.path().join("audit-policy.yaml"), AUDIT_POLICY).unwrap();
        let api = Api::new(&format!("https://127.0.0.1:{port}"));
        let plane = Self {
            api,
            port,
            etcd_port: free_port(),
            options,
            running: Mutex::new(None),
            dir,
        };
        plane.start();
        plane
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(super) fn start(&self) {
        assert!(!self.is_running(), "the control plane is running already");
        let etcd = Etcd::start(&self.path("etcd"), self.etcd_port);
        let mut server = Process::start(&mut self.server_command());
        eventually("kube-apiserver is ready", || {
            assert!(
                server.is_running(),
                "kube-apiserver has ended:\n{}",
                server.log()
            );
            self.api.get("/readyz").0 == 200
        });
        *self.running.lock().unwrap() = Some((server, etcd));
        self.settle();
    }

    pub(super) fn stop(&self) {
        self.running.lock().unwrap().take();
    }

    pub(super) fn is_running(&self) -> bool {
        self.running.lock().is_ok_and(|running| running.is_some())
    }

    pub(super) fn keys(&self) -> Keys {
        self.running.lock().unwrap().as_ref().unwrap().1.keys()
    }

    /// The server enforces these for a while after their keys are gone, and nothing shows for how long.
    pub(super) fn has_cached_admission_rules(&self) -> bool {
        let running = self.running.lock().unwrap();
        let etcd = &running.as_ref().unwrap().1;
        [
            "validatingadmissionpolicybindings",
            "resourcequotas",
            "limitranges",
        ]
        .iter()
        .any(|resource| etcd.has_any(resource))
    }

    pub(super) fn put(&self, key: &str, value: &Value) {
        self.running
            .lock()
            .unwrap()
            .as_ref()
            .unwrap()
            .1
            .put(key, value);
    }

    /// Puts every key back, and waits until the server has forgotten the API groups that were added.
    pub(super) fn reset_to(&self, keys: &Keys, groups: &Value) {
        self.running
            .lock()
            .unwrap()
            .as_ref()
            .unwrap()
            .1
            .reset_to(keys);
        eventually("the added API groups are gone", || self.groups() == *groups);
    }

    pub(super) fn groups(&self) -> Value {
        self.api.get("/apis").1
    }

    fn server_command(&self) -> Command {
        let Options {
            version,
            service_range,
            flags,
        } = &self.options;
        // The server's own address must be of the first range's family.
        let address = if service_range.split(',').next().unwrap().contains(':') {
            "::1"
        } else {
            "127.0.0.1"
        };
        let own = format!(
            "--etcd-servers http://127.0.0.1:{} --secure-port {} --bind-address 127.0.0.1 \
             --advertise-address {address} --endpoint-reconciler-type none --enable-aggregator-routing=true \
             --token-auth-file tokens.csv --authorization-mode RBAC --allow-privileged --cert-dir . \
             --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range {service_range} \
             --audit-policy-file audit-policy.yaml --audit-log-path audit.log --audit-log-maxsize 10000",
            self.etcd_port, self.port
        );
        let mut command = Command::new(tool(match version {
            Version::V1_34 => "kube-apiserver",
            Version::V1_29 => "kube-apiserver-1.29",
        }));
        // Fewer garbage collections make it start in less time.
        command
            .current_dir(self.dir.path())
            .env("GOGC", "300")
            .args(words(&own));
        command
            .arg("--tls-cert-file")
            .arg(&pki().certificate)
            .arg("--tls-private-key-file")
            .arg(&pki().key);
        command
            .arg("--service-account-key-file")
            .arg(&pki().certificate);
        command
            .arg("--service-account-signing-key-file")
            .arg(&pki().key);
        command.args(flags);
        command
    }

    /// Waits for what the server creates after it is ready, and adds the accounts that a controller would.
    fn settle(&self) {
        for path in [
            "default/services/kubernetes",
            "kube-system",
            "kube-public",
            "kube-node-lease",
        ] {
            eventually(path, || {
                self.api.get(&format!("/api/v1/namespaces/{path}")).0 == 200
            });
        }
        for namespace in ["default", "kube-system"] {
            let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
            let account = json!({"metadata": {"name": "default"}});
            let (status, reply) = self.api.send(
                "POST",
                &path,
                ("content-type", "application/json"),
                &account,
            );
            assert!(matches!(status, 201 | 409), "{reply}");
        }
    }
}

/// Copies a directory with all that is in it.
pub(super) fn copy_tree(from: &Path, to: &Path) {
    run(Command::new("cp").arg("-a").arg(from).arg(to)).ok();
}
