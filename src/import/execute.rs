//! Carries out the steps. Each is whole or absent after a power cut, and none overwrites a file.

use std::fs;
use std::path::Path;

use super::error::cannot;
use super::report::{Report, Step};
use super::requests::change;
use crate::durable;
use crate::protocol::{Error, Operation, Progress};
use crate::report::Note;
use crate::settings::Settings;

/// Tells an import's marker from one that the operator made. k3s does not read markers.
pub(super) const MARKER_START: &str = "Imported by manifestd";

/// Returns the addons that failed.
pub(super) fn execute(
    settings: &Settings,
    report: &Report,
    progress: &mut dyn FnMut(Progress),
) -> Result<Vec<Note>, Error> {
    let mut addons = Vec::new();
    for step in &report.steps {
        match step {
            Step::Label { id, .. } => {
                let key = report.distribution.label().into();
                let label = Operation::Label {
                    id: id.clone(),
                    key,
                };
                change(settings, label, true, progress)?;
            }
            Step::Copy { file } => {
                let original = report.from.join(file);
                let content =
                    fs::read(&original).map_err(|error| cannot("read", &original, &error))?;
                create(&report.dir.join(file), &content)?;
            }
            Step::Skip { file } => {
                let text = format!(
                    "{MARKER_START}: see {}, and `manifestd status`.\n",
                    report.dir.display()
                );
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

/// Only its owner may read the file: the original's directory may have been all that kept a Secret private.
fn create(path: &Path, content: &[u8]) -> Result<(), Error> {
    durable::create(path, content, durable::OWNER_ONLY)
        .map_err(|error| cannot("write", path, &error))
}
