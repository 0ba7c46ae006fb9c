//! What is particular to cluster DNS, as pure decisions. `reconcile::bundled` does the I/O.

pub(crate) mod address;
mod gate;
mod image;
pub(crate) mod node_hosts;

#[cfg(test)]
mod tests;

pub(crate) use gate::{CorefileStep, Situation, Verdict, faults};
pub(crate) use image::Container;
