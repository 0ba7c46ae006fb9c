//! Live fields that we do not declare: ours go, and everyone else's stay.

use serde_json::Value;

use super::place::{Place, assemble};
use super::walk::Walk;
use crate::object::Step;

impl Walk<'_> {
    /// What must still be sent for `place`, so that an edit in it stays.
    pub(super) fn undeclared(&mut self, place: &Place<'_>) -> Option<Value> {
        let live = place.live?;
        let is_owned = self.versions.owners.we_own(&place.path);
        let is_carried = self.versions.ledger.carries(&place.path) && !place.live_is(place.base);
        if is_owned && (is_carried || self.is_unrecorded_edit(place)) {
            return self.keep_whole(place);
        }
        let was_declared = is_owned || place.base.is_some();
        let children = place.children();
        if children.is_empty() || (place.is_item() && !was_declared) {
            self.undeclared_leaf(place);
            return None;
        }
        if was_declared && self.is_indivisible(place, &children) {
            return self.dropped_whole(place, &children);
        }

        let stayed_before = self.left_to_others;
        let changes_before = self.merged.changes.len();
        let claims_before = self.merged.claims.len();
        let parts: Vec<_> = children
            .iter()
            .filter_map(|child| Some((child, self.undeclared(child)?)))
            .collect();
        let has_only_defaults_left =
            self.merged.changes.len() > changes_before && self.left_to_others == stayed_before;
        if was_declared && has_only_defaults_left && !place.shape.is_collection() {
            // The struct is removed as a whole, in place of its fields.
            self.merged.changes.truncate(changes_before);
            self.merged.claims.truncate(claims_before);
            self.change(place, None);
            self.claim(place);
        }
        (!parts.is_empty()).then(|| assemble(live, parts))
    }

    /// Keeps all of an undeclared value, with the parts that we own, and gives what must be sent for that.
    pub(super) fn keep_whole(&mut self, place: &Place<'_>) -> Option<Value> {
        if !self.versions.owners.we_own(&place.path) {
            return self.undeclared(place);
        }
        let live = place.live?;
        if self.keep_addition(place) {
            Some(self.carry(place, live.clone()))
        } else {
            None
        }
    }

    fn undeclared_leaf(&mut self, place: &Place<'_>) {
        if self.is_ours(place) {
            self.remove(place);
        } else if self.is_added(place) {
            self.keep_addition(place);
        } else if self.versions.owners.owner(&place.path).is_some() && !place.is_default() {
            self.left_to_others += 1;
        }
    }

    /// Whether the rest of `place` would be invalid without our fields, as part of a container would.
    fn is_indivisible(&self, place: &Place<'_>, children: &[Place<'_>]) -> bool {
        let is_required_and_ours =
            |child: &Place<'_>| place.shape.requires(child.path.name()) && self.is_ours(child);
        place.is_item()
            || place.path.name().ends_with("Probe")
            || children.iter().any(is_required_and_ours)
    }

    /// A value that we no longer declare stays only if all that we had put in it has been edited.
    fn dropped_whole(&mut self, place: &Place<'_>, children: &[Place<'_>]) -> Option<Value> {
        let key = place.step().and_then(Step::item_key);
        let is_key = |child: &Place<'_>| {
            key.as_ref()
                .is_some_and(|key| key.get(child.path.name()).is_some())
        };
        let holds_ours = children
            .iter()
            .any(|child| !is_key(child) && child.any_leaf(&|leaf| self.is_ours(leaf)));
        if holds_ours || !self.is_added(place) {
            self.remove(place);
            return None;
        }
        if place.any_leaf(&|leaf| self.is_unrecorded_edit(leaf)) {
            return self.keep_whole(place);
        }
        // We still own an item's key, and an apply without it would remove the item.
        if self.keep_addition(place) { key } else { None }
    }

    /// Records what someone added, and answers whether it stays.
    fn keep_addition(&mut self, place: &Place<'_>) -> bool {
        if self.overrules() {
            self.merged.displaced.push(place.edit());
            self.change(place, None);
            self.claim(place);
            return false;
        }
        self.left_to_others += 1;
        self.merged.kept.push(place.edit());
        true
    }
}
