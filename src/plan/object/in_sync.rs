//! Objects that are in sync, and cost no request.

use super::author::bundle_digest;
use crate::model::{Addon, Tracked};
use crate::object::Manifest;
use crate::plan::observed::Seen;

/// Whether the live object has the declared content, edits aside.
pub(crate) fn is_applied(manifest: &Manifest, tracked: &Tracked, seen: &Seen) -> bool {
    seen.hash == Some(manifest.hash)
        || (tracked.hash == Some(manifest.hash) && seen.hash == tracked.mark)
}

/// Whether the object needs no write, and its edits are known.
pub(crate) fn is_in_sync(addon: &str, manifest: &Manifest, tracked: &Tracked, seen: &Seen) -> bool {
    let is_inspected = tracked.inspected == seen.fingerprint && tracked.hash == Some(manifest.hash);
    let has_no_edits = seen.is_pristine || (is_inspected && tracked.edits.is_empty());
    let keeps_its_edits = is_inspected && manifest.directive("mode") != Some("enforce");
    is_applied(manifest, tracked, seen)
        && seen.is_marked()
        && seen.owner.as_deref() == Some(addon)
        && seen.terminating.is_none()
        && seen.deployer.is_none()
        && (has_no_edits || keeps_its_edits)
}

/// What to remember of an object that is in sync, or `None` if `before` says that already.
pub(crate) fn catch_up(
    addon: &Addon,
    manifest: &Manifest,
    is_amended: bool,
    before: &Tracked,
    seen: &Seen,
) -> Option<Tracked> {
    let bundle = bundle_digest(addon, is_amended);
    let sealed = addon.rendered.sealed.is_some();
    let has_same_input = before.hash == Some(manifest.hash)
        && before.bundle == bundle
        && before.provenance == manifest.provenance
        && before.sealed == sealed;
    let is_same_object = before.owner == addon.name && before.uid.as_ref() == Some(&seen.uid);
    let has_stale_notes = before.failure.is_some()
        || before.replacement.is_some()
        || before.takes_along.is_some()
        || before.was_skipped
        || (seen.is_pristine && !before.edits.is_empty());
    if has_same_input && is_same_object && !has_stale_notes {
        return None;
    }

    let edited = if seen.is_pristine {
        Tracked::default()
    } else {
        before.clone()
    };
    Some(Tracked {
        uid: Some(seen.uid.clone()),
        mark: seen.hash.filter(|hash| *hash != manifest.hash),
        bundle,
        sealed,
        preexisting: seen.is_preexisting,
        inspected: seen.fingerprint,
        edits: edited.edits,
        known_edits: edited.known_edits,
        contested: edited.contested,
        left_unmerged: edited.left_unmerged,
        carried: edited.carried,
        amended: if is_amended {
            serde_json::from_slice(manifest.json()).ok()
        } else {
            None
        },
        ..Tracked::in_sync(&addon.name, manifest)
    })
}
