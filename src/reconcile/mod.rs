//! Runs passes: fetches what the planner asks for, and carries out what it answers. [`Engine`] is
//! the way in, and [`pass`] shows the phases in their order. Every decision is in [`crate::plan`].

mod announce;
mod blocking;
mod charts;
mod clock;
mod conclude;
mod engine;
mod environment;
mod execute;
mod executed;
mod faults;
mod observe;
mod pass;
mod persist;
mod prepare;
mod publish;
mod session;
mod survey;
mod workspace;

pub(crate) use engine::{Engine, Role, Summary};
