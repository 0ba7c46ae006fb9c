//! An addon's drop-ins, read and checked but not yet applied.

use serde_json::Value;

use super::text::Text;
use crate::object::{Hash, Origin};

#[derive(Clone, Debug, Default)]
pub(crate) struct DropIns {
    /// In the order in which they apply.
    pub(crate) documents: Vec<DropInDocument>,
    /// Of their content, not their formatting. The default where there are none.
    pub(crate) hash: Hash,
    /// The files themselves, kept if any is encrypted.
    pub(crate) sealed: Option<Vec<Text>>,
}

/// One drop-in, decrypted and with its variables replaced.
#[derive(Clone, Debug)]
pub(crate) enum DropInDocument {
    Patch { value: Value, origin: Origin },
    Corefile { text: String, origin: Origin },
}

impl DropIns {
    pub(crate) fn hash(&self) -> Hash {
        self.hash
    }

    /// The hash of the files themselves, if any is encrypted.
    pub(crate) fn ciphertext_hash(&self) -> Option<Hash> {
        self.sealed.as_ref().map(Hash::of_json)
    }
}
