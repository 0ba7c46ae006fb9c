//! Which addons something is for.

use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Scope {
    #[default]
    All,
    Only(BTreeSet<Arc<str>>),
}

impl Scope {
    pub(crate) fn covers(&self, addon: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.contains(addon),
        }
    }
}
