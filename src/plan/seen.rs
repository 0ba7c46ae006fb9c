//! The little that is kept of a live object: enough to tell that it needs nothing.

use serde_json::Value;

use super::marks::{self, Deployer};
use crate::health::{self, Readiness};
use crate::merge::{Ledger, Owners};
use crate::object::{Digest, Hash, Path};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Seen {
    pub(crate) uid: Box<str>,
    /// The addon that its marks name.
    pub(crate) owner: Option<Box<str>>,
    /// The hash last applied, unless someone else wrote the annotation (as `rollout undo` does).
    pub(crate) hash: Option<Hash>,
    pub(crate) is_labelled: bool,
    pub(crate) is_preexisting: bool,
    /// Changes when anything but the status does.
    pub(crate) fingerprint: Digest,
    /// Its metadata alone shows that nobody has edited it.
    pub(crate) is_pristine: bool,
    /// What its deletion waits for, once it has begun.
    pub(crate) terminating: Option<Box<str>>,
    pub(crate) deployer: Option<&'static Deployer>,
    /// The annotation `manifestd.io/prune`.
    pub(crate) prune: Option<bool>,
    pub(crate) readiness: Readiness,
    /// See [`health::class_of_unused_claim`].
    pub(crate) unused_claim: Option<Box<str>>,
}

impl Seen {
    /// `object` may be metadata alone, unless its kind [`health::is_judged`].
    pub(crate) fn of(group_kind: &str, object: &Value) -> Self {
        let metadata = &object["metadata"];
        let annotation = |key: &str| metadata["annotations"][key].as_str();
        let owners = Owners::of(metadata, "");
        let our_own = |key| {
            annotation(key).filter(|_| owners.we_own(&Path::of(&["metadata", "annotations", key])))
        };
        // Reordering a list leaves no trace but in the generation.
        let is_first_generation = metadata["generation"]
            .as_u64()
            .is_none_or(|generation| generation <= 1);
        Self {
            uid: metadata["uid"].as_str().unwrap_or_default().into(),
            owner: annotation(marks::OWNER).map(Into::into),
            hash: our_own(marks::HASH).and_then(Hash::parse),
            is_labelled: metadata["labels"][marks::MANAGED] == "true",
            is_preexisting: annotation(marks::PREEXISTING).is_some(),
            fingerprint: fingerprint(group_kind, metadata),
            is_pristine: is_first_generation
                && our_own(marks::FIELDS)
                    .and_then(Ledger::parse)
                    .is_some_and(|it| owners.rule_out_edits(&it)),
            terminating: metadata
                .get("deletionTimestamp")
                .map(|_| finalizers(metadata).into()),
            deployer: marks::deployer(metadata, &owners),
            prune: annotation("manifestd.io/prune").and_then(|value| value.parse().ok()),
            readiness: if health::is_judged(group_kind) {
                health::of(group_kind, object)
            } else {
                Readiness::Ready
            },
            unused_claim: health::class_of_unused_claim(group_kind, object).map(Into::into),
        }
    }

    /// Whether all our marks are there as we wrote them.
    pub(crate) fn is_marked(&self) -> bool {
        self.hash.is_some() && self.owner.is_some() && self.is_labelled
    }
}

fn fingerprint(group_kind: &str, metadata: &Value) -> Digest {
    // The generation of a PriorityClass never moves.
    match metadata
        .get("generation")
        .filter(|_| group_kind != "scheduling.k8s.io/PriorityClass")
    {
        Some(generation) => Hash::of_json(&(
            &metadata["uid"],
            generation,
            &metadata["labels"],
            &metadata["annotations"],
        ))
        .short(),
        None => Hash::of_json(&(&metadata["uid"], &metadata["resourceVersion"])).short(),
    }
}

fn finalizers(metadata: &Value) -> String {
    let names: Vec<_> = metadata["finalizers"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    if names.is_empty() {
        "its contents to go".into()
    } else {
        format!("the finalizer {}", names.join(", "))
    }
}
