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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::MANAGER;
    use crate::plan::examples::{bundled, file, storage_class};
    use crate::plan::request::{ApplyMode, Trigger};

    /// Our class as it is live, where `manager` has written the annotation.
    fn ours(manager: &str) -> Value {
        let mut class = storage_class("ours", "true");
        let fields = json!({"f:metadata": {"f:annotations": {format!("f:{DEFAULT}"): {}}}});
        class["metadata"]["managedFields"] =
            json!([{"manager": manager, "operation": "Apply", "fieldsV1": fields}]);
        class
    }

    #[test]
    fn the_bundled_class_yields_to_another_default_unless_a_person_has_set_it() {
        let rival = || storage_class("other", "true");
        let no_rival = || storage_class("other", "false");
        for (case, live, declared, operation, is_demoted) in [
            (
                "alone",
                vec![ours(MANAGER), no_rival()],
                vec![],
                Operation::Apply,
                false,
            ),
            (
                "a live rival",
                vec![ours(MANAGER), rival()],
                vec![],
                Operation::Apply,
                true,
            ),
            (
                "a rival in a new file",
                vec![ours(MANAGER)],
                vec![rival()],
                Operation::Apply,
                true,
            ),
            (
                "that rival is edited",
                vec![ours(MANAGER), no_rival()],
                vec![rival()],
                Operation::Apply,
                false,
            ),
            (
                "ours is edited",
                vec![ours("kubectl"), rival()],
                vec![],
                Operation::Apply,
                false,
            ),
            (
                "that edit is reset",
                vec![ours("kubectl"), rival()],
                vec![],
                Operation::Reset(None),
                true,
            ),
        ] {
            let mut desired = Desired::default();
            for addon in [
                bundled("storage", &[storage_class("ours", "true")]),
                file("other.yaml", &declared),
            ] {
                desired.addons.insert(Arc::clone(&addon.name), addon);
            }
            let classes = live
                .into_iter()
                .map(|class| (ObjectId::of(&class).unwrap(), Arc::new(class)));
            let observed = Observed {
                storage_classes: classes.collect(),
                ..Observed::default()
            };
            let request = Request {
                operation,
                ..Request::new(ApplyMode::Write, Trigger::Command)
            };

            let mut overrides = Overrides::default();
            yield_to_other_defaults(
                &mut overrides,
                &desired,
                &observed,
                &Memory::default(),
                &request,
            );
            let amended = overrides
                .amended
                .values()
                .map(|class| is_default_class(&class.value()));
            assert_eq!(Vec::from_iter(amended) == [false], is_demoted, "{case}");
        }
    }
}
