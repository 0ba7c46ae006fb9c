//! A desired object, cleaned, hashed and held as compact bytes.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::annotations::{BOOKKEEPING, allows_pruning};
use super::hash::{Digest, Hash};
use super::id::ObjectId;
use super::kinds::is_built_in;
use super::{env, nulls};

/// Metadata that the server writes, as found in the output of `kubectl get -o yaml`.
const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

#[derive(Clone, Debug)]
pub(crate) struct Manifest {
    /// The identity as the file spells it: see [`ObjectId::scoped`].
    pub(crate) id: ObjectId,
    pub(crate) api_version: Arc<str>,
    /// The hash of the cleaned object without its namespace, which is identity and not content.
    pub(crate) hash: Hash,
    /// The hash that version 0.1 gave the same input, where that differs: it dropped every null.
    pub(crate) former_hash: Option<Hash>,
    pub(crate) origin: Origin,
    pub(crate) provenance: Provenance,
    /// The annotations under `manifestd.io/`, without that prefix.
    directives: Box<[(String, String)]>,
    json: Arc<[u8]>,
}

/// Where an object is written, for messages.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    /// The file's name as people know it: `apps/db.yaml`.
    pub(crate) file: Arc<str>,
    /// The file on disk, where `line` refers to one.
    pub(crate) path: Option<Arc<Path>>,
    /// The object's first line, from 1; 0 if it has none.
    pub(crate) line: u32,
}

/// A digest of each input of one object, so that a plan can name the one that changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Provenance {
    /// The object as its file or template gives it, before `vars` and drop-ins.
    pub(crate) source: Digest,
    /// The drop-ins that matched it.
    pub(crate) drop_ins: Digest,
    /// The `vars` that it uses.
    pub(crate) vars: Digest,
}

impl Manifest {
    /// `None` if `object` lacks `apiVersion`, `kind` or a name.
    pub(crate) fn new(mut object: Value, origin: Origin, provenance: Provenance) -> Option<Self> {
        let id = ObjectId::of(&object)?;
        if is_built_in(id.group()) {
            env::fold_repeated_names(&mut object);
        }
        let former_hash = nulls::has_any(&object).then(|| hash_without_nulls(object.clone(), &id));
        clean(&mut object, id.is_secret());
        let json = serde_json::to_vec(&object).ok()?;
        let hash = Hash::of(&json);
        Some(Self {
            id,
            api_version: object["apiVersion"].as_str()?.into(),
            hash,
            former_hash: former_hash.filter(|former| *former != hash),
            origin,
            provenance,
            directives: directives(&object["metadata"]["annotations"]),
            json: json.into(),
        })
    }

    /// The object, with the namespace that its file gave it.
    pub(crate) fn value(&self) -> Value {
        let mut object: Value = serde_json::from_slice(&self.json).unwrap_or_default();
        if !self.id.namespace().is_empty()
            && let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut)
        {
            metadata.insert("namespace".into(), self.id.namespace().into());
        }
        object
    }

    /// The bytes that `hash` is the hash of.
    pub(crate) fn json(&self) -> &Arc<[u8]> {
        &self.json
    }

    /// Whether this is the Namespace that a chart's `createNamespace` asks for.
    pub(crate) fn is_implied(&self) -> bool {
        self.id.group_kind() == "/Namespace"
            && self.directive("chart").is_some()
            && self.directive("mode") == Some("create-only")
    }

    /// The value of the annotation `manifestd.io/NAME`.
    pub(crate) fn directive(&self, name: &str) -> Option<&str> {
        self.directives
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }
}

/// The annotations under `manifestd.io/`, and what other tools' annotations mean in those terms.
fn directives(annotations: &Value) -> Box<[(String, String)]> {
    let mut directives = BTreeMap::new();
    for (key, value) in annotations.as_object().into_iter().flatten() {
        if let Some(name) = key.strip_prefix("manifestd.io/") {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            directives.insert(name.to_owned(), text);
        }
    }
    if let Some(allowed) = allows_pruning(annotations) {
        directives.insert("prune".into(), allowed.to_string());
    }
    directives.into_iter().collect()
}

fn hash_without_nulls(mut object: Value, id: &ObjectId) -> Hash {
    if id.is_secret()
        && let Some(secret) = object.as_object_mut()
    {
        fold_string_data(secret);
    }
    nulls::drop_all(&mut object);
    clean(&mut object, false);
    Hash::of_json(&object)
}

/// The resource versions of one kind are integers that only grow.
pub(crate) fn resource_version(object: &Value) -> u64 {
    let version = object["metadata"]["resourceVersion"].as_str();
    version
        .and_then(|version| version.parse().ok())
        .unwrap_or(0)
}

/// Leaves only what a person could have declared.
pub(crate) fn clean(object: &mut Value, secret: bool) {
    let id = ObjectId::of(object);
    let Some(top) = object.as_object_mut() else {
        return;
    };
    top.remove("status");
    if secret {
        fold_string_data(top);
    }
    if let Some(id) = &id {
        nulls::settle(top, id);
    }
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
        return;
    };
    metadata.retain(|key, _| key != "namespace" && !SERVER_METADATA.contains(&key.as_str()));
    for section in ["labels", "annotations"] {
        let Some(entries) = metadata.get_mut(section).and_then(Value::as_object_mut) else {
            continue;
        };
        entries.retain(|key, _| !BOOKKEEPING.contains(&key.as_str()));
        if entries.is_empty() {
            metadata.remove(section);
        }
    }
}

/// The server moves `stringData` into `data` without moving its owner, so a removed key would
/// never go and an edited one would be reverted. Values that are not text stay, to be refused.
pub(crate) fn fold_string_data(secret: &mut Map<String, Value>) {
    let Some(plain) = secret.get("stringData").and_then(Value::as_object) else {
        return;
    };
    let encoded: Option<Map<String, Value>> = plain
        .iter()
        .map(|(key, value)| {
            let text = if value.is_null() { "" } else { value.as_str()? };
            Some((key.clone(), BASE64_STANDARD.encode(text).into()))
        })
        .collect();
    let Some(encoded) = encoded else { return };
    match secret.get_mut("data") {
        Some(Value::Object(data)) => data.extend(encoded),
        None | Some(Value::Null) => {
            secret.insert("data".into(), encoded.into());
        }
        Some(_) => return,
    }
    secret.remove("stringData");
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hash(object: Value) -> Hash {
        Manifest::new(object, Origin::default(), Provenance::default())
            .unwrap()
            .hash
    }

    #[test]
    fn spelling_does_not_change_the_hash() {
        let written = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"k": "v"}});
        let exported = json!({"apiVersion": "v1", "kind": "Secret", "data": {"k": "dg=="}, "status": {}, "type": null,
            "metadata": {"name": "a", "namespace": "default", "uid": "1", "labels": {"manifestd.io/managed": "true"}}});
        assert_eq!(hash(written), hash(exported));
    }

    #[test]
    fn a_null_changes_the_hash_only_where_it_may_be_data() {
        for (api_version, kind, body, is_data) in [
            ("v1", "ConfigMap", json!({"data": {"a": null}}), true),
            ("v1", "ConfigMap", json!({"data": null}), false),
            (
                "v1",
                "Pod",
                json!({"spec": {"nodeSelector": {"a": null}}}),
                true,
            ),
            ("v1", "Pod", json!({"spec": {"nodeSelector": null}}), false),
            (
                "example.com/v1",
                "Widget",
                json!({"spec": {"a": null}}),
                true,
            ),
            (
                "example.com/v1",
                "Widget",
                json!({"status": {"a": null}}),
                false,
            ),
        ] {
            let mut object = body;
            object["apiVersion"] = api_version.into();
            object["kind"] = kind.into();
            object["metadata"] = json!({"name": "a", "creationTimestamp": null});
            let manifest =
                Manifest::new(object.clone(), Origin::default(), Provenance::default()).unwrap();
            nulls::drop_all(&mut object);
            assert_eq!(manifest.former_hash.is_some(), is_data, "{object}");
            assert_eq!(manifest.former_hash.unwrap_or(manifest.hash), hash(object));
        }
    }

    #[test]
    fn the_hash_is_of_sorted_compact_json() {
        let object = json!({"metadata": {"name": "a"}, "kind": "ConfigMap", "apiVersion": "v1"});
        assert_eq!(
            hash(object),
            Hash::of(br#"{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}"#)
        );
    }
}
