//! Finds the release files at the top of the directories, and verifies them.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{archive, signature};
use crate::model::{Unknown, Unreadable, names};
use crate::object::{Hash, Problem};
use crate::release::Index;
use crate::settings::Settings;
use crate::source::file::{self, Reader};

/// The release files in the directories.
#[derive(Debug, Default)]
pub(super) struct ReleaseFiles {
    pub(super) files: Vec<ReleaseFile>,
    /// The `.skip` markers that lie beside them.
    pub(super) markers: Vec<String>,
    /// A temporary file, which becomes a release file once it has been copied.
    pub(super) partial: Option<String>,
    /// Why a directory could not be listed, which may hold more.
    pub(super) unlisted: Option<Problem>,
    /// The directories in which they lie.
    pub(super) directories: BTreeSet<PathBuf>,
}

#[derive(Debug)]
pub(super) struct ReleaseFile {
    /// Its name if it is in `dir`, and otherwise its path.
    pub(super) name: String,
    /// Of its bytes, if they could be read.
    pub(super) hash: Option<Hash>,
    pub(super) content: Result<Arc<Index>, Unreadable>,
}

impl ReleaseFile {
    fn unread(name: String, cause: Unreadable) -> Self {
        Self {
            name,
            hash: None,
            content: Err(cause),
        }
    }
}

/// The files that the last search has verified, by the hash of their bytes.
#[derive(Clone, Debug, Default)]
pub(super) struct Finder {
    verified: HashMap<Hash, Verified>,
}

#[derive(Clone, Debug)]
struct Verified {
    path: PathBuf,
    index: Arc<Index>,
}

impl Finder {
    pub(super) fn find(
        &mut self,
        settings: &Settings,
        being_written: &BTreeSet<PathBuf>,
    ) -> ReleaseFiles {
        let mut search = Search {
            settings,
            reader: Reader::new(being_written),
            earlier: std::mem::take(self).verified,
            finder: self,
            found: ReleaseFiles::default(),
        };
        for root in settings.roots() {
            if let Err(error) = search.add_directory(root)
                && error.kind() != ErrorKind::NotFound
            {
                let problem =
                    Problem::of_file(&root.to_string_lossy(), file::unreadable(root, &error));
                search.found.unlisted = Some(problem);
            }
        }
        if let Some(path) = &settings.releases.previewed {
            search.add_previewed(path);
        }
        search.found
    }

    /// The very bytes that were verified, if a file still has them.
    pub(super) fn bytes_of(&self, digest: Hash) -> Option<Vec<u8>> {
        let mut copies = self
            .verified
            .iter()
            .filter(|(_, file)| file.index.id.digest == digest);
        copies.find_map(|(hash, file)| {
            let (bytes, _) = file::read_regular(&file.path).ok()?;
            (Hash::of(&bytes) == *hash).then_some(bytes)
        })
    }
}

struct Search<'a> {
    settings: &'a Settings,
    reader: Reader,
    earlier: HashMap<Hash, Verified>,
    finder: &'a mut Finder,
    found: ReleaseFiles,
}

impl Search<'_> {
    fn add_directory(&mut self, root: &Path) -> io::Result<()> {
        let mut file_names = BTreeSet::new();
        for entry in root.read_dir()? {
            file_names.insert(entry?.file_name());
        }
        for file_name in file_names.iter().filter_map(|name| name.to_str()) {
            if names::marked(file_name).is_some() {
                self.found.markers.push(file_name.into());
            }
            if names::is_partial_release(file_name) {
                self.found.partial = Some(file_name.into());
            }
            let path = root.join(file_name);
            if names::release_stem(file_name).is_none()
                || names::is_always_ignored(file_name)
                || path.is_dir()
            {
                continue;
            }
            let name = if root == self.settings.dir {
                file_name.into()
            } else {
                path.display().to_string()
            };
            let file = match file::world_writable(root, &root.metadata()?) {
                Some(refusal) => {
                    let problem = Problem::of_file(&root.to_string_lossy(), refusal);
                    ReleaseFile::unread(name, Unreadable::Faulty(problem))
                }
                None => self.read(name, &path),
            };
            self.found.files.push(file);
            self.found.directories.insert(root.into());
        }
        Ok(())
    }

    /// The file takes the place of every other file of its release, whatever their versions.
    fn add_previewed(&mut self, path: &Path) {
        let file = self.read(path.display().to_string(), path);
        let release = file.content.as_ref().ok().map(|index| &index.id.name);
        self.found.files.retain(|other| {
            let is_same_release = other
                .content
                .as_ref()
                .is_ok_and(|index| Some(&index.id.name) == release);
            !is_same_release && Path::new(&other.name).file_name() != path.file_name()
        });
        self.found.files.push(file);
        self.found.directories.insert(self.settings.dir.clone());
    }

    fn read(&mut self, name: String, path: &Path) -> ReleaseFile {
        let bytes = match self.reader.bytes(&name, path) {
            Ok(bytes) => bytes,
            Err(unknown) => return ReleaseFile::unread(name, unreadable(unknown)),
        };
        let hash = Hash::of(&bytes);
        ReleaseFile {
            content: self.verify(&name, path, &bytes, hash),
            hash: Some(hash),
            name,
        }
    }

    fn verify(
        &mut self,
        name: &str,
        path: &Path,
        bytes: &[u8],
        hash: Hash,
    ) -> Result<Arc<Index>, Unreadable> {
        let faulty = |cause: String| Unreadable::Faulty(Problem::of_file(name, cause));
        let keys = &self.settings.releases.trusted_keys;
        if !keys.is_empty() {
            let signature_name = format!("{name}.minisig");
            let signature_path = path.with_added_extension("minisig");
            if signature_path.symlink_metadata().is_err() {
                return Err(faulty(format!(
                    "its signature {signature_name} is missing, and the setting releases.trustedKeys asks for one"
                )));
            }
            let signature = self
                .reader
                .bytes(&signature_name, &signature_path)
                .map_err(unreadable)?;
            signature::verify(bytes, &signature_name, &signature, keys).map_err(faulty)?;
        }
        let index = match self.earlier.get(&hash) {
            Some(earlier) => Arc::clone(&earlier.index),
            None => Arc::new(archive::verify(bytes).map_err(|error| faulty(error.to_string()))?),
        };
        let verified = Verified {
            path: path.into(),
            index: Arc::clone(&index),
        };
        self.finder.verified.insert(hash, verified);
        Ok(index)
    }
}

fn unreadable(unknown: Unknown) -> Unreadable {
    match unknown.problems.into_iter().next() {
        Some(problem) => Unreadable::Faulty(problem),
        None => Unreadable::BeingWritten,
    }
}
