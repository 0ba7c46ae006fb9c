//! The charts' part of the state directory. It is apart from the database, so that `render` can
//! read it beside a daemon, and so that generated passwords outlive a damaged database.
//!
//! ```text
//! charts/rendered/HASH.gz          one chart's output: a line with the header, then the body
//! charts/pulled/SOURCE-HASH.tgz    one version of a remote chart
//! ```

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::output::{Header, Output};
use crate::chart::Remote;
use crate::durable;
use crate::model::ChartBody;
use crate::object::{Hash, ObjectId};

const CLEAR: &str = "clear\n";
const ENCRYPTED: &str = "encrypted\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Nothing is changed, and what is put is dropped.
    Read,
    Write,
}

#[derive(Clone)]
pub(crate) struct ChartStore {
    rendered: PathBuf,
    pulled: PathBuf,
    access: Access,
}

impl ChartStore {
    pub(crate) fn new(state_dir: &Path, access: Access) -> Self {
        Self {
            rendered: state_dir.join("charts/rendered"),
            pulled: state_dir.join("charts/pulled"),
            access,
        }
    }

    /// A file that cannot be read counts as lost, and the cluster then has the generated values.
    pub(crate) fn headers(&self) -> Vec<Header> {
        let files = list(&self.rendered).into_iter();
        files
            .filter_map(|(_, path)| Some(open(&path).ok()?.0))
            .collect()
    }

    pub(crate) fn output(&self, chart: &ObjectId) -> Option<Output> {
        let (header, mut reader) = open(&self.output_path(chart)).ok()?;
        let mut form = String::new();
        let mut text = String::new();
        reader.read_line(&mut form).ok()?;
        reader.read_to_string(&mut text).ok()?;
        let body = match form.as_str() {
            CLEAR => ChartBody::Clear(text.into()),
            ENCRYPTED => ChartBody::Encrypted(text.into()),
            _ => return None,
        };
        Some(Output { header, body })
    }

    pub(crate) fn put_output(&self, output: &Output) -> io::Result<()> {
        let (form, text) = match &output.body {
            ChartBody::Clear(text) => (CLEAR, text),
            ChartBody::Encrypted(text) => (ENCRYPTED, text),
        };
        let mut file = GzEncoder::new(Vec::new(), Compression::fast());
        write!(
            file,
            "{}\n{form}{text}",
            serde_json::to_string(&output.header)?
        )?;
        self.put(&self.output_path(&output.header.chart), &file.finish()?)
    }

    /// The archive of that version. Without one, the archive that was pulled last for this source.
    pub(super) fn archive(&self, remote: &Remote, version: Option<&str>) -> Option<PathBuf> {
        if let Some(version) = version {
            return Some(self.pulled.join(archive_name(remote, version)))
                .filter(|path| path.exists());
        }
        let stem = remote.archive_stem();
        let of_source = list(&self.pulled)
            .into_iter()
            .filter(|(name, _)| name.starts_with(&stem));
        let paths = of_source.map(|(_, path)| path);
        paths.max_by_key(|path| path.metadata().and_then(|file| file.modified()).ok())
    }

    pub(super) fn put_archive(
        &self,
        remote: &Remote,
        version: &str,
        bytes: &[u8],
    ) -> io::Result<()> {
        self.put(&self.pulled.join(archive_name(remote, version)), bytes)
    }

    /// Removes the outputs of `forgotten` charts, and each archive whose name starts with none of `wanted`.
    pub(crate) fn clean(&self, forgotten: &[ObjectId], wanted: &BTreeSet<String>) {
        let outputs = forgotten.iter().map(|chart| self.output_path(chart));
        let is_unwanted = |name: &str| !wanted.iter().any(|start| name.starts_with(start));
        let archives = list(&self.pulled)
            .into_iter()
            .filter(|(name, _)| is_unwanted(name));
        for path in outputs.chain(archives.map(|(_, path)| path)) {
            // At worst some space is wasted.
            let _ = fs::remove_file(path);
        }
    }

    fn put(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        if self.access == Access::Read {
            return Ok(());
        }
        durable::create_directory(path.parent().unwrap_or(path))?;
        durable::replace(path, bytes)
    }

    fn output_path(&self, chart: &ObjectId) -> PathBuf {
        self.rendered.join(format!("{}.gz", Hash::of_json(chart)))
    }
}

/// The version is hashed, since it is the chart's own text.
pub(super) fn archive_name(remote: &Remote, version: &str) -> String {
    let version: String = Hash::of(version.as_bytes())
        .to_string()
        .chars()
        .take(16)
        .collect();
    format!("{}-{version}.tgz", remote.archive_stem())
}

fn open(path: &Path) -> io::Result<(Header, impl BufRead + use<>)> {
    let mut reader = BufReader::new(GzDecoder::new(File::open(path)?));
    let mut line = String::new();
    reader.read_line(&mut line)?;
    Ok((serde_json::from_str(&line)?, reader))
}

/// Leaves out the files that are still being written, whose names start with a dot.
fn list(directory: &Path) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let files = entries.map(|entry| {
        (
            entry.file_name().to_string_lossy().into_owned(),
            entry.path(),
        )
    });
    files.filter(|(name, _)| !name.starts_with('.')).collect()
}
