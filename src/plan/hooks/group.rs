//! The hooks that run together, and the objects that they run around.

use std::collections::BTreeSet;

use crate::model::{Addon, Hook};
use crate::object::{Hash, Manifest, ObjectId};
use crate::plan::stage::Stage;

/// One chart of an addon, or all of its file that comes from no chart.
pub(super) struct Group<'a> {
    pub(super) addon: &'a Addon,
    pub(super) chart: Option<&'a str>,
}

/// The groups that have hooks.
pub(super) fn groups(addon: &Addon) -> Vec<Group<'_>> {
    let hooks = addon.rendered.hooks.iter();
    let charts: BTreeSet<_> = hooks.map(|hook| hook.manifest.directive("chart")).collect();
    let groups = charts.into_iter().map(|chart| Group { addon, chart });
    groups.collect()
}

impl<'a> Group<'a> {
    fn contains(&self, manifest: &Manifest) -> bool {
        manifest.directive("chart") == self.chart
    }

    pub(super) fn hooks(&self) -> impl Iterator<Item = &'a Hook> {
        let hooks = self.addon.rendered.hooks.iter();
        hooks.filter(|hook| self.contains(&hook.manifest))
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = (&'a ObjectId, &'a Manifest)> {
        let owned = self.addon.owned();
        owned.filter(|(_, manifest)| self.contains(manifest))
    }

    pub(super) fn hash(&self) -> Hash {
        let documents = self.addon.rendered.documents();
        let content: BTreeSet<_> = documents
            .filter(|manifest| self.contains(manifest))
            .map(|manifest| (manifest.id.scoped(true), hash_without_timeout(manifest)))
            .collect();
        Hash::of_json(&content)
    }

    /// See [`crate::model::HookRun::source`]. A plain file and a stored revision have none.
    pub(super) fn source(&self) -> Option<Hash> {
        let charts = self.chart.and(self.addon.rendered.charts.as_ref())?;
        let objects: BTreeSet<_> = self
            .objects()
            .map(|(id, manifest)| (id, manifest.hash))
            .collect();
        Some(Hash::of_json(&(charts.operator_input, objects)))
    }

    /// Also those that another addon owns.
    pub(super) fn signs(&self) -> Vec<&'a ObjectId> {
        let declared = self.addon.objects();
        let own = declared.filter(|(_, manifest)| self.contains(manifest));
        signs_among(own.map(|(slot, _)| &slot.id))
    }
}

/// Giving a slow hook more time must not start it again.
fn hash_without_timeout(manifest: &Manifest) -> Hash {
    if manifest.directive("hook-timeout").is_none() {
        return manifest.hash;
    }
    let mut object = manifest.value();
    if let Some(annotations) = object["metadata"]["annotations"].as_object_mut() {
        annotations.remove("manifestd.io/hook-timeout");
    }
    let without = Manifest::new(object, manifest.origin.clone(), manifest.provenance);
    without.map_or(manifest.hash, |without| without.hash)
}

/// The objects that must be read before it is known which of an addon's hooks are due.
pub(crate) fn signs_of_installation(addon: &Addon) -> Vec<&ObjectId> {
    groups(addon).iter().flat_map(Group::signs).collect()
}

/// The objects whose presence shows that the software is installed. Workloads tell best, since
/// a Secret or an account is often made beforehand.
pub(super) fn signs_among<'a>(ids: impl Iterator<Item = &'a ObjectId>) -> Vec<&'a ObjectId> {
    let weight = |id: &ObjectId| (id.group() == "apps", Stage::of(id) != Stage::Configuration);
    let mut signs: Vec<&ObjectId> = ids.filter(|id| !holds_data(id)).collect();
    let best = signs.iter().map(|id| weight(id)).max();
    signs.retain(|id| Some(weight(id)) == best);
    signs
}

/// Such an object outlives an installation, and no hook policy deletes it.
pub(super) fn holds_data(id: &ObjectId) -> bool {
    Stage::of(id) == Stage::Definitions
        || matches!(
            id.group_kind(),
            "/PersistentVolume" | "/PersistentVolumeClaim"
        )
}
