//! One path in an object, with the value that each version of the object has there.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::change::Edit;
use crate::object::{Path, Schema, Shape, Step};

pub(super) struct Place<'a> {
    pub(super) path: Path,
    pub(super) shape: Shape<'a>,
    pub(super) desired: Option<&'a Value>,
    pub(super) base: Option<&'a Value>,
    /// The value that the operator's changes alone would give.
    pub(super) intent: Option<&'a Value>,
    /// Where several live items have this key, the last of them.
    pub(super) live: Option<&'a Value>,
    /// The live items with the same key that come before `live`.
    pub(super) repeats: Vec<&'a Value>,
    pub(super) normal: Option<&'a Value>,
}

impl<'a> Place<'a> {
    pub(super) fn root(schema: &'a Schema, desired: &'a Value, live: &'a Value) -> Self {
        Self {
            path: Path::default(),
            shape: schema.root(),
            desired: Some(desired),
            base: None,
            intent: None,
            live: Some(live),
            repeats: Vec::new(),
            normal: None,
        }
    }

    /// The desired children in their order, then those that only the live object has.
    pub(super) fn children(&self) -> Vec<Self> {
        if self.is_repeated() {
            return Vec::new();
        }
        let base = BTreeMap::from_iter(self.parts(self.base));
        let intent = BTreeMap::from_iter(self.parts(self.intent));
        let normal = BTreeMap::from_iter(self.parts(self.normal));
        let live_parts = self.parts(self.live);
        let mut live: BTreeMap<&Step, Vec<&'a Value>> = BTreeMap::new();
        for (step, value) in &live_parts {
            live.entry(step).or_default().push(value);
        }
        let child = |step: &Step, desired: Option<&'a Value>| {
            let mut values = live.get(step).cloned().unwrap_or_default();
            Self {
                path: self.path.join(step),
                shape: self.shape.child(step),
                desired,
                base: base.get(step).copied(),
                intent: intent.get(step).copied(),
                live: values.pop(),
                repeats: values,
                normal: normal.get(step).copied(),
            }
        };

        let desired_parts = self.parts(self.desired);
        let mut children = Vec::new();
        let mut seen = BTreeSet::new();
        for (step, value) in &desired_parts {
            seen.insert(step);
            children.push(child(step, Some(value)));
        }
        for (step, _) in &live_parts {
            if seen.insert(step) {
                children.push(child(step, None));
            }
        }
        children
    }

    /// The steps to the parts of `value`, which is one version of this place.
    pub(super) fn steps_in(&self, value: Option<&'a Value>) -> Vec<Step> {
        let parts = self.parts(value).into_iter();
        parts.map(|(step, _)| step).collect()
    }

    fn parts(&self, value: Option<&'a Value>) -> Vec<(Step, &'a Value)> {
        value
            .and_then(|value| self.shape.children(value))
            .unwrap_or_default()
    }

    pub(super) fn step(&self) -> Option<&Step> {
        self.path.steps().last()
    }

    pub(super) fn is_item(&self) -> bool {
        matches!(self.step(), Some(Step::Item(_)))
    }

    /// Whether this is an item of the list named `list`.
    pub(super) fn is_item_of(&self, list: &str) -> bool {
        matches!(self.path.steps(), [.., Step::Field(name), Step::Item(_)] if name == list)
    }

    /// Whether several items of the live list have this key.
    pub(super) fn is_repeated(&self) -> bool {
        self.is_item() && !self.repeats.is_empty()
    }

    /// Whether the live value is what the server makes of `value`.
    pub(super) fn live_is(&self, value: Option<&Value>) -> bool {
        // Of several entries in `env` only the last counts. In other lists each item does.
        if self.is_repeated() && !self.is_item_of("env") {
            return false;
        }
        match (value, self.live) {
            (Some(value), Some(live)) => self.shape.same(value, live),
            (value, live) => value == live,
        }
    }

    /// Whether the live value is one that the server fills in.
    pub(super) fn is_default(&self) -> bool {
        self.live
            .is_some_and(|live| self.shape.is_default(self.path.name(), live))
    }

    /// The live value as it is shown and saved. Items that share a key are a list.
    pub(super) fn whole_live_value(&self) -> Option<Value> {
        if !self.is_repeated() {
            return self.live.cloned();
        }
        let items = self.repeats.iter().copied().chain(self.live);
        Some(items.cloned().collect())
    }

    pub(super) fn edit(&self) -> Edit {
        Edit {
            path: self.path.clone(),
            declared: self.desired.cloned(),
            live: self.whole_live_value(),
            is_order: false,
            contested: false,
        }
    }

    /// Whether `test` holds for any live leaf at or below this place.
    pub(super) fn any_leaf(&self, test: &dyn Fn(&Place<'_>) -> bool) -> bool {
        let children = self.children();
        if children.is_empty() {
            return self.live.is_some() && test(self);
        }
        children.iter().any(|child| child.any_leaf(test))
    }
}

/// Puts `parts` together as a list if `like` is one, and else as a map.
pub(super) fn assemble(like: &Value, parts: Vec<(&Place<'_>, Value)>) -> Value {
    let parts = parts.into_iter();
    if like.is_array() {
        parts.map(|(_, value)| value).collect()
    } else {
        parts
            .map(|(place, value)| (place.path.name().to_owned(), value))
            .collect()
    }
}
