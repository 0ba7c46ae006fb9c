//! Helm charts, rendered by the real Helm.

mod corpus;
mod encrypted;
mod generated;
mod offline;
pub(crate) mod pulls;
mod renderers;
mod rendering;
mod several_nodes;
mod web;
