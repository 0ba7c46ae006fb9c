//! Why the store cannot be used.

use std::io;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("another manifestd is using it")]
    Locked,
    #[error("it has format {0}, which a newer manifestd wrote")]
    Newer(u32),
    #[error("it is damaged ({0})")]
    Damaged(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}
