//! What an import does, or would do.

use std::path::PathBuf;

use serde::Serialize;

use super::distribution::Distribution;
use crate::object::ObjectId;
use crate::report::{EditSummary, Note, ObjectName};

/// Files are named relative to `from`, and their copies have the same names in `dir`.
#[derive(Debug, Serialize)]
pub(crate) struct Report {
    pub(crate) distribution: Distribution,
    pub(crate) from: PathBuf,
    pub(crate) dir: PathBuf,
    /// The steps in order, without those that an earlier run has taken.
    pub(crate) steps: Vec<Step>,
    pub(crate) written: bool,
    /// Files that are meant to stay behind.
    pub(crate) left: Vec<Left>,
    /// Files that stay behind until someone mends something.
    pub(crate) blocked: Vec<Left>,
    /// The addons whose adoption failed.
    pub(crate) failures: Vec<Note>,
    /// What the operator must do afterwards.
    pub(crate) next: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub(crate) enum Step {
    /// Gives an object the old deployer's label, which it has lost. Without that, a daemon that saw
    /// the copy before the adoption would let the file's values displace the object's edits.
    Label {
        #[serde(skip)]
        id: ObjectId,
        #[serde(flatten)]
        object: ObjectName,
    },
    Copy {
        file: String,
    },
    /// Puts a `.skip` marker beside the original.
    Skip {
        file: String,
    },
    Adopt(Adoption),
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub(crate) struct Adoption {
    pub(crate) addon: String,
    /// The objects that exist, and stay as they are.
    pub(crate) objects: Vec<ObjectName>,
    pub(crate) creates: Vec<ObjectName>,
    /// Where the objects differ from the old deployer's files.
    pub(crate) edits: Vec<KeptEdit>,
    /// In how many more fields the distribution's defaults differ from the bundle's.
    pub(crate) defaults: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct KeptEdit {
    #[serde(flatten)]
    pub(crate) object: ObjectName,
    #[serde(flatten)]
    pub(crate) edit: EditSummary,
}

#[derive(Debug, Serialize)]
pub(crate) struct Left {
    pub(crate) file: String,
    pub(crate) reason: String,
}
