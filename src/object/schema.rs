//! What OpenAPI says of an object's structure: which lists have keys, and what is atomic.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Step, defaults, quantity};

/// One OpenAPI v3 document, without its prose and its paths.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct OpenApi {
    components: Components,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Components {
    schemas: BTreeMap<String, Arc<Node>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Node {
    r#type: Option<Box<str>>,
    properties: BTreeMap<Box<str>, Box<Node>>,
    additional_properties: Option<Additional>,
    items: Option<Box<Node>>,
    #[serde(rename = "$ref")]
    reference: Option<Box<str>>,
    all_of: Box<[Node]>,
    default: Option<Box<Value>>,
    #[serde(rename = "x-kubernetes-list-type")]
    list_type: Option<Box<str>>,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    list_keys: Box<[String]>,
    #[serde(rename = "x-kubernetes-map-type")]
    map_type: Option<Box<str>>,
    /// Older servers describe some lists by these two alone.
    #[serde(rename = "x-kubernetes-patch-strategy")]
    patch_strategy: Option<Box<str>>,
    #[serde(rename = "x-kubernetes-patch-merge-key")]
    patch_key: Option<String>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    preserves_unknown: bool,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Box<[Kind]>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Additional {
    Typed(Box<Node>),
    Any(serde::de::IgnoredAny),
}

#[derive(Debug, Deserialize)]
struct Kind {
    kind: String,
}

/// What matters of `metadata`, which a CRD's schema leaves out.
static METADATA: LazyLock<Node> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let texts = json!({"type": "object", "additionalProperties": text});
    serde_json::from_value(json!({"type": "object", "properties": {
        "name": text, "namespace": text, "generateName": text, "labels": texts, "annotations": texts,
        "finalizers": {"type": "array", "items": text, "x-kubernetes-list-type": "set"},
        "ownerReferences": {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["uid"],
            "items": {"type": "object", "x-kubernetes-map-type": "atomic"}},
    }}))
    .unwrap_or_default()
});

/// The schema of one kind. The default knows nothing: maps merge by key, and lists are atomic.
#[derive(Clone, Debug, Default)]
pub(crate) struct Schema {
    document: Arc<OpenApi>,
    root: Option<Arc<Node>>,
    custom: bool,
}

impl Schema {
    pub(crate) fn of_kind(document: &Arc<OpenApi>, kind: &str) -> Self {
        let root = document
            .components
            .schemas
            .values()
            .find(|node| node.kinds.iter().any(|it| it.kind == kind));
        Self {
            document: Arc::clone(document),
            root: root.cloned(),
            custom: false,
        }
    }

    /// From the JSON of a CustomResourceDefinition.
    pub(crate) fn of_definition(
        definition: &[u8],
        version: &str,
    ) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct Definition {
            spec: Spec,
        }
        #[derive(Deserialize)]
        struct Spec {
            versions: Vec<Version>,
        }
        #[derive(Deserialize)]
        struct Version {
            name: String,
            #[serde(default)]
            schema: BTreeMap<String, Arc<Node>>,
        }
        let versions = serde_json::from_slice::<Definition>(definition)?
            .spec
            .versions;
        let root = versions
            .into_iter()
            .find(|it| it.name == version)
            .and_then(|it| it.schema.into_values().next());
        Ok(Self {
            document: Arc::default(),
            root,
            custom: true,
        })
    }

    pub(crate) fn root(&self) -> Shape<'_> {
        Shape {
            schema: self,
            written: self.root.as_deref(),
            node: self.root.as_deref(),
            is_root: true,
            is_entry: false,
        }
    }
}

/// The schema at one place in an object.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    schema: &'a Schema,
    /// The property itself, which may carry extensions of its own.
    written: Option<&'a Node>,
    /// The same with its reference followed.
    node: Option<&'a Node>,
    is_root: bool,
    /// In a map of any names, such as `data`, where a name means nothing to the server.
    is_entry: bool,
}

impl<'a> Shape<'a> {
    pub(crate) fn field(self, name: &str) -> Self {
        if self.is_root && name == "metadata" && (self.schema.custom || self.node.is_none()) {
            return self.at(Some(&METADATA));
        }
        let property = self.node.and_then(|node| {
            match (node.properties.get(name), &node.additional_properties) {
                (Some(property), _) | (None, Some(Additional::Typed(property))) => {
                    Some(&**property)
                }
                _ => None,
            }
        });
        Self {
            is_entry: self.is_collection(),
            ..self.at(property)
        }
    }

    pub(crate) fn item(self) -> Self {
        self.at(self.node.and_then(|node| node.items.as_deref()))
    }

    pub(crate) fn child(self, step: &Step) -> Self {
        match step {
            Step::Field(name) => self.field(name),
            Step::Item(_) | Step::Member(_) => self.item(),
        }
    }

    /// `string`, `integer`, `object` and so on, where the schema allows only one.
    pub(crate) fn type_name(self) -> Option<&'a str> {
        self.node?.r#type.as_deref()
    }

    /// The only fields that a struct allows, or `None` if any name is allowed.
    pub(crate) fn known_fields(self) -> Option<Vec<&'a str>> {
        let node = self
            .node
            .filter(|node| !node.properties.is_empty() && !node.preserves_unknown)?;
        let implied = ["apiVersion", "kind", "metadata"]
            .into_iter()
            .filter(|_| self.is_root);
        node.additional_properties.is_none().then(|| {
            node.properties
                .keys()
                .map(|name| &**name)
                .chain(implied)
                .collect()
        })
    }

    /// Whether this is a list or a map of any names, whose entries have nothing to do with each other.
    pub(crate) fn is_collection(self) -> bool {
        self.node
            .is_some_and(|node| node.items.is_some() || node.additional_properties.is_some())
    }

    /// The parts of `value` that have owners of their own, or `None` if it is owned as a whole.
    pub(crate) fn children(self, value: &Value) -> Option<Vec<(Step, &Value)>> {
        match value {
            Value::Object(_)
                if self.extension(|node| node.map_type.as_deref()) == Some("atomic") =>
            {
                None
            }
            Value::Object(map) => Some(
                map.iter()
                    .map(|(name, child)| (Step::Field(name.clone()), child))
                    .collect(),
            ),
            Value::Array(items) => {
                let keys = self.list_keys()?;
                Some(
                    items
                        .iter()
                        .map(|item| (self.item().step(keys, item), item))
                        .collect(),
                )
            }
            _ => None,
        }
    }

    /// Whether the server would have filled in `value` for the field `name`, which has this shape.
    pub(crate) fn is_default(self, name: &str, value: &Value) -> bool {
        match self.schema.custom {
            _ if self.is_entry => false,
            true => self.written.and_then(|node| node.default.as_deref()) == Some(value),
            false => defaults::is_default(name, value),
        }
    }

    /// Whether the server would store `declared` as `live`.
    pub(crate) fn same(self, declared: &Value, live: &Value) -> bool {
        match (declared, live) {
            _ if declared == live => true,
            (Value::Array(ours), Value::Array(theirs)) => {
                ours.len() == theirs.len()
                    && ours.iter().zip(theirs).all(|(a, b)| self.item().same(a, b))
            }
            (Value::Object(ours), Value::Object(theirs)) => {
                let kept = |(name, a): (&String, &Value)| match theirs.get(name) {
                    Some(b) => self.field(name).same(a, b),
                    None => !self.schema.custom && (*a == json!("") || *a == json!([])),
                };
                let explained = |(name, b): (&String, &Value)| {
                    ours.contains_key(name) || self.field(name).is_default(name, b)
                };
                ours.iter().all(kept) && theirs.iter().all(explained)
            }
            _ if self
                .reference()
                .is_some_and(|name| name.ends_with(".Quantity")) =>
            {
                quantity::nanos(declared)
                    .is_some_and(|amount| Some(amount) == quantity::nanos(live))
            }
            _ => false,
        }
    }

    /// The key fields of a keyed list, none for a set, and `None` for an atomic list.
    fn list_keys(self) -> Option<&'a [String]> {
        let node = self.node?;
        let merges = node
            .patch_strategy
            .as_deref()
            .is_some_and(|strategy| strategy.contains("merge"));
        match node.list_type.as_deref() {
            Some("map" | "set") => Some(&node.list_keys),
            None if merges => Some(node.patch_key.as_slice()),
            _ => None,
        }
    }

    /// A key that the item leaves out has its default, as `protocol` has `TCP`.
    fn step(self, keys: &[String], item: &Value) -> Step {
        if keys.is_empty() {
            return Step::Member(item.to_string());
        }
        let value = |key: &String| {
            item.get(key)
                .or_else(|| self.field(key).written?.default.as_deref())
        };
        let key: Map<_, _> = keys
            .iter()
            .filter_map(|key| Some((key.clone(), value(key)?.clone())))
            .collect();
        Step::Item(Value::from(key).to_string())
    }

    fn extension<T>(self, read: impl Fn(&'a Node) -> Option<T>) -> Option<T> {
        self.written
            .and_then(&read)
            .or_else(|| self.node.and_then(&read))
    }

    fn reference(self) -> Option<&'a str> {
        let written = self.written?;
        written
            .reference
            .as_deref()
            .or_else(|| written.all_of.first()?.reference.as_deref())?
            .rsplit('/')
            .next()
    }

    fn at(self, written: Option<&'a Node>) -> Self {
        let shape = Self {
            written,
            node: written,
            is_root: false,
            is_entry: false,
            ..self
        };
        match shape.reference() {
            Some(name) => Self {
                node: self
                    .schema
                    .document
                    .components
                    .schemas
                    .get(name)
                    .map(Arc::as_ref),
                ..shape
            },
            None => shape,
        }
    }
}
