//! The content of one file.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::object::{Hash, Origin};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Text {
    /// As people know it: `apps/db.yaml`.
    pub(crate) name: Arc<str>,
    /// `None` for a program's output and for a stored copy.
    #[serde(skip)]
    pub(crate) path: Option<Arc<Path>>,
    pub(crate) text: String,
}

impl Text {
    pub(crate) fn origin(&self, line: u32) -> Origin {
        Origin {
            file: Arc::clone(&self.name),
            path: self.path.clone(),
            line,
        }
    }

    pub(crate) fn hash(&self) -> Hash {
        Hash::of_json(&(
            &self.name,
            self.path.as_deref().map(Path::to_string_lossy),
            Hash::of(self.text.as_bytes()),
        ))
    }
}
