//! The state directory itself: its lock, its format, and setting a store aside.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg};

use super::error::Error;
use crate::durable;

const FORMAT: u32 = 1;
const OWNER_ONLY: u32 = 0o700;

pub(super) type Lock = Flock<File>;

/// The lock is on the directory, so it can be taken where nothing can be written.
pub(super) fn lock(dir: &Path) -> Result<Lock, Error> {
    DirBuilder::new()
        .recursive(true)
        .mode(OWNER_ONLY)
        .create(dir)?;
    let lock =
        Flock::lock(File::open(dir)?, FlockArg::LockExclusiveNonblock).map_err(|(_, errno)| {
            match errno {
                Errno::EWOULDBLOCK => Error::Locked,
                other => Error::Io(other.into()),
            }
        })?;
    // Saved values include Secrets.
    if lock.metadata()?.permissions().mode() & 0o077 != 0 {
        lock.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
    }
    Ok(lock)
}

pub(super) fn check_format(dir: &Path) -> Result<(), Error> {
    match String::from_utf8_lossy(&fs::read(dir.join("format"))?)
        .trim()
        .parse()
    {
        Ok(FORMAT) => Ok(()),
        Ok(newer) if newer > FORMAT => Err(Error::Newer(newer)),
        _ => Err(Error::Damaged("its format is unreadable".into())),
    }
}

/// Checks the format, or begins a store.
pub(super) fn prepare(dir: &Path) -> Result<(), Error> {
    match check_format(dir) {
        Err(Error::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
            durable::replace(&dir.join("format"), format!("{FORMAT}\n").as_bytes())?;
        }
        checked => checked?,
    }
    Ok(DirBuilder::new()
        .recursive(true)
        .mode(OWNER_ONLY)
        .create(dir.join("bodies"))?)
}

/// Moves the store into a new subdirectory, and returns that.
pub(super) fn set_aside(dir: &Path) -> io::Result<PathBuf> {
    let aside = tempfile::Builder::new()
        .prefix("set-aside-")
        .tempdir_in(dir)?
        .keep();
    for name in ["db", "bodies", "format"]
        .into_iter()
        .filter(|name| dir.join(name).exists())
    {
        fs::rename(dir.join(name), aside.join(name))?;
    }
    Ok(aside)
}
