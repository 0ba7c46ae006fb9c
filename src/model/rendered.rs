//! The objects that one addon declares.

use std::collections::BTreeSet;

use super::{Sealed, helm_hook};
use crate::object::{Hash, Manifest, ObjectId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Rendered {
    pub(crate) objects: Vec<Manifest>,
    /// Of every object's identity and hash, in any order.
    pub(crate) hash: Hash,
    pub(crate) warnings: Vec<String>,
    /// The objects that a `$patch: delete` removed, as the file spells them.
    pub(crate) deleted_by_drop_ins: Vec<ObjectId>,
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
        let content: BTreeSet<_> = objects
            .iter()
            .map(|object| (object.id.scoped(true), object.hash))
            .collect();
        Self {
            hash: Hash::of_json(&content),
            objects,
            warnings,
            ..Self::default()
        }
    }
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
