//! Reads the objects of the addons in scope, and what their health and their pruning depend on.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::helm::observe_helm;
use crate::cluster::{self, Query};
use crate::health::Readiness;
use crate::model::{Addon, Memory, Resource};
use crate::object::ObjectId;
use crate::plan::{self, ApplyMode, DNS_SERVICE, Desired, Observed, Request, Sight};
use crate::reconcile::session::{Session, Topic};
use crate::record::Purpose;

/// How soon something is read again that could not be.
const READ_AGAIN: Duration = Duration::from_secs(5);
const WORKLOAD_KINDS: [&str; 3] = ["apps/DaemonSet", "apps/Deployment", "apps/StatefulSet"];

pub(crate) struct Observation {
    pub(crate) observed: Observed,
    /// When to read again what could not be read.
    pub(crate) retry_at: Option<Instant>,
}

/// `desired` needs its addons placed, but no owners yet.
pub(crate) async fn observe(
    session: &mut Session,
    desired: &Desired,
    memory: &Memory,
    request: &Request,
) -> Result<Observation, cluster::Error> {
    let ids = Ids::of(desired, memory);
    let mut retry_at = session
        .objects
        .list(ids.kinds(memory), &session.discovery)
        .await;
    let discovery = Arc::clone(&session.discovery);
    session
        .objects
        .rule_out(ids.active.clone(), &discovery)
        .await;
    session
        .objects
        .look_up(ids.by_name(memory), &discovery, session.is_discovery_fresh)
        .await;

    let mut observed = Observed {
        discovery,
        finished_jobs: session.objects.finished_jobs(),
        job_records: session.records.with_purpose(Purpose::Jobs),
        hook_runs: session.hook_runs.all(),
        hook_runs_refusal: session.hook_runs.refusal(),
        ..Observed::default()
    };
    observed
        .objects
        .extend(ids.all().map(|id| (id.clone(), session.objects.sight(id))));
    observed.helm = observe_helm(session, desired, &observed, request).await?;
    let telling = observe_other_providers(session, desired, memory, &mut observed).await?;
    observe_classes(session, &mut observed, desired).await;
    if ids
        .active
        .iter()
        .any(|id| plan::is_configuration(id) && may_be_written(id, &observed, memory, desired))
    {
        observed.workloads = WORKLOAD_KINDS
            .iter()
            .flat_map(|kind| session.objects.of_kind(kind))
            .collect();
    }
    let has_read_pods = observe_pods(session, &mut observed, &ids, request).await;

    let is_unknown = |id: &&ObjectId| matches!(observed.sight(id), Sight::Unknown);
    if !has_read_pods
        || telling.iter().any(is_unknown)
        || ids.signs.iter().any(is_unknown)
        || ids.undeclared.iter().map(|(_, id)| id).any(is_unknown)
    {
        let again = Instant::now() + READ_AGAIN;
        retry_at = Some(retry_at.map_or(again, |earlier| earlier.min(again)));
    }
    Ok(Observation { observed, retry_at })
}

/// The objects that a pass is about.
struct Ids<'a> {
    /// What the addons declare, each with its addon.
    declared: Vec<(&'a Arc<str>, &'a ObjectId)>,
    /// Those of them whose addon is being applied.
    active: Vec<&'a ObjectId>,
    /// What is only in their inventories.
    undeclared: Vec<(&'a Arc<str>, &'a ObjectId)>,
    /// The workloads that they are restarting, and the configuration that is the reason.
    restarted: Vec<(&'a Arc<str>, &'a ObjectId)>,
    /// Those of `active` that tell whether install hooks are due.
    signs: Vec<&'a ObjectId>,
}

impl<'a> Ids<'a> {
    fn of(desired: &'a Desired, memory: &'a Memory) -> Self {
        let slots = |addon: &'a Addon| addon.slots.iter().map(move |slot| (&addon.name, &slot.id));
        let addons = || desired.addons.values();
        let declared: Vec<(&Arc<str>, &ObjectId)> = addons()
            .filter(|addon| !addon.is_dropped())
            .flat_map(slots)
            .collect();
        let is_declared: HashSet<&ObjectId> = declared.iter().map(|(_, id)| *id).collect();
        let is_pruning = |addon: &str| {
            desired
                .addons
                .get(addon)
                .is_some_and(|addon| addon.is_active() || addon.is_dropped())
        };
        let undeclared = memory
            .objects
            .owned_by(desired.addons.keys())
            .into_iter()
            .filter(|(id, tracked)| is_pruning(&tracked.owner) && !is_declared.contains(id));
        let restarts = memory
            .restarts
            .iter()
            .filter(|(_, restart)| desired.scope.covers(&restart.addon));
        Self {
            active: addons()
                .filter(|addon| addon.is_active())
                .flat_map(slots)
                .map(|(_, id)| id)
                .collect(),
            undeclared: undeclared
                .map(|(id, tracked)| (&tracked.owner, id))
                .collect(),
            restarted: restarts
                .flat_map(|(workload, restart)| {
                    [
                        (&restart.addon, workload),
                        (&restart.addon, &restart.configuration),
                    ]
                })
                .collect(),
            signs: addons()
                .filter(|addon| addon.is_active())
                .flat_map(plan::signs_of_installation)
                .collect(),
            declared,
        }
    }

    fn all(&self) -> impl Iterator<Item = &'a ObjectId> {
        self.declared
            .iter()
            .chain(&self.undeclared)
            .chain(&self.restarted)
            .map(|(_, id)| *id)
    }

    fn kinds(&self, memory: &'a Memory) -> BTreeSet<&'a str> {
        let mut kinds: BTreeSet<&str> = self.all().map(ObjectId::group_kind).collect();
        // A workload that uses a ConfigMap or Secret may be in any addon.
        for kind in WORKLOAD_KINDS {
            let first = memory
                .objects
                .range(ObjectId::from(format!("{kind}/"))..)
                .next();
            if first.is_some_and(|(id, _)| id.group_kind() == kind) {
                kinds.insert(kind);
            }
        }
        kinds
    }

    /// The objects of which it must be known whether they are gone.
    fn by_name(&self, memory: &Memory) -> Vec<&'a ObjectId> {
        let was_created = |id: &ObjectId| {
            memory
                .tracked(id)
                .is_some_and(|tracked| tracked.uid.is_some())
        };
        let declared = self
            .active
            .iter()
            .copied()
            .filter(|id| plan::is_job(id) || was_created(id));
        declared
            .chain(self.signs.iter().copied())
            .chain(
                self.undeclared
                    .iter()
                    .chain(&self.restarted)
                    .map(|(_, id)| *id),
            )
            .collect()
    }
}

/// Whether an object is missing, changed or edited, or may be.
fn may_be_written(id: &ObjectId, observed: &Observed, memory: &Memory, desired: &Desired) -> bool {
    let (Some(seen), Some(tracked)) = (observed.live(id), memory.tracked(id)) else {
        return true;
    };
    let addon = desired.addons.get(&tracked.owner);
    let newest = memory.newest_revision(&tracked.owner);
    let is_applied = newest
        .zip(addon)
        .is_some_and(|(head, addon)| head.hash == addon.rendered.hash && !head.unapplied);
    !(seen.is_pristine && is_applied && seen.hash == tracked.hash)
}

/// Reads what shows that someone else provides a bundled addon. Returns the objects that must be known.
async fn observe_other_providers<'a>(
    session: &mut Session,
    desired: &'a Desired,
    memory: &Memory,
    observed: &mut Observed,
) -> Result<Vec<&'a ObjectId>, cluster::Error> {
    let bundled: Vec<&Addon> = desired
        .addons
        .values()
        .filter(|addon| !addon.origin.is_file() && !addon.is_dropped())
        .collect();
    let telling: Vec<&ObjectId> = bundled
        .iter()
        .flat_map(|addon| plan::telling_objects(addon, observed))
        .collect();
    session
        .objects
        .look_up(
            telling.clone(),
            &observed.discovery,
            session.is_discovery_fresh,
        )
        .await;
    observed.objects.extend(
        telling
            .iter()
            .map(|id| ((*id).clone(), session.objects.sight(id))),
    );

    if bundled
        .iter()
        .any(|addon| plan::default_classes(addon).next().is_some())
    {
        let query = Query {
            metadata_only: true,
            ..Query::all(Resource::storage_classes().into())
        };
        observed.storage_classes = unless_forbidden(
            session
                .others
                .follow(Topic::StorageClasses, query, Value::clone)
                .await,
        )?;
    }
    let needs_free_address = |addon: &&Addon| {
        plan::telling_objects(addon, observed)
            .iter()
            .any(|id| id.as_str() == DNS_SERVICE)
            && plan::foreign_reason(addon, observed, &memory.node.facts).is_none()
    };
    if bundled.iter().any(needs_free_address) {
        let query = Query::all(Resource::services().into());
        let addresses = |service: &Value| service["spec"]["clusterIPs"].clone();
        observed.services = unless_forbidden(
            session
                .others
                .follow(Topic::Services, query, addresses)
                .await,
        )?;
    } else if !bundled.is_empty() {
        session.others.unfollow(&Topic::Services);
    }
    Ok(telling)
}

/// An account that may not list something can still apply its files, and is told so where it cannot.
fn unless_forbidden<T>(listed: Result<Vec<T>, cluster::Error>) -> Result<Vec<T>, cluster::Error> {
    match listed {
        Err(error) if !error.is_passing() => Ok(Vec::new()),
        listed => listed,
    }
}

/// Follows the StorageClasses while the health of a claim depends on them.
async fn observe_classes(session: &mut Session, observed: &mut Observed, desired: &Desired) {
    let mut live = observed.objects.values().filter_map(Sight::live);
    if live.any(|seen| seen.unused_claim.is_some()) {
        let query = Query::all(Resource::storage_classes().into());
        let binding_mode = |class: &Value| class["volumeBindingMode"].clone();
        // Unless its class can be read, a claim counts as not bound.
        let classes = session
            .others
            .follow(Topic::BindingModes, query, binding_mode)
            .await
            .unwrap_or_default();
        let late = classes
            .iter()
            .filter(|(_, mode)| **mode == "WaitForFirstConsumer");
        observed.late_binding_classes = late.map(|(id, _)| id.name().to_owned()).collect();
    } else if desired.scope.is_all() {
        session.others.unfollow(&Topic::BindingModes);
    }
}

/// Reads the pods that may need a leftover, and those of unready workloads. False if some could not be read.
async fn observe_pods(
    session: &mut Session,
    observed: &mut Observed,
    ids: &Ids<'_>,
    request: &Request,
) -> bool {
    let mut wanted: BTreeMap<&str, BTreeSet<Arc<str>>> = BTreeMap::new();
    for (addon, id) in &ids.undeclared {
        if plan::may_be_used_by_pods(id) && observed.live(id).is_some() {
            wanted
                .entry(id.namespace())
                .or_default()
                .insert(Arc::clone(addon));
        }
    }
    for (addon, id) in ids.declared.iter().chain(&ids.restarted) {
        if let Some(Readiness::Unready(unready)) = observed.live(id).map(|seen| &seen.readiness)
            && unready.pods.is_some()
            && (!unready.is_unobserved || request.mode == ApplyMode::Inspect)
        {
            wanted
                .entry(id.namespace())
                .or_default()
                .insert(Arc::clone(addon));
        }
    }

    let mut has_read_all = true;
    for (namespace, mut addons) in wanted {
        if request.mode != ApplyMode::Write {
            addons.clear();
        }
        match unless_forbidden(session.others.pods(namespace, addons).await) {
            Ok(pods) => {
                observed.pods.insert(namespace.into(), pods);
            }
            Err(_) => has_read_all = false,
        }
    }
    has_read_all
}
