//! A bundled addon as it is shipped, and what its templates may know of the cluster.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

/// One bundled addon with all its variants. It is stored whole, for `upgrades: manual`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Bundle {
    pub(crate) name: String,
    /// The highest among its variants.
    pub(crate) version: semver::Version,
    /// The text of each file, by its path below `manifests/NAME`.
    pub(crate) files: BTreeMap<String, String>,
}

/// What templates may know of the cluster. The default serves where there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Facts {
    /// Without a distribution's suffix.
    pub(crate) kubernetes: Option<semver::Version>,
    /// `k3s`, `rke2` or `k0s`, by the server's version.
    pub(crate) distribution: Option<String>,
    /// The DNS Service's addresses: the existing ones, else the tenth of each service range.
    pub(crate) dns_addresses: Vec<IpAddr>,
}

impl Facts {
    /// Whether the distribution comes with a controller for `HelmChart` objects.
    pub(crate) fn has_helm_controller(&self) -> bool {
        matches!(self.distribution.as_deref(), Some("k3s" | "rke2"))
    }
}
