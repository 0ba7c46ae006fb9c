//! Requests and replies, over the socket or in process.

mod protocol;

pub(crate) use protocol::*;
