//! Live fields that we do not declare: ours go, and everyone else's stay.

use serde_json::Value;

use super::{Place, Step, Walk, assemble};

impl Walk<'_> {
    /// What must still be sent for `place`, so that an edit in it stays.
    pub(super) fn undeclared(&mut self, place: &Place<'_>) -> Option<Value> {
        let (live, owners) = (place.live?, &self.versions.owners);
        if self.versions.ledger.carries(&place.path)
            && owners.we_own(&place.path)
            && !place.live_is(place.base)
        {
            return self
                .addition(place)
                .then(|| self.carry(place, live.clone()))
                .flatten();
        }
        let was_declared = owners.we_own(&place.path) || place.base.is_some();
        let is_leaf = place
            .shape
            .children(live)
            .is_none_or(|parts| parts.is_empty());
        if is_leaf || (place.is_item() && !was_declared) {
            if self.is_ours(place) {
                self.remove(place);
            } else if self.is_added(place) {
                self.addition(place);
            } else if self.is_left_to_others(place) {
                self.left_to_others += 1;
            }
            return None;
        }
        // Part of a container or of a probe cannot stand alone, so these go whole.
        if was_declared && (place.is_item() || place.path.name().ends_with("Probe")) {
            return self.dropped_whole(place);
        }

        let (stayed, changes, claims) = (
            self.left_to_others,
            self.merged.changes.len(),
            self.merged.claims.len(),
        );
        let children = place.children();
        let parts: Vec<_> = children
            .iter()
            .filter_map(|child| Some((child, self.undeclared(child)?)))
            .collect();
        let lost_fields = self.merged.changes.len() > changes;
        if lost_fields
            && stayed == self.left_to_others
            && !place.shape.is_collection()
            && was_declared
        {
            // Only defaults would be left of it.
            self.merged.changes.truncate(changes);
            self.merged.claims.truncate(claims);
            self.change(place, None);
            self.claim(place);
        }
        (!parts.is_empty()).then(|| assemble(live, parts))
    }

    /// Takes `place` out of the object, saving what people had put in it.
    pub(super) fn remove(&mut self, place: &Place<'_>) {
        if self.is_added(place) {
            self.merged.displaced.push(place.edit());
        }
        self.change(place, None);
        self.claim(place);
    }

    /// Whether a person put a value of their own at or below `place`.
    pub(super) fn is_added(&self, place: &Place<'_>) -> bool {
        self.any_leaf(place, &|leaf| {
            let is_persons =
                self.versions.owners.person(&leaf.path).is_some() && !self.is_ours(leaf);
            is_persons && !is_default(leaf)
        })
    }

    /// An item that we no longer declare stays only if all that we had put in it has been edited.
    fn dropped_whole(&mut self, place: &Place<'_>) -> Option<Value> {
        let key = place.step().and_then(Step::item_key);
        let is_key = |child: &Place<'_>| {
            key.as_ref()
                .is_some_and(|key| key.get(child.path.name()).is_some())
        };
        let children = place.children();
        let holds_ours = children
            .iter()
            .any(|child| !is_key(child) && self.any_leaf(child, &|leaf| self.is_ours(leaf)));
        if holds_ours || !self.is_added(place) {
            self.remove(place);
            return None;
        }
        key.filter(|_| self.addition(place))
    }

    /// Records what someone added, and answers whether it stays.
    fn addition(&mut self, place: &Place<'_>) -> bool {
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

    fn is_left_to_others(&self, place: &Place<'_>) -> bool {
        self.versions.owners.owner(&place.path).is_some() && !is_default(place)
    }

    fn claim(&mut self, place: &Place<'_>) {
        let owners = self.versions.owners;
        if !owners.we_own(&place.path) || owners.owner(&place.path).is_some() {
            self.merged.claims.push(place.path.clone());
        }
    }

    fn any_leaf(&self, place: &Place<'_>, test: &dyn Fn(&Place<'_>) -> bool) -> bool {
        match place.children().as_slice() {
            [] => place.live.is_some() && test(place),
            children => children.iter().any(|child| self.any_leaf(child, test)),
        }
    }
}

fn is_default(place: &Place<'_>) -> bool {
    place
        .live
        .is_some_and(|live| place.shape.is_default(place.path.name(), live))
}
