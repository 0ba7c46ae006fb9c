//! manifestd beside the real controllers: rollouts, Jobs, finalizers and garbage collection.

mod collected;
mod cures;
mod hooks;
mod in_the_way;
mod in_use;
mod migrations;
mod namespaces;
mod operators;
mod site;
mod webhook;
mod whole_changes;
