//! Whether an object is ready, from its own status. [`of`] is the way in. No I/O.

use serde_json::Value;

use crate::object::is_built_in;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Readiness {
    #[default]
    Ready,
    Unready {
        reason: Box<str>,
        /// A label selector for the pods that can tell more.
        pods: Option<Box<str>>,
    },
}

const JUDGED: [&str; 7] = [
    "/PersistentVolumeClaim",
    "/Pod",
    "apiregistration.k8s.io/APIService",
    "apps/DaemonSet",
    "apps/Deployment",
    "apps/StatefulSet",
    "batch/Job",
];

/// Whether objects of this kind can be unready, so that more than their metadata must be read.
/// A CRD is judged by whether discovery serves it, which spares reading its large body.
pub(crate) fn is_judged(group_kind: &str) -> bool {
    let group = group_kind.split('/').next().unwrap_or_default();
    JUDGED.contains(&group_kind) || !is_built_in(group)
}

pub(crate) fn of(group_kind: &str, object: &Value) -> Readiness {
    let Some(reason) = why_unready(group_kind, object) else {
        return Readiness::Ready;
    };
    let labels = object["spec"]["selector"]["matchLabels"]
        .as_object()
        .filter(|_| JUDGED.contains(&group_kind));
    let pods = labels.map(|labels| {
        let terms = labels
            .iter()
            .map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()));
        terms.collect::<Vec<_>>().join(",").into()
    });
    Readiness::Unready {
        reason: reason.into(),
        pods,
    }
}

fn why_unready(group_kind: &str, object: &Value) -> Option<String> {
    let (spec, status) = (&object["spec"], &object["status"]);
    let count = |field: &str| status[field].as_u64().unwrap_or(0);
    let is_behind =
        |observed: &Value| observed.as_u64() < object["metadata"]["generation"].as_u64();
    let observed = &status["observedGeneration"];
    let replicas = spec["replicas"].as_u64().unwrap_or(1);
    let short = |field: &str, wanted: u64, word: &str| {
        (count(field) < wanted).then(|| format!("{} of {wanted} pods {word}", count(field)))
    };
    let rolls = spec["updateStrategy"]["type"] != "OnDelete";

    if (group_kind.starts_with("apps/") || observed.is_number()) && is_behind(observed) {
        return Some("its controller has not seen the newest change".into());
    }
    match group_kind {
        "apps/Deployment" => short("updatedReplicas", replicas, "updated")
            .or_else(|| short("availableReplicas", replicas, "available"))
            .or_else(|| {
                (count("replicas") > count("updatedReplicas"))
                    .then(|| "old pods are still running".into())
            }),
        "apps/DaemonSet" => {
            let wanted = count("desiredNumberScheduled");
            let outdated = short("updatedNumberScheduled", wanted, "updated").filter(|_| rolls);
            outdated.or_else(|| short("numberAvailable", wanted, "available"))
        }
        "apps/StatefulSet" => {
            let held = spec["updateStrategy"]["rollingUpdate"]["partition"]
                .as_u64()
                .unwrap_or(0);
            let outdated = short("updatedReplicas", replicas.saturating_sub(held), "updated")
                .filter(|_| rolls);
            outdated.or_else(|| short("readyReplicas", replicas, "ready"))
        }
        "batch/Job" => match (condition(object, "Failed"), condition(object, "Complete")) {
            (Some(failed), _) if failed["status"] == "True" => Some(explain("failed", failed)),
            (_, Some(complete)) if complete["status"] == "True" => None,
            _ => (spec["suspend"] != true).then(|| "not complete".into()),
        },
        "/Pod" if status["phase"] == "Succeeded" || is_true(object, "Ready") => None,
        "/Pod" => Some(pod_trouble(object).unwrap_or_else(|| "not ready".into())),
        "/PersistentVolumeClaim" => (status["phase"] != "Bound").then(|| "not bound".into()),
        "apiregistration.k8s.io/APIService" => (!is_true(object, "Available")).then(|| {
            explain(
                "not available",
                condition(object, "Available").unwrap_or(&Value::Null),
            )
        }),
        _ => {
            let ready = condition(object, "Ready")?;
            match &ready["observedGeneration"] {
                observed if observed.is_number() && is_behind(observed) => {
                    Some("its controller has not seen the newest change".into())
                }
                _ => (ready["status"] != "True").then(|| explain("not ready", ready)),
            }
        }
    }
}

/// The StorageClass of a claim that is not bound, and that no pod has asked for. If that class binds
/// only for a first consumer, nothing is wrong.
pub(crate) fn class_of_unused_claim<'a>(group_kind: &str, object: &'a Value) -> Option<&'a str> {
    let is_unused = group_kind == "/PersistentVolumeClaim"
        && object["status"]["phase"] == "Pending"
        && object["spec"]["volumeName"].is_null()
        && object["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_null();
    object["spec"]["storageClassName"]
        .as_str()
        .filter(|_| is_unused)
}

/// Why a pod does not run: an image pull, a crash loop, or no node to run on.
pub(crate) fn pod_trouble(pod: &Value) -> Option<String> {
    if let Some(scheduled) = condition(pod, "PodScheduled").filter(|it| it["status"] == "False") {
        return Some(explain("not scheduled", scheduled));
    }
    let statuses =
        ["initContainerStatuses", "containerStatuses"].map(|field| pod["status"][field].as_array());
    statuses
        .into_iter()
        .flatten()
        .flatten()
        .find_map(|container| {
            let waiting = &container["state"]["waiting"];
            let is_starting = matches!(
                waiting["reason"].as_str()?,
                "ContainerCreating" | "PodInitializing"
            );
            let name = container["name"].as_str().unwrap_or_default();
            (!is_starting).then(|| explain(&format!("container {name} is waiting"), waiting))
        })
}

fn condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object["status"]["conditions"]
        .as_array()?
        .iter()
        .find(|condition| condition["type"] == name)
}

fn is_true(object: &Value, name: &str) -> bool {
    condition(object, name).is_some_and(|condition| condition["status"] == "True")
}

fn explain(what: &str, condition: &Value) -> String {
    let details = ["reason", "message"]
        .into_iter()
        .filter_map(|field| condition[field].as_str());
    [what]
        .into_iter()
        .chain(details.filter(|text| !text.is_empty()))
        .collect::<Vec<_>>()
        .join(": ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deployment_is_ready_once_its_newest_pods_are() {
        let deployment = |status| json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status});
        let reason = |observed, updated, total| {
            let status = json!({"observedGeneration": observed, "updatedReplicas": updated, "availableReplicas": 2, "replicas": total});
            why_unready("apps/Deployment", &deployment(status))
        };
        assert_eq!(reason(2, 2, 2), None);
        assert_eq!(
            reason(1, 2, 2).unwrap(),
            "its controller has not seen the newest change"
        );
        assert_eq!(reason(2, 1, 3).unwrap(), "1 of 2 pods updated");
        assert_eq!(reason(2, 2, 3).unwrap(), "old pods are still running");
    }

    #[test]
    fn any_ready_condition_counts_unless_it_is_stale() {
        let object = |condition| json!({"metadata": {"generation": 2}, "status": {"conditions": [condition]}});
        let reason = |condition| why_unready("example.com/Widget", &object(condition));
        assert_eq!(reason(json!({"type": "Other", "status": "False"})), None);
        assert_eq!(
            reason(json!({"type": "Ready", "status": "False", "reason": "Cold"})).unwrap(),
            "not ready: Cold"
        );
        assert!(
            reason(json!({"type": "Ready", "status": "True", "observedGeneration": 1})).is_some()
        );
    }

    #[test]
    fn a_pod_says_what_it_waits_for() {
        let waiting = json!({"name": "web", "state": {"waiting": {"reason": "ImagePullBackOff"}}});
        let pod = json!({"status": {"containerStatuses": [waiting]}});
        assert_eq!(
            pod_trouble(&pod).unwrap(),
            "container web is waiting: ImagePullBackOff"
        );
    }
}
