//! Requests and replies, over the socket or in process. Commands start at [`call`], the daemon at [`Server`].

mod client;
mod fingerprint;
mod server;
mod socket;
mod wire;

pub(crate) use client::{LOCK_PATIENCE, LOCK_RETRY, call, runtime};
pub(crate) use server::{Job, Server};
pub(crate) use socket::daemon_listens;
