//! Diffs and three-way merges of texts by line, in nearly linear time: [`hunks`] and [`merge`].

mod align;
mod diff;
#[cfg(test)]
mod tests;
mod three_way;

pub(crate) use diff::{Hunk, Line, hunks};
pub(crate) use three_way::{Merged, Winner, merge};
