//! The parts of OpenAPI documents and of CustomResourceDefinitions that describe an object's structure.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use serde_json::{Value, json};

/// One OpenAPI v3 document, without its prose and its paths.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct OpenApi {
    components: Components,
}

impl OpenApi {
    pub(super) fn named(&self, name: &str) -> Option<&Node> {
        self.components.schemas.get(name).map(Arc::as_ref)
    }

    pub(super) fn of_kind(&self, kind: &str) -> Option<&Arc<Node>> {
        let mut nodes = self.components.schemas.values();
        nodes.find(|node| node.kinds.iter().any(|listed| listed.kind == kind))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Components {
    schemas: BTreeMap<String, Arc<Node>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Node {
    pub(super) r#type: Option<Box<str>>,
    pub(super) properties: BTreeMap<Box<str>, Box<Node>>,
    pub(super) additional_properties: Option<Additional>,
    pub(super) items: Option<Box<Node>>,
    #[serde(rename = "$ref")]
    pub(super) reference: Option<Box<str>>,
    pub(super) all_of: Box<[Node]>,
    pub(super) one_of: Box<[Node]>,
    pub(super) not: Option<Box<Node>>,
    pub(super) required: Box<[Box<str>]>,
    pub(super) max_properties: Option<u64>,
    pub(super) default: Option<Box<Value>>,
    pub(super) nullable: bool,
    #[serde(rename = "x-kubernetes-list-type")]
    pub(super) list_type: Option<Box<str>>,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    pub(super) list_keys: Box<[String]>,
    #[serde(rename = "x-kubernetes-map-type")]
    pub(super) map_type: Option<Box<str>>,
    /// Older servers describe some lists by the patch strategy and the patch key alone.
    #[serde(rename = "x-kubernetes-patch-strategy")]
    pub(super) patch_strategy: Option<Box<str>>,
    #[serde(rename = "x-kubernetes-patch-merge-key")]
    pub(super) patch_key: Option<String>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    pub(super) preserves_unknown: bool,
    #[serde(rename = "x-kubernetes-validations")]
    pub(super) validations: Box<[Validation]>,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Box<[Kind]>,
}

impl Node {
    pub(super) fn requires(&self, field: &str) -> bool {
        self.required.iter().any(|name| &**name == field)
    }
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub(super) enum Additional {
    Typed(Box<Node>),
    Any(serde::de::IgnoredAny),
}

#[derive(Debug, Deserialize)]
pub(super) struct Validation {
    /// A CEL expression.
    pub(super) rule: Box<str>,
}

#[derive(Debug, Deserialize)]
struct Kind {
    kind: String,
}

/// A CustomResourceDefinition.
#[derive(Deserialize)]
pub(super) struct Definition {
    pub(super) spec: DefinitionSpec,
}

#[derive(Deserialize)]
pub(super) struct DefinitionSpec {
    pub(super) versions: Vec<Version>,
    #[serde(default)]
    pub(super) conversion: Conversion,
}

#[derive(Deserialize)]
pub(super) struct Version {
    pub(super) name: String,
    #[serde(default)]
    pub(super) schema: BTreeMap<String, Arc<Node>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(tag = "strategy")]
pub(super) enum Conversion {
    /// The versions differ only in their name: a field has the same path in all of them.
    #[default]
    None,
    Webhook,
}

/// The structure of `metadata`, which a CRD's schema leaves out.
pub(super) static METADATA: LazyLock<Node> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let texts = json!({"type": "object", "additionalProperties": text});
    let finalizers = json!({"type": "array", "items": text, "x-kubernetes-list-type": "set"});
    let owner_references = json!({
        "type": "array",
        "items": {"type": "object", "x-kubernetes-map-type": "atomic"},
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["uid"],
    });
    let properties = json!({
        "name": text,
        "namespace": text,
        "generateName": text,
        "labels": texts,
        "annotations": texts,
        "finalizers": finalizers,
        "ownerReferences": owner_references,
    });
    serde_json::from_value(json!({"type": "object", "properties": properties})).unwrap_or_default()
});
