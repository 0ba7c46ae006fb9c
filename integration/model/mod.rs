//! A seeded random walk, checked after each step against a small model of the two promises.
//!
//! A failure prints its seed and the last steps. `SEED=N` walks that way again; `STEPS=N` sets the length.

mod actions;
mod objects;
mod promises;
mod step;
mod walk;

pub(crate) use promises::Memory;
pub(crate) use walk::{Snapshot, Walk};

use walk::number_from;

use crate::support::Node;

fn walk(seed: u64, steps: u64) {
    let mut walk = Walk::new(Node::new(), seed);
    for step in 1..=number_from("STEPS", steps) {
        walk.step();
        if step % 100 == 0 {
            println!("{step} steps");
        }
    }
    println!("{}", walk.tally());
}

#[test]
fn a_short_walk_keeps_both_promises() {
    walk(1, 60);
}

#[test]
#[ignore = "make test-model"]
fn a_long_walk_keeps_both_promises() {
    walk(2, 2000);
}
