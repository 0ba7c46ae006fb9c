//! The decisions about releases: whether an offered version comes into force, what may be pruned, how a
//! release stands, and when it is rolled back.

mod charts;
mod objections;
mod pruning;
mod rollout;
mod status;
mod switch;

pub(super) use charts::blocked_by_charts;
pub(crate) use objections::{Objections, objection_to_changes, objection_to_files, objections};
pub(super) use pruning::unproven;
pub(crate) use rollout::{Rollouts, Turn};
pub(crate) use status::{Member, statuses};
pub(super) use status::{add_to_plan, statuses_in};
pub(crate) use switch::{fallback, leaving, rollback_target};
