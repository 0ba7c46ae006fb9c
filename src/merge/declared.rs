//! The fields that we declare: each is sent, unless someone has edited it.

use serde_json::Value;

use super::{Authority, Edit, Place, Walk, assemble, ledger, rivals, text};

/// A newline in base64, the customary placeholder for a `caBundle`.
const BLANK_LINE: &str = "Cg==";

impl Walk<'_> {
    /// What to send for `place`; `None` leaves it to whoever has it.
    pub(super) fn declared(&mut self, place: &Place<'_>, desired: &Value) -> Option<Value> {
        if place.shape.children(desired).is_none() {
            return self.leaf(place, desired);
        }
        if place.live.is_none() && !place.shape.is_collection() {
            return self.absent(place, desired);
        }

        let children = place.children();
        let (ours, others) =
            children.split_at(children.partition_point(|child| child.desired.is_some()));
        let mut parts = Vec::new();
        let mut evicted = Vec::new();
        for (child, value) in ours
            .iter()
            .filter_map(|child| Some((child, child.desired?)))
        {
            let rival = others
                .iter()
                .find(|other| rivals::exclude(place, child, other) && !self.is_ours(other));
            if rival.is_some_and(|rival| self.is_added(rival))
                && child.live.is_none()
                && !self.wins(child)
            {
                self.keep(child);
            } else if let Some(sent) = self.declared(child, value) {
                parts.push((child, sent));
                evicted.extend(rival.map(|rival| &rival.path));
            }
        }
        self.keep_order(place, &mut parts);
        for other in others {
            if evicted.contains(&&other.path) {
                self.remove(other);
            } else if let Some(carried) = self.undeclared(other) {
                parts.push((other, carried));
            }
        }
        (ours.is_empty() || !parts.is_empty()).then(|| assemble(desired, parts))
    }

    /// A struct or list item that the live object lacks: it is new, or someone removed it.
    fn absent(&mut self, place: &Place<'_>, desired: &Value) -> Option<Value> {
        if self.versions.owners.we_own(&place.path) {
            // The server or a webhook drops it from our own writes.
            if place.base != place.desired {
                self.change(place, Some(desired));
            }
            return Some(desired.clone());
        }
        let leaves = ledger::leaves(place.shape, &place.path, desired);
        if place.base.is_some()
            || leaves
                .iter()
                .any(|leaf| self.versions.ledger.declares(leaf))
        {
            if !self.wins(place) {
                self.keep(place);
                return None;
            }
            self.merged.displaced.push(place.edit());
        }
        self.change(place, Some(desired));
        Some(desired.clone())
    }

    fn leaf(&mut self, place: &Place<'_>, desired: &Value) -> Option<Value> {
        if let Some((_, value)) = self
            .versions
            .rewrites
            .iter()
            .find(|(path, _)| *path == place.path)
        {
            return self.rewrite(place, value);
        }
        let is_ours = self.versions.owners.we_own(&place.path);
        if place.live_is(Some(desired)) {
            return Some(desired.clone());
        }
        if !is_ours && self.is_filled_in(place, desired) {
            return None;
        }
        if !self.is_edited(place) {
            let is_as_applied = is_ours
                && !self.versions.ledger.carries(&place.path)
                && place.base == place.desired;
            let is_normalised = self.versions.base.is_none() && self.is_normal(place);
            if !is_as_applied && !is_normalised {
                self.change(place, Some(desired));
            }
            return Some(desired.clone());
        }
        if let Some(merged) = self.merge_text(place) {
            return self.send_merged(place, merged);
        }
        if self.wins(place) {
            self.merged.displaced.push(place.edit());
            self.change(place, Some(desired));
            return Some(desired.clone());
        }
        self.keep(place);
        place
            .live
            .filter(|_| is_ours)
            .and_then(|live| self.carry(place, live.clone()))
    }

    /// Whether a live value that differs from the desired one is someone's doing.
    fn is_edited(&self, place: &Place<'_>) -> bool {
        let versions = self.versions;
        if self.is_ours(place) || self.is_normal(place) {
            return false;
        }
        // A manager that used another API version names its fields in other terms.
        let is_claimed =
            versions.owners.owner(&place.path).is_some() || versions.owners.has_other_version();
        let is_set = place
            .live
            .is_some_and(|live| !place.shape.is_default(place.path.name(), live));
        versions.ledger.declares(&place.path)
            || (place.live.is_some() && versions.ledger.carries(&place.path))
            || (is_set && (is_claimed || matches!(versions.authority, Authority::Takeover)))
    }

    /// Whether the live value is the one that we applied, or has been edited back to it.
    pub(super) fn is_ours(&self, place: &Place<'_>) -> bool {
        let is_owned =
            self.versions.owners.we_own(&place.path) && !self.versions.ledger.carries(&place.path);
        is_owned || (place.base.is_some() && place.live_is(place.base))
    }

    /// Whether the live value is what a dry run made of ours, as a mutating webhook would.
    fn is_normal(&self, place: &Place<'_>) -> bool {
        let was_asked = self.versions.normal.is_some()
            && (place.base.is_some() || self.versions.base.is_none());
        was_asked && place.normal == place.live
    }

    /// Whether we declare only a blank, for the server or a controller to fill in.
    fn is_filled_in(&self, place: &Place<'_>, desired: &Value) -> bool {
        let is_blank =
            desired.as_str() == Some("") || desired.as_array().is_some_and(Vec::is_empty);
        let is_aggregated =
            place.path.name() == "rules" && self.versions.desired.get("aggregationRule").is_some();
        let is_injected = place.path.name() == "caBundle"
            && (is_blank || desired == BLANK_LINE || !self.wins(place));
        let is_by_person = self.versions.owners.person(&place.path).is_some();
        place.live.is_some() && (is_aggregated || is_injected || (is_blank && !is_by_person))
    }

    fn merge_text(&self, place: &Place<'_>) -> Option<text::Merged> {
        let is_text = self.versions.id.group_kind() == "/ConfigMap"
            && place.path.steps().first()?.name() == "data";
        if !is_text || self.overrules() || place.base == place.desired {
            return None;
        }
        let [base, intent, desired, live] = [place.base, place.intent, place.desired, place.live]
            .map(|value| value.and_then(Value::as_str));
        text::merge(place.path.name(), base?, intent?, desired?, live?)
    }

    fn send_merged(&mut self, place: &Place<'_>, merged: text::Merged) -> Option<Value> {
        if merged.overrode_edit {
            self.merged.displaced.push(place.edit());
        }
        self.send_as_edit(place, merged.text.into(), merged.overrode_default)
    }

    fn rewrite(&mut self, place: &Place<'_>, value: &Value) -> Option<Value> {
        if place.live.is_some_and(|live| live != value) {
            self.merged.displaced.push(Edit {
                declared: Some(value.clone()),
                ..place.edit()
            });
        }
        self.send_as_edit(place, value.clone(), false)
    }

    fn send_as_edit(&mut self, place: &Place<'_>, value: Value, contested: bool) -> Option<Value> {
        if place.live != Some(&value) {
            self.change(place, Some(&value));
        }
        if place.desired == Some(&value) {
            return Some(value);
        }
        self.merged.kept.push(Edit {
            live: Some(value.clone()),
            contested,
            ..place.edit()
        });
        self.carry(place, value)
    }
}
