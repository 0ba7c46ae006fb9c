//! The annotation `helm.sh/hook`, which ties an object to moments in the life of a Helm release.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::object::{Manifest, ObjectId, Origin, Problem};

const EVENTS_ANNOTATION: &str = "helm.sh/hook";
const WEIGHT_ANNOTATION: &str = "helm.sh/hook-weight";
const POLICIES_ANNOTATION: &str = "helm.sh/hook-delete-policy";

/// How long Helm waits for a hook unless it is told otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// A longer one is as good as none, and its end might not be a date that can be written.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// The order in which Helm installs kinds. Any other kind follows these.
const KIND_ORDER: [&str; 33] = [
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Test,
}

/// Of two names for one event, the first is the current one.
const EVENTS: [(&str, HookEvent); 11] = [
    ("pre-install", HookEvent::PreInstall),
    ("post-install", HookEvent::PostInstall),
    ("pre-upgrade", HookEvent::PreUpgrade),
    ("post-upgrade", HookEvent::PostUpgrade),
    ("pre-rollback", HookEvent::PreRollback),
    ("post-rollback", HookEvent::PostRollback),
    ("pre-delete", HookEvent::PreDelete),
    ("post-delete", HookEvent::PostDelete),
    ("test", HookEvent::Test),
    ("test-success", HookEvent::Test),
    ("test-failure", HookEvent::Test),
];

impl HookEvent {
    pub(crate) fn is_delete(self) -> bool {
        matches!(self, Self::PreDelete | Self::PostDelete)
    }

    pub(crate) fn is_install_or_upgrade(self) -> bool {
        matches!(
            self,
            Self::PreInstall | Self::PostInstall | Self::PreUpgrade | Self::PostUpgrade
        )
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = EVENTS.iter().find(|(_, event)| event == self);
        f.write_str(known.map_or("", |(name, _)| name))
    }
}

/// When a hook's object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeletePolicy {
    BeforeCreation,
    Succeeded,
    Failed,
}

const POLICIES: [(&str, DeletePolicy); 3] = [
    ("before-hook-creation", DeletePolicy::BeforeCreation),
    ("hook-succeeded", DeletePolicy::Succeeded),
    ("hook-failed", DeletePolicy::Failed),
];

/// An object that is created at some events, and is not kept in sync.
#[derive(Clone, Debug)]
pub(crate) struct Hook {
    pub(crate) manifest: Manifest,
    /// There is at least one.
    pub(crate) events: Vec<HookEvent>,
    pub(crate) policies: Vec<DeletePolicy>,
    /// The `generateName` of a hook that gets a new name for each run.
    pub(crate) name_prefix: Option<String>,
    weight: i64,
}

impl Hook {
    /// `None` for an object whose annotations name no known event.
    pub(crate) fn of(manifest: &Manifest) -> Option<Self> {
        // Searching the text saves parsing the many objects that are no hooks.
        if !str::from_utf8(manifest.json())
            .ok()?
            .contains(EVENTS_ANNOTATION)
        {
            return None;
        }
        let object = manifest.value();
        let events = listed(&object, EVENTS_ANNOTATION, &EVENTS);
        if events.is_empty() {
            return None;
        }
        let annotations = &object["metadata"]["annotations"];
        let policies = if annotations[POLICIES_ANNOTATION].is_null() {
            vec![DeletePolicy::BeforeCreation]
        } else {
            listed(&object, POLICIES_ANNOTATION, &POLICIES)
        };
        let weight = annotations[WEIGHT_ANNOTATION].as_str();
        let name_prefix = object["metadata"]["generateName"]
            .as_str()
            .filter(|prefix| name_of_prefix(prefix) == manifest.id.name());
        Some(Self {
            manifest: manifest.clone(),
            events,
            policies,
            name_prefix: name_prefix.map(String::from),
            // Like Helm, this takes a weight that is no integer for 0.
            weight: weight.and_then(|weight| weight.parse().ok()).unwrap_or(0),
        })
    }

    /// Whether `id`, which is an identity on a cluster, is this hook's.
    pub(crate) fn is_called(&self, id: &ObjectId) -> bool {
        self.manifest.id.scoped(!id.namespace().is_empty()) == *id
    }

    pub(crate) fn has_event(&self, is_wanted: impl Fn(HookEvent) -> bool) -> bool {
        self.events.iter().copied().any(is_wanted)
    }

    pub(crate) fn timeout(&self) -> Duration {
        let declared = self.manifest.directive("hook-timeout");
        let timeout = declared.and_then(|text| humantime::parse_duration(text).ok());
        timeout.unwrap_or(DEFAULT_TIMEOUT).min(LONGEST_TIMEOUT)
    }

    /// Helm runs the hooks of an event by weight, then by name, then by kind.
    pub(super) fn order(&self) -> (i64, String, usize, String) {
        let id = &self.manifest.id;
        let name = match self.name_prefix {
            Some(_) => "",
            None => id.name(),
        };
        let rank = KIND_ORDER.iter().position(|kind| *kind == id.kind());
        (
            self.weight,
            name.into(),
            rank.unwrap_or(KIND_ORDER.len()),
            id.kind().into(),
        )
    }
}

/// The known words of an annotation. Like Helm, this ignores letter case and surrounding spaces.
fn listed<T: Copy>(object: &Value, annotation: &str, known: &[(&str, T)]) -> Vec<T> {
    let list = object["metadata"]["annotations"][annotation].as_str();
    let meaning = |word: &str| {
        let mut known = known.iter();
        let (_, meaning) = known.find(|(name, _)| name.eq_ignore_ascii_case(word.trim()))?;
        Some(*meaning)
    };
    list.unwrap_or_default()
        .split(',')
        .filter_map(meaning)
        .collect()
}

pub(crate) fn is_hook(object: &Value) -> bool {
    !listed(object, EVENTS_ANNOTATION, &EVENTS).is_empty()
}

/// Whether the object is only for `helm test`, and so never runs.
pub(crate) fn is_test(object: &Value) -> bool {
    let events = listed(object, EVENTS_ANNOTATION, &EVENTS);
    !events.is_empty() && events.iter().all(|event| *event == HookEvent::Test)
}

/// The warning for a test. Most charts have tests, so only those of a plain file get one.
pub(crate) fn left_out_test(object: &Value, origin: &Origin) -> Option<String> {
    let metadata = &object["metadata"];
    if metadata["annotations"]["manifestd.io/chart"].is_string() {
        return None;
    }
    let message = format!(
        "{} {} is left out, because it is only a Helm hook for test",
        object["kind"].as_str().unwrap_or_default().escape_debug(),
        metadata["name"].as_str().unwrap_or_default().escape_debug(),
    );
    Some(Problem::at(origin, message).to_string())
}

/// Gives a hook that has only a `generateName` a name, by which drop-ins and messages know it.
pub(crate) fn name_hook(object: &mut Value) {
    let metadata = &object["metadata"];
    if metadata["name"].is_null()
        && let Some(prefix) = metadata["generateName"].as_str()
        && is_hook(object)
    {
        object["metadata"]["name"] = name_of_prefix(prefix).into();
    }
}

fn name_of_prefix(prefix: &str) -> &str {
    prefix.trim_end_matches(['-', '.'])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::Provenance;

    fn hook(kind: &str, name: &str, annotations: Value) -> Option<Hook> {
        let metadata = json!({"name": name, "annotations": annotations});
        let object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
        Hook::of(&Manifest::new(object, Origin::default(), Provenance::default()).unwrap())
    }

    #[test]
    fn events_and_policies_are_read_as_helm_reads_them() {
        use {DeletePolicy::*, HookEvent::*};
        let events =
            |list: &str| hook("Job", "a", json!({EVENTS_ANNOTATION: list})).map(|hook| hook.events);
        assert_eq!(
            events(" Post-Delete ,pre-rollback,"),
            Some(vec![PostDelete, PreRollback])
        );
        assert_eq!(events("test-success"), Some(vec![Test]));
        assert_eq!(events("crd-install"), None);
        assert_eq!(events(""), None);

        let policies = |list: Option<&str>| {
            let mut annotations = json!({EVENTS_ANNOTATION: "pre-install"});
            if let Some(list) = list {
                annotations[POLICIES_ANNOTATION] = list.into();
            }
            hook("Job", "a", annotations).unwrap().policies
        };
        assert_eq!(policies(None), [BeforeCreation]);
        assert_eq!(
            policies(Some("Hook-Failed, hook-succeeded")),
            [Failed, Succeeded]
        );
    }

    #[test]
    fn hooks_run_by_weight_then_by_name_then_by_kind() {
        let in_order = [
            ("Job", "z", "-5"),
            ("Job", "a", "heavy"),
            ("ServiceAccount", "b", "0"),
            ("Role", "b", ""),
            ("Certificate", "b", "0"),
            ("Issuer", "b", "0"),
            ("Job", "a", "2"),
            ("Job", "a", "10"),
        ];
        let keys = in_order.map(|(kind, name, weight)| {
            let annotations = json!({EVENTS_ANNOTATION: "pre-install", WEIGHT_ANNOTATION: weight});
            hook(kind, name, annotations).unwrap().order()
        });
        assert!(keys.is_sorted_by(|a, b| a < b), "{keys:?}");
    }
}
