//! JSON values by key, in batches that survive a power cut.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::bodies::Bodies;
use super::directory::Lock;
use super::error::Error;
use crate::durable;
use crate::object::Hash;

/// sled moves a page of over 128 KB to a file that it never syncs, and a page holds 16 values or so.
const INLINE_LIMIT: usize = 4096;
/// sled copies a page for each key of a batch, and frees no copy before the batch ends.
const AT_ONCE: usize = 64;
/// How often a reader tries to copy the database between two writes.
const MOST_COPIES: usize = 20;
/// Begins a value that names a file in `bodies`. No JSON begins with it.
const POINTER: u8 = b'@';

pub(super) struct Database {
    db: sled::Db,
    dir: PathBuf,
    bodies: Bodies,
    /// Where a reader's copy lives, and the lock that keeps its bodies, until this is dropped.
    _copy: Option<(TempDir, Lock)>,
}

/// Changes on their way to the disk. A power cut may leave only the first of them, in steps of [`AT_ONCE`].
pub(super) struct Batch<'a> {
    database: &'a Database,
    step: sled::Batch,
    count: usize,
    /// Bodies that no key names any more.
    obsolete: Vec<Hash>,
}

impl Batch<'_> {
    pub(super) fn put(&mut self, key: &str, value: &impl Serialize) -> Result<(), Error> {
        let value = self
            .database
            .encode(key, serde_json::to_vec(value).map_err(io::Error::other)?)?;
        self.change(key, Some(value))
    }

    /// Removing a key that is not stored is no change.
    pub(super) fn remove(&mut self, key: &str) -> Result<(), Error> {
        if !self.database.db.contains_key(key)? {
            return Ok(());
        }
        self.change(key, None)
    }

    /// `None` removes the key.
    pub(super) fn set(&mut self, key: &str, value: Option<&impl Serialize>) -> Result<(), Error> {
        match value {
            Some(value) => self.put(key, value),
            None => self.remove(key),
        }
    }

    /// Durable once it returns.
    pub(super) fn commit(self) -> Result<(), Error> {
        if self.count == 0 {
            return Ok(());
        }
        self.database.db.apply_batch(self.step)?;
        self.database.db.flush()?;
        // sled's flush is no fsync.
        durable::sync(&self.database.dir.join("db/db"))?;
        self.database.bodies.remove(self.obsolete);
        Ok(())
    }

    fn change(&mut self, key: &str, value: Option<Vec<u8>>) -> Result<(), Error> {
        let old = self
            .database
            .db
            .get(key)?
            .filter(|old| Some(&**old) != value.as_deref());
        self.obsolete.extend(old.and_then(|old| body_name(&old)));
        match value {
            Some(value) => self.step.insert(key, value),
            None => self.step.remove(key),
        }
        self.count += 1;
        if self.count.is_multiple_of(AT_ONCE) {
            self.database
                .db
                .apply_batch(std::mem::take(&mut self.step))?;
        }
        Ok(())
    }
}

impl Database {
    pub(super) fn open(dir: &Path) -> Result<Self, Error> {
        let is_new = !dir.join("db").exists();
        for entry in fs::read_dir(dir.join("db")).into_iter().flatten().flatten() {
            if is_unfinished_snapshot(&entry) {
                fs::remove_file(entry.path())?;
            }
        }
        let db = open_sled(&dir.join("db"))?;
        // sled has just renamed a snapshot into place, and does not sync that.
        durable::sync(&dir.join("db"))?;
        if is_new {
            for path in [&dir.join("db/conf"), dir, dir.parent().unwrap_or(dir)] {
                durable::sync(path)?;
            }
        }
        Ok(Self {
            db,
            dir: dir.into(),
            bodies: Bodies::new(dir),
            _copy: None,
        })
    }

    pub(super) fn open_copy(dir: &Path) -> Result<Self, Error> {
        let bodies = Bodies::new(dir);
        let lock = bodies.keep_for_reader()?;
        let copy = copy_at_rest(dir)?;
        Ok(Self {
            db: open_sled(copy.path())?,
            dir: dir.into(),
            bodies,
            _copy: Some((copy, lock)),
        })
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        self.db
            .get(key)?
            .map(|value| self.decode(&value))
            .transpose()
    }

    /// Each value under `prefix`, with the rest of its key.
    pub(super) fn scan<T: DeserializeOwned>(
        &self,
        prefix: &str,
    ) -> impl Iterator<Item = Result<(String, T), Error>> {
        self.db.scan_prefix(prefix).map(move |entry| {
            let (key, value) = entry?;
            Ok((rest_of(&key, prefix), self.decode(&value)?))
        })
    }

    /// The rest of each key under `prefix`.
    pub(super) fn keys(&self, prefix: &str) -> Result<Vec<String>, Error> {
        self.db
            .scan_prefix(prefix)
            .keys()
            .map(|key| Ok(rest_of(&key?, prefix)))
            .collect()
    }

    pub(super) fn batch(&self) -> Batch<'_> {
        Batch {
            database: self,
            step: sled::Batch::default(),
            count: 0,
            obsolete: Vec::new(),
        }
    }

    fn encode(&self, key: &str, json: Vec<u8>) -> io::Result<Vec<u8>> {
        if json.len() <= INLINE_LIMIT {
            return Ok(json);
        }
        // With the key in the name, no two values share a file.
        let name = Hash::of_json(&(key, Hash::of(&json)));
        self.bodies.write(name, &json)?;
        Ok([&[POINTER], name.to_string().as_bytes()].concat())
    }

    fn decode<T: DeserializeOwned>(&self, value: &[u8]) -> Result<T, Error> {
        let decoded = match body_name(value) {
            Some(name) => serde_json::from_slice(&self.bodies.read(name)?),
            None => serde_json::from_slice(value),
        };
        decoded.map_err(|_| Error::Damaged("a record cannot be read".into()))
    }
}

fn body_name(value: &[u8]) -> Option<Hash> {
    Hash::parse(std::str::from_utf8(value.strip_prefix(&[POINTER])?).ok()?)
}

/// A copy that a daemon's write has torn may open as an older store, or an empty one. So it is made again.
fn copy_at_rest(dir: &Path) -> io::Result<TempDir> {
    let last_write = || fs::metadata(dir.join("db/db"))?.modified();
    for _ in 1..MOST_COPIES {
        let before = last_write()?;
        let copy = copy_files(dir);
        // sled also removes its old files in the background.
        if copy.is_ok() && last_write()? == before {
            return copy;
        }
    }
    copy_files(dir)
}

fn copy_files(dir: &Path) -> io::Result<TempDir> {
    let copy = tempfile::tempdir()?;
    // Without its snapshot sled can open empty. That comes first, since it must not be newer than the log.
    for entry in fs::read_dir(dir.join("db"))?.flatten() {
        if entry.file_name().to_string_lossy().starts_with("snap.")
            && !is_unfinished_snapshot(&entry)
        {
            fs::copy(entry.path(), copy.path().join(entry.file_name()))?;
        }
    }
    for name in ["conf", "db"] {
        fs::copy(dir.join("db").join(name), copy.path().join(name))?;
    }
    fs::create_dir(copy.path().join("blobs"))?;
    for blob in fs::read_dir(dir.join("db/blobs"))
        .into_iter()
        .flatten()
        .flatten()
    {
        fs::copy(
            blob.path(),
            copy.path().join("blobs").join(blob.file_name()),
        )?;
    }
    Ok(copy)
}

fn open_sled(path: &Path) -> Result<sled::Db, Error> {
    // No background flushing: an idle node must not write to its flash.
    Ok(sled::Config::new()
        .path(path)
        .flush_every_ms(None)
        .cache_capacity(512 * 1024)
        .open()?)
}

/// What a kill leaves while sled opens. sled would read it in place of the last whole one, and lose what that holds.
fn is_unfinished_snapshot(entry: &fs::DirEntry) -> bool {
    entry
        .file_name()
        .as_encoded_bytes()
        .ends_with(b".generating")
}

fn rest_of(key: &[u8], prefix: &str) -> String {
    String::from_utf8_lossy(key.get(prefix.len()..).unwrap_or_default()).into()
}

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error)
                if !matches!(
                    error.kind(),
                    io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidData
                ) =>
            {
                Self::Io(error)
            }
            other => Self::Damaged(other.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::directory;

    fn open(dir: &Path) -> Database {
        directory::prepare(dir).unwrap();
        Database::open(dir).unwrap()
    }

    fn large(letter: &str) -> String {
        letter.repeat(INLINE_LIMIT)
    }

    fn put(database: &Database, key: &str, value: &str) {
        let mut batch = database.batch();
        batch.put(key, &value).unwrap();
        batch.commit().unwrap();
    }

    #[test]
    fn a_reader_keeps_the_large_value_that_a_writer_replaces() {
        let dir = tempfile::tempdir().unwrap();
        let writer = open(dir.path());
        put(&writer, "key", &large("a"));
        let reader = Database::open_copy(dir.path()).unwrap();
        put(&writer, "key", &large("b"));
        assert_eq!(reader.get("key").unwrap(), Some(large("a")));

        drop(reader);
        put(&writer, "other", "small");
        assert_eq!(fs::read_dir(dir.path().join("bodies")).unwrap().count(), 1);
        assert_eq!(writer.get("key").unwrap(), Some(large("b")));
    }

    #[test]
    fn a_large_value_that_returns_beside_a_reader_is_not_removed_later() {
        let dir = tempfile::tempdir().unwrap();
        let writer = open(dir.path());
        put(&writer, "key", &large("a"));
        let reader = Database::open_copy(dir.path()).unwrap();
        put(&writer, "key", &large("b"));
        put(&writer, "key", &large("a"));

        drop(reader);
        put(&writer, "other", "small");
        assert_eq!(fs::read_dir(dir.path().join("bodies")).unwrap().count(), 1);
        assert_eq!(writer.get("key").unwrap(), Some(large("a")));
    }
}
