//! What is particular to cluster DNS, as pure decisions.

pub(crate) mod address;
mod image;
pub(crate) mod node_hosts;
mod verdict;

#[cfg(test)]
mod tests;

pub(crate) use image::Container;
pub(crate) use verdict::{CorefileStep, Situation, Verdict, faults};
