//! Since when things have been so, on the monotonic clock. None of it outlives the process.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::observed::Observed;
use super::resolve::Desired;
use crate::model::Memory;
use crate::object::ObjectId;
use crate::settings::Settings;

#[derive(Clone, Debug, Default)]
pub(crate) struct Timers {
    /// Only the addons for which a timer runs.
    by_addon: HashMap<Arc<str>, Since>,
}

/// When each condition began that has held without a break.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Since {
    /// Declared objects that someone has deleted.
    pub(crate) deleted: HashMap<ObjectId, Instant>,
    /// Objects that no addon declares any more.
    pub(crate) undeclared: HashMap<ObjectId, Instant>,
    /// This node has given up the addon.
    pub(crate) dropped: Option<Instant>,
    /// The addon's rollout is failing.
    pub(crate) unhealthy: Option<Instant>,
}

impl Timers {
    pub(crate) fn of(&self, addon: &str) -> Option<&Since> {
        self.by_addon.get(addon)
    }

    /// Starts the timers of what holds now, and stops those of what no longer does.
    pub(crate) fn advance(
        &mut self,
        desired: &Desired,
        observed: &Observed,
        memory: &Memory,
        now: Instant,
    ) {
        let before: HashMap<Arc<str>, Since> = self
            .by_addon
            .extract_if(|addon, _| desired.scope.covers(addon))
            .collect();
        let none = Since::default();
        let mut running: HashMap<&Arc<str>, Since> = HashMap::new();
        for addon in desired.addons.values() {
            let before = before.get(&addon.name).unwrap_or(&none);
            let mut since = Since {
                unhealthy: before.unhealthy,
                ..Since::default()
            };
            if addon.is_dropped() && !desired.node.is_frozen {
                since.dropped = before.dropped.or(Some(now));
            }
            for (id, _) in addon
                .owned()
                .filter(|(id, _)| observed.sight(id).is_deleted())
            {
                if addon.is_active()
                    && memory
                        .tracked(id)
                        .is_some_and(|tracked| tracked.uid.is_some())
                {
                    since
                        .deleted
                        .insert(id.clone(), before.deleted.get(id).copied().unwrap_or(now));
                }
            }
            running.insert(&addon.name, since);
        }
        if !desired.node.is_frozen {
            for (addon, id) in desired.undeclared(memory) {
                let began = before
                    .get(&addon.name)
                    .and_then(|before| before.undeclared.get(id));
                let since = running.entry(&addon.name).or_default();
                since
                    .undeclared
                    .insert(id.clone(), began.copied().unwrap_or(now));
            }
        }
        running.retain(|_, since| *since != none);
        self.by_addon.extend(
            running
                .into_iter()
                .map(|(addon, since)| (Arc::clone(addon), since)),
        );
    }

    /// Notes whether an addon's rollout is failing, and returns since when it has been.
    pub(crate) fn set_unhealthy(
        &mut self,
        addon: &Arc<str>,
        is_unhealthy: bool,
        now: Instant,
    ) -> Option<Instant> {
        if is_unhealthy {
            return Some(
                *self
                    .by_addon
                    .entry(Arc::clone(addon))
                    .or_default()
                    .unhealthy
                    .get_or_insert(now),
            );
        }
        if let Some(since) = self.by_addon.get_mut(addon) {
            since.unhealthy = None;
        }
        None
    }

    /// Time without the cluster counts against no rollout.
    pub(crate) fn lose_cluster(&mut self) {
        for since in self.by_addon.values_mut() {
            since.unhealthy = None;
        }
    }

    /// For each addon, the first time after `now` at which one of its timers runs out.
    pub(crate) fn deadlines(
        &self,
        settings: &Settings,
        now: Instant,
    ) -> impl Iterator<Item = (&Arc<str>, Instant)> {
        self.by_addon.iter().filter_map(move |(addon, since)| {
            let returns = since
                .deleted
                .values()
                .filter_map(|since| Some(*since + settings.recreate_after?));
            let prunings = since
                .undeclared
                .values()
                .chain(&since.dropped)
                .map(|since| *since + settings.prune_after);
            let rollback = since
                .unhealthy
                .map(|since| since + settings.rollout_timeout);
            let first = returns
                .chain(prunings)
                .chain(rollback)
                .filter(|end| *end > now)
                .min()?;
            Some((addon, first))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::plan::observed::Sight;
    use crate::plan::testing::{World, config_map, id};

    /// Lets time pass, runs the timers, and returns the seconds until the next one runs out.
    fn advance(world: &mut World, seconds: u64) -> Option<u64> {
        world.now += Duration::from_secs(seconds);
        let desired = world.desired();
        world
            .state
            .timers
            .advance(&desired, &world.observed, &world.state.memory, world.now);
        let next = world
            .state
            .timers
            .deadlines(&world.settings, world.now)
            .map(|(_, at)| at)
            .min();
        next.map(|at| (at - world.now).as_secs())
    }

    #[test]
    fn a_timer_runs_while_its_condition_holds_and_starts_over_after_a_break() {
        let objects = [config_map("a", "1")];
        let mut world = World::new();
        assert_eq!(advance(world.applied("a.yaml", &objects), 0), None);
        assert_eq!(advance(world.remove_file("a.yaml"), 0), Some(30));
        assert_eq!(advance(&mut world, 20), Some(10));
        assert_eq!(advance(world.file("a.yaml", &objects), 0), None);
        assert_eq!(advance(world.remove_file("a.yaml"), 5), Some(30));
    }

    #[test]
    fn only_an_object_that_is_known_to_be_gone_counts_as_deleted() {
        let object = config_map("a", "1");
        let mut world = World::new();
        world.applied("a.yaml", std::slice::from_ref(&object));
        for (sight, expected) in [(Sight::Unknown, None), (Sight::Absent, Some(30))] {
            world.observed.objects.insert(id(&object), sight);
            assert_eq!(advance(&mut world, 0), expected);
        }
    }
}
