//! After each fault manifestd converges by itself: no edit is lost, nothing is deleted wrongly or left behind, and
//! what it displaced is in `history`. The judge is the model of the random walk, and `SEED=N` varies every test.
//!
//! Tests with `all_faults` in their names are slow or need root; `make test-faults` runs them.

mod access;
mod clock;
pub(crate) mod disk;
mod formats;
mod kills;
mod network;
mod proxy;
mod races;
mod server;
mod store;

use crate::model::Walk;
use crate::support::Node;

/// A walk whose daemon is running, and prunes and re-creates without a long wait.
fn with_daemon(node: Node, seed: u64) -> Walk {
    node.set("pruneAfter", "1s").set("recreateAfter", "1s");
    let mut walk = Walk::new(node, seed);
    walk.daemon = Some(walk.node.start());
    walk.apply_and_check();
    walk
}
