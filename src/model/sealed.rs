//! What is stored of an addon that has encrypted input.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Text;

/// The inputs of an addon of which some are encrypted, from which its objects can be rendered again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sealed {
    pub(crate) file: Text,
    pub(crate) drop_ins: Vec<Text>,
    pub(crate) vars: BTreeMap<String, String>,
}
