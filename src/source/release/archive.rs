//! The format of a release: a gzipped tar of plain files, with an index that has the hash of each.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Read};

use flate2::bufread::GzDecoder;
use flate2::{Compression, GzBuilder};
use serde::{Deserialize, Serialize};
use tar::EntryType;

use super::seal;
use crate::model::names;
use crate::object::Hash;
use crate::release::{self, Index, ReleaseId, ReleaseVersion};
use crate::source::limits;

/// The name starts with a dot, so that what `tar -x` makes of a release is a directory of manifests like any other.
pub(super) const INDEX: &str = ".release.json";
const FORMAT: u32 = 1;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// The files of a release, by their relative paths.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("it is empty; copy it again")]
    Empty,
    #[error("it is not a gzipped tar; make it with `manifestd pack`, or copy it again")]
    NotAnArchive,
    #[error(transparent)]
    Broken(#[from] seal::Broken),
    #[error("it is damaged or cut short ({0}); copy it again")]
    Damaged(#[from] io::Error),
    #[error("the path {0:?} leaves the archive")]
    Escapes(String),
    #[error("the path {0:?} is not printable UTF-8")]
    Unprintable(String),
    #[error(
        "{0:?} is a link, a device or another special file, and a release holds only plain files"
    )]
    NotAFile(String),
    #[error("it has the path {0:?} twice")]
    Twice(String),
    #[error("it is past the limit of {0}")]
    PastLimit(String),
    #[error("it has no index {INDEX}; make it with `manifestd pack`")]
    NoIndex,
    #[error("its index cannot be read: {0}")]
    BadIndex(String),
    #[error("it has format {0}, and this manifestd reads format {FORMAT}; upgrade manifestd")]
    Format(u32),
    #[error("{0:?} does not match its index; pack it again")]
    Mismatch(String),
}

/// The index as the archive has it.
#[derive(Serialize, Deserialize)]
struct IndexFile {
    format: u32,
    name: String,
    version: ReleaseVersion,
    files: BTreeMap<String, Hash>,
}

/// The part of the index that every format has.
#[derive(Deserialize)]
struct Format {
    format: u32,
}

/// Equal arguments give equal bytes: no time, owner or mode of a file goes in.
pub(crate) fn write(name: &str, version: &ReleaseVersion, files: &Files) -> io::Result<Vec<u8>> {
    let hashes = files
        .iter()
        .map(|(path, content)| (path.clone(), Hash::of(content)));
    let index = serde_json::to_vec_pretty(&IndexFile {
        format: FORMAT,
        name: name.into(),
        version: version.clone(),
        files: hashes.collect(),
    })?;
    let gzip = GzBuilder::new().comment(seal::placeholder());
    let mut tar = tar::Builder::new(gzip.write(Vec::new(), Compression::best()));
    let mut append = |path: &str, content: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, path, content)
    };
    append(INDEX, &index)?;
    for (path, content) in files {
        append(path, content)?;
    }
    let mut bytes = tar.into_inner()?.finish()?;
    seal::seal(&mut bytes);
    Ok(bytes)
}

/// Checks the whole archive against its index, and writes nothing.
pub(crate) fn verify(bytes: &[u8]) -> Result<Index, Error> {
    if bytes.is_empty() {
        return Err(Error::Empty);
    }
    if !bytes.starts_with(&GZIP_MAGIC) {
        return Err(Error::NotAnArchive);
    }
    seal::verify(bytes)?;
    let mut index = None;
    let mut files = BTreeMap::new();
    each_file(bytes, |path, content| {
        let is_repeated = if path == INDEX {
            index.replace(parse_index(content)?).is_some()
        } else {
            files.insert(path.to_owned(), Hash::of(content)).is_some()
        };
        if is_repeated {
            return Err(Error::Twice(path.into()));
        }
        Ok(())
    })?;
    let index = index.ok_or(Error::NoIndex)?;
    for path in files.keys().chain(index.files.keys()) {
        if files.get(path) != index.files.get(path) {
            return Err(Error::Mismatch(path.clone()));
        }
        if let Some(above) =
            names::ancestors(path).find(|above| *above == INDEX || files.contains_key(*above))
        {
            return Err(Error::Twice(above.into()));
        }
    }
    Ok(index)
}

pub(super) fn parse_index(json: &[u8]) -> Result<Index, Error> {
    if json.len() > limits::RELEASE_INDEX_BYTES {
        let limit = format!("{} MiB for its index", limits::RELEASE_INDEX_BYTES >> 20);
        return Err(Error::PastLimit(limit));
    }
    let bad = |error: serde_json::Error| Error::BadIndex(error.to_string());
    let Format { format } = serde_json::from_slice(json).map_err(bad)?;
    if format != FORMAT {
        return Err(Error::Format(format));
    }
    let index: IndexFile = serde_json::from_slice(json).map_err(bad)?;
    Ok(Index {
        id: ReleaseId {
            name: release::parse_name(&index.name).map_err(Error::BadIndex)?,
            version: index.version,
            digest: Hash::of(json),
        },
        files: index.files,
    })
}

/// Calls `visit` with the path and the content of each file. Only one file is in memory at a time.
pub(crate) fn each_file<E: From<Error> + From<io::Error>>(
    bytes: &[u8],
    mut visit: impl FnMut(&str, &[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let allowance = Cell::new(limits::RELEASE_HEADER_BYTES);
    let mut tar = tar::Archive::new(Rationed {
        inner: GzDecoder::new(bytes),
        allowance: &allowance,
    });
    let mut content = Vec::new();
    let mut total = 0;
    for (count, entry) in tar.entries()?.enumerate() {
        let mut entry = entry?;
        // Such a header is no file. `git archive` writes one with the commit.
        if entry.header().entry_type() == EntryType::XGlobalHeader {
            continue;
        }
        let path = safe_path(&entry.path_bytes())?;
        let size = usize::try_from(entry.size()).unwrap_or(usize::MAX);
        total = size.saturating_add(total);
        check_limits(&path, size, count, total)?;
        allowance.set(size + limits::RELEASE_HEADER_BYTES);
        match entry.header().entry_type() {
            EntryType::Directory => continue,
            EntryType::Regular if names::is_apple_double(&path) => continue,
            EntryType::Regular if !path.is_empty() => {}
            _ => return Err(Error::NotAFile(path).into()),
        }
        content.clear();
        content.reserve_exact(size);
        entry.read_to_end(&mut content)?;
        visit(&path, &content)?;
    }
    // gzip checks its checksum only when the stream is read to its end.
    allowance.set(limits::RELEASE_HEADER_BYTES);
    io::copy(&mut tar.into_inner(), &mut io::sink())?;
    Ok(())
}

/// `count` entries come before this one, and `total` includes its `size`.
pub(crate) fn check_limits(
    path: &str,
    size: usize,
    count: usize,
    total: usize,
) -> Result<(), Error> {
    let limit = if count > limits::RELEASE_FILES {
        format!("{} files a release", limits::RELEASE_FILES)
    } else if path.len() > limits::RELEASE_PATH_BYTES {
        format!("{} bytes a path", limits::RELEASE_PATH_BYTES)
    } else if size > limits::FILE_BYTES {
        format!("{} MiB a file, with {path:?}", limits::FILE_BYTES >> 20)
    } else if total > limits::RELEASE_UNPACKED_BYTES {
        format!("{} MiB unpacked", limits::RELEASE_UNPACKED_BYTES >> 20)
    } else {
        return Ok(());
    };
    Err(Error::PastLimit(limit))
}

/// The path without the `./` and the final `/` that tar may add.
fn safe_path(bytes: &[u8]) -> Result<String, Error> {
    let shown = || String::from_utf8_lossy(bytes).chars().take(200).collect();
    let path = match str::from_utf8(bytes) {
        Ok(path) if !path.contains(char::is_control) => path,
        _ => return Err(Error::Unprintable(shown())),
    };
    if path.starts_with('/') || path.split('/').any(|part| part == "..") {
        return Err(Error::Escapes(shown()));
    }
    Ok(names::join("", path))
}

/// Fails when more is read than was allowed. The tar reader would otherwise take a long name of any size into memory.
struct Rationed<'a, R> {
    inner: R,
    allowance: &'a Cell<usize>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(count).ok_or_else(|| {
            let limit = limits::RELEASE_HEADER_BYTES >> 10;
            io::Error::other(format!("a header is past the limit of {limit} KiB"))
        })?;
        self.allowance.set(left);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use flate2::write::GzEncoder;

    use super::*;

    fn packed() -> Vec<u8> {
        let files = [("web.yaml", "kind: A\n"), (&"long/".repeat(40)[..199], "")];
        let files = files.map(|(path, text)| (path.to_owned(), text.as_bytes().to_vec()));
        write("site", &"42".parse().unwrap(), &files.into()).unwrap()
    }

    /// An archive as any program may write it. The size in a header need not be that of the content.
    fn by_hand(entries: &[(&str, EntryType, u64, &[u8])]) -> Vec<u8> {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, kind, size, content) in entries {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(*size);
            header.set_cksum();
            tar.append(&header, *content).unwrap();
        }
        tar.into_inner().unwrap().finish().unwrap()
    }

    fn file<'a>(path: &'a str, content: &'a [u8]) -> (&'a str, EntryType, u64, &'a [u8]) {
        (path, EntryType::Regular, content.len() as u64, content)
    }

    fn index_of(paths: &[&str]) -> Vec<u8> {
        let files: BTreeMap<_, _> = paths.iter().map(|path| (path, Hash::of(b""))).collect();
        let index =
            serde_json::json!({"format": 1, "name": "site", "version": "1", "files": files});
        index.to_string().into()
    }

    #[test]
    fn every_cut_and_every_flipped_bit_is_refused() {
        let bytes = packed();
        let index = verify(&bytes).unwrap();
        assert_eq!(index.id.to_string(), "site 42");
        assert_eq!(index.files["web.yaml"], Hash::of(b"kind: A\n"));
        for at in 0..bytes.len() {
            assert!(verify(&bytes[..at]).is_err(), "cut at {at}");
            for bit in 0..8 {
                let mut flipped = bytes.clone();
                flipped[at] ^= 1 << bit;
                assert!(verify(&flipped).is_err(), "bit {bit} of byte {at}");
            }
        }
    }

    #[test]
    fn an_archive_that_tar_has_written_anew_is_read() {
        let index = index_of(&["a/b"]);
        let entries = [
            ("./", EntryType::Directory, 0, &b""[..]),
            file("./a/b", b""),
            file("./.release.json", &index),
        ];
        let bytes = by_hand(&entries);
        assert_eq!(verify(&bytes).unwrap().id.digest, Hash::of(&index));
        assert!(verify(&bytes[..bytes.len() - 1]).is_err());
    }

    #[test]
    fn a_bad_archive_is_refused_with_its_cause() {
        let (one, nested) = (index_of(&["a"]), index_of(&["a", "a/b"]));
        let special = |kind| vec![("a", kind, 0, &b""[..])];
        let long_name = vec![b'a'; 1 << 20];
        let cases = [
            (vec![file("../a", b"")], "leaves the archive"),
            (vec![file("a/../../b", b"")], "leaves the archive"),
            (vec![file("/etc/a", b"")], "leaves the archive"),
            (vec![file("a\nb", b"")], "not printable"),
            (special(EntryType::Symlink), "only plain files"),
            (special(EntryType::Link), "only plain files"),
            (special(EntryType::Char), "only plain files"),
            (special(EntryType::Fifo), "only plain files"),
            (
                vec![("a", EntryType::Regular, 1 << 40, &b""[..])],
                "32 MiB a file",
            ),
            (
                vec![("a", EntryType::GNULongName, 1 << 20, &long_name[..])],
                "a header is past the limit",
            ),
            (
                vec![("a", EntryType::Directory, 0, &b""[..]); 10_002],
                "10000 files",
            ),
            (vec![file("a", b"")], "no index"),
            (vec![file(INDEX, br#"{"format": 2}"#)], "upgrade manifestd"),
            (vec![file(INDEX, b"{")], "index cannot be read"),
            (vec![file(INDEX, &one)], "does not match"),
            (vec![file(INDEX, &one), file("a", b"x")], "does not match"),
            (
                vec![file(INDEX, &one), file("a", b""), file("b", b"")],
                "does not match",
            ),
            (
                vec![file(INDEX, &one), file("a", b""), file("./a", b"")],
                "twice",
            ),
            (
                vec![file(INDEX, &nested), file("a", b""), file("a/b", b"")],
                "twice",
            ),
        ];
        for (entries, cause) in cases {
            let error = verify(&by_hand(&entries)).unwrap_err().to_string();
            assert!(error.contains(cause), "{cause}: {error}");
        }
    }
}
