//! What a command asks, and what it is told.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::Facts;
use crate::object::ObjectId;
use crate::release::ReleaseVersion;
use crate::report::{Captured, Diff, History, Plan, Status};

/// An empty list of addons means all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Compares what is on disk now with the cluster, so an unapplied change is `pending`.
    Status {
        addons: Vec<String>,
    },
    Diff {
        addons: Vec<String>,
    },
    Capture {
        addon: String,
    },
    History {
        addon: String,
        revision: Option<u32>,
        show_secrets: bool,
    },
    /// Answered with the stored or default facts when the cluster is away.
    Facts,
    /// Answered with the addon that has each of these objects in its inventory.
    Owners {
        objects: Vec<ObjectId>,
    },
    /// Answered with a [`Plan`]. Without `write` it changes nothing.
    Change {
        operation: Operation,
        write: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Operation {
    /// `plan` and `apply`. `insist` is `apply --yes`.
    Apply {
        addons: Vec<String>,
        insist: bool,
        kubernetes_version: Option<semver::Version>,
    },
    /// `object` is `KIND/NAME`.
    Reset {
        addon: String,
        object: Option<String>,
        #[serde(default)]
        regenerate: bool,
    },
    Adopt {
        addons: Vec<String>,
    },
    Prune {
        addons: Vec<String>,
    },
    Upgrade {
        addons: Vec<String>,
    },
    /// Without a revision, to the one before the newest.
    Rollback {
        addon: String,
        revision: Option<u32>,
    },
    /// Without a version, to the one that was in force before.
    RollbackRelease {
        name: String,
        version: Option<ReleaseVersion>,
    },
    Forget {
        node: String,
    },
    /// Gives an object another deployer's label `key`, so that it is `foreign` until it is adopted.
    Label {
        id: ObjectId,
        key: String,
    },
}

impl Request {
    pub(crate) fn writes(&self) -> bool {
        matches!(self, Self::Change { write: true, .. })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reply {
    Status(Status),
    Diff(Diff),
    Captured(Captured),
    History(History),
    Facts(Facts),
    Owners(BTreeMap<ObjectId, Arc<str>>),
    Plan(Plan),
}

/// How far a pass has come, in objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) done: usize,
    pub(crate) total: usize,
}

/// Why a command could not run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum Error {
    #[error("there is no addon named {name:?}")]
    UnknownAddon { name: String, known: Vec<String> },
    #[error("no permission to use {path}; run this with sudo")]
    Permission { path: String },
    /// Another manifestd holds the lock of the state directory.
    #[error("another manifestd is using {path}")]
    Locked { path: String },
    #[error("cannot reach the cluster: {0}")]
    Unreachable(String),
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub(crate) fn wrong_reply() -> Self {
        Self::Refused(
            "the daemon sent an unexpected reply; run `systemctl restart manifestd`".into(),
        )
    }
}
