//! Why an object changes: which of its inputs is not what it was.

use std::collections::BTreeSet;

use super::bundle::Upgrade;
use super::{Addon, BundleInUse, Memory, Tracked};
use crate::object::{Digest, Manifest, ObjectId};
use crate::report::Cause;

/// Empty if the object is already in line with `manifest`.
pub(crate) fn causes(addon: &Addon, manifest: &Manifest, tracked: Option<&Tracked>) -> Vec<Cause> {
    let before = tracked.filter(|tracked| tracked.hash.is_some());
    if before.is_some_and(|before| before.hash == Some(manifest.hash)) {
        return Vec::new();
    }
    if addon.rollback.is_some() {
        return vec![Cause::Rollback];
    }
    let (old, new) = (before.map(|before| before.provenance), manifest.provenance);
    let mut causes = BTreeSet::new();
    if old.is_none_or(|old| old.source != new.source) {
        causes.extend(addon.bundle.as_ref().map_or(vec![Cause::File], |it| {
            template_causes(it, manifest, before)
        }));
    }
    causes.extend(
        (old.map_or(Digest::default(), |old| old.drop_ins) != new.drop_ins)
            .then_some(Cause::DropIn),
    );
    causes.extend(
        old.is_some_and(|old| old.vars != new.vars)
            .then_some(Cause::Settings),
    );
    if causes.is_empty() {
        causes.insert(if addon.bundle.is_some() {
            Cause::Bundle
        } else {
            Cause::File
        });
    }
    causes.into_iter().collect()
}

/// A template gives something else. Rendering the old bundle again tells settings from upgrade.
fn template_causes(
    bundle: &BundleInUse,
    manifest: &Manifest,
    before: Option<&Tracked>,
) -> Vec<Cause> {
    let Some(upgrade) = &bundle.upgrade else {
        let is_settings = before.map_or(bundle.has_settings || bundle.is_opted_in, |before| {
            before.bundle == Some(bundle.digest)
        });
        return vec![if is_settings {
            Cause::Settings
        } else {
            Cause::Bundle
        }];
    };
    let intent = upgrade
        .intent_for(manifest)
        .map(|intent| intent.provenance.source);
    let mut causes = Vec::new();
    causes.extend(
        (intent.is_some() && intent != before.map(|it| it.provenance.source))
            .then_some(Cause::Settings),
    );
    if intent != Some(manifest.provenance.source) {
        causes.push(upgrade_cause(bundle, upgrade));
    }
    causes
}

fn upgrade_cause(bundle: &BundleInUse, upgrade: &Upgrade) -> Cause {
    if upgrade.before.bundle == bundle.now.bundle {
        Cause::KubernetesVersion
    } else {
        Cause::Bundle
    }
}

/// Why `addon` no longer declares an object.
pub(crate) fn removal_cause(addon: &Addon, id: &ObjectId, tracked: &Tracked) -> Cause {
    let is_deleted = |written: &ObjectId| written.scoped(!id.namespace().is_empty()) == *id;
    match &addon.bundle {
        _ if addon.rollback.is_some() => Cause::Rollback,
        _ if addon.rendered.deleted_by_drop_ins.iter().any(is_deleted) => Cause::DropIn,
        None => Cause::File,
        Some(_) if !addon.is_dropped_by_upgrade(tracked) => Cause::Settings,
        Some(bundle) => bundle
            .upgrade
            .as_ref()
            .map_or(Cause::Bundle, |upgrade| upgrade_cause(bundle, upgrade)),
    }
}

/// The causes of a new revision: those of all the objects that it changes or drops.
pub(super) fn addon_causes(addon: &Addon, memory: &Memory, dropped: &[&ObjectId]) -> Vec<Cause> {
    let tracked = |id: &ObjectId| memory.objects.get(id).map(|tracked| &**tracked);
    let changed = addon
        .owned()
        .flat_map(|(id, manifest)| causes(addon, manifest, tracked(id)));
    let removed = dropped
        .iter()
        .filter_map(|id| Some(removal_cause(addon, id, tracked(id)?)));
    changed
        .chain(removed)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// The causes as one sentence. `is_embedded` is a catalogue that is part of the binary.
pub(crate) fn reason(addon: &Addon, causes: &[Cause], is_embedded: bool) -> String {
    let (bundle, is_new) = (addon.bundle.as_ref(), addon.is_new);
    let upgrade = bundle.and_then(|bundle| Some((bundle, bundle.upgrade.as_ref()?)));
    let phrase = |cause: &Cause| match (cause, upgrade) {
        (Cause::File, _) if addon.is_dropped() => "its file was removed".into(),
        (Cause::File, _) if is_new => "its file is new".into(),
        (Cause::File, _) => "its file changed".into(),
        (Cause::DropIn, _) if is_new && causes.len() > 1 => "it has drop-ins".into(),
        (Cause::DropIn, _) => "its drop-ins changed".into(),
        (Cause::Settings, _) if addon.is_dropped() => "it was disabled".into(),
        (Cause::Settings, _) if is_new => {
            format!("bundle {} is new, by way of your settings", addon.version())
        }
        (Cause::Settings, _) => "your settings changed".into(),
        (Cause::Bundle, Some((bundle, upgrade))) => {
            let why = match is_embedded {
                true if bundle.version < upgrade.version => "manifestd was downgraded",
                true => "manifestd was upgraded",
                false => "bundleDir changed",
            };
            format!(
                "bundle {} → {}, because {why}",
                upgrade.version, bundle.version
            )
        }
        (Cause::Bundle, None) if is_new => format!("bundle {} is new", addon.version()),
        (Cause::Bundle, None) => format!(
            "bundle {} differs from what was last applied",
            addon.version()
        ),
        (Cause::KubernetesVersion, _) => {
            let versions = upgrade
                .map(|(bundle, upgrade)| [&upgrade.before.kubernetes, &bundle.now.kubernetes]);
            match versions {
                Some([Some(from), Some(to)]) => format!("Kubernetes {from} → {to}"),
                _ => "the version of Kubernetes changed".into(),
            }
        }
        (Cause::Missing, _) => "objects are missing from the cluster".into(),
        (Cause::Drift, _) => "objects were changed in the cluster".into(),
        (Cause::Rollback, _) => format!(
            "rollback to revision {}",
            addon.rollback.unwrap_or_default()
        ),
        (Cause::Reset, _) => "reset drops its live edits".into(),
        (Cause::Adopt, _) => {
            "adopt takes its objects over, keeping every difference as an edit".into()
        }
        (Cause::Prune, _) => "prune deletes its orphans".into(),
    };
    let mut phrases: Vec<String> = causes.iter().map(phrase).collect();
    if !is_new
        && !causes.is_empty()
        && causes
            .iter()
            .all(|it| matches!(it, Cause::Bundle | Cause::KubernetesVersion))
    {
        phrases.push("your files and settings did not change".into());
    }
    phrases.join("; ")
}
