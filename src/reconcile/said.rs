//! What this process has said already, so that it does not repeat itself.

use std::collections::HashMap;
use std::sync::Arc;

use crate::object::Digest;
use crate::peers::NodeCopy;

#[derive(Clone, Default)]
pub(super) struct Said {
    /// The copy and the revision of each addon's last claim.
    pub(super) claims: HashMap<Arc<str>, (NodeCopy, u64)>,
    /// The status last put in each shared record.
    pub(super) statuses: HashMap<Arc<str>, Digest>,
    /// What was last put in each record that a namesake had written.
    pub(super) retorts: HashMap<Arc<str>, Digest>,
    /// What was last logged of each addon, and of the node.
    pub(super) problems: HashMap<Arc<str>, String>,
    pub(super) warnings: Vec<String>,
}

impl Said {
    pub(super) fn forget(&mut self, addon: &str) {
        self.claims.remove(addon);
        self.statuses.remove(addon);
        self.retorts.remove(addon);
        self.problems.remove(addon);
    }
}
