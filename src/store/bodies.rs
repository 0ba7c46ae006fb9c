//! Values that are too large for sled, each in a compressed file.
//!
//! A reader's copy of the database names the same files. So none is removed while there is a reader.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use nix::fcntl::{Flock, FlockArg};

use super::directory::Lock;
use super::error::Error;
use crate::durable;
use crate::object::Hash;

pub(super) struct Bodies {
    state_dir: PathBuf,
    /// Those that no key names any more, and that a reader may still need.
    obsolete: RefCell<BTreeSet<PathBuf>>,
}

impl Bodies {
    pub(super) fn new(state_dir: &Path) -> Self {
        Self {
            state_dir: state_dir.into(),
            obsolete: RefCell::default(),
        }
    }

    /// No body is removed until the lock is dropped. Take it before copying the database.
    pub(super) fn keep_for_reader(&self) -> io::Result<Lock> {
        self.lock(FlockArg::LockShared)
    }

    /// Durable once it returns.
    pub(super) fn write(&self, name: Hash, json: &[u8]) -> io::Result<()> {
        let path = self.path(name);
        self.obsolete.borrow_mut().remove(&path);
        let mut compressed = GzEncoder::new(Vec::new(), Compression::fast());
        compressed.write_all(json)?;
        durable::replace(&path, &compressed.finish()?)
    }

    pub(super) fn read(&self, name: Hash) -> Result<Vec<u8>, Error> {
        let mut json = Vec::new();
        File::open(self.path(name))
            .and_then(|file| GzDecoder::new(file).read_to_end(&mut json))
            .map_err(|error| match error.raw_os_error() {
                Some(_) if error.kind() != io::ErrorKind::NotFound => Error::Io(error),
                _ => Error::Damaged(format!("a body cannot be read: {error}")),
            })?;
        Ok(json)
    }

    /// Removes bodies that the database no longer names. Beside a reader, a later call removes them.
    pub(super) fn remove(&self, names: Vec<Hash>) {
        let mut obsolete = self.obsolete.borrow_mut();
        obsolete.extend(names.into_iter().map(|name| self.path(name)));
        if obsolete.is_empty() || self.has_reader() {
            return;
        }
        for path in std::mem::take(&mut *obsolete) {
            // At worst some space is wasted.
            let _ = fs::remove_file(path);
        }
    }

    /// A reader that comes after this check copies a database that names no obsolete body.
    fn has_reader(&self) -> bool {
        self.lock(FlockArg::LockExclusiveNonblock).is_err()
    }

    /// The lock is on the directory of the database, which every store has.
    fn lock(&self, kind: FlockArg) -> io::Result<Lock> {
        let directory = File::open(self.state_dir.join("db"))?;
        Flock::lock(directory, kind).map_err(|(_, errno)| errno.into())
    }

    fn path(&self, name: Hash) -> PathBuf {
        self.state_dir.join("bodies").join(name.to_string())
    }
}
