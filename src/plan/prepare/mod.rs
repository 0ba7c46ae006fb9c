//! From a unit's draft and what has been fetched for it to its steps. [`Plan`] is the result.

mod cures;
mod plan;
mod prepared;
#[cfg(test)]
mod tests;
mod validation;

pub(crate) use cures::find_cures;
pub(crate) use plan::{Plan, Step, Unit, unit};
pub(crate) use prepared::{PlannedWrite, Prepared};
pub(crate) use validation::{Hold, hold, needs_dry_run};
