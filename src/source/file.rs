//! Reads one file, or says why its content cannot be known.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::libc;

use super::limits;
use crate::model::{ObjectNames, Text, Unknown};
use crate::object::{Origin, Problem};
use crate::yaml;

/// FAT keeps the times of files in steps of this length.
const COARSEST_TICK: Duration = Duration::from_secs(2);

/// Reads the files of one scan.
pub(crate) struct Reader {
    /// By device and inode, since links give a file many names.
    being_written: BTreeSet<(u64, u64)>,
    started: SystemTime,
}

impl Reader {
    pub(super) fn new(being_written: &BTreeSet<PathBuf>) -> Self {
        let open = being_written
            .iter()
            .filter_map(|path| fs::metadata(path).ok());
        Self {
            being_written: open.map(|file| (file.dev(), file.ino())).collect(),
            started: SystemTime::now(),
        }
    }

    /// A manifest, drop-in or kustomization. An empty one is what a failed copy or a full disk leaves.
    pub(super) fn text(&self, name: &str, path: &Path) -> Result<Text, Unknown> {
        let bytes = self.bytes(name, path)?;
        let text = yaml::decode(&bytes).map_err(|error| {
            unknown_with_text(
                &bytes,
                Some(Problem {
                    line: Some(error.line),
                    ..Problem::of_file(name, error.message)
                }),
            )
        })?;
        if text.trim().is_empty() {
            let message = "the file is empty, so nothing is changed or pruned; to declare nothing, delete it or put a comment in it";
            return Err(Problem::of_file(name, message).into());
        }
        Ok(Text {
            name: name.into(),
            path: Some(path.into()),
            text: text.into_owned(),
        })
    }

    pub(super) fn bytes(&self, name: &str, path: &Path) -> Result<Vec<u8>, Unknown> {
        let (bytes, metadata) = read_regular(path).map_err(|error| Unknown {
            names: if path.is_file() {
                ObjectNames::Hidden
            } else {
                ObjectNames::Visible
            },
            ..Problem::of_file(name, unreadable(path, &error)).into()
        })?;
        if self.is_being_written(&metadata) || self.changed_during_scan(&metadata) {
            return Err(unknown_with_text(&bytes, None));
        }
        match world_writable(path, &metadata) {
            Some(refusal) => Err(unknown_with_text(
                &bytes,
                Some(Problem::of_file(name, refusal)),
            )),
            None => Ok(bytes),
        }
    }

    /// Tells whether a file has been touched, without reading it. `None` where that is not sure: two writes within one
    /// tick of the file system's clock get the same time. Unlike mtime, ctime cannot be set back.
    pub(super) fn stamp(&self, path: &Path) -> Option<(u64, u64, SystemTime)> {
        let metadata = fs::metadata(path).ok()?;
        let changed = changed_at(&metadata)?;
        let age = self.started.duration_since(changed).ok()?;
        if age <= COARSEST_TICK || self.is_being_written(&metadata) {
            return None;
        }
        Some((metadata.dev(), metadata.ino(), changed))
    }

    fn is_being_written(&self, metadata: &Metadata) -> bool {
        self.being_written
            .contains(&(metadata.dev(), metadata.ino()))
    }

    /// A writer that began after the scan did is in no list yet.
    fn changed_during_scan(&self, metadata: &Metadata) -> bool {
        changed_at(metadata)
            .is_some_and(|changed| (self.started..SystemTime::now()).contains(&changed))
    }
}

fn changed_at(metadata: &Metadata) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(
        metadata.ctime().unsigned_abs(),
        metadata.ctime_nsec() as u32,
    ))
}

/// Opens nothing but a regular file: a FIFO would block, and a device may never end.
pub(super) fn read_regular(path: &Path) -> io::Result<(Vec<u8>, Metadata)> {
    let too_large = || {
        io::Error::other(format!(
            "it is past the limit of {} MiB a file; split it",
            limits::FILE_BYTES >> 20
        ))
    };
    let listed = fs::metadata(path)?;
    if !listed.is_file() {
        return Err(io::Error::other(
            "it is not a regular file; remove or rename it",
        ));
    }
    if listed.len() > limits::FILE_BYTES as u64 {
        return Err(too_large());
    }
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    let mut bytes = Vec::with_capacity(listed.len() as usize + 1);
    (&file)
        .take(limits::FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > limits::FILE_BYTES {
        Err(too_large())
    } else {
        Ok((bytes, file.metadata()?))
    }
}

/// The text of the file in which an object is written, for finding the line of a field.
pub(super) fn text_at(origin: &Origin) -> Option<String> {
    let (bytes, _) = read_regular(origin.path.as_deref()?).ok()?;
    Some(yaml::decode(&bytes).ok()?.into_owned())
}

pub(super) fn unreadable(path: &Path, error: &io::Error) -> String {
    match (error.raw_os_error(), fs::read_link(path)) {
        (Some(libc::ENOENT), Ok(target)) => {
            format!(
                "this is a symlink to {}, which does not exist; restore that, or remove the link",
                target.display()
            )
        }
        (Some(libc::ELOOP), _) => {
            "this symlink leads back to itself; point it elsewhere, or remove it".into()
        }
        _ => format!("cannot read it: {error}"),
    }
}

/// The reason to refuse a file or directory that anyone may write to.
pub(super) fn world_writable(path: &Path, metadata: &Metadata) -> Option<String> {
    if metadata.mode() & 0o002 == 0 {
        return None;
    }
    let word = shell_word(&path.to_string_lossy());
    Some(format!(
        "it is world-writable, which would give every user cluster-admin rights; run: chmod o-w \
         {word}"
    ))
}

fn shell_word(text: &str) -> String {
    if text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
    {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn unknown_with_text(bytes: &[u8], problem: Option<Problem>) -> Unknown {
    let text = encoding_rs::UTF_8.decode(bytes).0.replace('\0', "");
    Unknown {
        problems: problem.into_iter().collect(),
        text,
        ..Unknown::default()
    }
}
