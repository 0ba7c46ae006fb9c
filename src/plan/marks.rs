//! The label and annotations that we put on each object, and those that other deployers do.

use serde_json::{Map, Value, json};

use crate::merge::{Ledger, Owners};
use crate::object::{self, Hash, ObjectId, Path};

pub(super) const MANAGED: &str = "manifestd.io/managed";
pub(crate) const MANAGED_SELECTOR: &str = "manifestd.io/managed=true";
pub(super) const OWNER: &str = "manifestd.io/owner";
pub(super) const HASH: &str = "manifestd.io/hash";
pub(crate) const FIELDS: &str = "manifestd.io/fields";
pub(super) const PREEXISTING: &str = "manifestd.io/preexisting";
pub(super) const UNMERGED: &str = "manifestd.io/unmerged";
/// On a pod template: when we last restarted its pods for a change of their configuration.
pub(crate) const RESTARTED_AT: &str = "manifestd.io/restartedAt";

/// This annotation stays after `adopt` and is no edit. k0s passes over an object only while it is right.
pub(super) const K0S_CHECKSUM: &str = "k0s.k0sproject.io/stack-checksum";
/// Argo CD before version 3 marks its objects with this label alone.
const INSTANCE: &str = "app.kubernetes.io/instance";

/// All annotations of an object share 256 KiB. Past this the store stands in for the ledger.
const LEDGER_LIMIT: usize = 128 * 1024;

pub(super) struct Marks<'a> {
    pub(super) owner: &'a str,
    pub(super) hash: Hash,
    pub(super) ledger: &'a Ledger,
    pub(super) preexisting: bool,
    pub(super) unmerged: Option<String>,
}

impl Marks<'_> {
    pub(super) fn stamp(&self, object: &mut Value) {
        let ledger = Some(self.ledger.to_string()).filter(|ledger| ledger.len() <= LEDGER_LIMIT);
        let annotations = [
            (OWNER, Some(self.owner.to_owned())),
            (HASH, Some(self.hash.to_string())),
            (FIELDS, ledger),
            (PREEXISTING, self.preexisting.then(|| "true".into())),
            (UNMERGED, self.unmerged.clone()),
        ];
        for (key, value) in annotations
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
        {
            set(object, &["metadata", "annotations"], key, value);
        }
        set(object, &["metadata", "labels"], MANAGED, "true".into());
    }
}

/// Addresses a request to `live`, or, with `None`, to an object that must not exist yet.
pub(super) fn address(object: &mut Value, id: &ObjectId, live: Option<&Value>) {
    *object = in_namespace(object.take(), id);
    // No stored object has the version 1, and the server ignores the version when it creates.
    let version = live.map_or(Some("1"), |live| {
        live["metadata"]["resourceVersion"].as_str()
    });
    let uid = live.and_then(|live| live["metadata"]["uid"].as_str());
    for (key, value) in [("resourceVersion", version), ("uid", uid)] {
        if let Some(value) = value {
            set(object, &["metadata"], key, value.into());
        }
    }
}

/// A cleaned object with its namespace put back.
pub(crate) fn in_namespace(mut object: Value, id: &ObjectId) -> Value {
    if !id.namespace().is_empty() {
        set(
            &mut object,
            &["metadata"],
            "namespace",
            id.namespace().into(),
        );
    }
    object
}

fn set(object: &mut Value, maps: &[&str], key: &str, value: String) {
    let map = maps.iter().fold(object.as_object_mut(), |map, name| {
        map?.entry(*name)
            .or_insert_with(|| Map::new().into())
            .as_object_mut()
    });
    if let Some(map) = map {
        map.insert(key.into(), value.into());
    }
}

/// Another program that applies and prunes objects.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Deployer {
    pub(crate) name: &'static str,
    /// How to make it let go of an object.
    pub(crate) release: &'static str,
    /// The label or annotation that shows its claim.
    claims: &'static [&'static str],
    /// The prefixes of everything that it puts in labels and annotations.
    prefixes: &'static [&'static str],
}

const DEPLOYERS: [Deployer; 6] = [
    Deployer {
        name: "Flux",
        release: "suspend its Kustomization or HelmRelease and remove the object there without pruning",
        claims: &[
            "kustomize.toolkit.fluxcd.io/name",
            "helm.toolkit.fluxcd.io/name",
        ],
        prefixes: &[
            "kustomize.toolkit.fluxcd.io/name",
            "helm.toolkit.fluxcd.io/",
            "meta.helm.sh/",
        ],
    },
    Deployer {
        name: "Helm",
        release: "stop upgrading that release, and do not uninstall it",
        claims: &["meta.helm.sh/release-name"],
        prefixes: &["meta.helm.sh/"],
    },
    Deployer {
        name: "Argo CD",
        release: "delete its Application with --cascade=false",
        claims: &[
            "argocd.argoproj.io/tracking-id",
            "argocd.argoproj.io/instance",
            INSTANCE,
        ],
        prefixes: &[
            "argocd.argoproj.io/tracking-id",
            "argocd.argoproj.io/instance",
        ],
    },
    Deployer {
        name: "k3s or rke2",
        release: "run `manifestd import k3s` (or rke2), which puts a .skip marker beside its file",
        claims: &["objectset.rio.cattle.io/hash"],
        prefixes: &["objectset.rio.cattle.io/"],
    },
    Deployer {
        name: "k0s",
        release: "run `manifestd import k0s`",
        claims: &["k0s.k0sproject.io/stack"],
        prefixes: &[
            "k0s.k0sproject.io/stack",
            "k0s.k0sproject.io/last-applied-configuration",
        ],
    },
    Deployer {
        name: "addon-manager",
        release: "remove its file from /etc/kubernetes/addons after adopting",
        claims: &["addonmanager.kubernetes.io/mode"],
        prefixes: &["addonmanager.kubernetes.io/"],
    },
];

/// The deployer that claims an object. A mark that our own file declares is no claim.
pub(super) fn deployer(metadata: &Value, owners: &Owners) -> Option<&'static Deployer> {
    // An adoption that was cut short leaves us owning marks that we never declared.
    let is_declared = |path: &Path| {
        let ledger = || {
            metadata["annotations"][FIELDS]
                .as_str()
                .and_then(Ledger::parse)
        };
        owners.we_own(path)
            && ledger().map_or(metadata["annotations"][HASH].is_string(), |ledger| {
                ledger.declares(path)
            })
    };
    let claims = |deployer: &&Deployer| {
        keys(metadata, owners).any(|(section, key)| {
            deployer.claims.contains(&key) && !is_declared(&Path::of(&["metadata", section, key]))
        })
    };
    DEPLOYERS.iter().find(claims)
}

/// The paths of other deployers' marks, which `adopt` removes so that they cannot prune the object.
pub(super) fn foreign_marks(metadata: &Value, owners: &Owners) -> Vec<Path> {
    let is_foreign = |key: &str| {
        DEPLOYERS
            .iter()
            .flat_map(|deployer| deployer.prefixes)
            .any(|prefix| key.starts_with(prefix))
    };
    keys(metadata, owners)
        .filter(|(_, key)| (is_foreign(key) && *key != K0S_CHECKSUM) || *key == INSTANCE)
        .map(|(section, key)| Path::of(&["metadata", section, key]))
        .collect()
}

/// The labels and annotations that may be marks. Many write [`INSTANCE`], so it counts only as Argo CD's own.
fn keys<'a>(
    metadata: &'a Value,
    owners: &'a Owners,
) -> impl Iterator<Item = (&'static str, &'a str)> {
    let is_argos = || {
        let owner = owners.owner(&Path::of(&["metadata", "labels", INSTANCE]));
        metadata["annotations"][HASH].is_null()
            && owner.is_some_and(|owner| owner.manager.starts_with("argocd"))
    };
    let keys = ["labels", "annotations"].into_iter().flat_map(|section| {
        metadata[section]
            .as_object()
            .into_iter()
            .flatten()
            .map(move |(key, _)| (section, key.as_str()))
    });
    keys.filter(move |(_, key)| *key != INSTANCE || is_argos())
}

/// `object` without what nobody could have declared, and without the entries at `outside`.
pub(super) fn cleaned(mut object: Value, outside: &[Path]) -> Value {
    let never_edits = [
        Path::of(&["metadata", "annotations", K0S_CHECKSUM]),
        Path::of(&["spec", "template", "metadata", "annotations", RESTARTED_AT]),
    ];
    for (last, maps) in outside
        .iter()
        .chain(&never_edits)
        .filter_map(|path| path.steps().split_last())
    {
        let map = maps
            .iter()
            .try_fold(&mut object, |value, step| value.get_mut(step.name()));
        if let Some(map) = map.and_then(Value::as_object_mut) {
            map.remove(last.name());
        }
    }
    object::clean(&mut object, false);
    object
}

/// The part of an object's metadata that tells its edits from what we have applied.
pub(super) fn ownership(metadata: &Value) -> Value {
    json!({
        "managedFields": metadata["managedFields"],
        "annotations": {FIELDS: metadata["annotations"][FIELDS]},
    })
}
