//! Compares the embedded tables of merge keys and scopes with a real server's schema.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::items;
use crate::support::{Cluster, Node};

/// One list of one kind: a drop-in gives it one item, beside or in place of the one that it has.
struct Probe {
    kind: Value,
    /// The fields down to the list, each with its merge key if it is itself a list.
    path: Vec<(String, Option<String>)>,
    key: Option<String>,
    merges: bool,
}

impl Probe {
    fn object(&self, name: &str, item: &str) -> Value {
        let mut object = match &self.key {
            Some(key) => json!([{key: item, "image": "i"}]),
            None => json!([item]),
        };
        for (field, key) in self.path.iter().rev() {
            if let Some(key) = key {
                object[key] = "only".into();
                object["image"] = "i".into();
                object = json!([object]);
            }
            object = json!({field: object});
        }
        let group = self.kind["group"].as_str().unwrap();
        let version = self.kind["version"].as_str().unwrap();
        object["apiVersion"] = format!("{group}/{version}").trim_start_matches('/').into();
        object["kind"] = self.kind["kind"].clone();
        object["metadata"]["name"] = name.into();
        object
    }

    fn length_in(&self, object: &Value) -> usize {
        let mut value = object;
        for (field, key) in &self.path {
            value = &value[field];
            if key.is_some() {
                value = &value[0];
            }
        }
        items(value).len()
    }
}

/// Every list that a partial object can reach: those inside a list that is replaced whole go with it.
fn probes(
    definitions: &Value,
    kind: &Value,
    schema: &Value,
    path: &[(String, Option<String>)],
) -> Vec<Probe> {
    let schema = schema["$ref"].as_str().map_or(schema, |name| {
        &definitions[name.rsplit('/').next().unwrap()]
    });
    let mut found = Vec::new();
    for (field, child) in schema["properties"].as_object().into_iter().flatten() {
        if field == "status" || field == "managedFields" {
            continue;
        }
        let below = |key: Option<String>| [path, &[(field.clone(), key)]].concat();
        if child["type"] != "array" {
            found.extend(probes(definitions, kind, child, &below(None)));
            continue;
        }
        let merges = child["x-kubernetes-patch-strategy"]
            .as_str()
            .is_some_and(|strategy| strategy.contains("merge"));
        let key = child["x-kubernetes-patch-merge-key"]
            .as_str()
            .map(str::to_owned);
        if key.is_some() {
            found.extend(probes(
                definitions,
                kind,
                &child["items"],
                &below(key.clone()),
            ));
        }
        found.push(Probe {
            kind: kind.clone(),
            path: below(None),
            key,
            merges,
        });
    }
    found
}

fn get(cluster: &Cluster, path: &str) -> Value {
    let (status, body) = cluster.request("GET", path, "application/json", &Value::Null);
    assert_eq!(status, 200, "{path}");
    body
}

/// The server's own kinds that can be created and patched, each with whether it is namespaced.
fn kinds(cluster: &Cluster) -> Vec<(Value, bool)> {
    let groups = get(cluster, "/apis");
    let versions = items(&groups["groups"])
        .iter()
        .flat_map(|group| items(&group["versions"]));
    let versions = versions.map(|version| {
        version["groupVersion"]
            .as_str()
            .unwrap()
            .split_once('/')
            .unwrap()
    });
    let mut kinds = Vec::new();
    for (group, version) in versions.chain([("", "v1")]) {
        if group.contains('.') && !group.ends_with(".k8s.io") {
            continue;
        }
        let path = if group.is_empty() {
            "/api/v1".to_owned()
        } else {
            format!("/apis/{group}/{version}")
        };
        let list = get(cluster, &path);
        for resource in items(&list["resources"]) {
            if !resource["name"].as_str().unwrap().contains('/')
                && items(&resource["verbs"]).contains(&json!("patch"))
            {
                kinds.push((
                    json!({"group": group, "version": version, "kind": resource["kind"]}),
                    resource["namespaced"] == true,
                ));
            }
        }
    }
    kinds
}

#[test]
fn lists_merge_and_kinds_are_scoped_as_the_server_says() {
    let cluster = Cluster::lease();
    let definitions = &get(&cluster, "/openapi/v2")["definitions"];
    let kinds = kinds(&cluster);
    let of_kind = |kind: &Value| {
        let mut schemas = definitions.as_object().unwrap().values();
        let schema = schemas
            .find(|schema| schema["x-kubernetes-group-version-kind"] == json!([kind]))
            .unwrap();
        probes(definitions, kind, schema, &[])
    };
    let probes: Vec<_> = kinds.iter().flat_map(|(kind, _)| of_kind(kind)).collect();
    assert!(
        probes.iter().filter(|probe| probe.merges).count() > 300,
        "the schema was not understood"
    );

    let node = Node::offline();
    let objects = |item| {
        probes
            .iter()
            .enumerate()
            .map(|(n, probe)| probe.object(&format!("p{n}"), item))
            .collect::<Vec<_>>()
    };
    node.declare("all.yaml", &objects("old"))
        .declare("all.yaml.d/10.yaml", &objects("new"));
    let rendered = node.run("render -o json").ok().json();
    assert_eq!(items(&rendered["items"]).len(), probes.len());

    let mut faults = BTreeSet::new();
    for (probe, object) in probes.iter().zip(items(&rendered["items"])) {
        if (probe.length_in(object) == 2) != probe.merges {
            faults.insert(format!(
                "{} {:?}: merges by {:?}: {}",
                probe.kind, probe.path, probe.key, probe.merges
            ));
        }
        let namespaced = kinds
            .iter()
            .any(|(kind, namespaced)| *kind == probe.kind && *namespaced);
        if object["metadata"]["namespace"].is_string() != namespaced {
            faults.insert(format!("{}: namespaced: {namespaced}", probe.kind));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
