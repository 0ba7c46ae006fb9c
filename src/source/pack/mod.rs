//! Makes a release of a directory: start at [`pack`].

mod contents;
mod make;

pub(crate) use make::pack;
