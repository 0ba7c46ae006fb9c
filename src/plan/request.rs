//! What a pass is asked to do.

use semver::Version;

use crate::model::Scope;
use crate::object::ObjectId;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) mode: ApplyMode,
    pub(crate) trigger: Trigger,
    pub(crate) operation: Operation,
    /// The addons to act on. A command still reads the others, to tell who owns what.
    pub(crate) targets: Scope,
    /// `apply --yes`, which overrides the guards against a failed mount and another node's copy.
    pub(crate) insist: bool,
    /// The version of Kubernetes to preview for, in place of the cluster's.
    pub(crate) kubernetes: Option<Version>,
    /// The command has had a pass already. A hook that has failed since is not run once more.
    pub(crate) is_repeated: bool,
    pub(crate) rerender: Rerender,
    /// Of the targets, the addons whose charts are worth waiting for.
    pub(crate) awaited_charts: Scope,
}

/// When Helm runs for the charts of the targets, although their input has not changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rerender {
    IfNeeded,
    /// A chart that has failed does not wait for its next try.
    IfFailed,
    /// `adopt` must find the generated values that are live now.
    Always,
    /// `reset --regenerate`
    WithNewValues,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ApplyMode {
    Write,
    /// Plans everything and tries each write as a dry run.
    Preview,
    /// Only finds out what is not in sync.
    Inspect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trigger {
    Command,
    /// The daemon's first pass.
    Start,
    /// A file, a watch or a timer has woken the daemon.
    Event,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operation {
    Apply,
    /// Reads the values of live edits.
    Diff,
    Adopt,
    /// Drops the edits of one object, or of all.
    Reset(Option<ObjectId>),
    /// Deletes orphans, and applies nothing.
    Prune,
    Upgrade,
    Rollback(u32),
}

impl Request {
    pub(crate) fn new(mode: ApplyMode, trigger: Trigger) -> Self {
        Self {
            mode,
            trigger,
            operation: Operation::Apply,
            targets: Scope::All,
            insist: false,
            kubernetes: None,
            is_repeated: false,
            rerender: Rerender::IfNeeded,
            awaited_charts: Scope::All,
        }
    }

    pub(crate) fn covers(&self, addon: &str) -> bool {
        self.targets.covers(addon)
    }

    /// The operation is for the targets. Any other addon is read as an apply would read it.
    pub(crate) fn operation_on(&self, addon: &str) -> &Operation {
        if self.covers(addon) {
            &self.operation
        } else {
            &Operation::Apply
        }
    }

    pub(crate) fn rerender_of(&self, addon: &str) -> Rerender {
        if self.covers(addon) && !self.is_repeated {
            self.rerender
        } else {
            Rerender::IfNeeded
        }
    }

    /// A person has asked for a change, so nothing waits for a timer.
    pub(crate) fn is_immediate(&self) -> bool {
        self.trigger == Trigger::Command && self.mode != ApplyMode::Inspect
    }
}
