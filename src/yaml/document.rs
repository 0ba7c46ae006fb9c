//! What reading a file gives.

use serde_json::Value;

/// One document that is not empty.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Document {
    pub(crate) value: Value,
    /// The number of its first line of content, counted from 1.
    pub(crate) line: u32,
    /// The first line of each of its `items`, if it has such a list.
    pub(crate) item_lines: Vec<u32>,
}
