//! The identity that each declared object has on the cluster: with a namespace, or without.

use std::collections::HashMap;

use serde::Deserialize;

use crate::model::{Addons, Discovery, Memory, Serving, Slot};
use crate::object::{Manifest, ObjectId};

/// The kinds of the declared CRDs, by `group/kind`.
pub(crate) type DefinedKinds = HashMap<String, DefinedKind>;

#[derive(Clone, Debug)]
pub(crate) struct DefinedKind {
    pub(crate) definition: ObjectId,
    is_namespaced: bool,
}

#[derive(Deserialize)]
struct Definition {
    spec: DefinitionSpec,
}

#[derive(Deserialize)]
struct DefinitionSpec {
    group: String,
    names: DefinitionNames,
    scope: String,
}

#[derive(Deserialize)]
struct DefinitionNames {
    kind: String,
}

/// Empty while the cluster serves all that is declared, which spares parsing the large CRDs.
pub(crate) fn defined_kinds(addons: &Addons, discovery: &Discovery) -> DefinedKinds {
    let declared = || addons.values().flat_map(|addon| &addon.rendered.objects);
    let is_served = |manifest: &Manifest| {
        matches!(
            discovery.serving(&manifest.id, Some(&manifest.api_version)),
            Serving::Served(_)
        )
    };
    if declared().all(is_served) {
        return DefinedKinds::new();
    }
    let definitions = declared().filter(|manifest| manifest.id.is_definition());
    let kinds = definitions.filter_map(|manifest| {
        let spec = serde_json::from_slice::<Definition>(manifest.json())
            .ok()?
            .spec;
        let kind = DefinedKind {
            definition: manifest.id.scoped(false),
            is_namespaced: spec.scope == "Namespaced",
        };
        Some((format!("{}/{}", spec.group, spec.names.kind), kind))
    });
    kinds.collect()
}

/// Fills in the slots of each addon.
pub(crate) fn place(
    addons: &mut Addons,
    discovery: &Discovery,
    defined: &DefinedKinds,
    memory: &Memory,
) {
    let identify = |id: &ObjectId| {
        if let Some(resource) = discovery.preferred(id.group_kind()) {
            return id.scoped(resource.namespaced);
        }
        if let Some(kind) = defined.get(id.group_kind()) {
            return id.scoped(kind.is_namespaced);
        }
        let mut spellings = [id.scoped(true), id.scoped(false)].into_iter();
        let tracked = spellings.find(|id| memory.objects.contains_key(id));
        // Only the cluster knows the scope of any other kind, so that stays as it is written.
        let is_well_known = id.group().ends_with(".k8s.io") || !id.group().contains('.');
        tracked.unwrap_or_else(|| {
            if is_well_known {
                id.scoped_offline()
            } else {
                id.clone()
            }
        })
    };
    for addon in addons.values_mut() {
        let manifests = addon.rendered.objects.iter();
        addon.slots = manifests
            .map(|manifest| Slot {
                id: identify(&manifest.id),
                lost_to: None,
            })
            .collect();
    }
}
