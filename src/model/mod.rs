//! The plain data that `source`, `plan` and `store` share. No I/O.

mod addon;
mod addon_memory;
mod bundle;
mod chart;
pub(crate) mod dependencies;
mod discovery;
mod drop_ins;
mod helm_hook;
mod hook_run;
mod inputs;
mod inventory;
mod memory;
pub(crate) mod names;
mod origin;
mod overlay;
mod release_memory;
mod releases;
mod rendered;
mod saved;
mod scope;
mod sealed;
mod skips;
mod text;
mod tracked;
mod unknown;

pub(crate) use addon::{Addon, Addons, Slot, Standing};
pub(crate) use addon_memory::{AddonMemory, FormerHash, HeldChange, LoggedEdit, Pin, RevisionHead};
pub(crate) use bundle::{Bundle, Facts};
pub(crate) use chart::{ChartFile, DeclaredChart, LocalChart, LocalCharts, RenderedCharts};
pub(crate) use discovery::{Discovery, Resource, Serving, group_of};
pub(crate) use drop_ins::{DropInDocument, DropIns};
pub(crate) use helm_hook::{
    DeletePolicy, Hook, HookEvent, is_hook, is_test, left_out_test, name_hook,
};
pub(crate) use hook_run::{CurrentHook, HookFailure, HookPhase, HookRun, HookRuns};
pub(crate) use inputs::{Input, Inputs, Root};
pub(crate) use memory::{Memory, Restart, RootMemory};
pub(crate) use names::{drop_in_directory, is_always_ignored, is_input};
pub(crate) use origin::{BundleInUse, Origin, StoredBundle, Upgrade};
pub(crate) use overlay::{Baseline, Baselines, Overlay, OverriddenField};
pub(crate) use release_memory::{Objection, Phase, ReleaseMemories, ReleaseMemory, Verdict};
pub(crate) use releases::{Offer, Release, Releases, Unreadable};
pub(crate) use rendered::Rendered;
pub(crate) use saved::{OVERWRITTEN, PRUNED, SavedObject};
pub(crate) use scope::Scope;
pub(crate) use sealed::{
    ChartBody, Encoding, Sealed, SealedCharts, SealedFile, SealedKustomization,
};
pub(crate) use skips::Skips;
pub(crate) use text::Text;
pub(crate) use tracked::{Replacement, Tracked};
pub(crate) use unknown::{Awaited, ObjectNames, Unknown};
