//! The status while the cluster is away: the files as they are now, against what the store last knew.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Engine;
use super::orders::{Mode, Occasion, Orders};
use super::pass::Tools;
use super::rendering::Renderer;
use crate::object::ObjectId;
use crate::plan::{self, Addon, Addons, Advice, Outcome, Standing};
use crate::report::{AddonStatus, ObjectState, State, Status};

impl Engine {
    /// The addons as the inputs and the store alone give them.
    pub(super) async fn offline_addons(&mut self) -> Addons {
        self.scan().await;
        let tools = Tools {
            settings: &self.settings,
            store: &self.store,
            schemas: &self.schemas.1,
            inputs: &self.inputs,
            machine: self.machine,
        };
        let (orders, records, memory) = (
            &Orders::new(Mode::Look, Occasion::Command),
            &BTreeMap::new(),
            &self.state.memory,
        );
        let mut addons = Renderer {
            tools,
            orders,
            facts: &memory.node.facts,
            records,
            memory,
            renders: &mut self.renders,
        }
        .addons()
        .await;
        plan::place(&mut addons, memory, |_| None);
        let present_owner = |id: &ObjectId| {
            memory
                .objects
                .get(id)
                .map(|tracked| Arc::clone(&tracked.owner))
        };
        plan::assign(&mut addons, present_owner, |_, _| false);
        addons
    }

    pub(super) async fn offline_status(&mut self, reason: String) -> Status {
        let addons = self.offline_addons().await;
        let memory = &self.state.memory;
        let status_of = |addon: &Addon| {
            let look = |id: &ObjectId| {
                let hash = addon
                    .objects()
                    .find(|(slot, _)| slot.id == *id)
                    .map(|(_, manifest)| manifest.hash);
                let outcome = match memory.objects.get(id) {
                    Some(tracked) if tracked.hash == hash || tracked.amended.is_some() => {
                        Outcome::default()
                    }
                    Some(tracked)
                        if let Some((failed, why)) = tracked.failure.as_deref()
                            && Some(*failed) == hash =>
                    {
                        Outcome::new(ObjectState::Failed, why)
                    }
                    _ => Outcome::new(ObjectState::Pending, "it waits for the cluster"),
                };
                (outcome, None)
            };
            let is_bundled =
                |name: &str| addons.get(name).is_some_and(|addon| addon.bundle.is_some());
            let status =
                plan::addon_status(addon, memory, &Advice::default(), &[], is_bundled, look);
            match memory.addons.get(&addon.name).filter(|_| addon.is_active()) {
                // Only the cluster could tell that these have ended.
                Some(last) if matches!(last.state, State::Foreign | State::Superseded) => {
                    AddonStatus {
                        state: last.state,
                        message: last.message.clone(),
                        warnings: last.warnings.clone(),
                        ..status
                    }
                }
                Some(last) if status.state != State::Pending => AddonStatus {
                    warnings: last.warnings.clone(),
                    ..status
                },
                _ => status,
            }
        };
        let is_listed = |addon: &&Addon| {
            !matches!(addon.standing, Standing::Removed)
                || memory
                    .addons
                    .get(&addon.name)
                    .is_some_and(|it| it.removed.is_none())
        };
        Status {
            node: self.settings.node_name.clone(),
            unreachable: Some(reason),
            warnings: self.store_warning.iter().cloned().collect(),
            addons: addons.values().filter(is_listed).map(status_of).collect(),
            orphaned: memory.node.orphaned.clone(),
            ignored: self.inputs.ignored.clone(),
        }
    }
}
