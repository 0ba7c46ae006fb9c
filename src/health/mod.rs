//! Whether an object is ready, and if not, why. [`readiness`] is the way in. No I/O.

mod condition;
mod pod;
mod readiness;

pub(crate) use condition::{explain, true_condition};
pub(crate) use pod::pod_trouble;
pub(crate) use readiness::{Readiness, class_of_unused_claim, is_judged, readiness};
