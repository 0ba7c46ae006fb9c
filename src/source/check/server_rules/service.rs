//! Services.

use super::metadata;
use super::node::{Node, check_names};
use super::pod::{PORTS, PROTOCOLS};
use super::syntax::Syntax;
use crate::source::fault::Findings;

const SPEC_FIELDS: &str = "allocateLoadBalancerNodePorts clusterIP clusterIPs externalIPs externalName \
    externalTrafficPolicy healthCheckNodePort internalTrafficPolicy ipFamilies ipFamilyPolicy loadBalancerClass \
    loadBalancerIP loadBalancerSourceRanges ports publishNotReadyAddresses selector sessionAffinity \
    sessionAffinityConfig trafficDistribution type";

pub(super) fn check(root: &Node<'_>, findings: &mut Findings) {
    root.check_fields("apiVersion kind metadata spec", findings);
    let spec = root.get("spec");
    spec.check_spelling(SPEC_FIELDS, findings);
    spec.get("type").check_choice(
        &["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"],
        findings,
    );
    metadata::labels(&spec.get("selector"), findings);

    let list = spec.get("ports");
    list.check_type("array", findings);
    let is_headless = spec.value["clusterIP"] == "None" || spec.value["clusterIPs"][0] == "None";
    if list.is_empty() && !is_headless && spec.value["type"] != "ExternalName" {
        findings.warn(list.fault("is missing, so this can only update a Service that exists"));
    }
    let ports = list.items();
    check_names(&ports, findings);
    for port in &ports {
        port.check_spelling(
            "appProtocol name nodePort port protocol targetPort",
            findings,
        );
        port.get("port").require(findings);
        port.get("port").check_range(PORTS, findings);
        port.get("protocol").check_choice(&PROTOCOLS, findings);
        if ports.len() > 1 && port.get("name").is_empty() {
            findings.add(
                port.get("name")
                    .fault("is missing; each of several ports needs a name"),
            );
        }
        let target = port.get("targetPort");
        if target.value.is_string() {
            target.check_syntax(Syntax::PortName, findings);
        } else {
            // Zero stands for the same number as `port`.
            target.check_range(0..=*PORTS.end(), findings);
        }
    }
}
