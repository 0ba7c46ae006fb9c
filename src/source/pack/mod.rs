//! Makes a release of a directory: start at [`pack`].

mod charts;
mod contents;
mod make;

pub(crate) use make::pack;
