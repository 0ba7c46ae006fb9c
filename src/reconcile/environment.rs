//! What a pass runs with, and never changes.

use std::sync::Arc;

use crate::cluster::Schemas;
use crate::model::Inputs;
use crate::object::Digest;
use crate::plan::{Identity, Publisher, View};
use crate::settings::Settings;
use crate::store::Store;

#[derive(Clone)]
pub(super) struct Environment {
    pub(super) settings: Arc<Settings>,
    pub(super) inputs: Arc<Inputs>,
    pub(super) store: Store,
    pub(super) schemas: Arc<Schemas>,
    /// See [`crate::peers::Claim::machine`].
    pub(super) machine: Digest,
}

impl Environment {
    pub(super) fn publisher<'a>(&'a self, view: View<'a>, timestamp: &'a str) -> Publisher<'a> {
        Publisher {
            view,
            identity: self.identity(),
            timestamp,
        }
    }

    pub(super) fn identity(&self) -> Identity<'_> {
        Identity {
            node: &self.settings.node_name,
            machine: self.machine,
        }
    }
}
