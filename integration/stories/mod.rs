//! The main job from end to end, as a new user meets it.

mod busy_node;
mod coredns;
mod directory;
mod real_input;
mod set_up;
mod tutorial;
