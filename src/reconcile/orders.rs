//! What a pass is for.

use semver::Version;

use crate::object::ObjectId;
use crate::plan::Scope;

#[derive(Clone, Debug)]
pub(super) struct Orders {
    pub(super) mode: Mode,
    pub(super) occasion: Occasion,
    /// The addons to act on.
    pub(super) scope: Scope,
    pub(super) errand: Errand,
    /// Overrides the guards against a failed mount and against another node's copy.
    pub(super) insist: bool,
    /// To preview for, in place of the cluster's.
    pub(super) kubernetes: Option<Version>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Write,
    /// Decides everything, and tries each write as a dry run.
    Rehearse,
    /// Only finds out what is out of line.
    Look,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Occasion {
    Command,
    /// The daemon's first pass.
    Start,
    Routine,
    /// Only calm addons have changed, so the daemon does not even look beyond its scope.
    Narrow,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Errand {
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

impl Orders {
    pub(super) fn new(mode: Mode, occasion: Occasion) -> Self {
        Self {
            mode,
            occasion,
            scope: Scope::All,
            errand: Errand::Apply,
            insist: false,
            kubernetes: None,
        }
    }

    pub(super) fn covers(&self, addon: &str) -> bool {
        self.scope.covers(addon)
    }

    pub(super) fn covers_all(&self) -> bool {
        self.scope == Scope::All
    }

    /// The addons that the pass looks at. A command must know them all to tell who owns what.
    pub(super) fn view(&self) -> &Scope {
        if self.is_narrow() {
            &self.scope
        } else {
            &Scope::All
        }
    }

    pub(super) fn is_narrow(&self) -> bool {
        self.occasion == Occasion::Narrow
    }

    /// A command waits for slow writes, where the daemon leaves them running.
    pub(super) fn is_command(&self) -> bool {
        self.occasion == Occasion::Command
    }

    /// A person asked for a change, so nothing waits for a timer.
    pub(super) fn at_once(&self) -> bool {
        self.is_command() && self.mode != Mode::Look
    }
}
