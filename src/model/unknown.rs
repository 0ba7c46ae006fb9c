//! An addon that is present, but whose objects are not known. Nothing of it is changed or pruned.

use crate::object::Problem;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Unknown {
    /// Empty while the addon waits for what is `awaited`: it is then pending, not failed.
    pub(crate) problems: Vec<Problem>,
    pub(crate) awaited: Awaited,
    /// Whether this is a bundled addon, whose drop-ins or templates are at fault.
    pub(crate) bundled: bool,
    /// What could be read of it. An object that this names may have moved here, and is not pruned.
    pub(crate) text: String,
    pub(crate) names: ObjectNames,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Awaited {
    /// One of its files is still being written.
    #[default]
    Writer,
    Helm,
}

/// Whether [`Unknown::text`] has the names of all objects that the addon may declare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ObjectNames {
    #[default]
    Visible,
    /// Some content is encrypted or unreadable, so any object may have moved here.
    Hidden,
}

impl From<Problem> for Unknown {
    fn from(problem: Problem) -> Self {
        Self {
            problems: vec![problem],
            ..Self::default()
        }
    }
}
