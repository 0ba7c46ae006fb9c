//! Checks the files that go into a release, and writes its archive.

use std::io;
use std::path::Path;

use super::{charts, contents};
use crate::model::names;
use crate::object::Problem;
use crate::release::{Index, ReleaseVersion};
use crate::settings::{Releases, Settings};
use crate::source::check::check;
use crate::source::limits;
use crate::source::release::{archive, write_file};
use crate::source::sops::Decryption;

pub(crate) struct Packed {
    pub(crate) bytes: Vec<u8>,
    pub(crate) index: Index,
    pub(crate) warnings: Vec<String>,
}

/// What is checked is a copy of the files that go in. So a file that needs one from outside fails here, and not at a site.
pub(crate) fn pack(
    dir: &Path,
    name: &str,
    version: &ReleaseVersion,
    settings: &Settings,
) -> Result<Packed, Vec<Problem>> {
    let problem = |message: String| vec![Problem::of_file(&dir.to_string_lossy(), message)];
    let failed = |error: io::Error| problem(format!("it cannot be packed: {error}"));
    let mut files = contents::read(dir).map_err(|problem| vec![problem])?;
    if !files
        .keys()
        .any(|path| names::is_input(path) || names::KUSTOMIZATIONS.contains(&names::split(path).1))
    {
        return Err(problem(
            "it holds no manifests, so this release would prune everything; to declare nothing, add a file with a comment".into(),
        ));
    }

    let scratch = tempfile::tempdir().map_err(failed)?;
    let copy = scratch.path().join("release");
    for (path, content) in &files {
        write_file(&copy.join(path), content).map_err(failed)?;
    }
    let settings = Settings {
        dir: copy.clone(),
        base_dirs: Vec::new(),
        state_dir: scratch.path().join("state"),
        releases: Releases::default(),
        ..settings.clone()
    };
    let in_directory = |problem: Problem| Problem {
        file: dir.join(&problem.file).display().to_string(),
        ..problem
    };
    let pulled = charts::pull(&settings)
        .map_err(|problems| Vec::from_iter(problems.into_iter().map(in_directory)))?;
    for (path, archive) in pulled.archives {
        write_file(&copy.join(&path), &archive).map_err(failed)?;
        files.insert(path, archive);
    }
    let mut report = check(std::slice::from_ref(&copy), &settings, Decryption::Off);
    let in_original = |text: &str| {
        text.replace(
            &*copy.to_string_lossy(),
            dir.to_string_lossy().trim_end_matches('/'),
        )
    };
    if !report.problems.is_empty() {
        for problem in &mut report.problems {
            problem.file = in_original(&problem.file);
        }
        return Err(report.problems);
    }

    let bytes = archive::write(name, version, &files).map_err(failed)?;
    if bytes.len() > limits::FILE_BYTES {
        let limit = limits::FILE_BYTES >> 20;
        return Err(problem(format!(
            "its release is past the limit of {limit} MiB a file; split it into several releases"
        )));
    }
    let mut warnings = Vec::from_iter(report.warnings.iter().map(|warning| in_original(warning)));
    for warning in pulled.warnings {
        warnings.push(in_directory(warning).to_string());
    }
    Ok(Packed {
        index: archive::verify(&bytes).map_err(|error| problem(error.to_string()))?,
        bytes,
        warnings,
    })
}
