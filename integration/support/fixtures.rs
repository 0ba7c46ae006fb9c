//! Small objects for tests to declare.

use serde_json::{Value, json};

/// A YAML stream. Each document is JSON, which every reader takes the same way.
pub(crate) fn documents(objects: &[Value]) -> String {
    objects
        .iter()
        .map(|object| format!("---\n{object:#}\n"))
        .collect()
}

pub(crate) fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

/// `object` after a JSON merge patch.
pub(crate) fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub(crate) fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {key: value}}}))
}

pub(crate) fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

pub(crate) fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// One replica of one container, which has the Deployment's name and a memory limit of 100Mi.
pub(crate) fn deployment(name: &str, image: &str) -> Value {
    let container =
        json!({"name": name, "image": image, "resources": {"limits": {"memory": "100Mi"}}});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
        },
    })
}

/// One attempt of one container, which has the Job's name.
pub(crate) fn job(name: &str, image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": name, "image": image}]});
    json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
        "spec": {"backoffLimit": 0, "template": {"spec": pod}},
    })
}

/// Defines the namespaced kind `KIND.example.com`, in `v1` and `v2`, with any fields and a status.
pub(crate) fn crd(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &str| json!({"name": name, "served": true, "storage": name == "v1", "schema": schema, "subresources": {"status": {}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.example.com")},
        "spec": {
            "group": "example.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [version("v1"), version("v2")],
        },
    })
}

/// An object of a [`crd`].
pub(crate) fn custom(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Release N of the addon `demo`: `deploy/demo` with the image `demo:N` and a memory limit of 100Mi, 110Mi, …,
/// and `cm/demo` with `release: "N"` and `greeting: hello`.
pub(crate) fn demo(release: u32) -> Vec<Value> {
    let mut workload = deployment("demo", &format!("demo:{release}"));
    workload["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"] =
        format!("{}Mi", 90 + 10 * release).into();
    vec![
        workload,
        config_map(
            "demo",
            json!({"release": release.to_string(), "greeting": "hello"}),
        ),
    ]
}
