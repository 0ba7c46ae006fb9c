//! Why an object changes: which of its inputs is not what it was.

use std::collections::BTreeSet;

use super::observed::ChartName;
use crate::model::{Addon, BundleInUse, Memory, Origin, Tracked, Upgrade};
use crate::object::{Digest, Manifest, ObjectId};
use crate::report::Cause;
use crate::settings::Settings;

/// Empty if the object is already in sync with `manifest`.
pub(crate) fn causes(addon: &Addon, manifest: &Manifest, tracked: Option<&Tracked>) -> Vec<Cause> {
    let before = tracked.filter(|tracked| tracked.hash.is_some());
    if before.is_some_and(|before| before.hash == Some(manifest.hash)) {
        return Vec::new();
    }
    if addon.rollback.is_some() {
        return vec![Cause::Rollback];
    }

    let old = before.map(|before| before.provenance);
    let new = manifest.provenance;
    let mut causes = BTreeSet::new();
    if old.is_none_or(|old| old.source != new.source) {
        match &addon.origin {
            Origin::Bundle(bundle) => causes.extend(template_causes(bundle, manifest, before)),
            origin => causes.extend([own_cause(origin)]),
        }
    }
    if old.map_or(Digest::default(), |old| old.drop_ins) != new.drop_ins {
        causes.insert(Cause::DropIn);
    }
    if old.is_some_and(|old| old.vars != new.vars) {
        causes.insert(Cause::Settings);
    }
    if causes.is_empty() {
        causes.insert(own_cause(&addon.origin));
    }
    causes.into_iter().collect()
}

/// Why `addon` no longer declares an object.
pub(crate) fn removal_cause(addon: &Addon, id: &ObjectId, tracked: &Tracked) -> Cause {
    let is_namespaced = !id.namespace().is_empty();
    let mut deleted_by_drop_ins = addon.rendered.deleted_by_drop_ins.iter();
    if addon.rollback.is_some() {
        return Cause::Rollback;
    }
    if deleted_by_drop_ins.any(|deleted| deleted.scoped(is_namespaced) == *id) {
        return Cause::DropIn;
    }
    match &addon.origin {
        Origin::Bundle(_) if !is_dropped_by_upgrade(addon, tracked) => Cause::Settings,
        Origin::Bundle(bundle) => bundle
            .upgrade
            .as_ref()
            .map_or(Cause::Bundle, |upgrade| upgrade_cause(bundle, upgrade)),
        origin => own_cause(origin),
    }
}

/// Whether it may be the bundle's doing, and not the operator's, that an object is no longer declared.
pub(crate) fn is_dropped_by_upgrade(addon: &Addon, tracked: &Tracked) -> bool {
    addon.origin.bundle().is_some_and(|bundle| {
        let is_off_by_default = !bundle.is_on_by_default && !bundle.is_opted_out;
        tracked.bundle != Some(bundle.digest) && (addon.is_active() || is_off_by_default)
    })
}

/// The causes of a new revision: those of all the objects that it changes or drops.
pub(crate) fn revision_causes(addon: &Addon, memory: &Memory, dropped: &[&ObjectId]) -> Vec<Cause> {
    if addon.rollback.is_some() {
        return vec![Cause::Rollback];
    }
    let changed = addon
        .owned()
        .flat_map(|(id, manifest)| causes(addon, manifest, memory.tracked(id)));
    let removed = dropped
        .iter()
        .filter_map(|id| Some(removal_cause(addon, id, memory.tracked(id)?)));
    let mut causes: BTreeSet<Cause> = changed.chain(removed).collect();
    if causes.is_empty() {
        causes.insert(own_cause(&addon.origin));
    }
    causes.into_iter().collect()
}

/// The causes as one sentence.
pub(crate) fn reason(addon: &Addon, causes: &[Cause], settings: &Settings) -> String {
    let mut phrases: Vec<String> = causes
        .iter()
        .map(|cause| phrase(*cause, causes, addon, settings))
        .collect();
    let is_only_upgrade = causes
        .iter()
        .all(|cause| matches!(cause, Cause::Bundle | Cause::KubernetesVersion));
    if !addon.is_new && !causes.is_empty() && is_only_upgrade {
        phrases.push("your files and settings did not change".into());
    }
    phrases.join("; ")
}

fn phrase(cause: Cause, all: &[Cause], addon: &Addon, settings: &Settings) -> String {
    let version = addon.version();
    match cause {
        Cause::File if addon.is_dropped() => "its file was removed".into(),
        Cause::File if addon.is_new => "its file is new".into(),
        Cause::File => "its file changed".into(),
        Cause::DropIn if addon.is_new && all.len() > 1 => "it has drop-ins".into(),
        Cause::DropIn => "its drop-ins changed".into(),
        Cause::Settings if addon.is_dropped() => "it was disabled".into(),
        Cause::Settings if addon.is_new => {
            format!("bundle {version} is new, because your settings enable it")
        }
        Cause::Settings => "your settings changed".into(),
        Cause::Bundle => match (addon.origin.bundle(), addon.origin.upgrade()) {
            (Some(bundle), Some(upgrade)) => upgrade_phrase(bundle, upgrade, settings),
            _ if addon.is_new => format!("bundle {version} is new"),
            _ => format!("bundle {version} differs from what was last applied"),
        },
        Cause::KubernetesVersion => {
            let from = addon
                .origin
                .upgrade()
                .and_then(|upgrade| upgrade.before.kubernetes.as_ref());
            let to = addon
                .origin
                .bundle()
                .and_then(|bundle| bundle.stored.kubernetes.as_ref());
            match (from, to) {
                (Some(from), Some(to)) => format!("Kubernetes {from} → {to}"),
                _ => "the version of Kubernetes changed".into(),
            }
        }
        Cause::Missing => "objects are missing from the cluster".into(),
        Cause::Drift => "objects were changed in the cluster".into(),
        Cause::Rollback => format!(
            "rollback to revision {}",
            addon.rollback.unwrap_or_default()
        ),
        Cause::Reset => "reset discards its live edits".into(),
        Cause::Adopt if !ChartName::all_of(addon).is_empty() => {
            "adopt takes its objects over from Helm, keeping their edits".into()
        }
        Cause::Adopt => "adopt takes its objects over, keeping every difference as an edit".into(),
        Cause::Prune => "prune deletes its orphans".into(),
    }
}

fn upgrade_phrase(bundle: &BundleInUse, upgrade: &Upgrade, settings: &Settings) -> String {
    let why = if settings.bundle_dir.is_some() {
        "bundleDir changed"
    } else if bundle.version < upgrade.version {
        "manifestd was downgraded"
    } else {
        "manifestd was upgraded"
    };
    format!(
        "bundle {} → {}, because {why}",
        upgrade.version, bundle.version
    )
}

/// The cause that stands for the addon's own source.
fn own_cause(origin: &Origin) -> Cause {
    if origin.is_file() {
        Cause::File
    } else {
        Cause::Bundle
    }
}

/// Why a template gives something else. The old bundle, rendered again, tells settings from upgrade.
fn template_causes(
    bundle: &BundleInUse,
    manifest: &Manifest,
    before: Option<&Tracked>,
) -> Vec<Cause> {
    let Some(upgrade) = &bundle.upgrade else {
        let is_by_settings = match before {
            Some(before) => before.bundle == Some(bundle.digest),
            None => bundle.has_settings || !bundle.is_on_by_default,
        };
        return vec![if is_by_settings {
            Cause::Settings
        } else {
            Cause::Bundle
        }];
    };
    let intent = upgrade
        .intent_for(manifest)
        .map(|intent| intent.provenance.source);
    let mut causes = Vec::new();
    if intent.is_some() && intent != before.map(|before| before.provenance.source) {
        causes.push(Cause::Settings);
    }
    if intent != Some(manifest.provenance.source) {
        causes.push(upgrade_cause(bundle, upgrade));
    }
    causes
}

fn upgrade_cause(bundle: &BundleInUse, upgrade: &Upgrade) -> Cause {
    if upgrade.before.bundle == bundle.stored.bundle {
        Cause::KubernetesVersion
    } else {
        Cause::Bundle
    }
}
