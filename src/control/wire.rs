//! What crosses the socket: one [`Call`] in, [`Frame`]s out, each a line of JSON.

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use crate::protocol::{Error, Progress, Reply};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Generic, so that a daemon can read the head of a call whose request it does not understand.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Call<R> {
    pub(super) version: String,
    pub(super) settings: Fingerprint,
    pub(super) request: R,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Frame {
    /// The daemon's loop has the request, and will answer.
    Accepted,
    Progress(Progress),
    Done(Box<Result<Reply, Error>>),
    /// The daemon will not do this, for the reason given. A reading command then answers itself.
    Declined(String),
}

pub(super) fn line(message: &impl Serialize) -> std::io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
