//! Every decision of a pass, as pure functions. `reconcile` fetches what they ask for, and carries
//! out what they answer. In the order of a pass:
//!
//! 1. [`node`] and [`resolve`]: where each addon stands, and who owns each object.
//! 2. [`overrides()`]: what the rules of particular bundled addons change about that.
//! 3. [`draft()`]: which objects each unit must look at.
//! 4. [`decide`], [`hold`], [`deletion`] and [`unit`]: the [`Plan`].
//! 5. [`status()`], [`report`] and [`Publisher`]: what is shown, and what the records say.

mod causes;
mod change_set;
mod dependencies;
mod draft;
mod edit_log;
#[cfg(test)]
mod examples;
mod fights;
mod hidden;
mod hook_result;
mod hooks;
mod input;
mod jobs;
mod marks;
mod moved;
mod object;
mod observed;
mod outcome;
pub(crate) mod overrides;
mod prepare;
mod prune;
mod record;
mod rehash;
pub(crate) mod releases;
mod request;
mod resolve;
mod restarts;
mod retirement;
mod retries;
mod revision;
mod rollout;
mod scope;
mod stage;
mod state;
mod status;
#[cfg(test)]
mod testing;
mod timers;
mod view;

pub(crate) use change_set::{
    Answer, ChangeSet, ObjectResult, RestartProgress, RestartResult, Validation,
};
pub(crate) use draft::{
    Busy, Outcomes, SharedRecord, Surroundings, UnitDraft, draft, foresight, is_in_sync,
    update_outcomes,
};
pub(crate) use hook_result::{HookProgress, HookResult};
pub(crate) use hooks::{
    HookAction, HookWork, Next, PlacedHook, has_ended, is_worth_saving, pod_reason,
    signs_of_installation,
};
pub(crate) use input::{
    BundleChoice, RevisionChoice, choose_bundle, choose_revision, heed_marker, heed_releases,
    rollback_obstacle, vanished,
};
pub(crate) use jobs::{is_job, update_runs};
pub(crate) use marks::{MANAGED_SELECTOR, RESTARTED_AT, in_namespace};
pub(crate) use object::{
    BlockReason, Decision, Fetched, Inspection, Live, Need, Prelude, Secrecy, Subject, Write,
    conceal_object, conceal_saved, decide, diff, held_outcome, secrecy,
};
pub(crate) use observed::{
    ChartName, Helm, Observed, Pod, Pods, Seen, Sight, UNINSTALL_FINALIZER, controlled_namespace,
    helm_manifests,
};
pub(crate) use outcome::{Failure, FailureKind, Outcome, Retry};
pub(crate) use overrides::{Overrides, overrides};
pub(crate) use prepare::{
    Hold, Plan, PlannedWrite, Prepared, Step, Unit, find_cures, hold, needs_dry_run, unit,
};
pub(crate) use prune::{
    Census, CensusRequest, Deletion, Dropped, Listed, Listing, Risk, deletion, is_in_the_way,
    least_needed, may_be_in_the_way, may_be_used_by_pods, may_release_claim, saved_along,
    without_allocations_of,
};
pub(crate) use record::{Publication, Publisher, RecordAction};
pub(crate) use rehash::update_hashes;
pub(crate) use request::{ApplyMode, Operation, Request, Rerender, Trigger};
pub(crate) use resolve::{
    DNS_SERVICE, Desired, Identity, NodeFacts, assign, default_classes, defined_kinds,
    foreign_reason, node, place, resolve, telling_objects,
};
pub(crate) use restarts::{forget_finished as forget_finished_restarts, is_configuration};
pub(crate) use retirement::{Retirement, retirements};
pub(crate) use retries::RetryKey;
pub(crate) use revision::{intended, previous_revision};
pub(crate) use rollout::judge_rollouts;
pub(crate) use scope::{Ties, changed_inputs};
pub(crate) use stage::Stage;
pub(crate) use state::{LastPublished, State};
pub(crate) use status::{
    Assessment, FollowUp, follow_up, is_left_to_peers, left_to_peers_note, offline_status,
    remember, report, status,
};
pub(crate) use view::View;
