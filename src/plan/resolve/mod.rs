//! Where each addon stands on this cluster, and who owns each object. [`resolve`] is the way in.

mod desired;
mod duplicate_node;
mod foreign;
mod former_hash;
mod mounts;
mod node;
mod ownership;
mod peers;
mod placement;
mod releases;
#[cfg(test)]
mod tests;

pub(crate) use desired::{Desired, resolve};
pub(crate) use duplicate_node::Identity;
pub(crate) use foreign::{
    DNS_SERVICE, default_classes, foreign_reason, is_default_class, telling_objects,
};
pub(crate) use former_hash::{former_hash_after, former_input_hash};
pub(crate) use node::{NodeFacts, node};
pub(crate) use ownership::assign;
pub(crate) use peers::{LastClaim, LastClaims, node_copy};
pub(crate) use placement::{defined_kinds, place};
