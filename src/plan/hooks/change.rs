//! Which hooks a change to a group runs: those of an install, an upgrade or a rollback, or none.

use std::sync::Arc;

use super::group::Group;
use super::sequence::Sequence;
use super::work::{Next, PlacedHook, enter, place, retry};
use crate::model::{HookEvent, HookPhase, HookRun, Serving};
use crate::object::{Hash, Manifest, ObjectId};
use crate::plan::object;
use crate::plan::observed::{ChartName, Seen, Sight};
use crate::plan::outcome::Outcome;
use crate::plan::request::{Operation, Rerender};
use crate::plan::view::View;

#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Install,
    Upgrade,
    Rollback,
    /// What is declared is there already, so its hooks count as run.
    InPlace,
}

/// `None` if the group's objects are another deployer's or another addon's, and so are its hooks.
pub(super) fn sequence(group: &Group<'_>, view: View<'_>) -> Option<Sequence> {
    let addon = group.addon;
    let signs = group.signs();
    let is_lost = |id: &&ObjectId| addon.manifest(id).is_none();
    let is_adopted = *view.request.operation_on(&addon.name) == Operation::Adopt;
    if (!signs.is_empty() && signs.iter().all(is_lost)) || (is_foreign(&signs, view) && !is_adopted)
    {
        return None;
    }

    let hooks = place(group.hooks(), &addon.name, view);
    let id = HookRun::id_of(&addon.name, group.chart);
    let stored = view.observed.hook_runs.get(&id).cloned();
    let hash = group.hash();
    let (run, next) = match &stored {
        Some(stored) if is_of_this_change(stored, group, hash, view) => {
            go_on(stored, group, &hooks, view)
        }
        None if let Some(run) = run_before_rename(group, hash, view) => {
            (Arc::new(run), Next::Begin)
        }
        _ => {
            let stored = stored.as_deref();
            let occasion = occasion(group, hash, stored, &hooks, view);
            let run = begin(group, hash, stored, occasion, &hooks, view);
            let unknown = why_unknown(&signs, view).filter(|_| stored.is_none());
            (Arc::new(run), unknown.map_or(Next::Begin, Next::Unknown))
        }
    };
    Some(Sequence {
        stored,
        run,
        hooks,
        next,
        is_removed: false,
        sealed: addon.rendered.sealed.clone(),
    })
}

/// The run that this very change has under the former name of its file, made ready to be stored under the new one.
fn run_before_rename(group: &Group<'_>, hash: Hash, view: View<'_>) -> Option<HookRun> {
    let is_ours = |id: &ObjectId| group.addon.manifest(id).is_some();
    let former = view.observed.hook_runs.values().find(|run| {
        run.chart.as_deref() == group.chart
            && is_of_this_change(run, group, hash, view)
            && run.objects.iter().any(is_ours)
    })?;
    Some(HookRun {
        uid: String::new(),
        resource_version: String::new(),
        addon: Arc::clone(&group.addon.name),
        ..HookRun::clone(former)
    })
}

fn is_of_this_change(run: &HookRun, group: &Group<'_>, hash: Hash, view: View<'_>) -> bool {
    let is_regenerated = view.request.rerender_of(&run.addon) == Rerender::WithNewValues;
    let has_same_source =
        || !is_regenerated && run.source.is_some() && run.source == group.source();
    !run.is_removal() && (run.hash == hash || has_same_source())
}

fn go_on(
    stored: &Arc<HookRun>,
    group: &Group<'_>,
    hooks: &[PlacedHook],
    view: View<'_>,
) -> (Arc<HookRun>, Next) {
    let is_reset = match view.request.operation_on(&stored.addon) {
        Operation::Reset(None) => true,
        Operation::Reset(Some(named)) => hooks.iter().any(|hook| hook.id == *named),
        _ => false,
    };
    let mut run = Arc::clone(stored);
    let mut objects = group.objects();
    let next = match stored.phase {
        HookPhase::Done => Next::Nothing,
        HookPhase::Objects if objects.all(|(id, manifest)| is_applied(id, manifest, view)) => {
            enter(Arc::make_mut(&mut run), HookPhase::Post, hooks);
            Next::Proceed
        }
        HookPhase::Objects => Next::Nothing,
        _ if stored.failure.is_some() && is_reset && !view.request.is_repeated => {
            retry(Arc::make_mut(&mut run), hooks);
            Next::Proceed
        }
        _ if stored.has_failed_for_good() => Next::Nothing,
        HookPhase::Pre | HookPhase::Post => Next::Proceed,
    };
    (run, next)
}

fn begin(
    group: &Group<'_>,
    hash: Hash,
    stored: Option<&HookRun>,
    occasion: Occasion,
    hooks: &[PlacedHook],
    view: View<'_>,
) -> HookRun {
    let (pre, mut post) = match occasion {
        Occasion::Install => (HookEvent::PreInstall, HookEvent::PostInstall),
        Occasion::Rollback => (HookEvent::PreRollback, HookEvent::PostRollback),
        Occasion::Upgrade | Occasion::InPlace => (HookEvent::PreUpgrade, HookEvent::PostUpgrade),
    };
    // The change that mends an unfinished install must also finish it.
    let owes_post_install = stored.is_some_and(|stored| {
        stored.post == HookEvent::PostInstall && stored.phase != HookPhase::Done
    });
    if owes_post_install {
        post = HookEvent::PostInstall;
    }

    let mut objects: Vec<ObjectId> = group.objects().map(|(id, _)| id.clone()).collect();
    let dropped = stored.iter().flat_map(|stored| &stored.objects);
    let unpruned = dropped
        .filter(|id| view.memory().tracked(id).is_some() && !view.desired.owners.contains_key(id));
    objects.extend(unpruned.cloned());
    let delete_hooks = group
        .hooks()
        .filter(|hook| hook.has_event(HookEvent::is_delete));

    let mut run = HookRun {
        uid: stored.map(|stored| stored.uid.clone()).unwrap_or_default(),
        resource_version: stored
            .map(|stored| stored.resource_version.clone())
            .unwrap_or_default(),
        addon: Arc::clone(&group.addon.name),
        chart: group.chart.map(String::from),
        hash,
        source: group.source(),
        in_force: stored.and_then(in_force),
        number: stored.map_or(1, |stored| stored.number.wrapping_add(1)),
        pre,
        post,
        phase: HookPhase::Pre,
        succeeded: Vec::new(),
        current: None,
        failure: None,
        objects,
        delete_hooks: delete_hooks.map(|hook| hook.manifest.value()).collect(),
        sealed: group.addon.rendered.sealed.is_some(),
    };
    let phase = match occasion {
        Occasion::InPlace if owes_post_install => HookPhase::Objects,
        Occasion::InPlace => HookPhase::Done,
        _ => HookPhase::Pre,
    };
    enter(&mut run, phase, hooks);
    run
}

/// The hash of the change whose objects are in the cluster, unless its hooks must run again for it to be complete.
fn in_force(run: &HookRun) -> Option<Hash> {
    match run.phase {
        _ if run.is_removal() => None,
        HookPhase::Pre => run.in_force,
        HookPhase::Done => Some(run.hash),
        // Unfinished post-install hooks are handed on to the next change, and others are not.
        HookPhase::Objects | HookPhase::Post if run.post == HookEvent::PostInstall => {
            Some(run.hash)
        }
        HookPhase::Objects | HookPhase::Post => None,
    }
}

fn occasion(
    group: &Group<'_>,
    hash: Hash,
    stored: Option<&HookRun>,
    hooks: &[PlacedHook],
    view: View<'_>,
) -> Occasion {
    let addon = group.addon;
    let signs = group.signs();
    let change = match addon.rollback {
        Some(_) => Occasion::Rollback,
        None => Occasion::Upgrade,
    };
    let has_other_objects = group.objects().any(|(id, manifest)| {
        let is_marked = view
            .observed
            .live(id)
            .is_some_and(|seen| seen.hash.is_some());
        is_marked && !is_applied(id, manifest, view)
    });
    let is_there = |id: &&ObjectId| {
        let tracked = view.memory().tracked(id);
        !view.observed.sight(id).is_deleted() && view.observed.live(id).is_some()
            || tracked.is_some_and(|tracked| tracked.uid.is_some() && !tracked.pruned)
    };
    let is_installed = signs.iter().any(is_there);
    let is_adopted = *view.request.operation_on(&addon.name) == Operation::Adopt;

    // Another deployer has installed it, and has run its hooks.
    if is_foreign(&signs, view) || has_helm_release(group, view) {
        return Occasion::InPlace;
    }
    if let Some(stored) = stored {
        // The last run removed it, or did not get as far as installing it.
        if !is_installed && (stored.is_removal() || stored.pre == HookEvent::PreInstall) {
            return Occasion::Install;
        }
        // The file has been put back after a failed pre hook.
        if in_force(stored) == Some(hash) {
            return Occasion::InPlace;
        }
    }
    if has_other_objects && is_installed && !is_adopted {
        return change;
    }
    match (applied_as_objects(hooks, view), stored) {
        (AppliedAsObjects::WithThisContent, _) => Occasion::InPlace,
        (AppliedAsObjects::WithOtherContent, _) | (AppliedAsObjects::No, Some(_)) => change,
        (AppliedAsObjects::No, None) if !is_installed => Occasion::Install,
        (AppliedAsObjects::No, None)
            if !is_adopted && follows_another_revision(group, &signs, view) =>
        {
            change
        }
        (AppliedAsObjects::No, None) => Occasion::InPlace,
    }
}

fn has_helm_release(group: &Group<'_>, view: View<'_>) -> bool {
    let chart = group.hooks().find_map(|hook| ChartName::of(&hook.manifest));
    chart.is_some_and(|chart| view.observed.helm.release(&chart.release).is_some())
}

/// Whether hooks are in the inventory, as version 0.1 leaves them.
enum AppliedAsObjects {
    No,
    WithThisContent,
    WithOtherContent,
}

fn applied_as_objects(hooks: &[PlacedHook], view: View<'_>) -> AppliedAsObjects {
    let hooks = hooks.iter().filter(|placed| {
        placed.hook.has_event(HookEvent::is_install_or_upgrade)
            && !view.desired.owners.contains_key(&placed.id)
    });
    let verdicts = hooks.filter_map(|placed| {
        let tracked = view.memory().tracked(&placed.id)?;
        let manifest = &placed.hook.manifest;
        let live = view.observed.live(&placed.id).and_then(|seen| seen.hash);
        let is_same = |hash| hash == manifest.hash || Some(hash) == manifest.former_hash;
        let is_ours = manifest.directive("chart").is_none() && tracked.uid.is_some();
        is_ours.then(|| live.or(tracked.hash).is_none_or(is_same))
    });
    match verdicts.reduce(|all_so_far, is_same| all_so_far && is_same) {
        None => AppliedAsObjects::No,
        Some(true) => AppliedAsObjects::WithThisContent,
        Some(false) => AppliedAsObjects::WithOtherContent,
    }
}

/// Whether the group has just got its first hook, in a change that leaves its objects as they are.
fn follows_another_revision(group: &Group<'_>, signs: &[&ObjectId], view: View<'_>) -> bool {
    let memory = view.memory().addon(&group.addon.name);
    let mut revisions = memory.into_iter().flat_map(|memory| &memory.revisions);
    let last_applied = revisions.rfind(|head| !head.unapplied);
    let is_own = |seen: &Seen| seen.owner.as_deref() == Some(&*group.addon.name);
    last_applied.is_some_and(|head| head.hash != group.addon.rendered.hash)
        && signs
            .iter()
            .filter_map(|id| view.observed.live(id))
            .all(is_own)
}

fn is_foreign(signs: &[&ObjectId], view: View<'_>) -> bool {
    let live: Vec<&Seen> = signs
        .iter()
        .filter_map(|id| view.observed.live(id))
        .collect();
    !live.is_empty() && live.iter().all(|seen| seen.deployer.is_some())
}

/// Why it is not known whether the group is installed.
fn why_unknown(signs: &[&ObjectId], view: View<'_>) -> Option<Outcome> {
    if let Some(refusal) = &view.observed.hook_runs_refusal {
        return Some(Outcome::failed(format!(
            "its hooks cannot run, because their progress is kept in Secrets in {}: {refusal}",
            HookRun::NAMESPACE
        )));
    }
    let unknown = signs.iter().find(|id| {
        matches!(view.observed.sight(id), Sight::Unknown)
            && !matches!(
                view.observed.discovery.serving(id, None),
                Serving::NotServed(_)
            )
    })?;
    Some(Outcome::pending(format!(
        "its hooks wait until {unknown} can be read"
    )))
}

/// Whether no write is to come for this manifest.
fn is_applied(id: &ObjectId, declared: &Manifest, view: View<'_>) -> bool {
    let manifest = view.overrides.manifest(id, declared);
    if view.past_run(id, manifest.hash).is_some() || view.overrides.held.contains_key(id) {
        return true;
    }
    let tracked = view.memory().tracked(id);
    match view.observed.live(id) {
        Some(seen) if seen.deployer.is_some() => true,
        Some(_) if manifest.directive("mode") == Some("create-only") => true,
        Some(seen) if seen.hash.is_some() => {
            [Some(manifest.hash), manifest.former_hash].contains(&seen.hash)
                || tracked.is_some_and(|tracked| object::is_applied(manifest, tracked, seen))
        }
        _ => tracked.is_some_and(|tracked| tracked.hash == Some(manifest.hash)),
    }
}
