//! The little that is kept of a live object: enough to tell that it needs nothing.

use std::time::Duration;

use serde_json::Value;

use super::helm::ChartName;
use super::pod::Workload;
use crate::health::{self, Readiness};
use crate::merge::{Ledger, Owners};
use crate::object::{self, Digest, Hash, Path};
use crate::plan::marks::{self, Deployer};
use crate::record::JobOutcome;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Seen {
    pub(crate) uid: Box<str>,
    /// The addon that its marks name.
    pub(crate) owner: Option<Box<str>>,
    /// The hash last applied, unless someone else wrote the annotation, as `rollout undo` does.
    pub(crate) hash: Option<Hash>,
    pub(crate) is_labelled: bool,
    pub(crate) is_preexisting: bool,
    /// Changes when anything but the status does.
    pub(crate) fingerprint: Digest,
    /// The metadata alone shows that nobody has edited the object.
    pub(crate) is_pristine: bool,
    pub(crate) has_finalizers: bool,
    /// What its deletion waits for, once that has begun.
    pub(crate) terminating: Option<Box<str>>,
    pub(crate) deployer: Option<&'static Deployer>,
    /// The chart of ours that its annotations name.
    pub(crate) chart: Option<Box<ChartName>>,
    /// What its annotations say about pruning it.
    pub(crate) prune: Option<bool>,
    pub(crate) readiness: Readiness,
    /// See [`health::class_of_unused_claim`].
    pub(crate) unused_claim: Option<Box<str>>,
    pub(crate) workload: Option<Box<Workload>>,
    pub(crate) job: Option<Box<JobState>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct JobState {
    pub(crate) outcome: JobOutcome,
    /// Why the Job failed.
    pub(crate) message: String,
    /// When a failed Job's TTL removes it, in RFC 3339.
    pub(crate) expires: Option<String>,
}

impl Seen {
    /// `object` may be metadata alone, unless its kind [`health::is_judged`].
    pub(crate) fn of(group_kind: &str, object: &Value) -> Self {
        let metadata = &object["metadata"];
        let owners = Owners::of(metadata, "");
        let annotation = |key: &str| metadata["annotations"][key].as_str();
        let our_annotation = |key: &str| {
            let is_ours = owners.we_own(&Path::of(&["metadata", "annotations", key]));
            if is_ours { annotation(key) } else { None }
        };
        // Reordering a list leaves no trace but in the generation.
        let is_first_generation = metadata["generation"]
            .as_u64()
            .is_none_or(|generation| generation <= 1);
        let is_pristine = is_first_generation
            && our_annotation(marks::FIELDS)
                .and_then(Ledger::parse)
                .is_some_and(|ledger| owners.rule_out_edits(&ledger));
        let finalizers = metadata["finalizers"].as_array().into_iter().flatten();
        let finalizers: Vec<&str> = finalizers.filter_map(Value::as_str).collect();
        Self {
            uid: metadata["uid"].as_str().unwrap_or_default().into(),
            owner: annotation(marks::OWNER).map(Into::into),
            hash: our_annotation(marks::HASH).and_then(Hash::parse),
            is_labelled: metadata["labels"][marks::MANAGED] == "true",
            is_preexisting: annotation(marks::PREEXISTING).is_some(),
            fingerprint: fingerprint(group_kind, metadata),
            is_pristine,
            has_finalizers: !finalizers.is_empty(),
            terminating: metadata
                .get("deletionTimestamp")
                .map(|_| awaited(&finalizers).into()),
            deployer: marks::deployer(metadata, &owners),
            chart: ChartName::of_live(&metadata["annotations"]).map(Box::new),
            prune: object::allows_pruning(&metadata["annotations"]),
            readiness: if health::is_judged(group_kind) {
                health::readiness(group_kind, object)
            } else {
                Readiness::Ready
            },
            unused_claim: health::class_of_unused_claim(group_kind, object).map(Into::into),
            workload: Workload::of(group_kind, object).map(Box::new),
            job: (group_kind == "batch/Job").then(|| Box::new(JobState::of(object))),
        }
    }

    /// Whether all our marks are there as we wrote them.
    pub(crate) fn is_marked(&self) -> bool {
        self.hash.is_some() && self.owner.is_some() && self.is_labelled
    }
}

impl JobState {
    fn of(job: &Value) -> Self {
        let Some(failed) = health::true_condition(job, "Failed") else {
            let is_complete = health::true_condition(job, "Complete").is_some();
            let outcome = if is_complete {
                JobOutcome::Succeeded
            } else {
                JobOutcome::Started
            };
            return Self {
                outcome,
                message: String::new(),
                expires: None,
            };
        };
        let expiry = || {
            let finished = humantime::parse_rfc3339(failed["lastTransitionTime"].as_str()?).ok()?;
            let ttl = u32::try_from(job["spec"]["ttlSecondsAfterFinished"].as_u64()?).ok()?;
            let expires = finished + Duration::from_secs(ttl.into());
            Some(humantime::format_rfc3339_seconds(expires).to_string())
        };
        Self {
            outcome: JobOutcome::Failed,
            message: health::explain("", failed),
            expires: expiry(),
        }
    }
}

fn fingerprint(group_kind: &str, metadata: &Value) -> Digest {
    let uid = &metadata["uid"];
    // The generation of a PriorityClass never moves.
    let hash = match metadata.get("generation") {
        Some(generation) if group_kind != "scheduling.k8s.io/PriorityClass" => Hash::of_json(&(
            uid,
            generation,
            &metadata["labels"],
            &metadata["annotations"],
        )),
        _ => Hash::of_json(&(uid, &metadata["resourceVersion"])),
    };
    hash.short()
}

fn awaited(finalizers: &[&str]) -> String {
    match finalizers {
        [] => "its contents to be deleted".into(),
        [only] => format!("the finalizer {only}"),
        several => format!("the finalizers {}", several.join(", ")),
    }
}
