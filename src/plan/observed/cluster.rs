//! The cluster as one pass has seen it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::helm::Helm;
use super::pod::Pod;
use super::seen::Seen;
use crate::health::Readiness;
use crate::model::{Discovery, HookRuns};
use crate::object::ObjectId;
use crate::record::Records;

/// The pods of one namespace, in the order of their names.
pub(crate) type Pods = Vec<(ObjectId, Arc<Pod>)>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Observed {
    pub(crate) discovery: Arc<Discovery>,
    /// The objects of the addons in scope. One that is not listed here is unknown.
    pub(crate) objects: HashMap<ObjectId, Sight>,
    /// Jobs as they were when they finished. A short TTL may have removed them since.
    pub(crate) finished_jobs: HashMap<ObjectId, Arc<Seen>>,
    /// The records that outlast version 0.1 with the runs of hidden Jobs.
    pub(crate) job_records: Records,
    pub(crate) hook_runs: HookRuns,
    /// Why the server does not let us list them.
    pub(crate) hook_runs_refusal: Option<String>,
    /// Empty unless an addon in scope has a chart, or has had one.
    pub(crate) helm: Helm,
    /// All our workloads, if a ConfigMap or Secret in scope is about to change.
    pub(crate) workloads: Vec<(ObjectId, Arc<Seen>)>,
    /// The namespaces whose pods were wanted and could be read.
    pub(crate) pods: HashMap<String, Pods>,
    /// The StorageClasses that bind a claim only once a pod asks for it.
    pub(crate) late_binding_classes: HashSet<String>,
    /// The metadata of every StorageClass, if a bundled addon in scope has a default one.
    pub(crate) storage_classes: Vec<(ObjectId, Arc<Value>)>,
    /// Every Service with its addresses, if a bundled DNS addon is about to be installed.
    pub(crate) services: Vec<(ObjectId, Arc<Value>)>,
}

/// An object that could not be read is unknown, which never yields a deletion or a reset.
#[derive(Clone, Debug)]
pub(crate) enum Sight {
    Live(Arc<Seen>),
    Absent,
    Unknown,
}

impl Sight {
    pub(crate) fn live(&self) -> Option<&Arc<Seen>> {
        match self {
            Self::Live(seen) => Some(seen),
            Self::Absent | Self::Unknown => None,
        }
    }

    /// Whether the object is known to be gone or going.
    pub(crate) fn is_deleted(&self) -> bool {
        match self {
            Self::Live(seen) => seen.terminating.is_some(),
            Self::Absent => true,
            Self::Unknown => false,
        }
    }
}

impl Observed {
    pub(crate) fn sight(&self, id: &ObjectId) -> &Sight {
        self.objects.get(id).unwrap_or(&Sight::Unknown)
    }

    pub(crate) fn live(&self, id: &ObjectId) -> Option<&Seen> {
        self.sight(id).live().map(Arc::as_ref)
    }

    /// `None` if the object is unknown.
    pub(crate) fn readiness(&self, id: &ObjectId) -> Option<Readiness> {
        let seen = match self.sight(id) {
            Sight::Live(seen) => seen,
            Sight::Absent => return Some(Readiness::unready("it does not exist")),
            Sight::Unknown => return None,
        };
        let waits_for_pod = seen
            .unused_claim
            .as_deref()
            .is_some_and(|class| self.late_binding_classes.contains(class));
        Some(if self.discovery.awaits(id) {
            Readiness::unready("not established")
        } else if seen.terminating.is_some() {
            Readiness::unready("terminating")
        } else if waits_for_pod {
            Readiness::Ready
        } else {
            self.with_pod_trouble(id, seen)
        })
    }

    /// Adds what the pods of an unready workload say. A pod knows more than its Job does.
    fn with_pod_trouble(&self, id: &ObjectId, seen: &Seen) -> Readiness {
        let mut readiness = seen.readiness.clone();
        if let Readiness::Unready(unready) = &mut readiness
            && let Some(selector) = &unready.pods
            && let Some(pods) = self.pods.get(id.namespace())
        {
            let troubled = pods
                .iter()
                .map(|(_, pod)| pod)
                .filter(|pod| pod.trouble.is_some() && selector.matches(&pod.labels));
            // The pods of earlier rollouts may still be there, with faults that have been mended since.
            let images = seen.workload.as_ref().map(|workload| workload.images);
            let newest = troubled.max_by_key(|pod| (Some(pod.images) == images, &pod.created));
            let Some(mut trouble) = newest.and_then(|pod| pod.trouble.clone()) else {
                return readiness;
            };
            if let Some(own) = unready.trouble.take() {
                trouble.reason = own.reason;
                trouble.message = format!("{}; {}", own.message, trouble.message);
            }
            unready.trouble = Some(trouble);
        }
        readiness
    }
}
