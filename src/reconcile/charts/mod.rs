//! The step before the phases of a pass: it puts each chart's objects in place of its `HelmChart`.
//! [`Charts::render`] is the way in. The daemon lets Helm run in the background.

mod assembled;
mod cluster;
mod jobs;
mod known;
mod need;
mod stage;
mod state;

pub(super) use state::Charts;
