//! Reads what a pass decides from. [`observe`] is the way in. What the planner asks about single
//! objects is read later, by [`super::prepare`].

mod addons;
mod discovery;
mod facts;
mod helm;
mod overrides;

pub(super) use addons::{Observation, observe};
pub(super) use discovery::{follow_arrivals, refresh_discovery};
pub(super) use facts::{facts, facts_of_version};
pub(super) use helm::unfollow_helm;
pub(super) use overrides::{config_maps, readings};
