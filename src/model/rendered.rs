//! The objects that one addon declares.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::chart::{ChartFile, RenderedCharts};
use super::helm_hook::{Hook, HookEvent, left_out_test};
use super::overlay::Overlay;
use super::sealed::Sealed;
use crate::object::{Hash, Manifest, ObjectId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Rendered {
    pub(crate) objects: Vec<Manifest>,
    /// The Helm hooks, in the order in which they run. They are not among `objects`.
    pub(crate) hooks: Vec<Hook>,
    /// Of the identity and hash of every object and hook, in any order.
    pub(crate) hash: Hash,
    /// The hash that version 0.1 gave the same input, where that differs.
    pub(crate) former_hash: Option<Hash>,
    pub(crate) warnings: Vec<String>,
    /// The objects that a `$patch: delete` removed, as the file spells them.
    pub(crate) deleted_by_drop_ins: Vec<ObjectId>,
    /// What each drop-in overrides. A stored revision does not have this.
    pub(crate) overlays: Vec<Overlay>,
    /// Present if any input was encrypted: this is stored, and the objects are not.
    pub(crate) sealed: Option<Arc<Sealed>>,
    /// Present for a file with a `HelmChart` or a `HelmChartConfig`, as the scan has found it.
    pub(crate) helm: Option<Arc<ChartFile>>,
    /// Present once the objects of charts have taken the place of their `HelmChart`.
    pub(crate) charts: Option<RenderedCharts>,
}

impl Rendered {
    /// Sets the Helm hooks apart from the objects, and leaves out Helm's tests.
    pub(crate) fn new(documents: Vec<Manifest>) -> Self {
        let mut rendered = Self::default();
        for manifest in documents {
            match Hook::of(&manifest) {
                None => rendered.objects.push(manifest),
                Some(hook) if hook.has_event(|event| event != HookEvent::Test) => {
                    rendered.hooks.push(hook);
                }
                Some(_) => {
                    let warning = left_out_test(&manifest.value(), &manifest.origin);
                    rendered.warnings.extend(warning);
                }
            }
        }
        rendered.objects.shrink_to_fit();
        rendered.hooks.sort_by_cached_key(Hook::order);
        rendered.hash = rendered.hash_of_all(|object| object.hash);
        if rendered
            .documents()
            .any(|object| object.former_hash.is_some())
        {
            let former_hash = |object: &Manifest| object.former_hash.unwrap_or(object.hash);
            rendered.former_hash = Some(rendered.hash_of_all(former_hash));
        }
        rendered
    }

    /// The objects and then the hooks. [`Self::new`] makes the same value of these again.
    pub(crate) fn documents(&self) -> impl Iterator<Item = &Manifest> {
        let hooks = self.hooks.iter().map(|hook| &hook.manifest);
        self.objects.iter().chain(hooks)
    }

    fn hash_of_all(&self, hash_of: impl Fn(&Manifest) -> Hash) -> Hash {
        let content: BTreeSet<_> = self
            .documents()
            .map(|object| (object.id.scoped(true), hash_of(object)))
            .collect();
        Hash::of_json(&content)
    }
}
