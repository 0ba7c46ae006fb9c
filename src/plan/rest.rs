//! Objects that are in line, and cost no request.

use super::{Addon, Seen, Tracked};
use crate::object::Manifest;

/// Whether the object is in line and its edits are known.
pub(crate) fn is_at_rest(addon: &str, manifest: &Manifest, tracked: &Tracked, seen: &Seen) -> bool {
    let is_applied = seen.hash == Some(manifest.hash)
        || (tracked.hash == Some(manifest.hash) && seen.hash == tracked.mark);
    let is_inspected = tracked.inspected == seen.fingerprint && tracked.hash == Some(manifest.hash);
    let has_no_edits = seen.is_pristine || (is_inspected && tracked.edits.is_empty());
    is_applied
        && seen.is_marked()
        && seen.owner.as_deref() == Some(addon)
        && seen.terminating.is_none()
        && seen.deployer.is_none()
        && (has_no_edits || (is_inspected && manifest.directive("mode") != Some("enforce")))
}

/// What to remember of an object at rest, unless `before` says that already. `is_amended`: `manifest` is advice.
pub(crate) fn catch_up(
    addon: &Addon,
    manifest: &Manifest,
    is_amended: bool,
    before: Option<&Tracked>,
    seen: &Seen,
) -> Option<Tracked> {
    let (bundle, sealed) = (
        addon.bundle_digest(is_amended),
        addon.rendered.sealed.is_some(),
    );
    let is_current = |it: &Tracked| {
        (it.hash, it.bundle, it.provenance, it.sealed)
            == (Some(manifest.hash), bundle, manifest.provenance, sealed)
            && (&it.owner, it.uid.as_ref()) == (&addon.name, Some(&seen.uid))
            && (it.failure.is_none() && it.replacement.is_none() && !it.was_skipped)
            && (it.edits.is_empty() || !seen.is_pristine)
    };
    if before.is_some_and(is_current) {
        return None;
    }
    let Tracked {
        edits,
        contested,
        carried,
        ..
    } = before
        .filter(|_| !seen.is_pristine)
        .cloned()
        .unwrap_or_default();
    Some(Tracked {
        uid: Some(seen.uid.clone()),
        mark: seen.hash.filter(|hash| *hash != manifest.hash),
        preexisting: seen.is_preexisting,
        inspected: seen.fingerprint,
        edits,
        contested,
        carried,
        amended: is_amended
            .then(|| serde_json::from_slice(manifest.json()).ok())
            .flatten(),
        ..Tracked::in_line(&addon.name, manifest, bundle, sealed)
    })
}
