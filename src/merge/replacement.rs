//! The changes to a custom resource that server-side apply cannot make.
//!
//! An apply turns a map or list that it empties into null, and does not put a null in place of one
//! that others own. It fails if `managedFields` names a version that the object cannot be converted
//! to. In these cases an ordinary update makes the whole change, and the apply that follows only
//! takes ownership.

use std::collections::BTreeSet;

use serde_json::Value;

use super::change::Merged;
use super::owners::Owners;
use super::place::{Place, assemble};
use crate::object::{Path, Schema};

/// The object to send as an update before the apply of `merged`, if that needs one. `live` is the
/// object as the server gave it, so the update has its uid and resourceVersion as preconditions.
pub(crate) fn replacement(
    schema: &Schema,
    live: &Value,
    owners: &Owners,
    merged: &Merged,
) -> Option<Value> {
    if !schema.is_custom() {
        return None;
    }
    let removals = merged.changes.iter().filter(|change| change.to.is_none());
    let removed = removals.map(|change| &change.path).chain(&merged.claims);
    let mut update = Update {
        owners,
        removed: removed.collect(),
        is_needed: owners.has_unconvertible_version(schema),
    };
    let mut object = update.value_at(&Place::root(schema, &merged.send, live))?;
    if !update.is_needed {
        return None;
    }

    // The apply must not remove a default that takes the place of a removed field. And if we stop
    // before the apply, no edit may look like a value of ours.
    let edits = merged.kept.iter().filter(|edit| !edit.is_order);
    let released: Vec<_> = edits.map(|edit| &edit.path).chain(update.removed).collect();
    let managed_fields = owners.migrated(&live["metadata"], schema, &released);
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    metadata.insert("managedFields".into(), managed_fields);
    Some(object)
}

struct Update<'a> {
    owners: &'a Owners,
    removed: BTreeSet<&'a Path>,
    is_needed: bool,
}

impl Update<'_> {
    /// The value that `place` should have after the apply. Its desired value is the one that is sent.
    fn value_at(&mut self, place: &Place<'_>) -> Option<Value> {
        let Some(live) = place.live else {
            return place.desired.cloned();
        };
        if place.desired.is_none() && self.removed.contains(&place.path) {
            return None;
        }
        let has_parts = !place.steps_in(place.live).is_empty();
        let value = place.desired.unwrap_or(live);
        let is_like_live =
            value.is_array() == live.is_array() && value.is_object() == live.is_object();
        if !has_parts || !is_like_live {
            self.is_needed |= has_parts && value.is_null();
            return Some(value.clone());
        }

        let children = place.children();
        let mut parts = Vec::new();
        for child in &children {
            let Some(part) = self.value_at(child) else {
                continue;
            };
            if child.desired.is_none() {
                parts.extend(child.repeats.iter().map(|&item| (child, item.clone())));
            }
            parts.push((child, part));
        }
        if parts.is_empty() {
            let stays = place.desired.is_some() || self.owners.owner(&place.path).is_some();
            if !stays {
                return None;
            }
            self.is_needed = true;
        }
        Some(assemble(live, parts))
    }
}
