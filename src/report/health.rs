//! Why an object is unhealthy.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What keeps an object from becoming ready.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Trouble {
    pub(crate) reason: TroubleReason,
    pub(crate) message: String,
    /// A pod that shows the trouble, in the object's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pod: Option<String>,
}

/// Spelt as Kubernetes spells its reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum TroubleReason {
    ImagePullBackOff,
    CrashLoopBackOff,
    Unschedulable,
    ContainerWaiting,
    ContainerFailed,
    ReplicaFailure,
    Failed,
    Stalled,
    NoController,
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.message.is_empty() {
            write!(f, "{:?}", self.reason)
        } else {
            f.write_str(&self.message)
        }
    }
}
