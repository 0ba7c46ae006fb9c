//! The fields that one manager owns: `fieldsV1` as a tree.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::path::{Path, Step};

/// Our field manager.
pub(crate) const MANAGER: &str = "manifestd";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct FieldSet {
    /// Whether this node is owned itself, and is not only the way to others.
    member: bool,
    children: BTreeMap<Step, FieldSet>,
}

impl FieldSet {
    pub(crate) fn parse(fields: &Value) -> Self {
        let entries = || fields.as_object().into_iter().flatten();
        Self {
            member: entries().next().is_none() || fields.get(".").is_some(),
            children: entries()
                .filter_map(|(key, child)| Some((Step::parse(key)?, Self::parse(child))))
                .collect(),
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut fields: Map<_, _> = self
            .children
            .iter()
            .map(|(step, child)| (step.key(), child.to_json()))
            .collect();
        if self.member && !fields.is_empty() {
            fields.insert(".".into(), json!({}));
        }
        fields.into()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.children.is_empty()
    }

    /// Whether `path`, or anything below it, is owned.
    pub(crate) fn touches(&self, path: &Path) -> bool {
        path.steps()
            .iter()
            .try_fold(self, |node, step| node.children.get(step))
            .is_some()
    }

    pub(crate) fn insert(&mut self, path: &Path) {
        let mut node = self;
        for step in path.steps() {
            node = node.children.entry(step.clone()).or_default();
        }
        node.member = true;
    }

    /// Adds all that `other` has.
    pub(crate) fn extend(&mut self, other: Self) {
        self.member |= other.member;
        for (step, child) in other.children {
            self.children.entry(step).or_default().extend(child);
        }
    }

    /// Removes `path` and everything below it.
    pub(crate) fn remove(&mut self, path: &[Step]) {
        let Some((step, rest)) = path.split_first() else {
            return;
        };
        let Some(child) = self.children.get_mut(step) else {
            return;
        };
        child.remove(rest);
        if rest.is_empty() || (child.is_empty() && !child.member) {
            self.children.remove(step);
        }
    }

    /// Every node, with whether it is a leaf.
    pub(crate) fn paths(&self) -> Vec<(Path, bool)> {
        let mut paths = Vec::new();
        let mut open = vec![(Path::default(), self)];
        while let Some((path, node)) = open.pop() {
            open.extend(
                node.children
                    .iter()
                    .map(|(step, child)| (path.join(step), child)),
            );
            if !path.steps().is_empty() {
                paths.push((path, node.is_empty()));
            }
        }
        paths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_the_last_field_removes_the_way_to_it() {
        let fields = json!({"f:data": {".": {}, "f:a": {}}, "f:spec": {"f:replicas": {}}});
        let mut set = FieldSet::parse(&fields);
        assert_eq!(set.to_json(), fields);
        set.remove(Path::of(&["spec", "replicas"]).steps());
        set.remove(Path::of(&["data", "a"]).steps());
        assert_eq!(set.to_json(), json!({"f:data": {}}));
    }
}
