//! Looks at the old deployer's directory, at ours and at the cluster. It changes nothing.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::decide::{self, Destination, Marker, Original};
use super::distribution::{Distribution, Role, file_name};
use super::error::cannot;
use super::execute::MARKER_START;
use super::requests::status;
use crate::model::{Input, Inputs};
use crate::object::ObjectId;
use crate::protocol::Error;
use crate::report::Status;
use crate::settings::Settings;
use crate::source::Source;

/// The files that `distribution` applies from `from`, by name.
pub(super) fn survey(
    settings: &Settings,
    distribution: Distribution,
    from: &Path,
) -> Result<Vec<Original>, Error> {
    check_directory(settings, distribution, from)?;
    let names = list(from)?;
    let markers: Vec<_> = names
        .iter()
        .filter(|name| distribution.has_markers() && name.ends_with(".skip"))
        .collect();
    let status = status(settings)?;
    let ours = Source::scan(settings);
    let theirs = Source::scan(&Settings {
        dir: from.into(),
        base_dirs: Vec::new(),
        ..settings.clone()
    });

    let original = |name: &String| {
        let objects = objects(&theirs, name);
        let role = distribution.role(name, objects.as_deref().unwrap_or_default());
        let held = ours
            .skips
            .marker(name)
            .map(|marker| format!("its copy would be skipped by {marker}; remove that marker"));
        let marker = marker(from, name, &markers);
        let obstacle = match &objects {
            Err(fault) => Some(fault.clone()),
            Ok(_) if marker == Marker::Absent => held,
            Ok(_) => None,
        };
        Original {
            name: name.clone(),
            role,
            destination: if objects.is_ok() {
                destination(settings, &status, from, name)
            } else {
                Destination::Absent
            },
            bundle: match role {
                Role::Packaged(bundle) => status
                    .addons
                    .iter()
                    .find(|addon| addon.name == bundle)
                    .cloned(),
                Role::Operator | Role::Internal => None,
            },
            obstacle,
            objects: objects.unwrap_or_default(),
            marker,
        }
    };
    Ok(names
        .iter()
        .filter(|name| distribution.applies(name))
        .map(original)
        .collect())
}

fn check_directory(
    settings: &Settings,
    distribution: Distribution,
    from: &Path,
) -> Result<(), Error> {
    let shown = from.display();
    let real = match from.canonicalize() {
        Ok(real) if real.is_dir() => real,
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            return Err(cannot("read", from, &error));
        }
        _ => {
            return Err(Error::Refused(format!(
                "there is no directory {shown}; run this on a {distribution} server, or name its manifests with --from"
            )));
        }
    };
    let below = [
        from.join(distribution.below_data_dir()),
        from.join("manifests"),
    ];
    if let Some(manifests) = below
        .iter()
        .find(|below| below.is_dir() && !real.ends_with("manifests"))
    {
        let manifests = manifests.display();
        return Err(Error::Refused(format!(
            "{shown} is a data directory; use --from {manifests}"
        )));
    }
    for root in settings.roots() {
        let ours = root.canonicalize().unwrap_or_else(|_| root.clone());
        if ours.starts_with(&real) || real.starts_with(&ours) {
            return Err(Error::Refused(format!(
                "{shown} and {} overlap, so both deployers would read the same files; give manifestd its own directory",
                root.display()
            )));
        }
    }
    Ok(())
}

/// The sorted relative names of all entries that are not directories.
fn list(from: &Path) -> Result<Vec<String>, Error> {
    let mut names = Vec::new();
    for entry in WalkDir::new(from).follow_links(true).sort_by_file_name() {
        let path = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry.into_path(),
            Err(error) => {
                let path = error.path().unwrap_or(from).to_owned();
                match error.io_error() {
                    Some(cause) if path.is_dir() => return Err(cannot("read", &path, cause)),
                    // A broken symlink, which is reported with the file's other faults.
                    _ => path,
                }
            }
        };
        if let Ok(name) = path.strip_prefix(from) {
            names.push(name.to_string_lossy().into_owned());
        }
    }
    Ok(names)
}

/// What the file declares, or why manifestd would not apply it.
fn objects(inputs: &Inputs, name: &str) -> Result<Vec<ObjectId>, String> {
    let is_above = |path: &str| Path::new(name).starts_with(path);
    match inputs.addons.get(name) {
        Some(Input::File(rendered)) => Ok(rendered
            .objects
            .iter()
            .map(|object| object.id.clone())
            .collect()),
        Some(Input::Unknown(unknown)) => Err(match unknown.problems.first() {
            Some(problem) => problem.to_string(),
            None => "it is being written; run the import again".into(),
        }),
        _ => {
            let unlisted = inputs
                .unlisted
                .iter()
                .find(|(path, _)| is_above(path))
                .map(|(_, problem)| problem.to_string());
            let ignored = || {
                inputs
                    .ignored
                    .iter()
                    .find(|ignored| is_above(&ignored.path))
                    .map(|ignored| ignored.reason.clone())
            };
            let reason = unlisted
                .or_else(ignored)
                .unwrap_or_else(|| "rename it or its directory".into());
            Err(format!("manifestd would not read it as an addon: {reason}"))
        }
    }
}

/// To k3s, a marker in any directory holds every file of its name.
fn marker(from: &Path, name: &str, markers: &[&String]) -> Marker {
    let is_ours = |marker: &str| {
        fs::read(from.join(marker)).is_ok_and(|text| text.starts_with(MARKER_START.as_bytes()))
    };
    let beside = format!("{name}.skip");
    if markers.contains(&&beside) && is_ours(&beside) {
        return Marker::Imported;
    }
    let operators = markers
        .iter()
        .find(|marker| file_name(marker) == file_name(&beside) && !is_ours(marker));
    match operators {
        Some(marker) => Marker::Operators(marker.to_string()),
        None => Marker::Absent,
    }
}

/// A file in one of `baseDirs` counts too: the copy would replace it.
fn destination(settings: &Settings, status: &Status, from: &Path, name: &str) -> Destination {
    let mut paths = settings.roots().map(|root| root.join(name));
    let Some(path) = paths.rfind(|path| path.symlink_metadata().is_ok()) else {
        return Destination::Absent;
    };
    let original = fs::read(from.join(name)).ok();
    Destination::File {
        is_same: path.is_file() && fs::read(&path).is_ok_and(|copy| Some(copy) == original),
        is_adopted: status
            .addons
            .iter()
            .any(|addon| addon.name == name && decide::is_adopted(addon)),
        path,
    }
}
