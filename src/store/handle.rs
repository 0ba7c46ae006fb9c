//! Opens the store, and runs work on it off the runtime thread.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::database::Database;
use super::directory::{self, Lock};
use super::error::Error;
use super::memory::load_memory;
use crate::model::Memory;

/// A handle to the store. Its work is done off the runtime thread.
#[derive(Clone)]
pub(crate) struct Store(Arc<Mutex<Inner>>);

pub(crate) struct Opened {
    pub(crate) store: Store,
    pub(crate) memory: Memory,
    /// Says that the store was set aside, or cannot be read.
    pub(crate) warning: Option<String>,
}

struct Inner {
    dir: PathBuf,
    /// The database and what it holds. Closed after a failure: sled stays failed until reopened.
    open: Option<(Database, Memory)>,
    /// `None` for a reader, which works on a copy.
    lock: Option<Lock>,
    /// The engine began without what is stored, so its commits would erase that history.
    is_unread: bool,
}

impl Store {
    /// Takes the lock. A store that cannot be written yet is no error: writes fail until it can.
    pub(crate) async fn open(dir: &Path) -> Result<Opened, Error> {
        let dir = dir.to_owned();
        off_thread(move || {
            let lock = Some(directory::lock(&dir)?);
            let (open, warning) = match open_in_place(&dir) {
                Ok((open, warning)) => (Some(open), warning),
                Err(error) => (
                    None,
                    Some(format!(
                        "the store in {} cannot be opened: {error}",
                        dir.display()
                    )),
                ),
            };
            let memory = open
                .as_ref()
                .map(|(_, memory)| memory.clone())
                .or_else(|| Some(open_copy(&dir).ok()?.1));
            let is_unread = memory.is_none() && dir.join("db").exists();
            let store = Self(Arc::new(Mutex::new(Inner {
                dir,
                open,
                lock,
                is_unread,
            })));
            Ok(Opened {
                memory: memory.unwrap_or_default(),
                warning,
                store,
            })
        })
        .await
    }

    /// sled writes when it opens, so a reader opens a temporary copy and leaves `dir` as it is.
    pub(crate) async fn open_copy(dir: &Path) -> Result<Opened, Error> {
        let dir = dir.to_owned();
        off_thread(move || {
            let (open, warning) = match open_copy(&dir) {
                Ok(open) => (Some(open), None),
                Err(Error::Io(error)) if error.kind() == io::ErrorKind::NotFound => (None, None),
                Err(Error::Io(error)) if error.kind() == io::ErrorKind::PermissionDenied => {
                    return Err(error.into());
                }
                Err(error) => (
                    None,
                    Some(format!(
                        "the store in {} is not used: {error}",
                        dir.display()
                    )),
                ),
            };
            let memory = open
                .as_ref()
                .map(|(_, memory)| memory.clone())
                .unwrap_or_default();
            Ok(Opened {
                memory,
                warning,
                store: Self(Arc::new(Mutex::new(Inner {
                    dir,
                    open,
                    lock: None,
                    is_unread: false,
                }))),
            })
        })
        .await
    }

    /// Runs `work` on the database, reopening it first if it has failed.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database, &mut Memory) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let inner = Arc::clone(&self.0);
        off_thread(move || {
            let mut inner = inner.lock().unwrap_or_else(PoisonError::into_inner);
            let (database, mut stored) = match inner.open.take() {
                Some(open) => open,
                None => {
                    // Someone may have removed the whole directory, and the lock with it.
                    if !inner.dir.exists() {
                        inner.lock = Some(directory::lock(&inner.dir)?);
                    }
                    if inner.is_unread {
                        let aside = directory::set_aside(&inner.dir)?;
                        tracing::warn!(
                            "the store could not be read at the start, and was set aside in {}",
                            aside.display()
                        );
                        inner.is_unread = false;
                    }
                    let (open, warning) = open_in_place(&inner.dir)?;
                    if let Some(warning) = warning {
                        tracing::warn!("{warning}");
                    }
                    open
                }
            };
            let result = work(&database, &mut stored)?;
            inner.open = Some((database, stored));
            Ok(result)
        })
        .await
    }

    /// Runs `work` on the database, or on a copy while that cannot be written.
    pub(super) async fn read<T: Default + Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let inner = Arc::clone(&self.0);
        off_thread(move || {
            let inner = inner.lock().unwrap_or_else(PoisonError::into_inner);
            match &inner.open {
                Some((database, _)) => work(database),
                None if inner.lock.is_some() => work(&open_copy(&inner.dir)?.0),
                None => Ok(T::default()),
            }
        })
        .await
    }
}

/// A store that is damaged or of a newer format is set aside intact, and a new one begun.
fn open_in_place(dir: &Path) -> Result<((Database, Memory), Option<String>), Error> {
    let open = || load(|| directory::prepare(dir).and_then(|()| Database::open(dir)));
    match open() {
        Err(reason @ (Error::Damaged(_) | Error::Newer(_))) => {
            let aside = directory::set_aside(dir)?;
            let warning = format!(
                "the store was set aside in {} and rebuilt from the cluster: {reason}",
                aside.display()
            );
            Ok((open()?, Some(warning)))
        }
        open => Ok((open?, None)),
    }
}

fn open_copy(dir: &Path) -> Result<(Database, Memory), Error> {
    load(|| directory::check_format(dir).and_then(|()| Database::open_copy(dir)))
}

/// sled panics on some damaged files.
fn load(
    open: impl FnOnce() -> Result<Database, Error> + std::panic::UnwindSafe,
) -> Result<(Database, Memory), Error> {
    let loaded = std::panic::catch_unwind(|| {
        let database = open()?;
        let memory = load_memory(&database)?;
        Ok((database, memory))
    });
    loaded.unwrap_or_else(|_| Err(Error::Damaged("sled cannot read it".into())))
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|_| Err(Error::Damaged("sled has stopped".into())))
}
