//! What becomes of the objects that no addon declares any more. [`leftovers`] is the way in.
//!
//! Each first gets a fate of its own. Then those that would be deleted wait for whatever must go
//! before them. Right before a deletion, a [`Census`] shows what else it would take along.

mod census;
mod deletion;
mod fate;
mod hooks;
mod leftover;
mod obstacles;
mod order;
#[cfg(test)]
mod tests;

pub(crate) use census::{Census, CensusRequest, Listed, Listing, Risk};
pub(crate) use deletion::{Deletion, Dropped, deletion, saved_along};
pub(crate) use fate::may_release_claim;
pub(crate) use leftover::{Fate, Leftover};
pub(crate) use obstacles::{
    allocations, is_in_the_way, least_needed, may_be_in_the_way, without_allocations_of,
};
pub(crate) use order::may_be_used_by_pods;

use super::view::View;

/// `is_troubled` tells whether an addon has objects that are still to be written.
pub(crate) fn leftovers(view: View<'_>, is_troubled: impl Fn(&str) -> bool) -> Vec<Leftover> {
    let mut leftovers = fate::own_fates(view, is_troubled);
    order::wait_for_each_other(&mut leftovers, view);
    // A command for one addon must still wait for what the others have dropped.
    leftovers.retain(|leftover| view.request.covers(&leftover.addon));
    leftovers
}
