//! What Helm has rendered for one chart, in the form in which it is stored.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::chart::{Document, Questions};
use crate::model::{ChartBody, Encoding};
use crate::object::{Digest, Hash, ObjectId, Problem};
use crate::record::ChartRecord;
use crate::source::sops::Sops;

#[derive(Clone)]
pub(crate) struct Output {
    pub(crate) header: Header,
    pub(crate) body: ChartBody,
}

/// Tells whether an output still holds. It has no value of the chart's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Header {
    pub(crate) chart: ObjectId,
    pub(crate) addon: String,
    /// The key of the input.
    pub(crate) key: Hash,
    /// The other addons that gave it values.
    pub(crate) sources: BTreeSet<String>,
    pub(crate) cluster: String,
    pub(crate) kubernetes: String,
    pub(crate) questions: Questions,
    pub(crate) answers: BTreeSet<String>,
    pub(crate) record: ChartRecord,
    /// Digest of the output that this one has replaced.
    pub(crate) replaced: Option<Digest>,
    /// The names of the last archives that were pulled for the chart, newest first.
    pub(crate) archives: Vec<String>,
    pub(crate) notes: Vec<String>,
}

/// What a chart may know of a cluster without `lookup`.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct ClusterFacts {
    /// The uid of the namespace kube-system.
    pub(crate) identity: String,
    /// The server's `gitVersion`.
    pub(crate) kubernetes: String,
    /// Each served API, as `apps/v1` and as `apps/v1/Deployment`.
    pub(crate) apis: BTreeSet<String>,
    /// The groups that are served and do not answer.
    pub(crate) down: BTreeSet<String>,
}

/// What a [`ChartBody`] holds.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Content {
    pub(super) documents: Vec<Document>,
    /// The Secrets that earlier outputs had. If one comes back, it has its passwords again.
    pub(super) former_secrets: Vec<Document>,
}

impl Header {
    /// Whether the cluster has an output for the same input that this node has not made. Another
    /// node has then generated other values, or this state directory is from a backup.
    pub(crate) fn is_behind(&self, recorded: &ChartRecord) -> bool {
        recorded.input == self.record.input
            && recorded.output != self.record.output
            && Some(recorded.output) != self.replaced
    }

    pub(crate) fn suits(&self, cluster: &ClusterFacts) -> bool {
        self.cluster == cluster.identity
            && self.kubernetes == cluster.kubernetes
            && self.answers
                == self
                    .questions
                    .answers(&cluster.apis, &cluster.down, &self.answers)
    }
}

impl Content {
    /// `name` is that of the addon, for messages.
    pub(super) fn open(body: &ChartBody, name: &str, sops: Sops<'_>) -> Result<Self, Problem> {
        let content = match body {
            ChartBody::Clear(json) => serde_json::from_str(json),
            ChartBody::Encrypted(text) => {
                serde_json::from_slice(&sops.decrypt(name, text, Encoding::Binary)?)
            }
        };
        content.map_err(|_| {
            Problem::of_file(name, "the stored copy of its chart's objects is damaged")
        })
    }

    pub(super) fn close(
        &self,
        recipients: Option<&BTreeSet<String>>,
        name: &str,
    ) -> Result<ChartBody, Problem> {
        let json = serde_json::to_string(self).unwrap_or_default();
        match recipients {
            None => Ok(ChartBody::Clear(json.into())),
            Some(recipients) => Ok(ChartBody::Encrypted(
                Sops::encrypt(name, &json, recipients)?.into(),
            )),
        }
    }
}
