//! Every decision of a pass, as pure functions: where each addon stands, who owns each object,
//! what to write and why, and what to prune. `reconcile` fetches what they ask for.

mod addon;
mod advice;
mod causes;
mod depends;
mod describe;
mod marks;
mod memory;
mod mounts;
mod object;
mod ownership;
mod prune;
mod seen;
mod stage;
mod status;
mod update;

pub(crate) use addon::{Addon, BundleInUse, Slot, Standing, Upgrade};
pub(crate) use advice::Advice;
pub(crate) use causes::{addon_causes, causes, reason, removal_cause};
pub(crate) use depends::dependencies;
pub(crate) use describe::{change, conceal_object, conceal_saved, secret_level};
pub(crate) use marks::{MANAGED_SELECTOR, in_namespace};
pub(crate) use memory::{AddonMemory, Memory, Pin, Replacement, RevisionHead, StoredBundle, Tracked};
pub(crate) use mounts::{RootMemory, check_mounts, recall_root};
pub(crate) use object::{
    Author, Decision, Fetched, Gate, Inspection, Live, Need, Settled, Subject, Write, decide, is_at_rest,
};
pub(crate) use ownership::assign;
pub(crate) use prune::{Fate, Leftover, fate};
pub(crate) use seen::Seen;
pub(crate) use stage::Stage;
pub(crate) use status::{Outcome, addon_status};
