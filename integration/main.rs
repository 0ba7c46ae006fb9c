//! Drives the built binary against a real etcd and kube-apiserver.

mod addons;
mod charts;
mod commands;
mod controllers;
mod edits;
mod faults;
mod files;
mod guards;
mod import;
mod model;
mod operations;
mod releases;
mod service;
mod stories;
mod support;
mod takeover;
mod upgrade;
