//! Situations that could each cost an object or an edit.

mod duplicate_nodes;
mod lookalikes;
mod slips;
mod unknown;

use serde_json::{Value, json};

use crate::support::fixtures::config_map;

fn app(colour: &str) -> Value {
    config_map("app", json!({"colour": colour}))
}
