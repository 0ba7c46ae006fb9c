//! The input of a merge.

use serde_json::Value;

use super::ledger::Ledger;
use super::owners::Owners;
use crate::object::{ObjectId, Path, Schema};

/// Everything that is known of one object. All values are cleaned ([`crate::object::clean`]).
pub(crate) struct Versions<'a> {
    pub(crate) id: &'a ObjectId,
    pub(crate) schema: &'a Schema,
    pub(crate) desired: &'a Value,
    /// What we last applied, unless it was lost with the store.
    pub(crate) base: Option<&'a Value>,
    pub(crate) live: &'a Value,
    /// What a dry run made of `base`, or of `desired` if there is no base. `None` without a dry run.
    pub(crate) normal: Option<&'a Value>,
    pub(crate) owners: &'a Owners,
    /// The paths that we declared last time.
    pub(crate) ledger: &'a Ledger,
    pub(crate) authority: Authority<'a>,
    /// Values that replace the live ones and count as edits, such as a migrated Corefile.
    pub(crate) rewrites: &'a [(Path, Value)],
}

/// Who wins a field that both sides have changed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Authority<'a> {
    /// The edit wins: our changes are defaults, or it cannot be told which is newer.
    Defaults,
    /// We win where this value differs from the base. It is the object as the operator's changes
    /// alone would make it, which is the desired object unless the bundle changed too.
    Operator(&'a Value),
    /// A file meets an object that existed before it: the file's fields win, and others stay.
    Takeover,
    /// We win everywhere, and what people added is removed.
    Overrule,
}
