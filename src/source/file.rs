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
use crate::object::Problem;
use crate::yaml;

/// That of FAT.
const COARSEST_TICK: Duration = Duration::from_secs(2);

/// Reads the files of one scan.
pub(super) struct Reader {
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
            mentioning(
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
        if self
            .being_written
            .contains(&(metadata.dev(), metadata.ino()))
            || self.changed_under_us(&metadata)
        {
            return Err(mentioning(&bytes, None));
        }
        match world_writable(path, &metadata) {
            Some(refusal) => Err(mentioning(&bytes, Some(Problem::of_file(name, refusal)))),
            None => Ok(bytes),
        }
    }

    /// Tells whether a file has been touched, without reading it. `None` where that is not sure: two writes within one
    /// tick of the file system's clock get the same time. Unlike mtime, ctime cannot be set back.
    pub(super) fn stamp(&self, path: &Path) -> Option<(u64, u64, SystemTime)> {
        let metadata = fs::metadata(path)
            .ok()
            .filter(|it| !self.being_written.contains(&(it.dev(), it.ino())))?;
        let is_old = |changed: &SystemTime| {
            self.started
                .duration_since(*changed)
                .is_ok_and(|age| age > COARSEST_TICK)
        };
        Some((
            metadata.dev(),
            metadata.ino(),
            changed_at(&metadata).filter(is_old)?,
        ))
    }

    /// A writer that began after the scan did is in no list yet.
    fn changed_under_us(&self, metadata: &Metadata) -> bool {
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

pub(super) fn world_writable(path: &Path, metadata: &Metadata) -> Option<String> {
    (metadata.mode() & 0o002 != 0).then(|| {
        let path = path.to_string_lossy();
        let plain = path
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
        let word = if plain {
            path.into_owned()
        } else {
            format!("'{}'", path.replace('\'', r"'\''"))
        };
        format!("it is world-writable, and writing here is cluster-admin; run: chmod o-w {word}")
    })
}

fn mentioning(bytes: &[u8], problem: Option<Problem>) -> Unknown {
    let text = encoding_rs::UTF_8.decode(bytes).0.replace('\0', "");
    Unknown {
        problems: problem.into_iter().collect(),
        text,
        ..Unknown::default()
    }
}
