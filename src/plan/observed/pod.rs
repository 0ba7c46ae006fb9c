//! The little that is kept of a pod, and of a workload's pod template.

use serde_json::Value;

use crate::health;
use crate::object::{Digest, Hash, Labels, ObjectId, items, labels_of};
use crate::report::Trouble;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Pod {
    pub(crate) labels: Labels,
    /// The workload that it belongs to: a Deployment and not its ReplicaSet.
    pub(crate) workload: Option<ObjectId>,
    /// Empty once the pod has ended or is terminating, since it starts no container any more.
    pub(crate) uses: Vec<Use>,
    /// When it was created, in RFC 3339.
    pub(crate) created: String,
    /// Digest of its containers' images.
    pub(crate) images: Digest,
    pub(crate) is_ready: bool,
    pub(crate) trouble: Option<Trouble>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Workload {
    /// Digest of the pod template. The controller replaces the pods when it changes.
    pub(crate) template: Digest,
    /// See [`Pod::images`].
    pub(crate) images: Digest,
    pub(crate) uses: Vec<Use>,
    /// The annotation `manifestd.io/restart-on-change`.
    pub(crate) restart_on_change: Option<bool>,
}

/// A ConfigMap, Secret or ServiceAccount that a pod names.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Use {
    pub(crate) id: ObjectId,
    pub(crate) is_optional: bool,
    pub(crate) reload: Reload,
}

/// How a change to what a pod uses reaches its containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reload {
    /// Only Kubernetes reads it, as with an account or a pull secret.
    NotNeeded,
    /// The kubelet updates the files, and the program may or may not read them again.
    Files,
    /// Variables and `subPath` mounts keep their values until the container restarts.
    Never,
}

impl Pod {
    pub(crate) fn of(id: &ObjectId, pod: &Value) -> Self {
        let is_terminating = pod["metadata"].get("deletionTimestamp").is_some();
        let has_ended = matches!(
            pod["status"]["phase"].as_str(),
            Some("Succeeded" | "Failed")
        );
        Self {
            labels: labels_of(pod),
            created: pod["metadata"]["creationTimestamp"]
                .as_str()
                .unwrap_or_default()
                .into(),
            images: images(&pod["spec"]),
            workload: workload_of(id.namespace(), &pod["metadata"]),
            uses: if is_terminating || has_ended {
                Vec::new()
            } else {
                uses(id.namespace(), &pod["spec"])
            },
            is_ready: !is_terminating && health::true_condition(pod, "Ready").is_some(),
            trouble: if is_terminating {
                None
            } else {
                health::pod_trouble(pod)
            },
        }
    }

    /// Whether a container of the pod could not start without `id`.
    pub(crate) fn needs(&self, id: &ObjectId) -> bool {
        self.uses
            .iter()
            .any(|used| used.id == *id && !used.is_optional)
    }
}

impl Workload {
    /// `None` for a kind whose pods cannot be restarted by a change to the template.
    pub(crate) fn of(group_kind: &str, object: &Value) -> Option<Self> {
        if !matches!(
            group_kind,
            "apps/Deployment" | "apps/DaemonSet" | "apps/StatefulSet"
        ) {
            return None;
        }
        let metadata = &object["metadata"];
        let template = &object["spec"]["template"];
        let annotation = metadata["annotations"]["manifestd.io/restart-on-change"].as_str();
        Some(Self {
            template: Hash::of_json(template).short(),
            images: images(&template["spec"]),
            uses: uses(
                metadata["namespace"].as_str().unwrap_or_default(),
                &template["spec"],
            ),
            restart_on_change: annotation.and_then(|value| value.parse().ok()),
        })
    }

    pub(crate) fn has_account(&self) -> bool {
        self.uses
            .iter()
            .any(|used| used.id.kind() == "ServiceAccount" && used.id.name() != "default")
    }
}

fn workload_of(namespace: &str, metadata: &Value) -> Option<ObjectId> {
    let owner = items(&metadata["ownerReferences"]).find(|owner| owner["controller"] == true)?;
    let (kind, name) = (owner["kind"].as_str()?, owner["name"].as_str()?);
    let template_hash = metadata["labels"]["pod-template-hash"].as_str();
    let deployment = template_hash.and_then(|hash| name.strip_suffix(hash)?.strip_suffix('-'));
    if let ("ReplicaSet", Some(deployment)) = (kind, deployment) {
        return Some(ObjectId::new("apps", "Deployment", namespace, deployment));
    }
    let group = owner["apiVersion"]
        .as_str()?
        .split_once('/')
        .map_or("", |(group, _)| group);
    Some(ObjectId::new(group, kind, namespace, name))
}

fn images(spec: &Value) -> Digest {
    let containers = items(&spec["initContainers"]).chain(items(&spec["containers"]));
    let images: Vec<&Value> = containers.map(|container| &container["image"]).collect();
    Hash::of_json(&images).short()
}

fn uses(namespace: &str, spec: &Value) -> Vec<Use> {
    let mut found = Vec::new();
    let mut add = |kind: &str, name: &Value, optional: &Value, reload: Reload| {
        let Some(name) = name.as_str() else { return };
        let used = Use {
            id: ObjectId::new("", kind, namespace, name),
            is_optional: *optional == true,
            reload,
        };
        if !found.contains(&used) {
            found.push(used);
        }
    };

    add(
        "ServiceAccount",
        &spec["serviceAccountName"],
        &Value::Null,
        Reload::NotNeeded,
    );
    for secret in items(&spec["imagePullSecrets"]) {
        add("Secret", &secret["name"], &Value::Null, Reload::NotNeeded);
    }
    let containers = || items(&spec["initContainers"]).chain(items(&spec["containers"]));
    for container in containers() {
        let variables = items(&container["env"]).map(|variable| &variable["valueFrom"]);
        for source in variables.chain(items(&container["envFrom"])) {
            for (field, kind) in [
                ("configMapKeyRef", "ConfigMap"),
                ("configMapRef", "ConfigMap"),
                ("secretKeyRef", "Secret"),
                ("secretRef", "Secret"),
            ] {
                add(
                    kind,
                    &source[field]["name"],
                    &source[field]["optional"],
                    Reload::Never,
                );
            }
        }
    }
    for volume in items(&spec["volumes"]) {
        let claim = &volume["persistentVolumeClaim"]["claimName"];
        add(
            "PersistentVolumeClaim",
            claim,
            &Value::Null,
            Reload::NotNeeded,
        );
        let has_sub_path = containers()
            .flat_map(|container| items(&container["volumeMounts"]))
            .filter(|mount| mount["name"] == volume["name"])
            .any(|mount| mount["subPath"].is_string() || mount["subPathExpr"].is_string());
        let reload = if has_sub_path {
            Reload::Never
        } else {
            Reload::Files
        };
        for source in [volume]
            .into_iter()
            .chain(items(&volume["projected"]["sources"]))
        {
            let (config_map, secret) = (&source["configMap"], &source["secret"]);
            add(
                "ConfigMap",
                &config_map["name"],
                &config_map["optional"],
                reload,
            );
            add("Secret", &secret["secretName"], &secret["optional"], reload);
            add("Secret", &secret["name"], &secret["optional"], reload);
        }
        // Volume plugins name the Secret that they mount with.
        for plugin in volume
            .as_object()
            .into_iter()
            .flat_map(|volume| volume.values())
        {
            for name in [
                &plugin["secretRef"]["name"],
                &plugin["nodePublishSecretRef"]["name"],
            ] {
                add("Secret", name, &Value::Null, Reload::NotNeeded);
            }
        }
    }
    found
}
