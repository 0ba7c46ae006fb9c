//! A seeded random walk beside the real controllers, checked at each step against a small model of the two promises.
//!
//! The model is [`state`], with the rules in [`promises`], [`live_edits`] and [`revisions`]. It is written from the
//! manual and shares no code with manifestd. Each step of the walk is one of the [`stories`].
//!
//! `STEPS=N` sets the length. The long walk is split into `WALKS` walks that run side by side, with the seeds `SEED`,
//! `SEED + 1` and so on. A failure prints its seed and the last steps; `SEED=N WALKS=1` walks that way again.

mod actions;
mod chooser;
mod comparison;
mod directory;
mod live_edits;
mod objects;
mod pass;
mod promises;
mod revisions;
mod state;
mod stories;
mod tally;
mod walk;

use std::thread;

pub(crate) use state::Memory;
pub(crate) use walk::{Snapshot, Walk};

use stories::Site;
use tally::Tally;
use walk::number_from;

fn walk(seed: u64, steps: u64) -> Tally {
    let mut site = Site::new(seed);
    for step in 1..=steps {
        site.step();
        if step % 100 == 0 {
            println!("seed {seed}: {step} of {steps} steps");
        }
    }
    site.tally()
}

#[test]
fn a_short_walk_keeps_both_promises() {
    let tally = walk(number_from("SEED", 1), number_from("STEPS", 50));
    println!("{tally}");
}

#[test]
#[ignore = "make test-model"]
fn a_long_walk_keeps_both_promises() {
    let first_seed = number_from("SEED", 2);
    let walks = number_from("WALKS", 2);
    let steps = number_from("STEPS", 2000).div_ceil(walks);
    let threads: Vec<_> = (0..walks)
        .map(|index| thread::spawn(move || walk(first_seed + index, steps)))
        .collect();

    let mut total = Tally::default();
    let mut failures = 0;
    for thread in threads {
        match thread.join() {
            Ok(tally) => total.add(&tally),
            Err(_) => failures += 1,
        }
    }
    println!("{total}");
    assert_eq!(failures, 0, "{failures} of {walks} walks failed");
    let missed = total.missed();
    assert!(
        missed.is_empty(),
        "these never came up, so the walk is too short or does not reach them: {missed:?}"
    );
}
