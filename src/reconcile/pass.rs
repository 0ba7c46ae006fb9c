//! The steps of one pass, in order. Each step's body is in the file named for it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use semver::Version;
use tokio::time::Instant;

use super::rendering::Renders;
use super::runner::Runner;
use super::session::Session;
use super::{EngineState, bundled};
use crate::cluster::{self, Event, Schemas};
use crate::health::Readiness;
use crate::object::ObjectId;
use crate::plan::{self, Addon, Advice, Inspection, Outcome, Standing};
use crate::protocol::Progress;
use crate::record::Record;
use crate::report::{AddonStatus, Cause, Note, ObjectState, Plan, State, Status};
use crate::settings::Settings;
use crate::source::Inputs;
use crate::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Write,
    /// Decides everything, and tries each write as a dry run.
    Rehearse,
    /// Only finds out what is out of line.
    Look,
}

/// What a pass is for.
#[derive(Clone, Debug)]
pub(super) struct Orders {
    pub(super) mode: Mode,
    pub(super) scope: Scope,
    /// A person asked, so nothing waits for a timer.
    pub(super) at_once: bool,
    /// The daemon's first pass.
    pub(super) is_start: bool,
    pub(super) leaves_slow_writes: bool,
    /// Overrides the guards against a failed mount and against another node's copy.
    pub(super) insist: bool,
    pub(super) kubernetes: Option<Version>,
    pub(super) errand: Errand,
}

/// The addons to act on.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Scope {
    #[default]
    All,
    Only(BTreeSet<Arc<str>>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Errand {
    #[default]
    Apply,
    /// Also reads the values of live edits.
    Inspect,
    Adopt,
    /// Of one object, or of all.
    Reset(Option<ObjectId>),
    /// Deletes orphans, and applies nothing.
    Prune,
    Upgrade,
    Rollback(u32),
}

impl Scope {
    pub(super) fn covers(&self, addon: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.contains(addon),
        }
    }
}

impl Orders {
    pub(super) fn new(mode: Mode) -> Self {
        let (scope, kubernetes, errand) = Default::default();
        Self {
            mode,
            scope,
            at_once: false,
            is_start: false,
            leaves_slow_writes: false,
            insist: false,
            kubernetes,
            errand,
        }
    }

    pub(super) fn covers(&self, addon: &str) -> bool {
        self.scope.covers(addon)
    }

    pub(super) fn covers_all(&self) -> bool {
        self.scope == Scope::All
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tools<'a> {
    pub(super) settings: &'a Arc<Settings>,
    pub(super) store: &'a Store,
    pub(super) schemas: &'a Arc<Schemas>,
    pub(super) inputs: &'a Inputs,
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
    pub(super) records: BTreeMap<Arc<str>, Arc<Record>>,
    /// Shared, so that a step can go through them while it changes the rest.
    pub(super) addons: Arc<BTreeMap<Arc<str>, Addon>>,
    /// The owner of every declared object.
    pub(super) owners: HashMap<ObjectId, Arc<str>>,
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
        let (records, addons, owners, advice, freeze, blocked, outcomes, leftovers, events, report) =
            Default::default();
        let progress = (Progress::default(), progress);
        Self {
            tools,
            orders,
            session,
            state,
            runner,
            progress,
            records,
            addons,
            owners,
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
        self.prune().await;
        self.assess();
        if self.writes() {
            bundled::follow_up(&mut self).await;
            self.judge_trials();
            self.publish().await;
            self.remember().await;
        }
        self.session.is_discovery_fresh = false;
        Ok(self.report)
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
            self.report.plan.warnings.push(Note { addon: String::new(), message: warning.clone() });
            self.report.status.warnings.push(warning);
        }
    }

    pub(super) fn has_peers(&self, addon: &str) -> bool {
        self.records.get(addon).is_some_and(|it| it.spec.claims.others(&self.tools.settings.node_name).next().is_some())
    }

    /// Works out the status of each addon, and the words of the plan.
    fn assess(&mut self) {
        let (addons, orders) = (Arc::clone(&self.addons), self.orders);
        self.report.plan.changes.sort_by(|a, b| (&a.addon, &a.object).cmp(&(&b.addon, &b.object)));
        self.report.plan.moves.sort_by(|a, b| (&a.to, &a.object).cmp(&(&b.to, &b.object)));
        for addon in addons.values().filter(|addon| orders.covers(&addon.name)) {
            let status = self.addon_status(addon);
            self.describe(addon, &status);
            if !matches!(addon.standing, Standing::Removed) || self.leftovers.contains_key(&addon.name) {
                self.report.status.addons.push(status);
            }
        }
        if orders.mode == Mode::Look {
            let declared = addons.values().filter(|addon| orders.covers(&addon.name)).flat_map(Addon::owned);
            self.report.unready.extend(declared.filter_map(|(id, _)| match self.session.readiness(id)? {
                Readiness::Unready { pods, .. } => Some((id.clone(), pods?)),
                Readiness::Ready => None,
            }));
        }
        let status = &mut self.report.status;
        (status.node, status.ignored) = (self.tools.settings.node_name.clone(), self.tools.inputs.ignored.clone());
        // A marker that holds an addon whose file is gone is in use, whatever its name suggests.
        let markers: Vec<_> = addons
            .keys()
            .filter(|_| !status.ignored.is_empty())
            .filter_map(|name| self.tools.inputs.skips.marker(name))
            .collect();
        status.ignored.retain(|ignored| !markers.contains(&ignored.path));
        self.report.unfit.clone_from(&self.advice.unhealthy);
        self.report.plan.orphaned.clone_from(&status.orphaned);
    }

    fn addon_status(&self, addon: &Addon) -> AddonStatus {
        let look = |id: &ObjectId| {
            let readiness = self.session.readiness(id);
            match (self.outcomes.get(id), addon.is_active()) {
                // A Job that has run and gone is as good as done.
                (Some(outcome), _) if outcome.state == ObjectState::Applied => {
                    (outcome.clone(), Some(Readiness::Ready))
                }
                (Some(outcome), _) => (outcome.clone(), readiness),
                (None, true) => (Outcome::default(), readiness),
                (None, false) if matches!(addon.standing, Standing::Foreign(_)) => {
                    (Outcome::new(ObjectState::Foreign, ""), None)
                }
                (None, false) => (Outcome::new(ObjectState::Held, ""), readiness),
            }
        };
        let is_bundled = |name: &str| self.addons.get(name).is_some_and(|addon| addon.bundle.is_some());
        let leftovers = self.leftovers.get(&addon.name).map(Vec::as_slice).unwrap_or_default();
        plan::addon_status(addon, &self.state.memory, &self.advice, leftovers, is_bundled, look)
    }

    fn describe(&mut self, addon: &Addon, status: &AddonStatus) {
        let plan = &mut self.report.plan;
        let note = |message: &String| Note { addon: status.name.clone(), message: message.clone() };
        let first = plan.changes.partition_point(|change| change.addon < status.name);
        let changes = plan.changes.iter().skip(first).take_while(|change| change.addon == status.name);
        let causes: Vec<Cause> =
            changes.flat_map(|it| it.causes.iter().copied()).collect::<BTreeSet<_>>().into_iter().collect();
        if !causes.is_empty() {
            plan.reasons.push(note(&plan::reason(addon, &causes, self.tools.settings.bundle_dir.is_none())));
        }
        plan.warnings.extend(status.warnings.iter().map(note));
        match status.state {
            State::Failed => plan.failures.extend(status.message.lines().map(|line| note(&line.into()))),
            State::Applied | State::Disabled => {}
            _ if self.orders.errand == Errand::Prune && self.orders.covers_all() => {}
            State::Pending if addon.is_dropped() && !self.leftovers.contains_key(&addon.name) => {}
            _ => plan.notes.push(note(&status.message)),
        }
    }
}
