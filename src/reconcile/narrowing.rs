//! The daemon's choice between a whole pass and a narrow one: see [`crate::plan::calm_addons`].

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::time::Instant;

use super::Engine;
use super::orders::{Mode, Occasion, Orders};
use super::pass::Report;
use crate::plan::{self, Scope};
use crate::source::Inputs;

/// How the daemon's passes have left things. It lasts no longer than its session.
pub(super) struct Calm {
    addons: BTreeSet<Arc<str>>,
    inputs: Arc<Inputs>,
    /// When a timer or the resync wants a whole pass.
    until: Instant,
}

impl Engine {
    pub(super) async fn daemons_orders(&mut self) -> Orders {
        if self.session.is_some() {
            self.scan().await;
        }
        match self.stirred_addons() {
            Some(names) => Orders { scope: Scope::Only(names), ..Orders::new(Mode::Write, Occasion::Narrow) },
            None => Orders::new(Mode::Write, if self.is_starting { Occasion::Start } else { Occasion::Routine }),
        }
    }

    /// The addons that have changed since the last pass, if all are calm and nothing else has happened.
    fn stirred_addons(&self) -> Option<BTreeSet<Arc<str>>> {
        let session = self.session.as_ref()?;
        let news = session.take_news()?;
        let calm = session.calm.as_ref().filter(|calm| Instant::now() < calm.until && self.runner.is_idle())?;
        let owners = news.objects.iter().map(|id| {
            let owner = &*self.state.memory.objects.get(id)?.owner;
            (session.sight(id).live()?.owner.as_deref() == Some(owner)).then_some(owner)
        });
        let files = plan::changed_in_content(&calm.inputs, &self.inputs)?;
        let others = files.into_iter().chain(news.records.iter().map(String::as_str)).map(Some);
        owners.chain(others).map(|name| calm.addons.get(name?).cloned()).collect()
    }

    /// Takes in a pass of the daemon's, and says when the next is due.
    pub(super) fn calm_down(&mut self, orders: &Orders, report: &Report) -> Instant {
        let Some(session) = &mut self.session else { return Instant::now() };
        let (inputs, resync) = (Arc::clone(&self.inputs), session.opened + self.settings.resync);
        session.calm = match (&orders.scope, session.calm.take()) {
            (Scope::All, _) => {
                let until = report.wake.map_or(resync, |wake| wake.min(resync));
                Some(Calm { addons: report.calm.clone(), inputs, until })
            }
            (Scope::Only(names), calm) => {
                let has_stayed_calm = *names == report.calm && report.wake.is_none() && report.errors == 0;
                calm.filter(|_| has_stayed_calm).map(|calm| Calm { inputs, ..calm })
            }
        };
        session.calm.as_ref().map_or_else(Instant::now, |calm| calm.until)
    }
}
