//! What must go before a leftover may: so that no finalizer hangs, no pod loses what it needs, and
//! nothing of ours goes unsaved with a Namespace or a CRD.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::census::Census;
use super::leftover::{
    Fate, Leftover, declared_elsewhere, dropped_elsewhere, is_custom_resource,
    may_serve_a_finalizer,
};
use crate::object::ObjectId;
use crate::plan::stage::Stage;
use crate::plan::view::View;
use crate::report::Cause;

pub(super) fn wait_for_each_other(leftovers: &mut [Leftover], view: View<'_>) {
    wait_for_finalizers(leftovers, view);
    wait_for_pods(leftovers, view);
    wait_for_dependents(leftovers, view);
    wait_for_contents(leftovers, view);
}

/// Gives each leftover that is to be deleted the fate that `rule` returns for it, if any. One that
/// is not due yet counts too, since `status` without a daemon takes none to be due.
fn delay(leftovers: &mut [Leftover], rule: impl Fn(&Leftover) -> Option<Fate>) {
    for leftover in leftovers {
        if leftover.fate.may_be_delayed()
            && leftover.seen.is_some()
            && let Some(fate) = rule(leftover)
        {
            leftover.fate = match fate {
                // `prune` tells what it waits for, and does not delete it afterwards.
                Fate::After(reason) if leftover.fate == Fate::NoOrphan => Fate::Wait(reason),
                fate => fate,
            };
        }
    }
}

/// A custom resource with a finalizer, which needs its operator until it is gone.
struct Finalizing {
    id: ObjectId,
    addon: Arc<str>,
    departure: Departure,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Departure {
    /// It goes without anyone's help.
    Going,
    Waiting,
    /// It may stay for ever.
    Orphaned,
}

fn wait_for_finalizers(leftovers: &mut [Leftover], view: View<'_>) {
    if leftovers.is_empty() {
        return;
    }
    let mut resources = dropped_with_finalizers(leftovers);
    resources.extend(declared_and_terminating(view));
    // One resource of each addon, kind and departure stands for the others.
    resources.dedup_by(|a, b| {
        a.addon == b.addon && a.id.group_kind() == b.id.group_kind() && a.departure == b.departure
    });
    let parts = leftovers
        .iter()
        .filter(|leftover| leftover.fate != Fate::Forget && may_be_part_of_an_operator(leftover));
    let operators: HashSet<Arc<str>> = parts.map(|leftover| Arc::clone(&leftover.addon)).collect();
    delay(leftovers, |leftover| {
        if !may_serve_a_finalizer(&leftover.id) {
            return None;
        }
        // Only what surely belongs to an orphan waits for it.
        let resource = resources.iter().find(|resource| {
            is_related(&leftover.addon, resource, view)
                || (operators.contains(&leftover.addon)
                    && resource.departure != Departure::Orphaned)
        })?;
        let reason = format!(
            "it waits until {} is deleted, because that object's finalizer may need it",
            resource.id
        );
        Some(match resource.departure {
            Departure::Going => Fate::After(reason),
            Departure::Waiting | Departure::Orphaned => Fate::Wait(reason),
        })
    });
}

fn dropped_with_finalizers(leftovers: &[Leftover]) -> Vec<Finalizing> {
    let mut resources = Vec::new();
    for leftover in leftovers {
        let seen = leftover.seen.as_ref();
        if !is_custom_resource(&leftover.id) || !seen.is_some_and(|seen| seen.has_finalizers) {
            continue;
        }
        let departure = match &leftover.fate {
            Fate::Forget | Fate::LeftToPeers => continue,
            Fate::Orphan(_) => Departure::Orphaned,
            fate if fate.is_going() => Departure::Going,
            _ => Departure::Waiting,
        };
        resources.push(Finalizing {
            id: leftover.id.clone(),
            addon: Arc::clone(&leftover.addon),
            departure,
        });
    }
    resources
}

/// A deletion cannot be taken back. Such a resource must go before it can be created again.
fn declared_and_terminating(view: View<'_>) -> Vec<Finalizing> {
    let mut resources = Vec::new();
    for (id, addon) in &view.desired.owners {
        let seen = view.observed.live(id);
        if seen.is_some_and(|seen| seen.terminating.is_some() && seen.has_finalizers)
            && is_custom_resource(id)
        {
            // The addon that had it when it was deleted tells more about its operator.
            let tracked = view.memory().tracked(id);
            resources.push(Finalizing {
                id: id.clone(),
                addon: Arc::clone(tracked.map_or(addon, |tracked| &tracked.owner)),
                departure: Departure::Going,
            });
        }
    }
    resources.sort_by(|a, b| a.id.cmp(&b.id));
    resources
}

/// Why a leftover that is due must wait after all. Only the census, which is taken right before the
/// deletions, shows that a resource without a finalizer owns one that has one. Once that owner is
/// terminating it has a finalizer itself, and [`wait_for_finalizers`] takes over.
pub(super) fn wait_for_owner_of_finalizers(leftover: &Leftover, census: &Census) -> Option<String> {
    if leftover.cause == Cause::Prune || !may_serve_a_finalizer(&leftover.id) {
        return None;
    }
    let owner = census.owners_of_finalizers.first()?;
    Some(format!(
        "it waits until {owner} is deleted, because the finalizers of that object's dependents may need it"
    ))
}

/// Whether `addon` has the resource or its CRD, or is one that the resource's addon depends on.
fn is_related(addon: &str, resource: &Finalizing, view: View<'_>) -> bool {
    let memory = view.memory();
    let definition = view
        .observed
        .discovery
        .definition_of(resource.id.group_kind());
    let definitions_owner = definition
        .and_then(|id| memory.tracked(&id))
        .map(|tracked| &*tracked.owner);
    *resource.addon == *addon
        || definitions_owner == Some(addon)
        || memory
            .addon(&resource.addon)
            .is_some_and(|memory| memory.depends_on.contains(addon))
}

/// An operator runs under an account of its own, whichever files it is spread over.
fn may_be_part_of_an_operator(leftover: &Leftover) -> bool {
    let workload = leftover
        .seen
        .as_ref()
        .and_then(|seen| seen.workload.as_ref());
    leftover.id.group_kind() == "/ServiceAccount"
        || leftover.id.group() == "rbac.authorization.k8s.io"
        || workload.is_some_and(|workload| workload.has_account())
}

/// Of addons that go together, one that depends on another goes first.
fn wait_for_dependents(leftovers: &mut [Leftover], view: View<'_>) {
    // For each addon and stage, an object of an addon that depends on it.
    let mut awaited: HashMap<(&str, Stage), ObjectId> = HashMap::new();
    for leftover in leftovers
        .iter()
        .filter(|leftover| leftover.fate.is_going() && leftover.seen.is_some())
    {
        let stage = Stage::of_pruning(&leftover.id);
        // Configuration that waits may be waiting for a pod of the dependency.
        if stage == Stage::PruneConfiguration && matches!(leftover.fate, Fate::After(_)) {
            continue;
        }
        let dependencies = view
            .memory()
            .addon(&leftover.addon)
            .into_iter()
            .flat_map(|memory| &memory.depends_on);
        for dependency in dependencies {
            awaited
                .entry((dependency, stage))
                .or_insert_with(|| leftover.id.clone());
        }
    }
    delay(leftovers, |leftover| {
        let stages: &[Stage] = match Stage::of_pruning(&leftover.id) {
            // A workload may be the operator of a custom resource, so no resource waits for one.
            Stage::PruneCustomResources => &[Stage::PruneCustomResources],
            Stage::PruneInterceptors => &[],
            _ => &[
                Stage::PruneCustomResources,
                Stage::PruneWorkloads,
                Stage::PruneConfiguration,
            ],
        };
        let first = stages
            .iter()
            .find_map(|stage| awaited.get(&(&*leftover.addon, *stage)))?;
        Some(Fate::After(format!(
            "it waits until {first} is deleted, because that object's addon depends on this one"
        )))
    });
}

/// What a pod needs stays for as long as the pod could start a container.
fn wait_for_pods(leftovers: &mut [Leftover], view: View<'_>) {
    let going = leftovers.iter().filter(|leftover| leftover.fate.is_going());
    let going: HashSet<ObjectId> = going.map(|leftover| leftover.id.clone()).collect();
    for leftover in leftovers
        .iter_mut()
        .filter(|leftover| may_be_used_by_pods(&leftover.id))
    {
        let is_due = leftover.fate == Fate::Delete;
        if !leftover.fate.may_be_delayed() || leftover.seen.is_none() {
            continue;
        }
        let Some(pods) = view.observed.pods.get(leftover.id.namespace()) else {
            leftover.fate = Fate::Wait("the pods that may use it cannot be read".into());
            continue;
        };
        let users = pods.iter().filter(|(_, pod)| pod.needs(&leftover.id));
        let users =
            users.map(|(id, pod)| (id, is_going(pod.workload.as_ref().unwrap_or(id), &going)));
        match users.min_by_key(|(_, is_going)| *is_going) {
            Some((pod, false)) => leftover.fate = Fate::InUse(format!("{pod} still uses it")),
            Some((pod, true)) if is_due => {
                leftover.fate = Fate::After(format!("{pod} still uses it"))
            }
            _ => {}
        }
    }
}

/// A CronJob names each of its Jobs after itself and the minute.
fn is_going(workload: &ObjectId, going: &HashSet<ObjectId>) -> bool {
    let cron_job = match workload.name().rsplit_once('-') {
        Some((name, _)) if workload.kind() == "Job" => Some(ObjectId::new(
            "batch",
            "CronJob",
            workload.namespace(),
            name,
        )),
        _ => None,
    };
    going.contains(workload) || cron_job.is_some_and(|cron_job| going.contains(&cron_job))
}

pub(crate) fn may_be_used_by_pods(id: &ObjectId) -> bool {
    matches!(
        id.group_kind(),
        "/ConfigMap" | "/Secret" | "/ServiceAccount" | "/PersistentVolumeClaim"
    )
}

/// What keeps a Namespace or a CRD, from the least to the most lasting.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    Going,
    NotPruned,
    Declared,
}

/// Nothing of ours goes with a Namespace or a CRD. It is pruned by its own rules first.
fn wait_for_contents(leftovers: &mut [Leftover], view: View<'_>) {
    let is_container = |leftover: &Leftover| {
        Stage::of(&leftover.id) == Stage::Definitions
            && matches!(leftover.fate, Fate::Delete | Fate::Orphan(_))
    };
    if !leftovers.iter().any(is_container) {
        return;
    }
    let contents = contents(leftovers, view);
    for leftover in leftovers
        .iter_mut()
        .filter(|leftover| is_container(leftover))
    {
        let Some((content, id)) = contents.get(&leftover.id) else {
            continue;
        };
        leftover.fate = match (content, &leftover.fate) {
            (Content::Declared, _) => Fate::Orphan(format!(
                "{id} is still declared, and would be deleted with it"
            )),
            (_, Fate::Orphan(_)) => continue,
            (Content::NotPruned, _) => Fate::Orphan(format!(
                "{id} has not been pruned yet, and would be deleted with it"
            )),
            (Content::Going, _) => Fate::After(format!("it waits until {id} is deleted")),
        };
    }
}

/// For each Namespace and CRD, the most lasting of our objects in it.
fn contents(leftovers: &[Leftover], view: View<'_>) -> HashMap<ObjectId, (Content, ObjectId)> {
    let fates: HashMap<&ObjectId, &Fate> = leftovers
        .iter()
        .map(|leftover| (&leftover.id, &leftover.fate))
        .collect();
    let elsewhere = declared_elsewhere(view);
    let mut declared: Vec<&ObjectId> = view
        .desired
        .owners
        .keys()
        .chain(elsewhere.iter().copied())
        .collect();
    declared.sort();

    let mut contents: HashMap<ObjectId, (Content, ObjectId)> = HashMap::new();
    let mut add = |id: &ObjectId, content: Content| {
        let namespace = (!id.namespace().is_empty())
            .then(|| ObjectId::new("", "Namespace", "", id.namespace()));
        for container in [
            namespace,
            view.observed.discovery.definition_of(id.group_kind()),
        ]
        .into_iter()
        .flatten()
        {
            if contents
                .get(&container)
                .is_none_or(|(known, _)| *known < content)
            {
                contents.insert(container, (content, id.clone()));
            }
        }
    };
    for id in declared {
        add(id, Content::Declared);
    }
    for id in dropped_elsewhere(view) {
        add(id, Content::NotPruned);
    }
    // What a broken or skipped addon declares is not known, so its inventory stands in.
    for id in view.memory().objects.keys() {
        match fates.get(id) {
            None => add(id, Content::Declared),
            Some(Fate::Forget) => {}
            // Kubernetes' own finalizers need nothing that is in the Namespace.
            Some(Fate::Terminating(_)) if Stage::of_pruning(id) != Stage::PruneCustomResources => {}
            Some(fate) if fate.is_going() => add(id, Content::Going),
            Some(_) => add(id, Content::NotPruned),
        }
    }
    contents
}
