//! What a kind's schema says of an object's structure: which lists have keys, and what is atomic.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::openapi::{Additional, Conversion, Definition, METADATA, Node, OpenApi};
use super::path::Step;
use super::{defaults, quantity};

/// The schema of one kind. The default knows nothing: maps merge by key, and lists are atomic.
#[derive(Clone, Debug, Default)]
pub(crate) struct Schema {
    document: Arc<OpenApi>,
    root: Option<Arc<Node>>,
    /// Only a custom resource has these.
    versions: Option<CustomVersions>,
}

#[derive(Clone, Debug)]
struct CustomVersions {
    /// All versions that the CRD defines, whether it serves them or not.
    names: Vec<String>,
    conversion: Conversion,
}

impl Schema {
    pub(crate) fn of_kind(document: &Arc<OpenApi>, kind: &str) -> Self {
        Self {
            document: Arc::clone(document),
            root: document.of_kind(kind).cloned(),
            versions: None,
        }
    }

    /// Reads the schema of `version` from the JSON of a CustomResourceDefinition.
    pub(crate) fn of_definition(
        definition: &[u8],
        version: &str,
    ) -> Result<Self, serde_json::Error> {
        let spec = serde_json::from_slice::<Definition>(definition)?.spec;
        let wanted = spec.versions.iter().find(|listed| listed.name == version);
        let names = spec.versions.iter().map(|listed| listed.name.clone());
        Ok(Self {
            document: Arc::default(),
            root: wanted.and_then(|wanted| wanted.schema.values().next().cloned()),
            versions: Some(CustomVersions {
                names: names.collect(),
                conversion: spec.conversion,
            }),
        })
    }

    pub(crate) fn root(&self) -> Shape<'_> {
        Shape {
            schema: self,
            written: self.root.as_deref(),
            node: self.root.as_deref(),
            position: Position::Root,
        }
    }

    pub(crate) fn is_custom(&self) -> bool {
        self.versions.is_some()
    }

    /// Whether the server can always convert an object to and from this other API version. It
    /// cannot once a CRD has dropped the version. Without a conversion webhook, it cannot while
    /// the object has a field that the version lacks.
    pub(crate) fn converts_to(&self, api_version: &str) -> bool {
        let version = api_version.rsplit('/').next().unwrap_or_default();
        self.versions.as_ref().is_none_or(|versions| {
            versions.conversion == Conversion::Webhook
                && versions.names.iter().any(|name| name == version)
        })
    }

    /// Whether this is a custom resource with several versions and no conversion webhook.
    pub(crate) fn has_unconverted_versions(&self) -> bool {
        self.versions.as_ref().is_some_and(|versions| {
            versions.conversion == Conversion::None && versions.names.len() > 1
        })
    }
}

/// The schema at one place in an object.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    schema: &'a Schema,
    /// The property itself, which may carry extensions of its own.
    written: Option<&'a Node>,
    /// The property with its reference followed.
    node: Option<&'a Node>,
    position: Position,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Root,
    /// A field of a struct, or an item of a list.
    Part,
    /// An entry in a map of any names, such as `data`, where a name means nothing to the server.
    Entry,
    /// A value that no schema describes, and that the server stores as it is.
    FreeForm,
}

impl<'a> Shape<'a> {
    pub(crate) fn field(self, name: &str) -> Self {
        let is_metadata = self.position == Position::Root && name == "metadata";
        if is_metadata && (self.schema.is_custom() || self.node.is_none()) {
            return self.at(Some(&METADATA), Position::Part);
        }
        let Some(node) = self.node else {
            return self.undescribed();
        };
        match (node.properties.get(name), &node.additional_properties) {
            (Some(property), _) => self.at(Some(property), Position::Part),
            (None, Some(Additional::Typed(entry))) => self.at(Some(entry), Position::Entry),
            (None, Some(Additional::Any(_))) => self.at(None, Position::FreeForm),
            (None, None) => self.undescribed(),
        }
    }

    pub(crate) fn item(self) -> Self {
        match self.node.and_then(|node| node.items.as_deref()) {
            Some(item) => self.at(Some(item), Position::Part),
            None => self.undescribed(),
        }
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
        let node = self.node?;
        if node.properties.is_empty()
            || node.preserves_unknown
            || node.additional_properties.is_some()
        {
            return None;
        }
        let mut fields: Vec<&str> = node.properties.keys().map(|name| &**name).collect();
        if self.position == Position::Root {
            fields.extend(["apiVersion", "kind", "metadata"]);
        }
        Some(fields)
    }

    /// Whether this is a list or a map of any names, whose entries have nothing to do with each other.
    pub(crate) fn is_collection(self) -> bool {
        self.node
            .is_some_and(|node| node.items.is_some() || node.additional_properties.is_some())
    }

    /// Whether the server stores a null here. Elsewhere a null means that the field is not set.
    pub(crate) fn stores_null(self) -> bool {
        self.position == Position::FreeForm || self.node.is_some_and(|node| node.nullable)
    }

    pub(crate) fn requires(self, field: &str) -> bool {
        self.node.is_some_and(|node| node.requires(field))
    }

    /// Whether the schema of this struct forbids the fields `one` and `other` side by side.
    pub(crate) fn forbids_both(self, one: &str, other: &str) -> bool {
        let Some(node) = self.node else {
            return false;
        };
        let has_branch = |with: &str, without: &str| {
            let mut branches = node.one_of.iter();
            branches.any(|branch| branch.requires(with) && !branch.requires(without))
        };
        let names_both = |not: &Node| not.requires(one) && not.requires(other);
        node.max_properties == Some(1)
            || (has_branch(one, other) && has_branch(other, one))
            || node.not.as_deref().is_some_and(names_both)
    }

    /// Whether one CEL rule of this struct tests for the presence of both `one` and `other`.
    pub(crate) fn has_rule_about(self, one: &str, other: &str) -> bool {
        let tests = [one, other].map(|field| format!("has(self.{field})"));
        let mut validations = self.node.into_iter().flat_map(|node| &node.validations);
        validations.any(|validation| tests.iter().all(|test| validation.rule.contains(test)))
    }

    /// The parts of `value` that have owners of their own, or `None` if it is owned as a whole.
    /// A live list may have several items with the same step.
    pub(crate) fn children(self, value: &Value) -> Option<Vec<(Step, &Value)>> {
        match value {
            Value::Object(map) if !self.is_atomic_map() => {
                let fields = map
                    .iter()
                    .map(|(name, child)| (Step::Field(name.clone()), child));
                Some(fields.collect())
            }
            Value::Array(items) => {
                let keys = self.list_keys()?;
                let items = items
                    .iter()
                    .map(|item| (self.item().step(keys, item), item));
                Some(items.collect())
            }
            _ => None,
        }
    }

    /// Whether the server would have filled in `value` for the field `name`, which has this shape.
    pub(crate) fn is_default(self, name: &str, value: &Value) -> bool {
        if self.position == Position::Entry {
            false
        } else if self.schema.is_custom() {
            self.written.and_then(|node| node.default.as_deref()) == Some(value)
        } else {
            defaults::is_default(name, value)
        }
    }

    /// `value` as a person would have written it. `protocol` stays, because it is part of a port's key.
    pub(crate) fn without_defaults(self, value: &Value) -> Value {
        match value {
            Value::Object(map) => map
                .iter()
                .filter(|(name, child)| {
                    *name == "protocol" || !self.field(name).is_default(name, child)
                })
                .map(|(name, child)| (name.clone(), self.field(name).without_defaults(child)))
                .collect(),
            Value::Array(items) => items
                .iter()
                .map(|item| self.item().without_defaults(item))
                .collect(),
            scalar => scalar.clone(),
        }
    }

    /// Whether the server would store `declared` as `live`.
    pub(crate) fn same(self, declared: &Value, live: &Value) -> bool {
        if declared == live {
            return true;
        }
        match (declared, live) {
            (Value::Array(declared), Value::Array(live)) => {
                let mut pairs = declared.iter().zip(live);
                declared.len() == live.len()
                    && pairs.all(|(declared, live)| self.item().same(declared, live))
            }
            (Value::Object(declared), Value::Object(live)) => self.same_fields(declared, live),
            _ if self.is_quantity() => quantity::nanos(declared)
                .is_some_and(|amount| Some(amount) == quantity::nanos(live)),
            _ => false,
        }
    }

    fn same_fields(self, declared: &Map<String, Value>, live: &Map<String, Value>) -> bool {
        let is_stored = |name: &str, value: &Value| match live.get(name) {
            Some(stored) => self.field(name).same(value, stored),
            // Built-in kinds leave empty values out.
            None => !self.schema.is_custom() && (*value == json!("") || *value == json!([])),
        };
        let is_explained = |name: &str, value: &Value| {
            declared.contains_key(name) || self.field(name).is_default(name, value)
        };
        declared.iter().all(|(name, value)| is_stored(name, value))
            && live.iter().all(|(name, value)| is_explained(name, value))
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

    /// The step to `item`. A key that the item leaves out has its default, as `protocol` has `TCP`.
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

    fn is_atomic_map(self) -> bool {
        let mut nodes = [self.written, self.node].into_iter().flatten();
        nodes.find_map(|node| node.map_type.as_deref()) == Some("atomic")
    }

    fn is_quantity(self) -> bool {
        let name = self.written.and_then(referenced_name);
        name.is_some_and(|name| name.ends_with(".Quantity"))
    }

    /// The shape of a child that the schema does not name.
    fn undescribed(self) -> Self {
        let preserves_unknown = self.node.is_some_and(|node| node.preserves_unknown);
        if preserves_unknown || self.position == Position::FreeForm {
            self.at(None, Position::FreeForm)
        } else {
            self.at(None, Position::Part)
        }
    }

    fn at(self, written: Option<&'a Node>, position: Position) -> Self {
        let node = match written.and_then(referenced_name) {
            Some(name) => self.schema.document.named(name),
            None => written,
        };
        Self {
            schema: self.schema,
            written,
            node,
            position,
        }
    }
}

/// The name of the schema that `node` refers to.
fn referenced_name(node: &Node) -> Option<&str> {
    let wrapped = || node.all_of.first()?.reference.as_deref();
    let reference = node.reference.as_deref().or_else(wrapped)?;
    reference.rsplit('/').next()
}
