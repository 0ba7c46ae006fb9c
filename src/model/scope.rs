//! A choice of addons.

use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Scope {
    #[default]
    All,
    Addons(BTreeSet<Arc<str>>),
}

impl Scope {
    pub(crate) fn none() -> Self {
        Self::Addons(BTreeSet::new())
    }

    pub(crate) fn covers(&self, addon: &str) -> bool {
        match self {
            Self::All => true,
            Self::Addons(names) => names.contains(addon),
        }
    }

    pub(crate) fn is_all(&self) -> bool {
        *self == Self::All
    }

    pub(crate) fn add(&mut self, addons: impl IntoIterator<Item = Arc<str>>) {
        if let Self::Addons(names) = self {
            names.extend(addons);
        }
    }

    pub(crate) fn include(&mut self, other: Self) {
        match other {
            Self::All => *self = Self::All,
            Self::Addons(names) => self.add(names),
        }
    }
}
