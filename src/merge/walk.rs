//! The state of a merge as it walks the object: who set each value, and what is recorded of it.

use serde_json::Value;

use super::change::{Change, Edit, Merged};
use super::place::Place;
use super::versions::{Authority, Versions};

pub(super) struct Walk<'a> {
    pub(super) versions: &'a Versions<'a>,
    pub(super) merged: Merged,
    /// How many undeclared values have stayed so far because someone owns them.
    pub(super) left_to_others: usize,
    /// The server records no new owners for a write if it cannot convert the object to the version
    /// of each old one. So a field that we own may still have been edited.
    owners_may_be_stale: bool,
}

impl<'a> Walk<'a> {
    pub(super) fn new(versions: &'a Versions<'a>) -> Self {
        Self {
            versions,
            merged: Merged::default(),
            left_to_others: 0,
            owners_may_be_stale: versions.schema.has_unconverted_versions()
                || versions.owners.has_unconvertible_version(versions.schema),
        }
    }

    /// Whether our value beats an edit at `place`.
    pub(super) fn wins(&self, place: &Place<'_>) -> bool {
        match self.versions.authority {
            Authority::Takeover | Authority::Overrule => true,
            Authority::Defaults | Authority::Operator(_) => match (place.intent, place.base) {
                (Some(intent), Some(base)) => {
                    !place.shape.same(intent, base) && !place.shape.same(base, intent)
                }
                (intent, base) => intent != base,
            },
        }
    }

    pub(super) fn overrules(&self) -> bool {
        matches!(self.versions.authority, Authority::Overrule)
    }

    /// Whether the live value is the one that we applied, or has been edited back to it.
    pub(super) fn is_ours(&self, place: &Place<'_>) -> bool {
        let is_owned = self.versions.owners.we_own(&place.path)
            && !self.versions.ledger.carries(&place.path)
            && !self.is_unrecorded_edit(place);
        is_owned || (place.base.is_some() && place.live_is(place.base))
    }

    /// Whether a live leaf that differs from the desired one is someone's edit.
    pub(super) fn is_edited(&self, place: &Place<'_>) -> bool {
        let versions = self.versions;
        if self.is_normal(place) {
            return false;
        }
        // The leaf would replace a live map or list, and with it the edits inside.
        if !place.steps_in(place.live).is_empty() && self.is_added(place) {
            return true;
        }
        if self.is_ours(place) {
            return false;
        }
        // A manager that used another API version names its fields in other terms.
        let is_claimed =
            versions.owners.owner(&place.path).is_some() || versions.owners.has_other_version();
        let is_set = place.live.is_some() && !place.is_default();
        versions.ledger.declares(&place.path)
            || (place.live.is_some() && versions.ledger.carries(&place.path))
            || (is_set && (is_claimed || matches!(versions.authority, Authority::Takeover)))
    }

    /// Whether we declared `place` before, given that the live object lacks it, and someone removed it.
    pub(super) fn is_removed(&self, place: &Place<'_>) -> bool {
        let versions = self.versions;
        if versions.owners.we_own(&place.path) {
            return self.is_unrecorded_edit(place);
        }
        place.base.is_some()
            || versions
                .ledger
                .declares_any(place.shape, &place.path, place.desired)
    }

    /// Whether a value that we applied has changed or gone while the server recorded no owners.
    pub(super) fn is_unrecorded_edit(&self, place: &Place<'_>) -> bool {
        let is_whole = |live| place.shape.children(live).is_none();
        self.owners_may_be_stale
            && place.base.is_some()
            && place.live.is_none_or(is_whole)
            && self.versions.owners.we_own(&place.path)
            && self
                .versions
                .ledger
                .declares_any(place.shape, &place.path, place.base)
            && !place.live_is(place.base)
            && !self.is_normal(place)
    }

    /// Whether the live value is what a dry run made of ours, as a mutating webhook would.
    pub(super) fn is_normal(&self, place: &Place<'_>) -> bool {
        let was_in_dry_run = self.versions.normal.is_some()
            && (place.base.is_some() || self.versions.base.is_none());
        was_in_dry_run && place.normal == place.live
    }

    /// Whether a person put a value of their own at or below `place`.
    pub(super) fn is_added(&self, place: &Place<'_>) -> bool {
        place.any_leaf(&|leaf| {
            let is_by_person = self.versions.owners.is_by_person(&leaf.path) && !self.is_ours(leaf);
            (is_by_person && !leaf.is_default()) || self.is_unrecorded_edit(leaf)
        })
    }

    /// Records that the edit at `place` stays.
    pub(super) fn keep(&mut self, place: &Place<'_>) {
        let contested = self.versions.base.is_some() && place.desired != place.base;
        self.merged.kept.push(Edit {
            contested,
            ..place.edit()
        });
    }

    /// Keeps the live value of a declared field, and gives what must be sent for that.
    pub(super) fn keep_live(&mut self, place: &Place<'_>) -> Option<Value> {
        self.keep(place);
        let live = place.live?;
        if self.versions.owners.we_own(&place.path) {
            Some(self.carry(place, live.clone()))
        } else {
            None
        }
    }

    /// Sends someone's value as ours, since an apply would remove a field of ours that it left out.
    pub(super) fn carry(&mut self, place: &Place<'_>, value: Value) -> Value {
        self.merged.carried.push(place.path.clone());
        value
    }

    /// Saves the edit at `place`, and gives the value to send in its stead.
    pub(super) fn overwrite(&mut self, place: &Place<'_>, desired: &Value) -> Value {
        self.merged.displaced.push(place.edit());
        self.change(place, Some(desired));
        desired.clone()
    }

    /// Takes `place` out of the object, saving what people had put in it.
    pub(super) fn remove(&mut self, place: &Place<'_>) {
        if self.is_added(place) || place.is_repeated() {
            self.merged.displaced.push(place.edit());
        }
        self.change(place, None);
        self.claim(place);
    }

    pub(super) fn change(&mut self, place: &Place<'_>, to: Option<&Value>) {
        self.merged.changes.push(Change {
            path: place.path.clone(),
            from: place.whole_live_value(),
            to: to.cloned(),
        });
    }

    /// Makes `place` ours alone, so that an apply that leaves it out removes it.
    pub(super) fn claim(&mut self, place: &Place<'_>) {
        let owners = self.versions.owners;
        if !owners.we_own(&place.path) || owners.owner(&place.path).is_some() {
            self.merged.claims.push(place.path.clone());
        }
    }
}
