//! Fields that cannot stand side by side. An apply only adds ours, so the other must be removed.

use std::collections::BTreeMap;

use serde_json::Value;

use super::place::Place;
use super::walk::Walk;
use crate::object::Path;

/// A struct has at most one field of each group. The schemas of built-in kinds do not say so, and
/// custom resources embed these types.
const ALTERNATIVES: [&[&str]; 6] = [
    &["value", "valueFrom"],
    &[
        "configMapKeyRef",
        "fieldRef",
        "fileKeyRef",
        "resourceFieldRef",
        "secretKeyRef",
    ],
    &["exec", "grpc", "httpGet", "sleep", "tcpSocket"],
    &["minAvailable", "maxUnavailable"],
    &["subPath", "subPathExpr"],
    &["resourceClaimName", "resourceClaimTemplateName"],
];

/// Alternatives with common names, which exclude each other only in the struct that is named.
const ALTERNATIVES_IN: [(&str, [&str; 2]); 3] = [
    ("clientConfig", ["service", "url"]),
    ("defaultBackend", ["service", "resource"]),
    ("port", ["name", "number"]),
];

/// A field that is allowed only while a sibling, its discriminator, has a certain value.
struct Conditional {
    field: &'static str,
    discriminator: &'static str,
    value: &'static str,
}

const CONDITIONALS: [Conditional; 9] = [
    conditional("rollingUpdate", "type", "RollingUpdate"),
    conditional("localhostProfile", "type", "Localhost"),
    conditional("loadBalancerClass", "type", "LoadBalancer"),
    conditional("loadBalancerSourceRanges", "type", "LoadBalancer"),
    conditional("sessionAffinityConfig", "sessionAffinity", "ClientIP"),
    conditional("webhook", "strategy", "Webhook"),
    conditional("exempt", "type", "Exempt"),
    conditional("limited", "type", "Limited"),
    conditional("queuing", "type", "Queue"),
];

const fn conditional(
    field: &'static str,
    discriminator: &'static str,
    value: &'static str,
) -> Conditional {
    Conditional {
        field,
        discriminator,
        value,
    }
}

/// What becomes of the live state of a field that is in conflict with another.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    /// The field stays as it is, and stays absent if it is absent.
    Stays,
    /// The field gets its desired value, or is removed if it has none. An edit of it is saved.
    Yields,
}

impl Walk<'_> {
    /// Decides between each of our `children` of `parent` and the live ones that it excludes.
    pub(super) fn settle_unions(
        &self,
        parent: &Place<'_>,
        children: &[Place<'_>],
    ) -> BTreeMap<Path, Outcome> {
        let mut outcomes = BTreeMap::new();
        let candidates: Vec<_> = children
            .iter()
            .filter(|child| self.may_be_in_the_way(child))
            .collect();
        let changing = children
            .iter()
            .filter(|child| child.desired.is_some() && !child.live_is(child.desired));
        for ours in changing {
            let rivals: Vec<_> = candidates
                .iter()
                .filter(|other| other.path != ours.path && exclude(parent, ours, other))
                .collect();
            if rivals.is_empty() {
                continue;
            }
            let has_edited_rival = rivals.iter().any(|rival| self.holds_edit(rival));
            let is_edited = match ours.live {
                Some(_) => self.is_edited(ours),
                None => self.is_removed(ours),
            };
            let outcome = if self.wins(ours) || !(has_edited_rival || is_edited) {
                Outcome::Yields
            } else {
                outcomes.entry(ours.path.clone()).or_insert(Outcome::Stays);
                Outcome::Stays
            };
            for rival in rivals {
                outcomes.insert(rival.path.clone(), outcome);
            }
        }
        outcomes
    }

    /// Whether the live value at `place` could outlast the apply, though we do not declare it.
    fn may_be_in_the_way(&self, place: &Place<'_>) -> bool {
        match (place.live, place.desired) {
            (None, _) => false,
            // An item that we no longer declare is removed whole.
            (Some(_), None) => !place.is_item() || !self.is_ours(place),
            // Of the fields that we declare, only an edited discriminator can exclude another.
            (Some(_), Some(_)) => {
                let is_discriminator = |rule: &Conditional| rule.discriminator == place.path.name();
                CONDITIONALS.iter().any(is_discriminator)
                    && !place.live_is(place.desired)
                    && self.is_edited(place)
            }
        }
    }

    fn holds_edit(&self, rival: &Place<'_>) -> bool {
        rival.desired.is_some() || self.versions.ledger.carries(&rival.path) || self.is_added(rival)
    }
}

/// Whether the server would refuse `parent` with the desired value of `ours` and the live value of
/// `other` in it. Both are children of `parent`.
fn exclude(parent: &Place<'_>, ours: &Place<'_>, other: &Place<'_>) -> bool {
    let (Some(desired), Some(live)) = (ours.desired, other.live) else {
        return false;
    };
    if ours.is_item() {
        return ours.live.is_none() && share_a_port_name(parent, desired, live);
    }
    let name = ours.path.name();
    let other_name = other.path.name();
    // In a map such as `data`, a name means nothing to the server.
    let is_struct = !parent.shape.is_collection();
    if is_struct && rules_out(name, desired, other_name) {
        return true;
    }
    if ours.live.is_some() {
        return false;
    }
    let is_known = are_alternatives(parent, name, other_name) || rules_out(other_name, live, name);
    // We cannot evaluate a CEL rule. But if one side has swapped two fields that a rule names,
    // they are taken to be alternatives.
    let is_swapped = ours.base.is_some() != other.base.is_some();
    (is_struct && is_known)
        || parent.shape.forbids_both(name, other_name)
        || (is_swapped && parent.shape.has_rule_about(name, other_name))
}

fn are_alternatives(parent: &Place<'_>, one: &str, other: &str) -> bool {
    let has_both = |names: &[&str]| names.contains(&one) && names.contains(&other);
    let are_volume_sources = parent.is_item_of("volumes") && one != "name" && other != "name";
    are_volume_sources
        || ALTERNATIVES.into_iter().any(has_both)
        || ALTERNATIVES_IN
            .iter()
            .any(|(name, names)| *name == parent.path.name() && has_both(names))
}

/// Whether `discriminator` with this `value` forbids its sibling `field`.
fn rules_out(discriminator: &str, value: &Value, field: &str) -> bool {
    CONDITIONALS.iter().any(|rule| {
        rule.discriminator == discriminator && rule.field == field && value != rule.value
    })
}

/// A container may have many ports without a name, and a Service only one.
fn share_a_port_name(list: &Place<'_>, one: &Value, other: &Value) -> bool {
    let is_of_service = list.path.steps().len() == 2;
    list.path.name() == "ports"
        && one.get("name") == other.get("name")
        && (one.get("name").is_some() || is_of_service)
}
