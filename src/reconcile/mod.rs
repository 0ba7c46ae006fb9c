//! One pass: observe, plan, execute, record. [`Engine`] is the way in.
//!
//! `plan`, `apply`, `status` and the daemon all run the same [`pass::Pass`], under different
//! [`Orders`]. Every decision in it is `plan`'s; this module fetches, sends and stores.

mod accounting;
mod announcing;
mod applying;
mod assessing;
mod bases;
mod bundled;
mod dispatching;
mod faults;
mod gathering;
mod job;
mod namesakes;
mod narrowing;
mod offline;
mod operations;
mod orders;
mod pass;
mod pruning;
mod publishing;
mod remembering;
mod rendering;
mod requests;
mod runner;
mod said;
mod scanning;
mod session;
mod subjects;
mod summary;
mod timers;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::cluster::{self, Schemas};
use crate::model::Inputs;
use crate::object::{Digest, ObjectId};
use crate::plan::Memory;
use crate::protocol::{Error, Progress};
use crate::settings::Settings;
use crate::source::{Depth, Source};
use crate::store::{self, Store};
use orders::{Mode, Orders};
use pass::{Pass, Report};
use remembering::Unsaved;
use rendering::Renders;
use runner::Runner;
use said::Said;
use session::Session;
pub(crate) use summary::Summary;
use timers::Timers;

/// Events come in bursts, and one pass serves a whole burst.
const DEBOUNCE: Duration = Duration::from_millis(25);
const LONGEST_RECONNECT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Holds the lock, and watches the cluster.
    Daemon,
    /// Holds the lock for one command.
    Writer,
    /// Works on a copy of the store, so it can run beside a daemon.
    Reader,
}

/// What a pass changes, and so what a preview works on a copy of.
#[derive(Clone, Default)]
struct EngineState {
    memory: Memory,
    timers: Timers,
    said: Said,
    unsaved: Vec<Unsaved>,
}

pub(crate) struct Engine {
    settings: Arc<Settings>,
    role: Role,
    machine: Digest,
    store: Store,
    store_warning: Option<String>,
    state: EngineState,
    source: Source,
    inputs: Arc<Inputs>,
    /// `Some` while the directories must be read again.
    rescan: Option<Depth>,
    being_written: BTreeSet<PathBuf>,
    renders: Renders,
    session: Option<Session>,
    schemas: (String, Arc<Schemas>),
    runner: Runner,
    next_pass: Instant,
    /// How many sessions in a row have failed, or not lasted.
    reconnects: u32,
    /// No pass has reached the cluster yet.
    is_starting: bool,
    summary: Summary,
}

impl Engine {
    pub(crate) async fn open(settings: Arc<Settings>, role: Role) -> Result<Self, Error> {
        let dir = &settings.state_dir;
        let opened = if role == Role::Reader {
            Store::open_copy(dir).await
        } else {
            Store::open(dir).await
        };
        let path = dir.display().to_string();
        let opened = opened.map_err(|error| match error {
            store::Error::Locked => Error::Locked { path },
            store::Error::Io(error) if error.kind() == ErrorKind::PermissionDenied => {
                Error::Permission { path }
            }
            other => Error::Refused(format!(
                "the state directory {path} cannot be used: {other}"
            )),
        })?;
        opened
            .warning
            .iter()
            .for_each(|warning| tracing::warn!("{warning}"));
        Ok(Self {
            machine: namesakes::machine(&settings.dir),
            settings,
            role,
            store: opened.store,
            store_warning: opened.warning,
            state: EngineState {
                memory: opened.memory,
                ..EngineState::default()
            },
            source: Source::default(),
            inputs: Arc::default(),
            rescan: Some(Depth::Content),
            being_written: BTreeSet::new(),
            renders: Renders::default(),
            session: None,
            schemas: Default::default(),
            runner: Runner::default(),
            next_pass: Instant::now(),
            reconnects: 0,
            is_starting: role == Role::Daemon,
            summary: Summary::default(),
        })
    }

    /// The state directory stays the one that was opened.
    pub(crate) fn reconfigure(&mut self, settings: Arc<Settings>) {
        if settings != self.settings {
            (self.settings, self.renders, self.session) = (settings, Renders::default(), None);
            self.rescan(Depth::Content, self.being_written.clone());
        }
    }

    /// The next pass reads the directories again, and is due now.
    pub(crate) fn rescan(&mut self, depth: Depth, being_written: BTreeSet<PathBuf>) {
        (self.rescan, self.being_written) = (self.rescan.max(Some(depth)), being_written);
        self.next_pass = Instant::now();
    }

    /// Resolves when a pass is wanted. Safe to cancel.
    pub(crate) async fn due(&mut self) {
        loop {
            let signal = self
                .session
                .as_ref()
                .map(|session| Arc::clone(&session.signal))
                .unwrap_or_default();
            tokio::select! {
                () = tokio::time::sleep_until(self.next_pass) => return,
                () = self.runner.late_result() => {}
                () = signal.changed.notified() => {}
            }
            let pause = if signal.is_broken() {
                timers::back_off(self.reconnects, LONGEST_RECONNECT)
            } else {
                DEBOUNCE
            };
            self.next_pass = self.next_pass.min(Instant::now() + pause);
        }
    }

    /// One pass of the daemon's. It leaves slow writes running, and may be dropped to stop.
    pub(crate) async fn pass(&mut self, progress: &mut dyn FnMut(Progress)) {
        let orders = self.daemons_orders().await;
        // The cluster being away is recorded in the status, and is all that can go wrong.
        let _ = self.run(&orders, progress).await;
    }

    pub(crate) fn summary(&self) -> Summary {
        self.summary.clone()
    }

    /// Runs a pass. Unless `orders` are to write, it leaves no trace in the engine either.
    async fn run(
        &mut self,
        orders: &Orders,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Report, cluster::Error> {
        let scanning = self.start_scan();
        let session = match self.session.take_if(|_| orders.is_narrow()) {
            Some(session) => Ok(session),
            None => self.session(true).await,
        };
        self.finish_scan(scanning).await;
        let result = match session {
            Ok(session) => self.run_in(session, orders, progress).await,
            Err(error) => Err(error),
        };
        if result.is_err() {
            self.session = None;
            self.next_pass = self.next_pass.min(Instant::now() + LONGEST_RECONNECT);
        }
        if orders.mode == Mode::Write {
            self.account_for(&result, orders).await;
        }
        result
    }

    async fn run_in(
        &mut self,
        mut session: Session,
        orders: &Orders,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Report, cluster::Error> {
        let mut preview =
            (orders.mode != Mode::Write).then(|| (self.state.clone(), Runner::default()));
        let (state, runner) = match &mut preview {
            Some((state, runner)) => (state, runner),
            None => (&mut self.state, &mut self.runner),
        };
        let tools = pass::Tools {
            settings: &self.settings,
            store: &self.store,
            schemas: &self.schemas.1,
            inputs: &self.inputs,
            machine: self.machine,
        };
        let part = session
            .calm
            .as_ref()
            .filter(|_| orders.is_narrow())
            .map(|it| it.part_of(&state.memory, &orders.scope));
        let whole = part.map(|part| std::mem::replace(&mut state.memory, part));
        let report = Pass::new(tools, orders, &mut session, state, runner, progress)
            .run(&mut self.renders)
            .await;
        if let Some(whole) = whole {
            let part = std::mem::replace(&mut state.memory, whole);
            state.memory.take_in(part);
        }
        let mut report = report?;
        report.status.warnings.extend(self.store_warning.clone());
        self.schemas.1.forget_custom();
        self.session = Some(session);
        Ok(report)
    }

    /// The session in use, unless it has missed events or is due for a resync. A new one that is `for_pass`
    /// lists the kinds of the inventory right away.
    async fn session(&mut self, for_pass: bool) -> Result<Session, cluster::Error> {
        match self.session.take() {
            Some(session)
                if session.signal.is_broken()
                    && session.opened.elapsed() < 2 * LONGEST_RECONNECT =>
            {
                self.reconnects = self.reconnects.saturating_add(1);
            }
            Some(session)
                if !session.signal.is_broken()
                    && session.opened.elapsed() < self.settings.resync =>
            {
                return Ok(session);
            }
            Some(_) => self.reconnects = 0,
            None => {}
        }
        let mut kinds = BTreeSet::new();
        kinds.extend(
            self.state
                .memory
                .objects
                .keys()
                .filter(|_| for_pass)
                .map(ObjectId::group_kind),
        );
        let session = Session::open(&self.settings, self.role == Role::Daemon, kinds).await?;
        self.state.timers.start_session();
        if self.schemas.0 != session.version {
            self.schemas = (session.version.clone(), Arc::default());
        }
        Ok(session)
    }
}

/// The wall clock is only ever shown, never compared.
fn timestamp() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string()
}
