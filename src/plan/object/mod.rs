//! What to do about one declared object. [`decide`] answers with that, or with what it needs to know.

mod author;
mod block;
mod comparison;
mod create;
mod decide;
mod decision;
mod describe;
mod from_helm;
mod hot_fixes;
mod in_sync;
mod subject;
#[cfg(test)]
mod tests;
mod unmerged;
mod update;

pub(crate) use super::marks::in_namespace;
pub(crate) use author::{Author, author, bundle_digest};
pub(crate) use block::{BlockReason, held_outcome, waiting_for};
pub(crate) use decide::decide;
pub(crate) use decision::{Decision, Fetched, Inspection, Live, Need, Prelude, Write};
pub(crate) use describe::{Secrecy, conceal_object, conceal_saved, describe_change, diff, secrecy};
pub(crate) use from_helm::FromHelm;
pub(crate) use in_sync::{catch_up, is_applied, is_in_sync};
pub(crate) use subject::{Intent, Subject};
