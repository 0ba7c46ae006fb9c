//! Whether an object is ready, by its own status.

use serde_json::Value;

use super::condition::{condition, explain, true_condition};
use super::pod::pod_trouble;
use crate::chart::CHART_KIND;
use crate::object::{Selector, is_built_in};
use crate::report::{Trouble, TroubleReason};

const JUDGED: [&str; 9] = [
    "/PersistentVolumeClaim",
    "/Pod",
    "/ReplicationController",
    "apiregistration.k8s.io/APIService",
    "apps/DaemonSet",
    "apps/Deployment",
    "apps/ReplicaSet",
    "apps/StatefulSet",
    "batch/Job",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Readiness {
    #[default]
    Ready,
    Unready(Box<Unready>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Unready {
    /// How far the object has come, such as `1 of 2 pods available`.
    pub(crate) reason: String,
    /// What keeps it from getting further, if that is known.
    pub(crate) trouble: Option<Trouble>,
    /// Selects the pods that can tell more.
    pub(crate) pods: Option<Selector>,
    /// Its controller has yet to act on it, so its pods are not worth a watch.
    pub(crate) is_unobserved: bool,
}

impl Readiness {
    pub(crate) fn unready(reason: impl Into<String>) -> Self {
        Self::Unready(Box::new(Unready {
            reason: reason.into(),
            ..Unready::default()
        }))
    }

    pub(crate) fn troubled(reason: &str, trouble_reason: TroubleReason, message: String) -> Self {
        let trouble = Trouble {
            reason: trouble_reason,
            message,
            pod: None,
        };
        Self::Unready(Box::new(Unready {
            reason: reason.into(),
            trouble: Some(trouble),
            ..Unready::default()
        }))
    }
}

impl Unready {
    pub(crate) fn message(&self) -> String {
        match &self.trouble {
            Some(trouble) if trouble.message.is_empty() => self.reason.clone(),
            Some(trouble) => format!("{}: {}", self.reason, trouble.message),
            None => self.reason.clone(),
        }
    }
}

/// Whether objects of this kind can be unready, so that more than their metadata must be read.
/// A CRD is judged by whether discovery serves it, which spares reading its large body.
pub(crate) fn is_judged(group_kind: &str) -> bool {
    let group = group_kind.split('/').next().unwrap_or_default();
    JUDGED.contains(&group_kind) || !is_built_in(group)
}

pub(crate) fn readiness(group_kind: &str, object: &Value) -> Readiness {
    let observed = &object["status"]["observedGeneration"];
    let reports_generation = group_kind.starts_with("apps/") || observed.is_number();
    if reports_generation && is_behind(object, observed) {
        let pods = if JUDGED.contains(&group_kind) {
            Selector::of(&object["spec"]["selector"])
        } else {
            None
        };
        return not_seen(pods);
    }
    match group_kind {
        "apps/Deployment"
        | "apps/DaemonSet"
        | "apps/StatefulSet"
        | "apps/ReplicaSet"
        | "/ReplicationController" => workload(group_kind, object),
        "batch/Job" => job(object),
        "/Pod" => pod(object),
        "/PersistentVolumeClaim" if object["status"]["phase"] == "Bound" => Readiness::Ready,
        "/PersistentVolumeClaim" => Readiness::unready("not bound"),
        "apiregistration.k8s.io/APIService" => by_condition(object, "Available", "not available"),
        _ => custom_resource(group_kind, object),
    }
}

/// The StorageClass of a claim that is not bound, and that no pod has asked for. If that class binds
/// only for a first consumer, nothing is wrong.
pub(crate) fn class_of_unused_claim<'a>(group_kind: &str, object: &'a Value) -> Option<&'a str> {
    let is_unused = group_kind == "/PersistentVolumeClaim"
        && object["status"]["phase"] == "Pending"
        && object["spec"]["volumeName"].is_null()
        && object["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_null();
    if is_unused {
        object["spec"]["storageClassName"].as_str()
    } else {
        None
    }
}

fn workload(group_kind: &str, object: &Value) -> Readiness {
    let Some(reason) = missing_pods(group_kind, object) else {
        return Readiness::Ready;
    };
    let trouble = true_condition(object, "ReplicaFailure").map(|failure| Trouble {
        reason: TroubleReason::ReplicaFailure,
        message: explain("ReplicaFailure", failure),
        pod: None,
    });
    let pods = Selector::of(&object["spec"]["selector"]);
    Readiness::Unready(Box::new(Unready {
        reason,
        trouble,
        pods,
        is_unobserved: false,
    }))
}

fn missing_pods(group_kind: &str, object: &Value) -> Option<String> {
    let spec = &object["spec"];
    let count = |field: &str| object["status"][field].as_u64().unwrap_or(0);
    let replicas = spec["replicas"].as_u64().unwrap_or(1);
    let scheduled = count("desiredNumberScheduled");
    let strategy = &spec["updateStrategy"];
    let to_update = |all: u64| {
        let held = strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
        if strategy["type"] == "OnDelete" {
            0
        } else {
            all.saturating_sub(held)
        }
    };
    let goals: &[(&str, u64, &str)] = match group_kind {
        "apps/Deployment" => &[
            ("updatedReplicas", replicas, "updated"),
            ("availableReplicas", replicas, "available"),
        ],
        "apps/DaemonSet" => &[
            ("updatedNumberScheduled", to_update(scheduled), "updated"),
            ("numberAvailable", scheduled, "available"),
        ],
        "apps/StatefulSet" => &[
            ("updatedReplicas", to_update(replicas), "updated"),
            ("readyReplicas", replicas, "ready"),
        ],
        _ => &[("availableReplicas", replicas, "available")],
    };
    for &(field, wanted, word) in goals {
        if count(field) < wanted {
            return Some(format!("{} of {wanted} pods {word}", count(field)));
        }
    }
    let has_old_pods =
        group_kind == "apps/Deployment" && count("replicas") > count("updatedReplicas");
    has_old_pods.then(|| "old pods are still running".into())
}

fn job(object: &Value) -> Readiness {
    let failed = true_condition(object, "Failed");
    let is_done = true_condition(object, "Complete").is_some() || object["spec"]["suspend"] == true;
    if failed.is_none() && is_done {
        return Readiness::Ready;
    }
    let has_started = object["status"]
        .as_object()
        .is_some_and(|status| !status.is_empty());
    let pods = if has_started {
        Selector::of(&object["spec"]["selector"])
    } else {
        None
    };
    let trouble = failed.map(|failed| Trouble {
        reason: TroubleReason::Failed,
        message: explain("", failed),
        pod: None,
    });
    let reason = if failed.is_some() {
        "failed"
    } else {
        "not complete"
    };
    Readiness::Unready(Box::new(Unready {
        reason: reason.into(),
        trouble,
        pods,
        is_unobserved: false,
    }))
}

fn pod(object: &Value) -> Readiness {
    if object["status"]["phase"] == "Succeeded" || true_condition(object, "Ready").is_some() {
        return Readiness::Ready;
    }
    let trouble = pod_trouble(object);
    Readiness::Unready(Box::new(Unready {
        reason: "not ready".into(),
        trouble,
        ..Unready::default()
    }))
}

fn custom_resource(group_kind: &str, object: &Value) -> Readiness {
    for (name, word, reason) in [
        ("Failed", "failed", TroubleReason::Failed),
        ("Stalled", "stalled", TroubleReason::Stalled),
    ] {
        if let Some(condition) = true_condition(object, name) {
            return Readiness::troubled(word, reason, explain("", condition));
        }
    }
    if let Some(reconciling) = true_condition(object, "Reconciling") {
        return Readiness::unready(explain("reconciling", reconciling));
    }
    if group_kind == CHART_KIND && !is_taken_up(object) {
        let message = "no Helm controller has taken it up".into();
        return Readiness::troubled("not installed", TroubleReason::NoController, message);
    }
    match condition(object, "Ready") {
        None => Readiness::Ready,
        Some(ready)
            if ready["observedGeneration"].is_number()
                && is_behind(object, &ready["observedGeneration"]) =>
        {
            not_seen(None)
        }
        Some(_) => by_condition(object, "Ready", "not ready"),
    }
}

/// k3s's controller names its Job in the status. Older ones set no conditions.
fn is_taken_up(chart: &Value) -> bool {
    let job = chart["status"]["jobName"].as_str().unwrap_or_default();
    !job.is_empty() || true_condition(chart, "JobCreated").is_some()
}

fn by_condition(object: &Value, name: &str, otherwise: &str) -> Readiness {
    match condition(object, name) {
        None => Readiness::unready(otherwise),
        Some(condition) if condition["status"] == "True" => Readiness::Ready,
        Some(condition) => Readiness::unready(explain(otherwise, condition)),
    }
}

fn is_behind(object: &Value, observed_generation: &Value) -> bool {
    observed_generation.as_u64() < object["metadata"]["generation"].as_u64()
}

fn not_seen(pods: Option<Selector>) -> Readiness {
    Readiness::Unready(Box::new(Unready {
        reason: "its controller has not seen the newest change".into(),
        trouble: None,
        pods,
        is_unobserved: true,
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn why(group_kind: &str, status: Value) -> Option<String> {
        let object =
            json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status});
        match readiness(group_kind, &object) {
            Readiness::Ready => None,
            Readiness::Unready(unready) => Some(unready.message()),
        }
    }

    #[test]
    fn a_deployment_is_ready_once_its_newest_pods_are() {
        for (observed, updated, total, expected) in [
            (2, 2, 2, None),
            (
                1,
                2,
                2,
                Some("its controller has not seen the newest change"),
            ),
            (2, 1, 3, Some("1 of 2 pods updated")),
            (2, 2, 3, Some("old pods are still running")),
        ] {
            let status = json!({"observedGeneration": observed, "updatedReplicas": updated, "availableReplicas": 2, "replicas": total});
            assert_eq!(why("apps/Deployment", status).as_deref(), expected);
        }
    }

    #[test]
    fn a_custom_resource_is_judged_by_its_conditions() {
        let ready = json!({"type": "Ready", "status": "True"});
        for (conditions, expected) in [
            (json!([{"type": "Other", "status": "False"}]), None),
            (json!([ready, {"type": "Stalled", "status": "False"}]), None),
            (
                json!([{"type": "Ready", "status": "False", "reason": "Cold"}]),
                Some("not ready: Cold"),
            ),
            (
                json!([ready, {"type": "Failed", "status": "True", "message": "no disk"}]),
                Some("failed: no disk"),
            ),
            (
                json!([ready, {"type": "Stalled", "status": "True"}]),
                Some("stalled"),
            ),
            (
                json!([ready, {"type": "Reconciling", "status": "True"}]),
                Some("reconciling"),
            ),
            (
                json!([{"type": "Ready", "status": "True", "observedGeneration": 1}]),
                Some("its controller has not seen the newest change"),
            ),
        ] {
            assert_eq!(
                why("example.com/Widget", json!({"conditions": conditions})).as_deref(),
                expected
            );
        }
    }

    #[test]
    fn a_helm_chart_needs_a_controller() {
        assert_eq!(
            why(CHART_KIND, json!({})).unwrap(),
            "not installed: no Helm controller has taken it up"
        );
        assert_eq!(
            why(CHART_KIND, json!({"jobName": "helm-install-web"})),
            None
        );
        let failed = json!({"jobName": "helm-install-web", "conditions": [{"type": "Failed", "status": "True"}]});
        assert_eq!(why(CHART_KIND, failed).unwrap(), "failed");
    }
}
