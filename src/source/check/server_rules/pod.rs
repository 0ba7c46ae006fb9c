//! The spec of a pod, and its containers.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::metadata;
use super::node::{Node, check_names};
use super::syntax::Syntax;
use crate::source::fault::Findings;

pub(super) const PORTS: RangeInclusive<i64> = 1..=65535;
pub(super) const PROTOCOLS: [&str; 3] = ["TCP", "UDP", "SCTP"];

const POD_FIELDS: &str = "activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy \
    enableServiceLinks ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname \
    hostnameOverride imagePullSecrets initContainers nodeName nodeSelector os overhead preemptionPolicy priority \
    priorityClassName readinessGates resourceClaims resources restartPolicy runtimeClassName schedulerName \
    schedulingGates securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace \
    subdomain terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes";
const CONTAINER_FIELDS: &str = "args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports \
    readinessProbe resizePolicy resources restartPolicy restartPolicyRules securityContext startupProbe stdin \
    stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts workingDir";

/// Checks what is there.
pub(super) fn check(spec: &Node<'_>, findings: &mut Findings) {
    spec.check_spelling(POD_FIELDS, findings);
    for list in [
        "containers",
        "initContainers",
        "volumes",
        "tolerations",
        "imagePullSecrets",
    ] {
        spec.get(list).check_type("array", findings);
    }
    spec.get("hostNetwork").check_type("boolean", findings);
    metadata::labels(&spec.get("nodeSelector"), findings);
    check_names(&spec.get("volumes").items(), findings);
    let containers = containers(spec);
    check_names(&containers, findings);
    for container in &containers {
        check_container(container, findings);
    }
}

/// Checks that nothing is missing from a spec that is meant to be whole.
pub(super) fn check_complete(spec: &Node<'_>, findings: &mut Findings) {
    let volumes: BTreeSet<_> = spec
        .get("volumes")
        .items()
        .iter()
        .filter_map(|volume| volume.get("name").text())
        .collect();
    for container in containers(spec) {
        container.get("image").require(findings);
        for mount in container.get("volumeMounts").items() {
            let name = mount.get("name");
            if name.text().is_some_and(|name| !volumes.contains(name)) {
                findings.add(
                    name.fault(
                        "is not among the pod's volumes; add that volume, or correct the name",
                    ),
                );
            }
        }
    }
}

fn containers<'a>(spec: &Node<'a>) -> Vec<Node<'a>> {
    let mut containers = spec.get("initContainers").items();
    containers.extend(spec.get("containers").items());
    containers
}

fn check_container(container: &Node<'_>, findings: &mut Findings) {
    container.check_spelling(CONTAINER_FIELDS, findings);
    container.get("name").require(findings);
    for text in ["image", "workingDir"] {
        container.get(text).check_type("string", findings);
    }
    for list in ["args", "command", "env", "envFrom", "ports", "volumeMounts"] {
        container.get(list).check_type("array", findings);
    }
    container
        .get("imagePullPolicy")
        .check_choice(&["Always", "IfNotPresent", "Never"], findings);
    for variable in container.get("env").items() {
        variable.check_spelling("name value valueFrom", findings);
    }
    for port in container.get("ports").items() {
        port.check_spelling("containerPort hostIP hostPort name protocol", findings);
        port.get("containerPort").check_range(PORTS, findings);
        port.get("name").check_syntax(Syntax::PortName, findings);
        port.get("protocol").check_choice(&PROTOCOLS, findings);
    }
    let resources = container.get("resources");
    resources.check_spelling("claims limits requests", findings);
    for section in ["limits", "requests"] {
        for (_, amount) in resources.get(section).entries() {
            if !amount.value.is_number() {
                amount.check_syntax(Syntax::Quantity, findings);
            }
        }
    }
}
