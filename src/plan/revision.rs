//! An addon's revisions: what a new one says, which old ones stay, and which one a rollback goes to.

use std::collections::HashMap;
use std::sync::Arc;

use super::causes::{reason, revision_causes};
use super::dependencies::dependencies;
use super::hidden::update_hidden;
use super::request::Operation;
use super::state::{State, UnstoredRevision};
use super::view::View;
use crate::health::Readiness;
use crate::model::{Addon, AddonMemory, Memory, Release, RevisionHead, Tracked};
use crate::object::{Digest, Hash, ObjectId};
use crate::report;

const REVISIONS_KEPT: u32 = 20;

/// What must be durable before anything is written: new revisions, and the objects to be created.
pub(crate) struct Intended {
    memory: Memory,
    revisions: Vec<UnstoredRevision>,
}

impl Intended {
    pub(crate) fn record_in(self, state: &mut State) {
        state.memory = self.memory;
        state.unstored.extend(self.revisions);
    }
}

pub(crate) fn intended(view: View<'_>, timestamp: &str) -> Intended {
    let desired = view.desired;
    let mut intended = Intended {
        memory: view.memory().clone(),
        revisions: Vec::new(),
    };
    update_hidden(&mut intended.memory, desired);
    let mut inventories: HashMap<&str, Vec<&ObjectId>> = HashMap::new();
    for (id, tracked) in view.memory().objects.in_scope(&desired.scope) {
        inventories.entry(&tracked.owner).or_default().push(id);
    }
    let mut dependencies = dependencies(&desired.addons, view.inputs);

    // After a failed mount only a file that is new is applied.
    let is_applied = |addon: &&Addon| {
        addon.is_active() && (!desired.node.is_frozen || (addon.is_new && addon.origin.is_file()))
    };
    for addon in desired.targets(view.request).filter(is_applied) {
        let inventory = inventories.remove(&*addon.name).unwrap_or_default();
        intended.add_revision(addon, &inventory, view, timestamp);
        let depends_on = dependencies
            .remove(&addon.name)
            .and_then(Result::ok)
            .unwrap_or_default();
        let known = intended.memory.addon(&addon.name);
        if known.is_some_and(|known| known.pin != addon.pin || known.depends_on != depends_on) {
            intended.memory.update_addon(&addon.name, |memory| {
                memory.pin.clone_from(&addon.pin);
                memory.depends_on = depends_on;
            });
        }
        intended.add_bundle(addon, &view.request.operation);
        intended.add_objects(addon);
    }
    intended
}

impl Intended {
    fn add_revision(
        &mut self,
        addon: &Addon,
        inventory: &[&ObjectId],
        view: View<'_>,
        timestamp: &str,
    ) {
        let newest = view.memory().newest_revision(&addon.name);
        let revision = match newest.filter(|head| head.hash == addon.rendered.hash) {
            Some(head) if head.ciphertext == ciphertext(addon) => return,
            // The same objects have been encrypted, or with another key. The old key may not last.
            Some(head) => {
                let head = RevisionHead {
                    ciphertext: ciphertext(addon),
                    ..head.clone()
                };
                let revision = head.revision;
                self.memory.update_addon(&addon.name, |memory| {
                    memory.revisions.pop();
                    memory.revisions.push(head);
                });
                revision
            }
            None => {
                let (kept, dropped): (Vec<&ObjectId>, Vec<&ObjectId>) = inventory
                    .iter()
                    .partition(|id| view.desired.owners.contains_key(**id));
                let head = next_revision(addon, &dropped, view, timestamp);
                let was_healthy = !addon.is_new && kept.iter().all(|id| was_ready(id, view));
                let revision = head.revision;
                self.memory.update_addon(&addon.name, |memory| {
                    add_head(memory, addon, head, was_healthy);
                    // A release goes back whole, so none of its addons goes back by itself.
                    if is_switching(&addon.name, view) {
                        memory.fallback = None;
                    }
                });
                revision
            }
        };
        self.revisions.push(UnstoredRevision {
            addon: Arc::clone(&addon.name),
            revision,
            rendered: Arc::clone(&addon.rendered),
        });
    }

    fn add_bundle(&mut self, addon: &Addon, operation: &Operation) {
        let Some(bundle) = addon.origin.bundle() else {
            return;
        };
        let is_upgraded_by_hand = bundle.upgrade.is_some() && *operation == Operation::Upgrade;
        if is_upgraded_by_hand || addon.is_new || !self.memory.bundles.contains_key(&addon.name) {
            self.memory
                .bundles
                .insert(Arc::clone(&addon.name), Arc::new(bundle.stored.clone()));
        }
    }

    fn add_objects(&mut self, addon: &Addon) {
        let was_skipped = self
            .memory
            .addon(&addon.name)
            .is_some_and(|memory| memory.was_skipped);
        for (id, manifest) in addon.owned() {
            if !self.memory.objects.contains_key(id) {
                self.memory
                    .track(id, Tracked::intended(&addon.name, manifest));
            }
            if was_skipped {
                self.memory.update_object(id, |tracked| {
                    tracked.was_skipped |= tracked.hash != Some(manifest.hash)
                });
            }
        }
        if was_skipped {
            self.memory
                .update_addon(&addon.name, |memory| memory.was_skipped = false);
        }
    }
}

fn is_switching(addon: &str, view: View<'_>) -> bool {
    let mut releases = view.inputs.releases.values();
    releases.any(|release| release.is_switching() && release.has_member(addon))
}

/// Whether the object was ready with the content that was last applied.
fn was_ready(id: &ObjectId, view: View<'_>) -> bool {
    let applied = view
        .memory()
        .tracked(id)
        .and_then(|tracked| tracked.hash)
        .unwrap_or_default();
    view.readiness(id, applied) == Some(Readiness::Ready)
}

fn next_revision(
    addon: &Addon,
    dropped: &[&ObjectId],
    view: View<'_>,
    timestamp: &str,
) -> RevisionHead {
    let causes = revision_causes(addon, view.memory(), dropped);
    let previous = view.memory().revision_number(&addon.name);
    let description = if previous == 0 && !addon.is_new {
        "first seen on this node".into()
    } else {
        reason(addon, &causes, view.settings)
    };
    RevisionHead {
        revision: previous.saturating_add(1),
        time: timestamp.into(),
        version: addon.version(),
        description,
        causes,
        hash: addon.rendered.hash,
        unapplied: true,
        ciphertext: ciphertext(addon),
        release: view
            .inputs
            .release_of(&addon.name)
            .and_then(Release::id)
            .cloned(),
    }
}

/// See [`RevisionHead::ciphertext`].
fn ciphertext(addon: &Addon) -> Option<Digest> {
    addon
        .rendered
        .sealed
        .as_ref()
        .map(|sealed| Hash::of_json(sealed).short())
}

/// `was_healthy` makes the last revision that was applied whole the one to fall back on.
fn add_head(memory: &mut AddonMemory, addon: &Addon, head: RevisionHead, was_healthy: bool) {
    let in_force = memory
        .revisions
        .iter()
        .rfind(|old| !old.unapplied)
        .map(|old| old.revision);
    if addon.pin.is_some() {
        memory.fallback = None;
    } else if was_healthy && (memory.state != report::State::Failed || memory.held_change.is_some())
    {
        memory.fallback = in_force;
    }

    let needed = [
        memory.fallback,
        addon.pin.as_ref().map(|pin| pin.revision),
        in_force,
    ];
    let is_recent =
        |old: &RevisionHead| head.revision.saturating_sub(old.revision) < REVISIONS_KEPT;
    memory
        .revisions
        .retain(|old| is_recent(old) || needed.contains(&Some(old.revision)));
    memory.revisions.push(head);
    memory.source = addon.origin.source();
    memory.removed = None;
}

/// Where a rollback goes if it is not told: to the last revision that differs, of those that were
/// applied whole if there are any.
pub(crate) fn previous_revision(memory: &AddonMemory) -> Option<u32> {
    let newest = memory.revisions.last()?;
    let earlier = || {
        memory
            .revisions
            .iter()
            .rev()
            .filter(|head| head.hash != newest.hash)
    };
    let head = earlier()
        .find(|head| !head.unapplied)
        .or_else(|| earlier().next())?;
    Some(head.revision)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Origin, Standing};

    #[test]
    fn a_revision_that_never_ran_is_nothing_to_fall_back_on() {
        let addon = Addon::new("app.yaml".into(), Origin::File, Standing::Active);
        let mut memory = AddonMemory::default();
        for revision in 1..=3 {
            let head = RevisionHead {
                revision,
                unapplied: revision > 1,
                ..RevisionHead::default()
            };
            add_head(&mut memory, &addon, head, true);
        }
        assert_eq!(memory.fallback, Some(1));
    }

    #[test]
    fn the_last_healthy_revision_outlives_the_cap() {
        let addon = Addon::new("app.yaml".into(), Origin::File, Standing::Active);
        let mut memory = AddonMemory::default();
        for revision in 1..=31 {
            let head = RevisionHead {
                revision,
                hash: Hash::of_json(&revision),
                ..RevisionHead::default()
            };
            add_head(&mut memory, &addon, head, revision == 2);
        }
        let kept: Vec<_> = memory.revisions.iter().map(|head| head.revision).collect();
        assert_eq!(kept, Vec::from_iter([1].into_iter().chain(12..=31)));
    }
}
