//! The error for a file that an import cannot use.

use std::io::{self, ErrorKind};
use std::path::Path;

use crate::protocol::Error;

pub(super) fn cannot(verb: &str, path: &Path, error: &io::Error) -> Error {
    let path = path.display().to_string();
    match error.kind() {
        ErrorKind::PermissionDenied => Error::Permission { path },
        _ => Error::Refused(format!(
            "cannot {verb} {path}: {error}; fix that, and run the import again"
        )),
    }
}
