//! Carries out the steps. Each is whole or absent after a power cut, and none overwrites a file.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use serde_json::json;

use super::{Report, Step, cannot, change};
use crate::cluster::Cluster;
use crate::control::{self, Error, Operation, Progress};
use crate::object::ObjectId;
use crate::report::Note;
use crate::settings::Settings;

/// Tells an import's marker from one that the operator made. k3s does not read markers.
pub(super) const MARKER_START: &str = "Imported by manifestd";

/// The field manager of a [`Step::Label`], and the label's value, which names none of the old deployer's sets.
const IMPORT: &str = "manifestd-import";

/// Answers with the addons that failed.
pub(super) fn execute(
    settings: &Settings,
    report: &Report,
    progress: &mut dyn FnMut(Progress),
) -> Result<Vec<Note>, Error> {
    let mut addons = Vec::new();
    for step in &report.steps {
        match step {
            Step::Label { id, .. } => label(settings, id, report.distribution.label())?,
            Step::Copy { file } => {
                let original = report.from.join(file);
                let content = fs::read(&original).map_err(|error| cannot("read", &original, &error))?;
                create(&report.dir.join(file), &content)?;
            }
            Step::Skip { file } => {
                let text = format!("{MARKER_START}: see {}, and `manifestd status`.\n", report.dir.display());
                create(&report.from.join(format!("{file}.skip")), text.as_bytes())?;
            }
            Step::Adopt(adoption) => addons.push(adoption.addon.clone()),
        }
    }
    if addons.is_empty() {
        return Ok(Vec::new());
    }
    Ok(change(settings, Operation::Adopt { addons }, true, progress)?.failures)
}

fn label(settings: &Settings, id: &ObjectId, key: &str) -> Result<(), Error> {
    control::runtime()?.block_on(async {
        let cluster = Cluster::connect(&settings.kubeconfigs).await?;
        let discovery = cluster.discover().await?;
        let unserved = || Error::Refused(format!("the kind of {id} is not served; run the import again"));
        let resource = discovery.preferred(id.group_kind()).ok_or_else(unserved)?;
        let patched = cluster.merge_patch(resource, id, IMPORT, &json!({"metadata": {"labels": {key: IMPORT}}})).await;
        patched.map(drop).map_err(|error| Error::Refused(format!("cannot label {id}: {error}")))
    })
}

/// Only its owner may read the file: the original's directory may have been all that kept a Secret private.
fn create(path: &Path, content: &[u8]) -> Result<(), Error> {
    let directory = path.parent().unwrap_or(Path::new("."));
    let write = || -> io::Result<()> {
        create_directory(directory)?;
        // Every deployer passes over the temporary name, which starts with a dot.
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.into_temp_path().persist_noclobber(path)?;
        File::open(directory)?.sync_all()
    };
    write().map_err(|error| cannot("write", path, &error))
}

/// With those above it, each durably, and never world-writable whatever the umask.
pub(super) fn create_directory(path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent().filter(|_| !path.is_dir()) else { return Ok(()) };
    create_directory(parent)?;
    DirBuilder::new().mode(0o755).create(path)?;
    File::open(parent)?.sync_all()
}
