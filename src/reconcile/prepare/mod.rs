//! Fetches what the planner asks for until each unit has its steps. [`prepare`] is the way in.
//! Nothing here writes: a dry run is a question too.

mod attempts;
mod deletions;
mod fault;
mod lane;
mod object;
mod obstacles;
mod reader;
mod reads;
mod unit;

pub(super) use attempts::{Attempts, Planned, with_version};
pub(super) use deletions::last_look;
pub(super) use fault::{Fault, deletion_failure, hook_failure, hook_run_failure, restart_failure};
pub(super) use object::{check_recreation, foresee};
pub(super) use obstacles::obstacles;
pub(super) use reader::Reader;
pub(super) use reads::{read, read_answer, resource_of};
pub(super) use unit::{prepare, prepare_unit};
