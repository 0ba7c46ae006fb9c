//! The rules by which every API server refuses a built-in object. Only `check` uses them: in `apply` the server itself
//! decides, so that one bad object does not hold back the rest of its file. No message quotes a value.

mod config;
mod metadata;
mod node;
mod pod;
mod service;
mod syntax;
mod workload;

use serde_json::Value;

use self::node::Node;
use crate::model::Rendered;
use crate::object::{Manifest, ObjectId, Problem};
use crate::source::fault::{Fault, Findings};
use crate::source::sops::Decryption;
use crate::source::{built_in, file, limits};

#[derive(Default)]
pub(super) struct Found {
    pub(super) refusals: Vec<Problem>,
    pub(super) warnings: Vec<Problem>,
}

pub(super) fn check(rendered: &Rendered, decryption: Decryption) -> Found {
    let mut found = Found::default();
    for object in rendered.documents() {
        let value = object.value();
        let mut findings = check_object(object, &value);
        if decryption == Decryption::Off {
            findings
                .faults
                .retain(|fault| !fault.is_in_ciphertext(&value));
            findings
                .warnings
                .retain(|fault| !fault.is_in_ciphertext(&value));
        }
        locate(findings.faults, object, &mut found.refusals);
        locate(findings.warnings, object, &mut found.warnings);
    }
    found
}

fn check_object(object: &Manifest, value: &Value) -> Findings {
    let mut findings = Findings::default();
    if let Some(fault) = built_in::never_served(object) {
        findings.add(fault);
        return findings;
    }
    let root = Node::root(value);
    metadata::check(&root, &object.id, &mut findings);
    check_kind(&root, &object.id, &mut findings);
    findings
}

fn check_kind(root: &Node<'_>, id: &ObjectId, findings: &mut Findings) {
    match id.group_kind() {
        "/ConfigMap" => config::config_map(root, findings),
        "/Secret" => config::secret(root, findings),
        "/Service" => service::check(root, findings),
        "/Pod" | "apps/Deployment" | "apps/DaemonSet" | "apps/StatefulSet" | "apps/ReplicaSet"
        | "batch/Job" | "batch/CronJob" => {
            workload::check(root, id.kind(), findings);
        }
        _ => {}
    }
}

fn locate(faults: Vec<Fault>, object: &Manifest, problems: &mut Vec<Problem>) {
    let room = limits::PROBLEMS_IN_A_FILE.saturating_sub(problems.len());
    if faults.is_empty() || room == 0 {
        return;
    }
    let text = file::text_at(&object.origin);
    for fault in faults.into_iter().take(room) {
        let fault = fault.after_drop_ins(&object.provenance);
        problems.push(fault.into_problem(Some(&object.id), &object.origin, text.as_deref()));
    }
}
