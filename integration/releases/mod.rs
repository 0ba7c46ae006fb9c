//! A release is one file, and is applied whole or not at all.

mod charts;
mod faults;
mod neighbours;
mod packing;
mod pulling;
mod rollback;
mod several_nodes;
mod shop_chart;
pub(crate) mod site;
mod switching;
mod trust;
