//! Version 0.1.0 and this one, in turn and side by side. `make test-upgrade` builds the former and runs these.

mod back;
mod forward;
mod hooks;
mod previous;
mod side_by_side;

pub(crate) use previous::previous_files;
