//! The `Addon` record: what the cluster holds of each addon, for other nodes and for a lost store.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::object::{Digest, Hash, ObjectId};
use crate::peers::Claims;
use crate::report::{AddonStatus, Health, ObjectStatus, SourceKind, State};

/// How many characters of a message a condition holds.
pub(crate) const LONGEST_MESSAGE: usize = 1024;

const JOBS_SUFFIX: &str = ".jobs";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Addon,
    /// A copy of the runs of an addon's hidden Jobs. Version 0.1 strips or deletes the addon's
    /// record, and passes over this one, so no Job runs again even if the store is lost too.
    Jobs,
}

/// By addon name.
pub(crate) type Records = BTreeMap<Arc<str>, Arc<Record>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    pub(crate) metadata: RecordMetadata,
    pub(crate) spec: RecordSpec,
    pub(crate) status: RecordStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RecordMetadata {
    pub(crate) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) uid: Option<String>,
    pub(crate) resource_version: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RecordSpec {
    pub(crate) addon: String,
    pub(crate) source: SourceKind,
    pub(crate) version: String,
    #[serde(flatten)]
    pub(crate) claims: Claims,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredStatus", into = "StoredStatus")]
pub(crate) struct RecordStatus {
    pub(crate) objects: usize,
    pub(crate) edits: usize,
    /// The hidden entries come last.
    pub(crate) inventory: Vec<Entry>,
    /// The charts that manifestd renders, by their `HelmChart`.
    pub(crate) charts: BTreeMap<ObjectId, ChartRecord>,
    pub(crate) conditions: Vec<Condition>,
}

/// The status as the cluster has it. Version 0.1 prunes what `inventory` lists and no file declares.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredStatus {
    objects: usize,
    edits: usize,
    inventory: Vec<Entry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inventory_v2: Vec<Entry>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    charts: BTreeMap<ObjectId, ChartRecord>,
    conditions: Vec<Condition>,
}

impl From<RecordStatus> for StoredStatus {
    fn from(status: RecordStatus) -> Self {
        let (hidden, visible) = status.inventory.into_iter().partition(|entry| entry.hidden);
        Self {
            objects: status.objects,
            edits: status.edits,
            inventory: visible,
            inventory_v2: hidden,
            charts: status.charts,
            conditions: status.conditions,
        }
    }
}

impl From<StoredStatus> for RecordStatus {
    fn from(status: StoredStatus) -> Self {
        let mut inventory = status.inventory;
        inventory.extend(status.inventory_v2.into_iter().map(|entry| Entry {
            hidden: true,
            ..entry
        }));
        Self {
            objects: status.objects,
            edits: status.edits,
            inventory,
            charts: status.charts,
            conditions: status.conditions,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: ObjectId,
    /// `None` if it is not created yet, or another addon owns it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) uid: Option<Box<str>>,
    /// No longer declared: it waits to be pruned, or is orphaned.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) dropped: bool,
    /// It comes from an encrypted file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) sealed: bool,
    /// It is a chart's or a release's, and is listed where version 0.1 does not look.
    #[serde(skip)]
    pub(crate) hidden: bool,
    /// Its last write failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) failed: bool,
    /// For a Job, how each of its contents has run, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) runs: Vec<JobRun>,
}

/// What every node must agree on to render a chart alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChartRecord {
    /// Digest of the chart's name, repository and wanted version.
    pub(crate) source: Digest,
    /// The version that the source gave.
    pub(crate) version: String,
    /// Digest of the chart and its values.
    pub(crate) input: Digest,
    /// Digest of what Helm rendered.
    pub(crate) output: Digest,
}

/// The last run of a Job with one content. It outlives the Job, which its TTL may remove.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct JobRun {
    pub(crate) hash: Hash,
    /// Digest of what the Job does, which its metadata and its TTL have no part in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) work: Option<Digest>,
    /// Counts the runs of this content, so that nodes can tell which of two entries is newer.
    pub(crate) attempt: u32,
    pub(crate) uid: Box<str>,
    pub(crate) outcome: JobOutcome,
    /// Why the Job failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) message: String,
    /// When a failed Job's TTL removes it, in RFC 3339.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expires: Option<String>,
}

/// In the order in which one run goes through them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum JobOutcome {
    Started,
    Succeeded,
    Failed,
    /// It failed, and a person has deleted it to have it run again.
    RunAgain,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Condition {
    pub(crate) r#type: String,
    pub(crate) status: String,
    pub(crate) reason: String,
    pub(crate) message: String,
    pub(crate) last_transition_time: String,
}

impl Entry {
    /// An entry that says no more than that the addon declares the object.
    pub(crate) fn of(id: &ObjectId) -> Self {
        Self {
            id: id.clone(),
            uid: None,
            dropped: false,
            sealed: false,
            hidden: false,
            failed: false,
            runs: Vec::new(),
        }
    }
}

impl Record {
    pub(crate) fn id(&self) -> ObjectId {
        ObjectId::new("manifestd.io", "Addon", "", &self.metadata.name)
    }

    /// Whether a node other than `node` has the addon.
    pub(crate) fn is_shared(&self, node: &str) -> bool {
        self.spec.claims.others(node).next().is_some()
    }

    /// What the record is for, by its name. `None` if it is someone's copy of a record.
    pub(crate) fn purpose(&self) -> Option<Purpose> {
        let name = record_name(&self.spec.addon, self.spec.source);
        match self.metadata.name.strip_prefix(&name)? {
            "" => Some(Purpose::Addon),
            JOBS_SUFFIX => Some(Purpose::Jobs),
            _ => None,
        }
    }

    /// A record for [`Purpose::Jobs`] that is not in the cluster yet.
    pub(crate) fn for_jobs(addon: &Arc<str>, source: SourceKind) -> Self {
        let mut record = Self::new(addon, source);
        record.metadata.name.push_str(JOBS_SUFFIX);
        record
    }

    /// One that is not in the cluster yet.
    pub(crate) fn new(addon: &Arc<str>, source: SourceKind) -> Self {
        Self {
            metadata: RecordMetadata {
                name: record_name(addon, source),
                uid: None,
                resource_version: "1".into(),
            },
            spec: RecordSpec {
                addon: addon.to_string(),
                source,
                ..RecordSpec::default()
            },
            status: RecordStatus::default(),
        }
    }
}

impl RecordStatus {
    pub(crate) fn is_applied(&self) -> bool {
        let mut conditions = self.conditions.iter();
        conditions.any(|condition| condition.r#type == "Applied" && condition.status == "True")
    }

    /// `Applied` and `Ready`. Each keeps its time unless its status changes.
    pub(crate) fn conditions_for(&self, status: &AddonStatus, now: &str) -> Vec<Condition> {
        let (applied, reason) = match status.state {
            State::Applied => ("True", "Applied"),
            State::Held => ("True", "Held"),
            State::Pending => ("False", "Pending"),
            State::Failed => ("False", "Failed"),
            State::Skipped => ("Unknown", "Skipped"),
            State::Disabled => ("False", "Disabled"),
            State::Foreign => ("False", "Foreign"),
            State::Superseded => ("Unknown", "Superseded"),
        };
        let (ready, health) = match status.health {
            Health::Healthy => ("True", "Healthy"),
            Health::Unhealthy => ("False", "Unhealthy"),
            Health::Unknown => ("Unknown", "Unknown"),
        };
        let condition = |kind: &str, value: &str, reason: &str, message: &str| {
            let before = self
                .conditions
                .iter()
                .find(|before| before.r#type == kind && before.status == value);
            Condition {
                r#type: kind.into(),
                status: value.into(),
                reason: reason.into(),
                message: message.chars().take(LONGEST_MESSAGE).collect(),
                last_transition_time: before
                    .map_or(now, |before| &before.last_transition_time)
                    .into(),
            }
        };
        let mut unready = status.lasting_trouble();
        let lacks_cause =
            |object: &ObjectStatus| object.health == Health::Unhealthy && object.cause.is_none();
        if !unready.is_empty() && status.objects.iter().any(lacks_cause) {
            unready += &format!("; `manifestd status {}` says why", status.name);
        }
        let unapplied = if status.state == State::Applied {
            ""
        } else {
            &status.message
        };
        vec![
            condition("Applied", applied, reason, unapplied),
            condition("Ready", ready, health, &unready),
        ]
    }
}

/// A bundled addon's own name; for a file, a slug with a hash that keeps `a/b.yaml` from `a-b.yaml`.
pub(crate) fn record_name(addon: &str, source: SourceKind) -> String {
    if source == SourceKind::Bundle {
        return addon.into();
    }
    let words = addon
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let slug: String = words
        .flat_map(|word| word.chars().chain(['-']))
        .take(52)
        .collect();
    let hash: String = Hash::of(addon.as_bytes())
        .to_string()
        .chars()
        .take(10)
        .collect();
    let name = format!("{}-{hash}", slug.trim_end_matches('-').to_ascii_lowercase());
    name.trim_start_matches('-').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_file_name_gives_a_valid_name_of_its_own() {
        let names = [
            "apps/db.yaml",
            "apps-db.yaml",
            "Apps/DB.yaml",
            "日本",
            &"long-".repeat(60),
        ];
        let records: std::collections::BTreeSet<_> = names
            .iter()
            .map(|name| record_name(name, SourceKind::File))
            .collect();
        assert_eq!(records.len(), names.len());
        for name in records {
            assert!(name.len() <= 63 && !name.starts_with('-'), "{name}");
            assert!(
                name.chars()
                    .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-'),
                "{name}"
            );
        }
    }
}
