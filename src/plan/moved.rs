//! Whether an object that its addon no longer declares may have moved to where we cannot see it.

use crate::model::{Inputs, Offer, Release};
use crate::object::ObjectId;

/// The inputs whose objects are not known.
pub(super) struct Unseen<'a> {
    inputs: &'a Inputs,
    /// See [`Inputs::unreadable`].
    unreadable: Vec<(&'a str, Option<&'a str>)>,
}

impl<'a> Unseen<'a> {
    pub(super) fn among(inputs: &'a Inputs) -> Self {
        Self {
            inputs,
            unreadable: inputs.unreadable(),
        }
    }

    /// Why one of them may declare this leftover of `addon`.
    pub(super) fn may_declare(&self, addon: &str, id: &ObjectId) -> Option<String> {
        self.unreadable_file(id)
            .or_else(|| self.offered_release(addon))
    }

    fn unreadable_file(&self, id: &ObjectId) -> Option<String> {
        self.unreadable.iter().find_map(|(name, text)| match text {
            None => Some(format!("{name} cannot be read, and may declare it")),
            Some(text) if text.contains(id.name()) => {
                Some(format!("{name} cannot be read, and mentions it"))
            }
            Some(_) => None,
        })
    }

    fn offered_release(&self, addon: &str) -> Option<String> {
        let is_undecided = |release: &&Release| {
            // The version in force decides about its own addons.
            let is_its_own = release.in_force.is_some() && release.concerns(addon);
            matches!(release.offer, Offer::New(_) | Offer::Unreadable(_)) && !is_its_own
        };
        let release = self.inputs.releases.values().find(is_undecided)?;
        Some(format!(
            "{} is not in force, and may declare it",
            release.file
        ))
    }
}
