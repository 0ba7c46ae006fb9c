//! Every decision of a pass, as pure functions: where each addon stands, who owns each object,
//! what to write and why, and what to prune. `reconcile` fetches what they ask for.

mod addon;
mod advice;
mod bundle;
mod calm;
mod causes;
mod depends;
mod describe;
mod gate;
mod marks;
mod memory;
mod mounts;
mod namesakes;
mod object;
mod ownership;
mod prune;
mod publication;
mod rehash;
mod rest;
mod revision;
mod roster;
mod scope;
mod seen;
mod stage;
mod status;
mod update;

pub(crate) use addon::{Addon, Addons, Slot, Standing};
pub(crate) use advice::Advice;
pub(crate) use bundle::{BundleInUse, Rendering};
pub(crate) use calm::{CalmAddons, calm_addons, changed_in_content};
pub(crate) use causes::{causes, reason, removal_cause};
pub(crate) use depends::{blocked_by_dependencies, can_be_depended_on};
pub(crate) use describe::{change, conceal_object, conceal_saved, secret_level};
pub(crate) use gate::{Gate, Hindrances, gate, stranded_drop_ins};
pub(crate) use marks::{FIELDS, MANAGED_SELECTOR, in_namespace};
pub(crate) use memory::{
    AddonMemory, Memory, Pin, Replacement, RevisionHead, StoredBundle, Tracked,
};
pub(crate) use mounts::{RootMemory, check_mounts, recall_root};
pub(crate) use namesakes::Identity;
pub(crate) use object::{
    Author, Decision, Fetched, Inspection, Live, Need, Settled, Subject, Write, decide,
};
pub(crate) use ownership::{Ownership, assign};
pub(crate) use prune::{Fate, Leftover, fate};
pub(crate) use publication::{
    Farewell, Publication, claim, inventories, inventory_update, record_status, record_update,
};
pub(crate) use rest::{catch_up, is_at_rest};
pub(crate) use revision::{Trial, ciphertext, is_rolled_back_blindly, next_revision, trial};
pub(crate) use roster::{Roster, heed_markers, place};
pub(crate) use scope::Scope;
pub(crate) use seen::Seen;
pub(crate) use stage::Stage;
pub(crate) use status::{Outcome, addon_status};
