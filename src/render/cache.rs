//! Renderings of bundles and of stored revisions, kept from one pass to the next.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::{Rendered, Scope};
use crate::object::{Hash, Problem};

pub(super) type Rendering = Result<Arc<Rendered>, Vec<Problem>>;

/// For each addon, the renderings by a hash of all that went into them.
#[derive(Default)]
pub(crate) struct Cache {
    kept: HashMap<Arc<str>, HashMap<Hash, Rendering>>,
    /// What the last pass used. Whatever this pass does not ask for is dropped.
    earlier: HashMap<Hash, Rendering>,
}

impl Cache {
    pub(super) fn begin(&mut self, scope: &Scope) {
        let in_scope = self.kept.extract_if(|addon, _| scope.covers(addon));
        self.earlier = in_scope.flat_map(|(_, renderings)| renderings).collect();
    }

    pub(super) fn end(&mut self) {
        self.earlier = HashMap::new();
    }

    pub(super) fn get(&mut self, addon: &Arc<str>, key: Hash) -> Option<Rendering> {
        let rendering = self.earlier.get(&key)?.clone();
        self.put(addon, key, &rendering);
        Some(rendering)
    }

    pub(super) fn put(&mut self, addon: &Arc<str>, key: Hash, rendering: &Rendering) {
        self.kept
            .entry(Arc::clone(addon))
            .or_default()
            .insert(key, rendering.clone());
    }
}
