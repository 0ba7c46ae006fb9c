//! One pass: observe, plan, execute, record. [`Engine`] is the way in.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use crate::control::{Error, Progress, Reply, Request};
use crate::report::{Health, State, Status};
use crate::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Daemon,
    Writer,
    Reader,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Summary {
    pub(crate) unreachable: Option<String>,
    pub(crate) addons: Vec<AddonSummary>,
    pub(crate) orphaned: usize,
    pub(crate) passes: u64,
    pub(crate) errors: u64,
    pub(crate) writes: u64,
    pub(crate) last_success: Option<SystemTime>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AddonSummary {
    pub(crate) name: String,
    pub(crate) state: State,
    pub(crate) health: Health,
    pub(crate) edits: usize,
}

pub(crate) struct Engine;

impl Engine {
    pub(crate) async fn open(_settings: Arc<Settings>, _role: Role) -> Result<Self, Error> {
        Err(Error::Refused("the engine is not written yet".into()))
    }
    pub(crate) fn reconfigure(&mut self, _settings: Arc<Settings>) {}
    pub(crate) fn rescan(&mut self, _being_written: BTreeSet<PathBuf>) {}
    pub(crate) async fn due(&mut self) {
        std::future::pending().await
    }
    pub(crate) async fn pass(&mut self, _progress: &mut dyn FnMut(Progress)) {}
    pub(crate) fn snapshot(&self) -> Status {
        Status::default()
    }
    pub(crate) fn summary(&self) -> Summary {
        Summary::default()
    }
    pub(crate) async fn handle(
        &mut self,
        _request: Request,
        _progress: &mut dyn FnMut(Progress),
    ) -> Result<Reply, Error> {
        Err(Error::Refused("the engine is not written yet".into()))
    }
}
