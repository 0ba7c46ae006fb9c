//! Single addons and objects, for tests of the decisions that come before a `View`.

use std::collections::BTreeMap;
use std::sync::Arc;

use semver::Version;
use serde_json::{Value, json};

use super::observed::{Observed, Seen, Sight};
use super::testing::{id, manifest};
use crate::model::{Addon, Bundle, BundleInUse, Origin, Rendered, Slot, Standing, StoredBundle};
use crate::object::{Digest, Hash, Manifest};

pub(super) fn storage_class(name: &str, is_default: &str) -> Value {
    let annotations = json!({"storageclass.kubernetes.io/is-default-class": is_default});
    json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name, "annotations": annotations}})
}

/// An active addon that has not been applied yet.
pub(super) fn file(name: &str, objects: &[Value]) -> Addon {
    let manifests: Vec<Manifest> = objects.iter().map(manifest).collect();
    Addon {
        slots: manifests
            .iter()
            .map(|manifest| Slot {
                id: manifest.id.clone(),
                lost_to: None,
            })
            .collect(),
        rendered: Arc::new(Rendered::new(manifests)),
        ..Addon::new(name.into(), Origin::File, Standing::Active)
    }
}

pub(super) fn bundled(name: &str, objects: &[Value]) -> Addon {
    let version = Version::new(1, 0, 0);
    let bundle = Bundle {
        name: name.into(),
        version: version.clone(),
        files: BTreeMap::new(),
    };
    let in_use = BundleInUse {
        stored: StoredBundle {
            bundle: Arc::new(bundle),
            kubernetes: None,
        },
        version,
        digest: Digest::default(),
        content: Digest::default(),
        operator_input: Hash::default(),
        has_drop_ins: false,
        has_settings: false,
        is_on_by_default: true,
        is_opted_out: false,
        yields_to_distribution: false,
        upgrade: None,
    };
    Addon {
        origin: Origin::Bundle(Box::new(in_use)),
        ..file(name, objects)
    }
}

/// A cluster that has these objects.
pub(super) fn observing(objects: &[Value]) -> Observed {
    let mut observed = Observed::default();
    for object in objects {
        let id = id(object);
        let seen = Arc::new(Seen::of(id.group_kind(), object));
        observed.objects.insert(id, Sight::Live(seen));
    }
    observed
}
