//! All that one process keeps between passes.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scanner::{Scanner, Scanning};
use super::schedule::{OfferRetries, Schedule};
use super::summary::Summary;
use crate::cluster::{self, Schemas};
use crate::model::Scope;
use crate::object::{Digest, Hash, ObjectId};
use crate::plan::releases::Rollouts;
use crate::plan::{State, changed_inputs};
use crate::protocol::Error;
use crate::reconcile::clock;
use crate::reconcile::environment::Environment;
use crate::reconcile::session::{Session, Watching};
use crate::reconcile::survey::Caches;
use crate::reconcile::workspace::Workspace;
use crate::settings::Settings;
use crate::source::Depth;
use crate::source::release::ReleaseStore;
use crate::store::{self, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Holds the lock, and watches the cluster.
    Daemon,
    /// Holds the lock for one command.
    Writer,
    /// Works on a copy of the store, so that it can run beside a daemon.
    Reader,
}

/// What a session is opened for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// It lists the kinds of the inventory right away.
    Pass,
    OneRequest,
}

pub(crate) struct Engine {
    pub(super) role: Role,
    pub(super) environment: Environment,
    pub(super) workspace: Workspace,
    pub(super) scanner: Scanner,
    pub(super) session: Option<Session>,
    pub(super) schedule: Schedule,
    pub(super) offers: OfferRetries,
    pub(super) rollouts: Rollouts,
    pub(super) summary: Summary,
    /// That the store was set aside, or cannot be read.
    pub(super) store_warning: Option<String>,
    /// The version of the server that the schemas are of.
    schemas_version: String,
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
        if let Some(warning) = &opened.warning {
            tracing::warn!("{warning}");
        }
        let releases = match role {
            Role::Reader => ReleaseStore::for_reading(dir),
            Role::Daemon | Role::Writer => ReleaseStore::for_writing(dir),
        };
        let state = State {
            memory: opened.memory,
            ..State::default()
        };
        Ok(Self {
            role,
            environment: Environment {
                machine: machine(&settings.dir),
                settings,
                inputs: Arc::default(),
                store: opened.store,
                schemas: Arc::default(),
            },
            workspace: Workspace {
                state,
                ..Workspace::default()
            },
            scanner: Scanner::new(releases),
            offers: OfferRetries::default(),
            rollouts: Rollouts::default(),
            session: None,
            schedule: Schedule::new(clock::now()),
            summary: Summary::default(),
            store_warning: opened.warning,
            schemas_version: String::new(),
        })
    }

    /// The state directory stays the one that was opened.
    pub(crate) fn reconfigure(&mut self, settings: Arc<Settings>) {
        if settings != self.environment.settings {
            self.environment.settings = settings;
            self.workspace.caches = Caches::default();
            self.scanner.request(Depth::Content);
            self.offers.reset();
            self.drop_session();
        }
    }

    /// The next pass reads the directories again, and is due now.
    pub(crate) fn rescan(&mut self, depth: Depth, being_written: BTreeSet<PathBuf>) {
        self.scanner.request(depth);
        self.scanner.being_written = being_written;
        self.schedule.wake_at(clock::now());
    }

    /// Reads the directories, if they may have changed since they were last read.
    pub(crate) async fn scan(&mut self) {
        let scanning = self.scanner.start(&self.environment.settings);
        self.finish_scan(scanning).await;
    }

    pub(super) async fn finish_scan(&mut self, scanning: Scanning) {
        if let Some(inputs) = self.scanner.finish(scanning).await {
            let changed = changed_inputs(&self.environment.inputs, &inputs);
            if changed != Scope::none() {
                self.offers.reset();
            }
            self.schedule.add(changed);
            self.environment.inputs = Arc::new(inputs);
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        self.summary.clone()
    }

    /// The next pass connects anew, and takes all addons.
    pub(super) fn drop_session(&mut self) {
        self.session = None;
        self.schedule.wake_at(clock::now());
    }

    /// The session in use, unless it has missed events or is due for a resync. The caller puts it
    /// back.
    pub(super) async fn take_session(
        &mut self,
        purpose: Purpose,
    ) -> Result<Session, cluster::Error> {
        let settings = &self.environment.settings;
        if let Some(session) = self.session.take() {
            if !session.signal.is_broken() && session.opened.elapsed() < settings.resync {
                return Ok(session);
            }
            if !session.signal.is_broken() {
                self.workspace.state.retries.clear();
            }
            self.schedule
                .end_session(session.opened.elapsed(), session.signal.is_broken());
        }
        self.schedule.add(Scope::All);

        let inventory = self.workspace.state.memory.objects.keys();
        let kinds = if purpose == Purpose::Pass {
            inventory.map(ObjectId::group_kind).collect()
        } else {
            BTreeSet::new()
        };
        let watching = if self.role == Role::Daemon {
            Watching::Yes
        } else {
            Watching::No
        };
        let session = Session::open(settings, watching, kinds).await?;
        self.workspace.state.retries.reconnect();
        self.workspace
            .state
            .retries
            .fights
            .forget_ended(clock::now());
        if self.schemas_version != session.version {
            self.schemas_version.clone_from(&session.version);
            self.environment.schemas = Arc::new(Schemas::default());
        }
        Ok(session)
    }
}

/// Tells this machine from another of the same name. It outlives the store, and does not give the
/// machine's id away.
fn machine(dir: &Path) -> Digest {
    Hash::of_json(&(std::fs::read("/etc/machine-id").ok(), dir.to_string_lossy())).short()
}
