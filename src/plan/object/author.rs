//! Whose change the difference between the last applied and the declared object is.

use crate::model::{Addon, Origin, Tracked};
use crate::object::{Digest, Manifest};

#[derive(Clone, Debug)]
pub(crate) enum Author {
    /// The operator's. It wins over a live edit of the same field.
    Operator,
    /// The bundle's, except for what this manifest changes too, which is the operator's.
    Both(Manifest),
    /// The bundle's, or a rollback's. It never wins over a live edit.
    Default,
}

pub(crate) fn author(addon: &Addon, manifest: &Manifest, tracked: Option<&Tracked>) -> Author {
    if addon.pin.is_some() {
        return Author::Default;
    }
    let Origin::Bundle(bundle) = &addon.origin else {
        return Author::Operator;
    };
    let applied_from = tracked
        .filter(|tracked| tracked.owner == addon.name)
        .and_then(|tracked| tracked.bundle);
    if applied_from == Some(bundle.digest) {
        return Author::Operator;
    }
    let upgrade = bundle
        .upgrade
        .as_ref()
        .filter(|upgrade| applied_from == Some(upgrade.digest));
    match upgrade.and_then(|upgrade| upgrade.intent_for(manifest)) {
        Some(intent) => Author::Both(intent.clone()),
        None => Author::Default,
    }
}

/// See [`Tracked::bundle`]. What is not the bundle's own rendering matches no bundle.
pub(crate) fn bundle_digest(addon: &Addon, is_amended: bool) -> Option<Digest> {
    let bundle = addon.origin.bundle()?;
    Some(if is_amended || addon.pin.is_some() {
        Digest::default()
    } else {
        bundle.digest
    })
}
