//! The socket file in the state directory.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use crate::protocol::Error;

const NAME: &str = "control.sock";

pub(super) fn path(state_dir: &Path) -> PathBuf {
    state_dir.join(NAME)
}

/// The caller holds the lock of `state_dir`, so a socket that is there was left by a daemon that died.
pub(super) fn bind(state_dir: &Path) -> io::Result<UnixListener> {
    let path = path(state_dir);
    if let Err(error) = fs::remove_file(&path)
        && error.kind() != ErrorKind::NotFound
    {
        return Err(error);
    }
    let listener = with_address(state_dir, UnixListener::bind_addr)?;
    fs::set_permissions(&path, Permissions::from_mode(0o600))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// `None` if no daemon listens.
pub(super) fn connect(state_dir: &Path) -> Result<Option<UnixStream>, Error> {
    use ErrorKind::{ConnectionRefused, NotADirectory, NotFound};
    match with_address(state_dir, UnixStream::connect_addr) {
        Ok(stream) => Ok(Some(stream)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | ConnectionRefused) => {
            Ok(None)
        }
        Err(error) => Err(unusable(state_dir, &error)),
    }
}

pub(crate) fn daemon_listens(state_dir: &Path) -> bool {
    matches!(connect(state_dir), Ok(Some(_)))
}

pub(super) fn unusable(state_dir: &Path, error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::PermissionDenied => Error::Permission {
            path: state_dir.display().to_string(),
        },
        _ => Error::Refused(format!("cannot use {}: {error}", path(state_dir).display())),
    }
}

/// A socket address holds 107 bytes, so a deeper directory is reached through a descriptor.
fn with_address<T>(
    state_dir: &Path,
    open: impl FnOnce(&SocketAddr) -> io::Result<T>,
) -> io::Result<T> {
    if let Ok(address) = SocketAddr::from_pathname(path(state_dir)) {
        return open(&address);
    }
    let directory = File::open(state_dir)?;
    open(&SocketAddr::from_pathname(format!(
        "/proc/self/fd/{}/{NAME}",
        directory.as_raw_fd()
    ))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deep_state_directory_gets_a_socket_for_its_owner_alone() {
        let root = tempfile::tempdir().unwrap();
        let deep = root.path().join("d".repeat(200));
        fs::create_dir(&deep).unwrap();
        let _listener = bind(&deep).unwrap();
        assert!(daemon_listens(&deep));
        assert_eq!(
            fs::metadata(path(&deep)).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }

    #[test]
    fn a_missing_directory_has_no_daemon() {
        let root = tempfile::tempdir().unwrap();
        assert!(matches!(connect(&root.path().join("absent")), Ok(None)));
    }
}
