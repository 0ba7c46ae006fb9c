//! A bundled StorageClass is the default only while no other class is.

use std::sync::Arc;

use serde_json::Value;

use super::rules::Overrides;
use crate::merge::{Ledger, Owners};
use crate::model::Memory;
use crate::object::{Manifest, ObjectId, Path};
use crate::plan::marks::FIELDS;
use crate::plan::observed::Observed;
use crate::plan::request::{Operation, Request};
use crate::plan::resolve::{Desired, default_classes, is_default_class};

const DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";

pub(super) fn yield_to_other_defaults(
    overrides: &mut Overrides,
    desired: &Desired,
    observed: &Observed,
    memory: &Memory,
    request: &Request,
) {
    let live = &observed.storage_classes;
    let active = || desired.addons.values().filter(|addon| addon.is_active());
    let is_about_to_be_created = |id: &ObjectId| !live.iter().any(|(other, _)| other == id);
    for addon in active().filter(|addon| !addon.origin.is_file()) {
        for (id, manifest) in default_classes(addon) {
            let has_rival = live
                .iter()
                .any(|(other, class)| other != id && is_default_class(class))
                || active()
                    .filter(|other| other.origin.is_file())
                    .flat_map(default_classes)
                    .any(|(other, _)| is_about_to_be_created(other));
            // To declare what someone has set would make it ours, and it would go when the rival does.
            let stays_edited = live
                .iter()
                .any(|(other, class)| other == id && is_edited(class))
                && !matches!(request.operation, Operation::Reset(_));
            let is_demoted = has_rival && !stays_edited;

            if memory
                .tracked(id)
                .is_some_and(|tracked| tracked.amended.is_some() != is_demoted)
            {
                let reason = if is_demoted {
                    "another class is the default"
                } else {
                    "no other class is the default"
                };
                overrides
                    .reasons
                    .insert(Arc::clone(&addon.name), reason.into());
            }
            if is_demoted && let Some(demoted) = demoted(manifest) {
                overrides.amended.insert(id.clone(), demoted);
            }
        }
    }
}

fn is_edited(class: &Value) -> bool {
    let metadata = &class["metadata"];
    let path = Path::of(&["metadata", "annotations", DEFAULT]);
    let ledger = metadata["annotations"][FIELDS]
        .as_str()
        .and_then(Ledger::parse);
    !Owners::of(metadata, "").we_own(&path) || ledger.is_some_and(|ledger| ledger.carries(&path))
}

fn demoted(manifest: &Manifest) -> Option<Manifest> {
    let mut class = manifest.value();
    *class
        .pointer_mut("/metadata/annotations")?
        .get_mut(DEFAULT)? = "false".into();
    Manifest::new(class, manifest.origin.clone(), manifest.provenance)
}
