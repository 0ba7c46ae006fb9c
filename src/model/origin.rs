//! Where an addon comes from.

use std::sync::Arc;

use semver::Version;
use serde::{Deserialize, Serialize};

use super::bundle::Bundle;
use super::rendered::Rendered;
use crate::object::{Digest, Hash, Manifest};
use crate::report::SourceKind;

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// A file or a kustomization.
    File,
    Bundle(Box<BundleInUse>),
    /// A bundled addon whose bundle is gone or cannot be read.
    MissingBundle,
}

/// The bundle that an addon is rendered from, and what tells its changes from the operator's.
#[derive(Clone, Debug)]
pub(crate) struct BundleInUse {
    pub(crate) stored: StoredBundle,
    pub(crate) version: Version,
    /// Digest of `stored`. A change that alters it is not the operator's change.
    pub(crate) digest: Digest,
    /// Digest of the bundle alone, for other nodes that run the same version.
    pub(crate) content: Digest,
    /// Hash of the drop-ins and settings.
    pub(crate) operator_input: Hash,
    pub(crate) has_drop_ins: bool,
    pub(crate) has_settings: bool,
    pub(crate) is_on_by_default: bool,
    /// The setting `disable` names the addon.
    pub(crate) is_opted_out: bool,
    /// The distribution has its own copy of this addon, and the setting `enable` does not name ours.
    pub(crate) yields_to_distribution: bool,
    pub(crate) upgrade: Option<Upgrade>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredBundle {
    pub(crate) bundle: Arc<Bundle>,
    pub(crate) kubernetes: Option<Version>,
}

/// The bundle that was used last, when the bundle or the version of Kubernetes has changed since.
#[derive(Clone, Debug)]
pub(crate) struct Upgrade {
    pub(crate) before: Arc<StoredBundle>,
    pub(crate) version: Version,
    pub(crate) digest: Digest,
    /// The old bundle with today's drop-ins and settings, which shows the operator's changes alone.
    pub(crate) intent: Option<Arc<Rendered>>,
}

impl Origin {
    /// The origin of an addon of which only the kind of source is known.
    pub(crate) fn of_source(source: SourceKind) -> Self {
        match source {
            SourceKind::File => Self::File,
            SourceKind::Bundle => Self::MissingBundle,
        }
    }

    pub(crate) fn source(&self) -> SourceKind {
        match self {
            Self::File => SourceKind::File,
            Self::Bundle(_) | Self::MissingBundle => SourceKind::Bundle,
        }
    }

    pub(crate) fn is_file(&self) -> bool {
        matches!(self, Self::File)
    }

    pub(crate) fn bundle(&self) -> Option<&BundleInUse> {
        match self {
            Self::Bundle(bundle) => Some(bundle),
            Self::File | Self::MissingBundle => None,
        }
    }

    pub(crate) fn upgrade(&self) -> Option<&Upgrade> {
        self.bundle()?.upgrade.as_ref()
    }
}

impl Upgrade {
    /// `manifest` as the operator's changes alone would make it.
    pub(crate) fn intent_for(&self, manifest: &Manifest) -> Option<&Manifest> {
        let intent = self.intent.as_ref()?;
        intent
            .objects
            .iter()
            .find(|object| object.id == manifest.id)
    }
}
