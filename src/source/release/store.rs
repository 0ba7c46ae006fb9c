//! The folder `releases` of the state directory.
//!
//! It has `memory.json`, and for each kept version the verified file `DIGEST.release` and its content `DIGEST/`. The
//! content is only a cache: it is never synced, and is checked against its index whenever it is used.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tempfile::TempDir;

use super::archive;
use super::find::Finder;
use crate::durable;
use crate::model::ReleaseMemories;
use crate::object::Hash;
use crate::release::Index;

const MEMORY: &str = "memory.json";

#[derive(Clone, Debug)]
pub(crate) struct ReleaseStore {
    dir: PathBuf,
    /// Where a command that must not write to the state directory unpacks. It is made on first use.
    pub(super) scratch: Option<Arc<OnceLock<TempDir>>>,
    pub(super) finder: Finder,
}

/// A version whose files lie in a directory.
pub(super) struct Unpacked {
    pub(super) dir: PathBuf,
    pub(super) index: Arc<Index>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("the state directory no longer has it whole")]
    Lost,
    #[error(transparent)]
    Archive(#[from] archive::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl ReleaseStore {
    /// For the process that holds the lock of the state directory.
    pub(crate) fn for_writing(state_dir: &Path) -> Self {
        Self {
            dir: state_dir.join("releases"),
            scratch: None,
            finder: Finder::default(),
        }
    }

    pub(crate) fn for_reading(state_dir: &Path) -> Self {
        Self::for_writing(state_dir).read_only()
    }

    /// A store that has all of this one, and writes nothing to the state directory.
    pub(crate) fn read_only(self) -> Self {
        Self {
            scratch: Some(self.scratch.unwrap_or_default()),
            ..self
        }
    }

    pub(crate) fn load(&self) -> io::Result<ReleaseMemories> {
        match fs::read(self.dir.join(MEMORY)) {
            Ok(json) => Ok(serde_json::from_slice(&json)?),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(ReleaseMemories::new()),
            Err(error) => Err(error),
        }
    }

    /// Makes `memories` durable, and then deletes the versions that they no longer name.
    pub(crate) fn save(&self, memories: &ReleaseMemories) -> io::Result<()> {
        if self.scratch.is_some() {
            return Ok(());
        }
        durable::create_directory(&self.dir)?;
        durable::replace(&self.dir.join(MEMORY), &serde_json::to_vec(memories)?)?;
        let digests = memories.values().flat_map(|memory| memory.digests());
        let wanted: Vec<String> = digests.map(|digest| digest.to_string()).collect();
        for entry in self.dir.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name != MEMORY && !wanted.iter().any(|digest| name.starts_with(digest)) {
                // What cannot be deleted now is tried again with the next save.
                let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
            }
        }
        Ok(())
    }

    /// Unpacks a version that is kept, or that the last search has verified. A writer keeps it from then on.
    pub(super) fn open(&self, digest: Hash) -> Result<Unpacked, Error> {
        let kept_file = self.dir.join(format!("{digest}.release"));
        if kept_file.exists()
            && let Some(unpacked) = intact(self.dir.join(digest.to_string()), digest)
        {
            return Ok(unpacked);
        }
        let dir = self.writable_directory()?.join(digest.to_string());
        if self.scratch.is_some()
            && let Some(unpacked) = intact(dir.clone(), digest)
        {
            return Ok(unpacked);
        }
        let bytes = match self.finder.bytes_of(digest) {
            Some(bytes) if self.scratch.is_none() => {
                durable::replace(&kept_file, &bytes)?;
                bytes
            }
            Some(bytes) => bytes,
            None => fs::read(&kept_file).map_err(|_| Error::Lost)?,
        };
        let index = archive::verify(&bytes).map_err(|_| Error::Lost)?;
        if index.id.digest != digest {
            return Err(Error::Lost);
        }
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        archive::each_file(&bytes, |path, content| {
            write_file(&dir.join(path), content).map_err(Error::Io)
        })?;
        Ok(Unpacked {
            dir,
            index: Arc::new(index),
        })
    }

    fn writable_directory(&self) -> io::Result<&Path> {
        let Some(scratch) = &self.scratch else {
            durable::create_directory(&self.dir)?;
            return Ok(&self.dir);
        };
        if let Some(made) = scratch.get() {
            return Ok(made.path());
        }
        let made = tempfile::tempdir()?;
        Ok(scratch.get_or_init(|| made).path())
    }
}

/// The content in `dir`, if that has exactly the files of the version with this digest.
fn intact(dir: PathBuf, digest: Hash) -> Option<Unpacked> {
    let index = archive::parse_index(&fs::read(dir.join(archive::INDEX)).ok()?).ok()?;
    if index.id.digest != digest {
        return None;
    }
    for (path, hash) in &index.files {
        if Hash::of(&fs::read(dir.join(path)).ok()?) != *hash {
            return None;
        }
    }
    let entries = walkdir::WalkDir::new(&dir).into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    (files.count() == index.files.len() + 1).then(|| Unpacked {
        dir,
        index: Arc::new(index),
    })
}

/// Only the owner may read the file and its directories, since it may hold Secrets.
pub(crate) fn write_file(path: &Path, content: &[u8]) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(parent)?;
    }
    let mut options = File::options();
    options
        .write(true)
        .create_new(true)
        .mode(durable::OWNER_ONLY);
    options.open(path)?.write_all(content)
}
