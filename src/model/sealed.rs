//! What is stored of an addon that has encrypted input.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::text::Text;
use crate::object::ObjectId;

/// The inputs of an addon of which some are encrypted, from which its objects can be rendered again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sealed {
    /// Beside a `kustomization` this is plain text, so that a release that knows none finds no objects to apply.
    pub(crate) file: Text,
    pub(crate) drop_ins: Vec<Text>,
    pub(crate) vars: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) kustomization: Option<SealedKustomization>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) charts: Option<SealedCharts>,
}

/// What Helm rendered for an addon, so that opening a revision needs no Helm.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SealedCharts {
    /// The file's objects that were input for Helm.
    pub(crate) left_out: BTreeSet<ObjectId>,
    /// By the `HelmChart`.
    pub(crate) bodies: BTreeMap<ObjectId, ChartBody>,
}

/// The objects of one chart, as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ChartBody {
    Clear(Arc<str>),
    /// By sops, because some of the chart's input is.
    Encrypted(Arc<str>),
}

/// Everything that a kustomization reads, as it was on disk. All paths are absolute.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SealedKustomization {
    pub(crate) directory: String,
    pub(crate) files: BTreeMap<String, SealedFile>,
    /// The target of each directory that is reached through a symlink.
    pub(crate) links: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum SealedFile {
    Plain { base64: String },
    Encrypted { file: Text, encoding: Encoding },
}

/// The formats in which sops writes a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Encoding {
    Yaml,
    Json,
    Dotenv,
    Ini,
    Binary,
}
