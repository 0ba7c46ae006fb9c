//! The real kube-controller-manager, with the controllers that manifestd's objects meet.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::pki::pki;
use super::process::{Process, tool, words};
use super::watch::{Seen, Watch};

const CONTROLLERS: &str = "deployment,replicaset,statefulset,daemonset,job,cronjob,ttl-after-finished,disruption,\
    garbagecollector,namespace,resourcequota,serviceaccount,serviceaccount-token,root-ca-cert-publisher,\
    clusterrole-aggregation,endpoint,endpointslice,persistentvolume-binder,pvc-protection,pv-protection";

/// Is killed when it is dropped.
pub(super) struct ControllerManager {
    _definitions: Watch,
}

impl ControllerManager {
    /// The garbage collector looks for new kinds only every 30 seconds, and no flag changes that. So the process is
    /// restarted once new CRDs are established, which takes about a second.
    pub(super) fn start(url: &str, kubeconfig: &Path) -> Self {
        let mut command = command(kubeconfig);
        let mut process = Process::start(&mut command);
        let mut established = BTreeSet::new();
        let mut known_to_process = 0;
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        let definitions = Watch::start(url, path, move |seen| match seen {
            Seen::Object(definition) => {
                if needs_collector(definition) {
                    established.insert(definition["metadata"]["uid"].to_string());
                }
            }
            Seen::Quiet => {
                // It exits if a starved API server is slow to answer at its start.
                if established.len() > known_to_process || !process.is_running() {
                    known_to_process = established.len();
                    process.kill();
                    process = Process::start(&mut command);
                }
            }
        });
        Self {
            _definitions: definitions,
        }
    }
}

/// Every test installs the CRD of the `Addon` records, which own nothing and have no owner.
fn needs_collector(definition: &Value) -> bool {
    let conditions = definition["status"]["conditions"].as_array();
    let is_established = conditions
        .into_iter()
        .flatten()
        .any(|condition| condition["type"] == "Established" && condition["status"] == "True");
    is_established && definition["spec"]["group"] != "manifestd.io"
}

fn command(kubeconfig: &Path) -> Command {
    let flags = format!(
        "--controllers {CONTROLLERS} --secure-port 0 --leader-elect=false --kube-api-qps 1000 --kube-api-burst 1000 \
         --flex-volume-plugin-dir volume-plugins"
    );
    let mut command = Command::new(tool("kube-controller-manager"));
    command
        .current_dir(kubeconfig.parent().unwrap())
        .env("GOGC", "300")
        .args(words(&flags))
        .arg("--kubeconfig")
        .arg(kubeconfig)
        .arg("--service-account-private-key-file")
        .arg(&pki().key)
        .arg("--root-ca-file")
        .arg(&pki().ca);
    command
}
