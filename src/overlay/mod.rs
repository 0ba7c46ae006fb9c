//! Drop-ins: [`apply()`] lays them over an addon's objects, and [`capture()`] finds the ones that give an edit. No I/O.

mod apply;
mod capture;
mod drop_in;
mod kinds;
mod operations;
mod overridden;
mod select;
mod strategic;
mod target;

#[cfg(test)]
mod tests;

pub(crate) use apply::apply;
pub(crate) use capture::capture;
pub(crate) use drop_in::DropIn;
pub(crate) use target::Target;
