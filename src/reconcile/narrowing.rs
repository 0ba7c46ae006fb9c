//! The daemon's choice between a whole pass and a narrow one: see [`crate::plan::calm_addons`].

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use tokio::time::Instant;

use super::Engine;
use super::orders::{Mode, Occasion, Orders};
use super::pass::Report;
use crate::model::Inputs;
use crate::plan::{self, CalmAddons, Memory, Scope};
use crate::record::Record;

/// How the daemon's passes have left things. It lasts no longer than its session.
pub(super) struct Calm {
    addons: CalmAddons,
    inputs: Arc<Inputs>,
    /// When a timer or the resync wants a whole pass.
    until: Instant,
}

impl Calm {
    /// All of `memory` that a narrow pass needs.
    pub(super) fn part_of(&self, memory: &Memory, scope: &Scope) -> Memory {
        match scope {
            Scope::All => memory.clone(),
            Scope::Only(names) => memory.part(
                names
                    .iter()
                    .filter_map(|name| self.addons.get_key_value(name)),
            ),
        }
    }
}

impl Engine {
    pub(super) async fn daemons_orders(&mut self) -> Orders {
        if self.session.is_some() {
            self.scan().await;
        }
        match self.stirred_addons() {
            Some(names) => Orders {
                scope: Scope::Only(names),
                ..Orders::new(Mode::Write, Occasion::Narrow)
            },
            None => Orders::new(
                Mode::Write,
                if self.is_starting {
                    Occasion::Start
                } else {
                    Occasion::Routine
                },
            ),
        }
    }

    /// The addons that have changed since the last pass, if all are calm and nothing else has happened.
    fn stirred_addons(&self) -> Option<BTreeSet<Arc<str>>> {
        let session = self.session.as_ref()?;
        let news = session.take_news()?;
        let is_caught_up = self.runner.is_idle() && self.state.unsaved.is_empty();
        let calm = session
            .calm
            .as_ref()
            .filter(|calm| Instant::now() < calm.until && is_caught_up)?;
        let owners = news.objects.iter().map(|id| {
            let owner = &*self.state.memory.objects.get(id)?.owner;
            (session.sight(id).live()?.owner.as_deref() == Some(owner)).then_some(owner)
        });
        let files = plan::changed_in_content(&calm.inputs, &self.inputs)?;
        let others = files
            .into_iter()
            .chain(news.records.iter().map(String::as_str))
            .map(Some);
        let mut names = BTreeSet::new();
        for name in owners.chain(others) {
            names.insert(Arc::clone(calm.addons.get_key_value(name?)?.0));
        }
        // Another node may have put objects in a record that only a whole pass can take in.
        let is_known = |(name, record): (&Arc<str>, &Arc<Record>)| {
            let ids: HashSet<_> = calm.addons.get(name).into_iter().flatten().collect();
            record
                .status
                .inventory
                .iter()
                .all(|entry| ids.contains(&entry.id))
        };
        session
            .records(&Scope::Only(names.clone()))
            .iter()
            .all(is_known)
            .then_some(names)
    }

    /// Takes in a pass of the daemon's, and says when the next is due.
    pub(super) fn calm_down(&mut self, orders: &Orders, report: &Report) -> Instant {
        let Some(session) = &mut self.session else {
            return Instant::now();
        };
        let (inputs, resync) = (
            Arc::clone(&self.inputs),
            session.opened + self.settings.resync,
        );
        session.calm = match (&orders.scope, session.calm.take()) {
            (Scope::All, _) => {
                let until = report.wake.map_or(resync, |wake| wake.min(resync));
                Some(Calm {
                    addons: report.calm.clone(),
                    inputs,
                    until,
                })
            }
            (Scope::Only(names), calm) => {
                let has_stayed_calm = names.iter().eq(report.calm.keys())
                    && report.wake.is_none()
                    && report.errors == 0;
                calm.filter(|_| has_stayed_calm)
                    .map(|calm| Calm { inputs, ..calm })
            }
        };
        session
            .calm
            .as_ref()
            .map_or_else(Instant::now, |calm| calm.until)
    }
}
