//! The objects that one addon declares.

use std::collections::BTreeSet;

use super::helm_hook;
use super::overlay::Overlay;
use super::sealed::Sealed;
use crate::object::{Hash, Manifest, ObjectId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Rendered {
    pub(crate) objects: Vec<Manifest>,
    /// Of every object's identity and hash, in any order.
    pub(crate) hash: Hash,
    /// The hash that version 0.1 gave the same input, where that differs.
    pub(crate) former_hash: Option<Hash>,
    pub(crate) warnings: Vec<String>,
    /// The objects that a `$patch: delete` removed, as the file spells them.
    pub(crate) deleted_by_drop_ins: Vec<ObjectId>,
    /// What each drop-in overrides. A stored revision does not have this.
    pub(crate) overlays: Vec<Overlay>,
    /// Present if any input was encrypted: this is stored, and the objects are not.
    pub(crate) sealed: Option<Sealed>,
}

impl Rendered {
    /// Leaves out, with a warning, the Helm hooks that must never be applied. A stored revision may have them too.
    pub(crate) fn new(mut objects: Vec<Manifest>) -> Self {
        let mut warnings = Vec::new();
        objects.retain(|object| match left_out_hook(object) {
            Some(warning) => {
                warnings.push(warning);
                false
            }
            None => true,
        });
        objects.shrink_to_fit();
        let has_former_hash = objects.iter().any(|object| object.former_hash.is_some());
        let former_hash = |object: &Manifest| object.former_hash.unwrap_or(object.hash);
        Self {
            hash: hash_of_all(&objects, |object| object.hash),
            former_hash: has_former_hash.then(|| hash_of_all(&objects, former_hash)),
            objects,
            warnings,
            ..Self::default()
        }
    }
}

fn hash_of_all(objects: &[Manifest], hash_of: impl Fn(&Manifest) -> Hash) -> Hash {
    let content: BTreeSet<_> = objects
        .iter()
        .map(|object| (object.id.scoped(true), hash_of(object)))
        .collect();
    Hash::of_json(&content)
}

fn left_out_hook(object: &Manifest) -> Option<String> {
    // Searching the text saves parsing the many objects that are no hooks.
    if !str::from_utf8(object.json())
        .ok()?
        .contains(helm_hook::ANNOTATION)
    {
        return None;
    }
    helm_hook::left_out_hook(&object.value(), &object.origin)
}
