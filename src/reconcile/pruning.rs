//! Going through the inventory for objects that no addon declares any more.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use tokio::time::Instant;

use super::job::Task;
use super::orders::{Errand, Mode};
use super::pass::Pass;
use super::session::Sight;
use crate::cluster::Serving;
use crate::object::{Digest, ObjectId};
use crate::plan::{self, Addon, Fate, Leftover, Outcome, Seen, Stage, Tracked};
use crate::report::{Action, Cause, Note, ObjectState, Orphan};

struct Doomed<'a> {
    addon: &'a Addon,
    id: ObjectId,
    tracked: Arc<Tracked>,
    seen: Arc<Seen>,
    cause: Cause,
}

impl Pass<'_> {
    pub(super) async fn prune(&mut self) {
        let addons = Arc::clone(&self.addons);
        let undeclared = self
            .state
            .memory
            .objects
            .iter()
            .filter(|(id, _)| !self.owners.contains_key(*id));
        let mut leftovers: Vec<_> = undeclared
            .filter_map(|(id, tracked)| {
                Some((addons.get(&tracked.owner)?, id.clone(), Arc::clone(tracked)))
            })
            .filter(|(addon, ..)| {
                (addon.is_active() || addon.is_dropped()) && self.orders.covers(&addon.name)
            })
            .collect();
        leftovers.retain(|(addon, id, _)| !self.leaves_to_peers(addon, id));
        if leftovers.is_empty() {
            return;
        }
        self.session
            .look_up(leftovers.iter().map(|(_, id, _)| id))
            .await;

        let unreadable = self.tools.inputs.unreadable();
        let elsewhere = self.declared_elsewhere();
        let troubled: HashSet<Arc<str>> = self
            .outcomes
            .iter()
            .filter(|(_, outcome)| {
                matches!(outcome.state, ObjectState::Failed | ObjectState::Pending)
            })
            .filter_map(|(id, _)| self.owners.get(id).cloned())
            .collect();
        let mut stages: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (addon, id, tracked) in leftovers {
            let seen = match self.session.sight(&id) {
                Sight::Live(seen) => Some(seen),
                Sight::Absent => None,
                Sight::Unknown => {
                    self.wake_at(
                        Instant::now()
                            + self
                                .tools
                                .settings
                                .prune_after
                                .max(super::LONGEST_RECONNECT),
                    );
                    self.linger(addon, &id, "it cannot be read");
                    continue;
                }
            };
            // A stale store may not know that we re-created it; the record does.
            let recorded = self
                .records
                .get(&addon.name)
                .into_iter()
                .flat_map(|it| &it.status.inventory);
            let is_recorded = |uid: &str| {
                recorded
                    .clone()
                    .any(|it| it.id == id && it.uid.as_deref() == Some(uid))
            };
            let tracked = match seen.as_ref().map(|seen| &seen.uid) {
                Some(uid) if tracked.uid.as_ref() != Some(uid) && is_recorded(uid) => {
                    Arc::new(Tracked {
                        uid: Some(uid.clone()),
                        ..Tracked::clone(&tracked)
                    })
                }
                _ => tracked,
            };
            // It may have been renamed, and its successor not be there yet.
            let unapplied = troubled
                .contains(&addon.name)
                .then_some("the rest of the addon is not applied yet");
            let slip = self
                .tools
                .inputs
                .misspelt_marker(&addon.name)
                .map(|it| format!("{}: {}", it.path, it.reason));
            let wants_orphans = self.orders.errand == Errand::Prune;
            let fate = plan::fate(&Leftover {
                id: &id,
                tracked: &tracked,
                seen: seen.as_deref(),
                addon,
                unreadable: &unreadable,
                declared_elsewhere: elsewhere.contains(&id),
                is_frozen: self.freeze.is_some(),
                too_early: self
                    .advice
                    .kept
                    .get(&id)
                    .or(slip.as_ref())
                    .map(String::as_str)
                    .or(unapplied),
                holds: self.held_by(&id, &elsewhere),
                wants_orphans,
            });
            let cause = match fate {
                Fate::Forget => self.state.memory.objects.remove(&id).and(None),
                Fate::Wait(reason) => self.linger(addon, &id, &reason),
                Fate::Orphan(reason) => {
                    self.report.status.orphaned.push(Orphan {
                        addon: addon.name.to_string(),
                        object: (&id).into(),
                        reason,
                    });
                    None
                }
                Fate::Delete if wants_orphans => Some(Cause::Prune),
                Fate::Delete => self
                    .is_overdue(addon, &id)
                    .then(|| plan::removal_cause(addon, &id, &tracked)),
            };
            if let (Some(cause), Some(seen)) = (cause, seen) {
                if Stage::of(&id) == Stage::Definitions {
                    let message =
                        format!("whatever else is in {id} goes with it, and is not saved");
                    self.report.plan.warnings.push(Note {
                        addon: addon.name.to_string(),
                        message,
                    });
                }
                stages.entry(Stage::of(&id)).or_default().push(Doomed {
                    addon,
                    id,
                    tracked,
                    seen,
                    cause,
                });
            }
        }
        self.delete(stages).await;
    }

    async fn delete(&mut self, stages: BTreeMap<Stage, Vec<Doomed<'_>>>) {
        let context = self.context();
        let mut started = Vec::new();
        self.progress.0.total += stages.values().map(Vec::len).sum::<usize>();
        for doomed in stages.into_values().rev() {
            for Doomed {
                addon,
                id,
                tracked,
                seen,
                cause,
            } in doomed
            {
                let Serving::Served(resource) = self.session.discovery.serving(&id, None) else {
                    continue;
                };
                let standstill = self.state.timers.standstills.get(&id).cloned();
                let is_unchanged = standstill.as_ref().is_some_and(|it| {
                    it.circumstances == self.circumstances(&id, Digest::default())
                });
                if let Some(standstill) =
                    standstill.filter(|it| is_unchanged && !it.is_due() && !self.orders.at_once())
                {
                    standstill
                        .retry_at()
                        .into_iter()
                        .for_each(|at| self.wake_at(at));
                    self.outcomes.insert(id.clone(), standstill.outcome);
                } else if !self.runner.is_busy(&id) {
                    let change =
                        Box::new(plan::change(&addon.name, &id, Action::Delete, vec![cause]));
                    self.queue(
                        self.job(
                            &context,
                            addon,
                            &id,
                            resource,
                            Task::Prune {
                                seen,
                                tracked,
                                change,
                            },
                        ),
                        false,
                    )
                    .await;
                }
                started.push((addon, id));
            }
            self.finish_stage().await;
        }
        self.finish_all().await;
        for (addon, id) in started
            .into_iter()
            .filter(|(_, id)| self.state.memory.objects.contains_key(id))
        {
            let failure = self
                .outcomes
                .remove(&id)
                .filter(|outcome| outcome.state == ObjectState::Failed);
            self.leftovers
                .entry(Arc::clone(&addon.name))
                .or_default()
                .push(failure.unwrap_or(Outcome::new(ObjectState::Pending, "")));
        }
    }

    /// Whether `pruneAfter` has passed, or need not.
    fn is_overdue(&mut self, addon: &Addon, id: &ObjectId) -> bool {
        let end = self
            .state
            .timers
            .doomed
            .pending(id, self.tools.settings.prune_after)
            .filter(|_| !self.orders.at_once());
        if end.is_none() && self.orders.mode != Mode::Look {
            return true;
        }
        end.into_iter().for_each(|end| self.wake_at(end));
        self.leftovers
            .entry(Arc::clone(&addon.name))
            .or_default()
            .push(Outcome::new(ObjectState::Pending, ""));
        false
    }

    fn linger(&mut self, addon: &Addon, id: &ObjectId, reason: &str) -> Option<Cause> {
        let outcome = Outcome::new(
            ObjectState::Held,
            format!("{id} is not pruned yet: {reason}"),
        );
        self.leftovers
            .entry(Arc::clone(&addon.name))
            .or_default()
            .push(outcome);
        None
    }

    /// An addon is pruned by the last node that drops it. The others only let go.
    fn leaves_to_peers(&mut self, addon: &Addon, id: &ObjectId) -> bool {
        if !addon.is_dropped() || !self.has_peers(&addon.name) {
            return false;
        }
        let is_left = self.may_leave(addon) && self.state.memory.objects.remove(id).is_some();
        let node = &self.tools.settings.node_name;
        let others = self
            .records
            .get(&addon.name)
            .into_iter()
            .flat_map(|it| it.spec.claims.others(node))
            .map(|(other, _)| other);
        let others = others.collect::<Vec<_>>().join(", ");
        let message = format!(
            "it is not pruned while {others} still has it; run `manifestd forget NODE` for a node that is gone"
        );
        let note = Note {
            addon: addon.name.to_string(),
            message,
        };
        if !self.report.plan.notes.contains(&note) {
            if is_left && self.writes() {
                tracing::info!(addon = &*addon.name, "{}: {}", addon.name, note.message);
            }
            self.report.plan.notes.push(note);
        }
        true
    }

    /// Whether the addon has been dropped for long enough that this node gives up its claim.
    pub(super) fn may_leave(&mut self, addon: &Addon) -> bool {
        if self.freeze.is_some() {
            return false;
        }
        let end = self
            .state
            .timers
            .dropped
            .pending(&addon.name, self.tools.settings.prune_after)
            .filter(|_| !self.orders.at_once());
        end.inspect(|end| self.wake_at(*end)).is_none()
    }

    /// A declared object that deleting `id`, a Namespace or a CRD, would take with it.
    fn held_by<'a>(
        &'a self,
        id: &ObjectId,
        elsewhere: &'a HashSet<ObjectId>,
    ) -> Option<&'a ObjectId> {
        let is_inside = |other: &&ObjectId| match id.group() {
            "" => other.namespace() == id.name(),
            _ => self
                .session
                .discovery
                .preferred(other.group_kind())
                .is_some_and(|it| id.name().split_once('.') == Some((&it.plural, it.group()))),
        };
        // What a broken or skipped addon declares is not known, so its inventory stands in.
        let is_kept = |owner: &str| {
            self.addons
                .get(owner)
                .is_some_and(|it| !it.is_active() && !it.is_dropped())
        };
        let kept = self
            .state
            .memory
            .objects
            .iter()
            .filter(|(_, it)| is_kept(&it.owner))
            .map(|(id, _)| id);
        let declared = self.owners.keys().chain(elsewhere).chain(kept);
        (Stage::of(id) == Stage::Definitions).then(|| declared.filter(is_inside).min())?
    }

    /// What other nodes declare, in addons whose copy here does not count.
    fn declared_elsewhere(&self) -> HashSet<ObjectId> {
        let is_theirs = |name: &Arc<str>| {
            self.has_peers(name) && !self.addons.get(name).is_some_and(Addon::is_active)
        };
        let entries = self
            .records
            .iter()
            .filter(|(name, _)| is_theirs(name))
            .flat_map(|(_, record)| &record.status.inventory);
        entries
            .filter(|entry| !entry.dropped)
            .map(|entry| entry.id.clone())
            .collect()
    }
}
