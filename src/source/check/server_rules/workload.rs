//! Pods, and the kinds that make them from a template.

use serde_json::Value;

use super::node::Node;
use super::{metadata, pod};
use crate::source::fault::Findings;

/// Of all these kinds together, since only slips are refused.
const SPEC_FIELDS: &str = "activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode completions \
    concurrencyPolicy failedJobsHistoryLimit jobTemplate managedBy manualSelector maxFailedIndexes minReadySeconds \
    ordinals parallelism paused persistentVolumeClaimRetentionPolicy podFailurePolicy podManagementPolicy \
    podReplacementPolicy progressDeadlineSeconds replicas revisionHistoryLimit schedule selector serviceName \
    startingDeadlineSeconds strategy successPolicy successfulJobsHistoryLimit suspend template timeZone \
    ttlSecondsAfterFinished updateStrategy volumeClaimTemplates";

pub(super) fn check(root: &Node<'_>, kind: &str, findings: &mut Findings) {
    root.check_fields("apiVersion kind metadata spec", findings);
    let spec = root.get("spec");
    match kind {
        "Pod" => pod::check(&spec, findings),
        "Job" => job(&spec, findings),
        "CronJob" => {
            spec.check_spelling(SPEC_FIELDS, findings);
            check_schedule(&spec.get("schedule"), findings);
            job(&spec.get("jobTemplate").get("spec"), findings);
        }
        _ => long_running(&spec, kind, findings),
    }
}

fn long_running(spec: &Node<'_>, kind: &str, findings: &mut Findings) {
    spec.check_spelling(SPEC_FIELDS, findings);
    spec.get("replicas")
        .check_range(0..=i64::from(i32::MAX), findings);
    let template = spec.get("template");
    let pod_spec = template.get("spec");
    check_template(&template, findings);
    pod_spec
        .get("restartPolicy")
        .check_choice(&["Always"], findings);

    let selector = spec.get("selector");
    let labels = template.get("metadata").get("labels");
    if selector.is_empty() && labels.is_empty() {
        // Server-side apply takes a part of an object that something else has created.
        return findings.warn(selector.fault(&format!(
            "is missing, so this can only update a {kind} that exists"
        )));
    }
    selector.require(findings);
    selector.check_fields("matchLabels matchExpressions", findings);
    for (key, wanted) in selector.get("matchLabels").entries() {
        if !wanted.value.is_null() && labels.value[key] != *wanted.value {
            findings
                .add(wanted.fault("does not match the labels of .spec.template; make them agree"));
        }
    }
    pod_spec.get("containers").require(findings);
    // Some servers do not check these in a StatefulSet, whose claim templates add volumes.
    if kind != "StatefulSet" {
        pod::check_complete(&pod_spec, findings);
    }
}

fn job(spec: &Node<'_>, findings: &mut Findings) {
    spec.check_spelling(SPEC_FIELDS, findings);
    let template = spec.get("template");
    let pod_spec = template.get("spec");
    check_template(&template, findings);
    let policy = pod_spec.get("restartPolicy");
    if pod_spec.get("containers").is_empty() {
        return findings.warn(
            pod_spec
                .get("containers")
                .fault("is missing, so this can only update an object that exists"),
        );
    }
    if policy.is_empty() {
        findings.add(policy.fault("is missing; a Job needs OnFailure or Never"));
    }
    policy.check_choice(&["OnFailure", "Never"], findings);
    pod::check_complete(&pod_spec, findings);
}

fn check_template(template: &Node<'_>, findings: &mut Findings) {
    template.check_fields("metadata spec", findings);
    metadata::labels_and_annotations(&template.get("metadata"), findings);
    pod::check(&template.get("spec"), findings);
}

/// Only counts the fields. A schedule may also be a word such as `@daily`, or start with a time zone.
fn check_schedule(schedule: &Node<'_>, findings: &mut Findings) {
    if let Value::String(text) = schedule.value
        && !text.contains(['@', '='])
        && text.split_whitespace().count() != 5
    {
        findings.add(schedule.fault("must have five fields, such as \"0 3 * * *\""));
    }
}
