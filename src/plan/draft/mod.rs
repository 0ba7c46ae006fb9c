//! From what is desired and observed to the work of a pass. [`draft`] is the way in.
//!
//! A draft says which objects each unit must look at. It needs no request. [`super::prepare`] then
//! turns it into a plan, asking for what it has to know.

mod admission;
mod change;
mod deletions;
mod from_helm;
mod hooks;
mod subjects;
mod surroundings;
#[cfg(test)]
mod tests;
mod unit_draft;
mod units;
mod work;
mod writes;

pub(super) use admission::{adds_admission_rule, is_admission_rule};
pub(crate) use subjects::{foresight, is_in_sync};
pub(crate) use unit_draft::{SharedRecord, Surroundings, UnitDraft};
pub(crate) use units::draft;
pub(crate) use work::{Busy, Outcomes, update_outcomes};
