//! Reading and writing a cluster's objects without kubectl.
//!
//! An object is named `KIND/NAME` or `KIND/NAMESPACE/NAME`, with any word for the kind that kubectl takes:
//! `deploy/web`, `cm/kube-system/coredns`, `StorageClass/local-path`.

use serde_json::{Value, json};

use super::Cluster;

/// One kind in one API version.
#[derive(Clone)]
pub(super) struct Resource {
    api_version: String,
    plural: String,
    names: Vec<String>,
    namespaced: bool,
}

impl Resource {
    /// The path of the collection in one namespace, or with `None` in all of them.
    fn path(&self, namespace: Option<&str>) -> String {
        let root = if self.api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        let scope = match namespace {
            Some(namespace) if self.namespaced => format!("/namespaces/{namespace}"),
            _ => String::new(),
        };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Cluster {
    #[track_caller]
    pub(crate) fn get(&self, object: &str) -> Value {
        let Some(found) = self.try_get(object) else {
            panic!("{object} does not exist")
        };
        found
    }

    #[track_caller]
    pub(crate) fn try_get(&self, object: &str) -> Option<Value> {
        let (status, body) = self.plane().api.get(&self.path_of(object)?);
        assert!(
            matches!(status, 200 | 404),
            "reading {object}: {status} {body}"
        );
        (status == 200).then_some(body)
    }

    /// An object that is terminating still exists.
    #[track_caller]
    pub(crate) fn exists(&self, object: &str) -> bool {
        self.try_get(object).is_some()
    }

    /// The value at a JSON pointer; null if it, or the object, is absent.
    #[track_caller]
    pub(crate) fn field(&self, object: &str, pointer: &str) -> Value {
        self.try_get(object)
            .and_then(|found| found.pointer(pointer).cloned())
            .unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn uid(&self, object: &str) -> String {
        self.get(object)["metadata"]["uid"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// A workload's container of that name; null if there is none.
    #[track_caller]
    pub(crate) fn container(&self, workload: &str, name: &str) -> Value {
        let containers = &self.get(workload)["spec"]["template"]["spec"]["containers"];
        items(containers)
            .iter()
            .find(|container| container["name"] == name)
            .cloned()
            .unwrap_or_default()
    }

    /// All of a kind, in every namespace.
    #[track_caller]
    pub(crate) fn list(&self, kind: &str) -> Vec<Value> {
        let Some(resource) = self.resource(kind, None) else {
            return Vec::new();
        };
        items(
            &self.must(
                "GET",
                &resource.path(None),
                "application/json",
                &Value::Null,
            )["items"],
        )
        .to_vec()
    }

    /// The pods that have a container with this image, in every namespace.
    pub(crate) fn pods(&self, image: &str) -> Vec<Value> {
        let mut pods = self.list("pods");
        pods.retain(|pod| {
            items(&pod["spec"]["containers"])
                .iter()
                .any(|container| container["image"] == image)
        });
        pods
    }

    /// The `Addon` record of an addon.
    pub(crate) fn record(&self, addon: &str) -> Option<Value> {
        self.list("addons")
            .into_iter()
            .find(|record| record["spec"]["addon"] == addon)
    }

    /// The messages of the Events with this reason.
    pub(crate) fn events(&self, reason: &str) -> Vec<String> {
        let events = self
            .list("events")
            .into_iter()
            .filter(|event| event["reason"] == reason);
        events
            .map(|event| event["message"].as_str().unwrap_or_default().to_owned())
            .collect()
    }

    /// Creates the object as `kubectl create` does.
    #[track_caller]
    pub(crate) fn create(&self, object: &Value) -> Value {
        let path = format!("{}?fieldManager=kubectl-create", self.collection_of(object));
        self.must("POST", &path, "application/json", object)
    }

    /// Applies the object as `kubectl apply --server-side --force-conflicts --field-manager MANAGER` does.
    #[track_caller]
    pub(crate) fn apply_as(&self, manager: &str, object: &Value) -> Value {
        let name = object["metadata"]["name"].as_str().unwrap();
        let path = format!(
            "{}/{name}?fieldManager={manager}&force=true",
            self.collection_of(object)
        );
        self.must("PATCH", &path, "application/apply-patch+yaml", object)
    }

    /// Patches the object as `kubectl patch` does: `--type json` for an array, else `--type merge`.
    #[track_caller]
    pub(crate) fn patch(&self, object: &str, patch: Value) -> Value {
        self.patch_as("kubectl-patch", object, patch)
    }

    #[track_caller]
    pub(crate) fn patch_as(&self, manager: &str, object: &str, patch: Value) -> Value {
        let format = if patch.is_array() {
            "application/json-patch+json"
        } else {
            "application/merge-patch+json"
        };
        self.must(
            "PATCH",
            &format!("{}?fieldManager={manager}", self.path_of(object).unwrap()),
            format,
            &patch,
        )
    }

    #[track_caller]
    pub(crate) fn delete(&self, object: &str) {
        let options = json!({"propagationPolicy": "Background"});
        self.must(
            "DELETE",
            &self.path_of(object).unwrap(),
            "application/json",
            &options,
        );
    }

    /// Merges `status` into the object's, as its controller would.
    #[track_caller]
    pub(crate) fn set_status(&self, object: &str, status: Value) {
        let path = format!(
            "{}/status?fieldManager=kube-controller-manager",
            self.path_of(object).unwrap()
        );
        self.must(
            "PATCH",
            &path,
            "application/merge-patch+json",
            &json!({"status": status}),
        );
    }

    /// Reports a Deployment, DaemonSet or StatefulSet as rolled out and ready, until its spec next changes.
    #[track_caller]
    pub(crate) fn set_ready(&self, workload: &str) {
        let live = self.get(workload);
        let n = live["spec"]["replicas"].as_u64().unwrap_or(1);
        let mut status = match live["kind"].as_str().unwrap() {
            "Deployment" => json!({
                "replicas": n, "updatedReplicas": n, "readyReplicas": n, "availableReplicas": n,
                "conditions": [
                    {"type": "Available", "status": "True", "reason": "MinimumReplicasAvailable"},
                    {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
                ],
            }),
            "StatefulSet" => json!({
                "replicas": n, "currentReplicas": n, "updatedReplicas": n, "readyReplicas": n, "availableReplicas": n,
                "currentRevision": "r", "updateRevision": "r",
            }),
            "DaemonSet" => json!({
                "desiredNumberScheduled": n, "currentNumberScheduled": n, "updatedNumberScheduled": n,
                "numberReady": n, "numberAvailable": n,
            }),
            kind => panic!("a {kind} is no workload"),
        };
        status["observedGeneration"] = live["metadata"]["generation"].clone();
        self.set_status(workload, status);
    }

    /// [`Self::set_ready`] for every workload in the cluster.
    pub(crate) fn set_all_ready(&self) {
        for kind in ["deploy", "ds", "sts"] {
            for workload in self.list(kind) {
                let text = |key: &str| workload["metadata"][key].as_str().unwrap();
                self.set_ready(&format!("{kind}/{}/{}", text("namespace"), text("name")));
            }
        }
    }

    /// Any request as the administrator; a null body is none. The status is 0 if there was no answer.
    pub(crate) fn request(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> (u16, Value) {
        self.plane()
            .api
            .send(method, path, ("content-type", content_type), body)
    }

    #[track_caller]
    fn must(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Value {
        let (status, reply) = self.request(method, path, content_type, body);
        assert!(
            (200..300).contains(&status),
            "{method} {path}: {status} {reply}"
        );
        reply
    }

    /// `None` if the server has no such kind.
    fn path_of(&self, object: &str) -> Option<String> {
        let (kind, rest) = object
            .split_once('/')
            .expect("an object is KIND/NAME or KIND/NAMESPACE/NAME");
        let (namespace, name) = rest.split_once('/').unwrap_or(("default", rest));
        Some(format!(
            "{}/{name}",
            self.resource(kind, None)?.path(Some(namespace))
        ))
    }

    #[track_caller]
    fn collection_of(&self, object: &Value) -> String {
        let kind = object["kind"].as_str().unwrap();
        let version = object["apiVersion"].as_str();
        let namespace = object["metadata"]["namespace"].as_str();
        // Discovery may list a new CRD's kind a moment before the server answers for it.
        super::eventually_some(&format!("{kind} is served"), || {
            let resource = self.resource(kind, version)?;
            let path = resource.path(Some(namespace.unwrap_or("default")));
            let (status, _) = self.plane().api.get(&format!("{path}?limit=1"));
            (status != 404).then_some(path)
        })
    }

    fn resource(&self, kind: &str, api_version: Option<&str>) -> Option<Resource> {
        let kind = kind.to_lowercase();
        let fits = |resource: &&Resource| {
            resource.names.contains(&kind)
                && api_version.is_none_or(|wanted| wanted == resource.api_version)
        };
        let known = self.resources().lock().unwrap().iter().find(fits).cloned();
        known.or_else(|| {
            let all = self.discover();
            let found = all.iter().find(fits).cloned();
            *self.resources().lock().unwrap() = all;
            found
        })
    }

    /// Preferred versions come first.
    fn discover(&self) -> Vec<Resource> {
        let accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                      application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";
        let text = |value: &Value| value.as_str().unwrap_or_default().to_lowercase();
        let mut all = Vec::new();
        for root in ["/api", "/apis"] {
            let (status, groups) =
                self.plane()
                    .api
                    .send("GET", root, ("accept", accept), &Value::Null);
            assert_eq!(status, 200, "discovery: {groups}");
            for group in items(&groups["items"]) {
                let group_name = text(&group["metadata"]["name"]);
                for version in items(&group["versions"]) {
                    let api_version = format!("{group_name}/{}", text(&version["version"]));
                    for resource in items(&version["resources"]) {
                        let plural = text(&resource["resource"]);
                        let mut names = vec![
                            text(&resource["responseKind"]["kind"]),
                            format!("{plural}.{group_name}"),
                            plural.clone(),
                        ];
                        names.extend(items(&resource["shortNames"]).iter().map(text));
                        all.push(Resource {
                            api_version: api_version.trim_start_matches('/').to_owned(),
                            plural,
                            names,
                            namespaced: resource["scope"] == "Namespaced",
                        });
                    }
                }
            }
        }
        all
    }
}
