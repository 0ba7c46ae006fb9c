//! The run of a group that is no longer declared, or has no hooks any more.

use std::sync::Arc;

use super::group::{Group, signs_among};
use super::sequence::Sequence;
use super::work::{Next, PlacedHook, enter, place, retry};
use crate::model::{Addon, Hook, HookEvent, HookPhase, HookRun};
use crate::object::{Manifest, ObjectId, Origin, Provenance};
use crate::plan::moved::Unseen;
use crate::plan::observed::Sight;
use crate::plan::request::Operation;
use crate::plan::stage::Stage;
use crate::plan::view::View;

/// `None` if the run is not this node's to end.
pub(super) fn sequence(addon: &Addon, stored: &Arc<HookRun>, view: View<'_>) -> Option<Sequence> {
    let node = &view.desired.node;
    if node.is_frozen
        || node.addons_of_duplicates.contains(&addon.name)
        || (addon.is_dropped() && node.has_peers(&addon.name))
    {
        return None;
    }
    let hooks = delete_hooks(stored, view);
    let has_objects = leftovers(stored, view)
        .any(|id| Stage::of(id) != Stage::Definitions && !view.observed.sight(id).is_deleted());
    let is_asked_for = *view.request.operation_on(&addon.name) == Operation::Prune
        && !may_have_moved(stored, view);

    let mut run = HookRun::clone(stored);
    let next = if stays_installed(addon, stored, view) {
        Next::Forget
    } else if !stored.is_removal() && (hooks.is_empty() || !has_objects) {
        if is_due(addon, stored, view) {
            Next::Forget
        } else {
            Next::AwaitPruneAfter
        }
    } else {
        if !stored.is_removal() {
            run.pre = HookEvent::PreDelete;
            run.post = HookEvent::PostDelete;
            run.number = run.number.wrapping_add(1);
            enter(&mut run, HookPhase::Pre, &hooks);
        } else if stored.phase == HookPhase::Objects && !has_objects {
            enter(&mut run, HookPhase::Post, &hooks);
        } else if stored.failure.is_some() && is_asked_for && !view.request.is_repeated {
            retry(&mut run, &hooks);
        }
        let waits_for_objects = run.phase == HookPhase::Objects && stored.is_removal();
        match run.phase {
            HookPhase::Done => Next::Forget,
            _ if !is_asked_for => Next::AwaitPrune,
            _ if waits_for_objects || run.has_failed_for_good() => Next::Nothing,
            _ => Next::Proceed,
        }
    };
    Some(Sequence {
        stored: Some(Arc::clone(stored)),
        run: Arc::new(run),
        hooks,
        next,
        is_removed: true,
        sealed: addon.rendered.sealed.clone(),
    })
}

fn delete_hooks(run: &HookRun, view: View<'_>) -> Vec<PlacedHook> {
    let origin = Origin {
        file: Arc::clone(&run.addon),
        ..Origin::default()
    };
    let hooks = run.delete_hooks.iter().filter_map(|object| {
        let manifest = Manifest::new(object.clone(), origin.clone(), Provenance::default())?;
        Hook::of(&manifest)
    });
    let hooks: Vec<Hook> = hooks.collect();
    place(hooks.iter(), &run.addon, view)
}

/// The group's objects that are in the addon's inventory, and that nothing declares.
fn leftovers<'a>(run: &'a HookRun, view: View<'a>) -> impl Iterator<Item = &'a ObjectId> {
    run.objects.iter().filter(move |id| {
        let tracked = view.memory().tracked(id);
        tracked.is_some_and(|tracked| tracked.owner == run.addon)
            && !view.desired.owners.contains_key(id)
    })
}

/// A file that cannot be read may be the same software under a new name, which must not be uninstalled.
fn may_have_moved(run: &HookRun, view: View<'_>) -> bool {
    let unseen = Unseen::among(view.inputs);
    leftovers(run, view).any(|id| {
        matches!(view.observed.sight(id), Sight::Unknown)
            || unseen.may_declare(&run.addon, id).is_some()
    })
}

/// Whether the software stays, without hooks, in another file or with another deployer such as Helm.
/// It must then not be uninstalled.
fn stays_installed(addon: &Addon, run: &HookRun, view: View<'_>) -> bool {
    let chart = run.chart.as_deref();
    let group = Group { addon, chart };
    if chart.is_some() && addon.is_active() && group.objects().next().is_some() {
        return true;
    }
    signs_among(run.objects.iter()).into_iter().any(|id| {
        let tracked = view.memory().tracked(id);
        let live = view.observed.live(id);
        let owner = live.and_then(|seen| seen.owner.as_deref());
        view.desired.owners.contains_key(id)
            || tracked.is_some_and(|tracked| tracked.owner != run.addon)
            || owner.is_some_and(|owner| *owner != *run.addon)
            || live.is_some_and(|seen| seen.deployer.is_some())
    })
}

/// If the file returns before `pruneAfter` has passed, no hook must run again.
fn is_due(addon: &Addon, run: &HookRun, view: View<'_>) -> bool {
    let timers = view.state.timers.of(&addon.name);
    let has_lasted = |since| view.has_lasted(since, view.settings.prune_after);
    if addon.is_dropped() {
        return has_lasted(timers.and_then(|since| since.dropped));
    }
    leftovers(run, view)
        .all(|id| has_lasted(timers.and_then(|since| since.undeclared.get(id).copied())))
}
