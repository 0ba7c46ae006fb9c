//! A bundled StorageClass is the default only while no other class is.

use std::sync::Arc;

use serde_json::Value;

use super::list;
use crate::cluster::{self, Query, Resource};
use crate::merge::{Ledger, Owners};
use crate::object::{Manifest, ObjectId, Path};
use crate::plan::{Addon, FIELDS};
use crate::reconcile::orders::Errand;
use crate::reconcile::pass::Pass;

const DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";
const BETA_DEFAULT: &str = "storageclass.beta.kubernetes.io/is-default-class";

pub(super) async fn foreign(
    pass: &mut Pass<'_>,
    addon: &Addon,
) -> Result<Option<String>, cluster::Error> {
    let Some((ours, _)) = declared_defaults(addon).next() else {
        return Ok(None);
    };
    let other = classes(pass)
        .await?
        .into_iter()
        .find(|(id, class)| id != ours && is_default(class));
    Ok(other.map(|(other, _)| {
        format!(
            "{other} is the default class already; `manifestd adopt {}` installs {} beside it",
            addon.name,
            ours.name()
        )
    }))
}

pub(super) async fn advise(pass: &mut Pass<'_>) -> Result<(), cluster::Error> {
    let addons = Arc::clone(&pass.addons);
    let active = || addons.values().filter(|addon| addon.is_active());
    let bundled = active().filter(|addon| addon.bundle.is_some());
    for (addon, (id, manifest)) in
        bundled.flat_map(|addon| declared_defaults(addon).map(move |it| (addon, it)))
    {
        let live = classes(pass).await?;
        let is_to_come = |other: &ObjectId| !live.iter().any(|(id, _)| id == other);
        let has_rival = live
            .iter()
            .any(|(other, class)| other != id && is_default(class))
            || active()
                .filter(|it| it.bundle.is_none())
                .flat_map(declared_defaults)
                .any(|(other, _)| is_to_come(other));
        // To declare what someone has set would make it ours, and it would go when the rival does.
        let stays_edited = live
            .iter()
            .any(|(other, class)| other == id && is_edited(class))
            && !matches!(pass.orders.errand, Errand::Reset(_));
        let is_demoted = has_rival && !stays_edited;
        if pass
            .state
            .memory
            .objects
            .get(id)
            .is_some_and(|tracked| tracked.amended.is_some() != is_demoted)
        {
            let reason = if is_demoted {
                "another class is the default"
            } else {
                "no other class is the default"
            };
            pass.advice
                .reasons
                .push((addon.name.to_string(), reason.into()));
        }
        if is_demoted {
            pass.advice
                .amended
                .extend(demoted(manifest).map(|manifest| (id.clone(), manifest)));
        }
    }
    Ok(())
}

/// The metadata of every class.
async fn classes(pass: &mut Pass<'_>) -> Result<Vec<(ObjectId, Value)>, cluster::Error> {
    let resource = Resource::storage_classes();
    match list(
        pass,
        "classes",
        Query {
            metadata_only: true,
            ..Query::all(resource.into())
        },
        Value::clone,
    )
    .await
    {
        // Whoever may not list them may not apply one either, and is told so then.
        Err(error) if !error.is_passing() => Ok(Vec::new()),
        classes => classes,
    }
}

fn declared_defaults(addon: &Addon) -> impl Iterator<Item = (&ObjectId, &Manifest)> {
    addon.owned().filter(|(id, manifest)| {
        id.group_kind() == "storage.k8s.io/StorageClass" && is_default(&manifest.value())
    })
}

fn is_default(class: &Value) -> bool {
    [DEFAULT, BETA_DEFAULT]
        .iter()
        .any(|key| class["metadata"]["annotations"][key] == "true")
}

fn is_edited(class: &Value) -> bool {
    let (metadata, path) = (
        &class["metadata"],
        Path::of(&["metadata", "annotations", DEFAULT]),
    );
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
