//! The steps of one pass, in order. Each step's body is in the file named for it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use tokio::time::Instant;

use super::orders::{Mode, Orders};
use super::rendering::Renders;
use super::runner::Runner;
use super::session::Session;
use super::{EngineState, bundled};
use crate::cluster::{self, Event, Schemas};
use crate::model::Inputs;
use crate::object::{Digest, ObjectId};
use crate::plan::{Addons, Advice, CalmAddons, Inspection, Outcome, Ownership};
use crate::protocol::Progress;
use crate::record::Records;
use crate::report::{Note, Plan, Status};
use crate::settings::Settings;
use crate::store::Store;

#[derive(Clone, Copy)]
pub(super) struct Tools<'a> {
    pub(super) settings: &'a Arc<Settings>,
    pub(super) store: &'a Store,
    pub(super) schemas: &'a Arc<Schemas>,
    pub(super) inputs: &'a Inputs,
    /// See [`crate::peers::Claim::machine`].
    pub(super) machine: Digest,
}

#[derive(Default)]
pub(super) struct Report {
    pub(super) status: Status,
    pub(super) plan: Plan,
    /// With [`Errand::Inspect`], each edited object with its addon.
    pub(super) inspections: Vec<(Arc<str>, ObjectId, Inspection)>,
    /// Each unready workload, with the selector of its pods.
    pub(super) unready: Vec<(ObjectId, Box<str>)>,
    /// Addons with an edit that would stop their pods, and why.
    pub(super) unfit: Vec<(String, String)>,
    /// Of the addons that a pass of the daemon's has looked at.
    pub(super) calm: CalmAddons,
    /// A directory may be a failed mount.
    pub(super) is_frozen: bool,
    pub(super) errors: u64,
    /// When the earliest timer runs out.
    pub(super) wake: Option<Instant>,
    /// Another pass right away would get further.
    pub(super) is_unfinished: bool,
}

pub(super) struct Pass<'a> {
    pub(super) tools: Tools<'a>,
    pub(super) orders: &'a Orders,
    pub(super) session: &'a mut Session,
    pub(super) state: &'a mut EngineState,
    pub(super) runner: &'a mut Runner,
    pub(super) progress: (Progress, &'a mut dyn FnMut(Progress)),
    pub(super) records: Records,
    /// The addons that only another machine of this name has.
    pub(super) namesakes: BTreeSet<Arc<str>>,
    /// Shared, so that a step can go through them while it changes the rest.
    pub(super) addons: Arc<Addons>,
    pub(super) owners: Ownership,
    /// Whether each kind of a declared CRD is namespaced. Empty unless some declared kind is not served.
    pub(super) defined_kinds: HashMap<String, bool>,
    pub(super) advice: Advice,
    /// Why nothing may be updated or pruned: a directory may be a failed mount.
    pub(super) freeze: Option<String>,
    /// Addons that must not be written in this pass, with the reason.
    pub(super) blocked: HashMap<Arc<str>, Outcome>,
    /// Of each object that is not simply applied.
    pub(super) outcomes: HashMap<ObjectId, Outcome>,
    /// For each addon, why objects that it has dropped are still there.
    pub(super) leftovers: BTreeMap<Arc<str>, Vec<Outcome>>,
    pub(super) events: Vec<(Arc<str>, Event)>,
    pub(super) report: Report,
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        tools: Tools<'a>,
        orders: &'a Orders,
        session: &'a mut Session,
        state: &'a mut EngineState,
        runner: &'a mut Runner,
        progress: &'a mut dyn FnMut(Progress),
    ) -> Self {
        let (
            records,
            addons,
            owners,
            defined_kinds,
            advice,
            freeze,
            blocked,
            outcomes,
            leftovers,
            events,
            report,
        ) = Default::default();
        let progress = (Progress::default(), progress);
        Self {
            tools,
            orders,
            session,
            state,
            runner,
            progress,
            records,
            namesakes: BTreeSet::new(),
            addons,
            owners,
            defined_kinds,
            advice,
            freeze,
            blocked,
            outcomes,
            leftovers,
            events,
            report,
        }
    }

    pub(super) async fn run(mut self, renders: &mut Renders) -> Result<Report, cluster::Error> {
        self.state.memory.move_to_cluster(&self.session.identity);
        self.collect_late_results().await;
        self.gather(renders).await?;
        self.advice = bundled::advise(&mut self).await?;
        if self.writes() {
            self.claim().await;
            self.record_intent().await;
        }
        self.apply().await?;
        if !self.orders.is_narrow() {
            self.prune().await;
        }
        self.assess();
        if self.writes() {
            bundled::follow_up(&mut self).await;
            self.judge_trials();
            self.publish().await;
            self.announce_problems();
            self.send_events().await;
            self.remember().await;
            self.log_warnings();
        }
        self.session.is_discovery_fresh = false;
        Ok(Report {
            is_frozen: self.freeze.is_some(),
            ..self.report
        })
    }

    pub(super) fn writes(&self) -> bool {
        self.orders.mode == Mode::Write
    }

    pub(super) fn wake_at(&mut self, at: Instant) {
        self.report.wake = Some(self.report.wake.map_or(at, |wake| wake.min(at)));
    }

    /// A warning about the node as a whole.
    pub(super) fn warn(&mut self, warning: String) {
        if !self.report.status.warnings.contains(&warning) {
            self.report.plan.warnings.push(Note {
                addon: String::new(),
                message: warning.clone(),
            });
            self.report.status.warnings.push(warning);
        }
    }

    pub(super) fn has_peers(&self, addon: &str) -> bool {
        self.records
            .get(addon)
            .is_some_and(|it| it.is_shared(&self.tools.settings.node_name))
    }
}
