//! The fields that we declare: each is sent, unless someone has edited it.

use serde_json::Value;

use super::change::{Edit, Merged};
use super::place::{Place, assemble};
use super::text;
use super::unions::Outcome;
use super::versions::{Authority, Versions};
use super::walk::Walk;

/// A newline in base64, the customary placeholder for a `caBundle`.
const BLANK_LINE: &str = "Cg==";

pub(crate) fn merge(versions: &Versions<'_>) -> Merged {
    let intent = match versions.authority {
        Authority::Operator(intent) if versions.base.is_some() => Some(intent),
        _ => versions.base,
    };
    let root = Place {
        base: versions.base,
        intent,
        normal: versions.normal,
        ..Place::root(versions.schema, versions.desired, versions.live)
    };
    let mut walk = Walk::new(versions);
    let send = walk.declared(&root, versions.desired).unwrap_or_default();
    Merged {
        send,
        ..walk.merged
    }
}

impl Walk<'_> {
    /// What to send for `place`. `None` leaves it to whoever has it.
    fn declared(&mut self, place: &Place<'_>, desired: &Value) -> Option<Value> {
        if place.is_repeated() {
            self.repeated(place, desired)
        } else if place.shape.children(desired).is_none() {
            self.leaf(place, desired)
        } else if place.live.is_none_or(Value::is_null) && !place.shape.is_collection() {
            self.absent(place, desired)
        } else {
            self.by_child(place, desired)
        }
    }

    /// What to send for a struct, map or list, decided child by child.
    fn by_child(&mut self, place: &Place<'_>, desired: &Value) -> Option<Value> {
        let children = place.children();
        let outcomes = self.settle_unions(place, &children);
        let mut parts = Vec::new();
        for child in &children {
            let Some(value) = child.desired else { continue };
            let sent = match outcomes.get(&child.path) {
                Some(Outcome::Stays) => self.keep_live(child),
                Some(Outcome::Yields) => Some(self.overwrite(child, value)),
                None => self.declared(child, value),
            };
            if let Some(sent) = sent {
                parts.push((child, sent));
            }
        }
        self.keep_order(place, &mut parts);
        for child in children.iter().filter(|child| child.desired.is_none()) {
            let carried = match outcomes.get(&child.path) {
                Some(Outcome::Stays) => self.keep_whole(child),
                Some(Outcome::Yields) => {
                    self.remove(child);
                    None
                }
                None => self.undeclared(child),
            };
            if let Some(carried) = carried {
                parts.push((child, carried));
            }
        }
        self.clear_aliases(place, &children);

        let declares_children = children.iter().any(|child| child.desired.is_some());
        if declares_children && parts.is_empty() {
            return None;
        }
        Some(assemble(desired, parts))
    }

    /// A struct or list item that the live object lacks: it is new, or someone removed it.
    fn absent(&mut self, place: &Place<'_>, desired: &Value) -> Option<Value> {
        if self.is_removed(place) {
            if self.wins(place) {
                return Some(self.overwrite(place, desired));
            }
            self.keep(place);
            return None;
        }
        // If we own it already, the server or a webhook drops it from our writes.
        if !self.versions.owners.we_own(&place.path) || place.base != place.desired {
            self.change(place, Some(desired));
        }
        Some(desired.clone())
    }

    fn leaf(&mut self, place: &Place<'_>, desired: &Value) -> Option<Value> {
        let mut rewrites = self.versions.rewrites.iter();
        if let Some((_, value)) = rewrites.find(|(path, _)| *path == place.path) {
            return Some(self.rewrite(place, value));
        }
        if place.live_is(Some(desired)) {
            return Some(desired.clone());
        }
        let is_owned = self.versions.owners.we_own(&place.path);
        if !is_owned && self.is_filled_in(place, desired) {
            return None;
        }
        if !self.is_edited(place) {
            let is_as_applied = is_owned
                && !self.versions.ledger.carries(&place.path)
                && place.base == place.desired;
            let is_normalised = self.versions.base.is_none() && self.is_normal(place);
            if !is_as_applied && !is_normalised {
                self.change(place, Some(desired));
            }
            return Some(desired.clone());
        }
        if let Some(merged) = self.merge_text(place) {
            return Some(self.send_merged(place, merged));
        }
        if self.wins(place) {
            return Some(self.overwrite(place, desired));
        }
        self.keep_live(place)
    }

    /// Whether we declare only a blank, for the server or a controller to fill in.
    fn is_filled_in(&self, place: &Place<'_>, desired: &Value) -> bool {
        let is_blank =
            desired.as_str() == Some("") || desired.as_array().is_some_and(Vec::is_empty);
        let is_aggregated =
            place.path.name() == "rules" && self.versions.desired.get("aggregationRule").is_some();
        let is_injected = place.path.name() == "caBundle"
            && (is_blank || desired == BLANK_LINE || !self.wins(place));
        let is_by_person = self.versions.owners.is_by_person(&place.path);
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

    fn send_merged(&mut self, place: &Place<'_>, merged: text::Merged) -> Value {
        if merged.overrode_edit {
            self.merged.displaced.push(place.edit());
        }
        self.send_as_edit(place, merged.text.into(), merged.overrode_default)
    }

    fn rewrite(&mut self, place: &Place<'_>, value: &Value) -> Value {
        if place.live.is_some_and(|live| live != value) {
            self.merged.displaced.push(Edit {
                declared: Some(value.clone()),
                ..place.edit()
            });
        }
        self.send_as_edit(place, value.clone(), false)
    }

    fn send_as_edit(&mut self, place: &Place<'_>, value: Value, contested: bool) -> Value {
        if place.live != Some(&value) {
            self.change(place, Some(&value));
        }
        if place.desired == Some(&value) {
            return value;
        }
        self.merged.kept.push(Edit {
            live: Some(value.clone()),
            contested,
            ..place.edit()
        });
        self.carry(place, value)
    }
}
