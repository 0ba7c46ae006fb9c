//! Reads the addons of a pass, rendering only what has changed and loading what a rollback goes back to.

use std::collections::HashMap;
use std::sync::Arc;

use super::bases;
use super::orders::{Errand, Orders};
use super::pass::Tools;
use crate::model::Facts;
use crate::object::Hash;
use crate::plan::{self, Addon, Addons, Memory, Rendering, Roster, Standing};
use crate::record::Records;
use crate::source;

/// Renderings that the last pass used, by a hash of all that went into each.
#[derive(Default)]
pub(super) struct Renders {
    last: HashMap<Hash, Rendering>,
    current: HashMap<Hash, Rendering>,
}

impl Renders {
    fn recall(&mut self, key: Hash) -> Option<Rendering> {
        let rendering = self
            .current
            .get(&key)
            .or_else(|| self.last.get(&key))?
            .clone();
        Some(self.keep(key, rendering))
    }

    fn keep(&mut self, key: Hash, rendering: Rendering) -> Rendering {
        self.current.entry(key).or_insert(rendering).clone()
    }
}

pub(super) struct Renderer<'a> {
    pub(super) tools: Tools<'a>,
    pub(super) orders: &'a Orders,
    pub(super) facts: &'a Facts,
    pub(super) records: &'a Records,
    pub(super) memory: &'a Memory,
    pub(super) renders: &'a mut Renders,
}

impl Renderer<'_> {
    pub(super) async fn addons(mut self) -> Addons {
        let Self {
            tools: Tools {
                settings, inputs, ..
            },
            orders,
            facts,
            records,
            memory,
            ..
        } = self;
        let upgrades = (orders.errand == Errand::Upgrade).then_some(&orders.scope);
        let roster = Roster {
            settings,
            inputs,
            facts,
            records,
            memory,
            view: orders.view(),
            upgrades,
        };
        let mut addons = roster.addons(&mut |bundle, drop_ins, facts| {
            let key = Hash::of_json(&(bundle, drop_ins.hash(), drop_ins.ciphertext_hash(), facts));
            self.renders.recall(key).unwrap_or_else(|| {
                self.renders.keep(
                    key,
                    source::render_bundle(bundle, drop_ins, settings, facts).map(Arc::new),
                )
            })
        });
        for addon in addons.values_mut().filter(|addon| addon.is_active()) {
            self.roll_back(addon).await;
        }
        plan::heed_markers(&mut addons, &inputs.skips);
        if !orders.is_narrow() {
            self.renders.last = std::mem::take(&mut self.renders.current);
        }
        addons
    }

    /// Puts an earlier revision in place of the input, for as long as that stays the same.
    async fn roll_back(&mut self, addon: &mut Addon) {
        let Tools {
            settings, store, ..
        } = self.tools;
        let (memory, record) = (
            self.memory.addons.get(&addon.name),
            self.records.get(&addon.name),
        );
        let pin = match self.orders.errand {
            Errand::Rollback(revision) if self.orders.covers(&addon.name) => {
                addon.rollback = Some(revision);
                memory.and_then(|memory| memory.pin_at(revision, addon))
            }
            _ if record.is_some_and(|it| {
                plan::is_rolled_back_blindly(addon, self.memory, it, &settings.node_name)
            }) =>
            {
                addon.standing = Standing::Frozen(
                    "it was rolled back, and that holds until its input changes".into(),
                );
                None
            }
            _ => memory
                .and_then(|memory| memory.pin.clone())
                .filter(|pin| pin.input == addon.rendered.hash),
        };
        let Some(pin) = pin else { return };
        let key = Hash::of_json(&(&addon.name, pin.revision));
        let rendering = match self.renders.recall(key) {
            Some(rendering) => rendering,
            None => match bases::load(store, settings, &addon.name, pin.revision).await {
                Err(problems) if problems.iter().any(|problem| problem.is_passing) => Err(problems),
                lasting => self.renders.keep(key, lasting),
            },
        };
        match rendering {
            Ok(rendered) => {
                addon.held = Some(format!(
                    "a rollback holds revision {} until its input changes",
                    pin.revision
                ));
                (addon.rendered, addon.rollback, addon.pin) =
                    (rendered, Some(pin.revision), Some(pin));
            }
            Err(problems) => addon.standing = Standing::unknown(problems, addon.source),
        }
    }
}
