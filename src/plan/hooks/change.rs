//! Which hooks a change to a group runs: those of an install, an upgrade or a rollback, or none.

use std::sync::Arc;

use super::group::Group;
use super::sequence::Sequence;
use super::work::{Next, PlacedHook, enter, place, retry};
use crate::model::{HookEvent, HookPhase, HookRun, Serving};
use crate::object::{Hash, Manifest, ObjectId};
use crate::plan::object;
use crate::plan::observed::{Seen, Sight};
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
        _ => {
            let stored = stored.as_deref();
            let occasion = occasion(group, hash, stored, &hooks, view);
            let run = begin(group, hash, stored, occasion, &hooks, view);
            let doubt = doubt(&signs, view).filter(|_| stored.is_none());
            (Arc::new(run), doubt.map_or(Next::Begin, Next::Unknown))
        }
    };
    Some(Sequence {
        stored,
        run,
        hooks,
        next,
        is_removed: false,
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

/// The hash of the last change that got past its pre hooks.
fn in_force(run: &HookRun) -> Option<Hash> {
    if run.is_removal() {
        None
    } else if run.phase == HookPhase::Pre {
        run.in_force
    } else {
        Some(run.hash)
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
    let applied_hooks = applied_as_objects(hooks, view);
    let is_adopted = *view.request.operation_on(&addon.name) == Operation::Adopt;

    match stored {
        _ if is_foreign(&signs, view) => Occasion::InPlace,
        Some(stored) if stored.is_removal() && !is_installed => Occasion::Install,
        Some(stored)
            if stored.pre == HookEvent::PreInstall
                && stored.phase == HookPhase::Pre
                && !is_installed =>
        {
            Occasion::Install
        }
        Some(stored) if in_force(stored) == Some(hash) => Occasion::InPlace,
        _ if has_other_objects && is_installed && !is_adopted => change,
        _ if applied_hooks.contains(&false) => change,
        _ if !applied_hooks.is_empty() => Occasion::InPlace,
        Some(_) => change,
        None if !is_installed => Occasion::Install,
        None if !is_adopted && follows_another_revision(group, &signs, view) => change,
        None => Occasion::InPlace,
    }
}

/// For each hook that is in the inventory, as version 0.1 leaves it, whether it was applied as it is now.
fn applied_as_objects(hooks: &[PlacedHook], view: View<'_>) -> Vec<bool> {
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
    verdicts.collect()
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
fn doubt(signs: &[&ObjectId], view: View<'_>) -> Option<Outcome> {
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
