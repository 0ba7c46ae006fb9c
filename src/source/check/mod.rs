//! Every fault of the input that shows without a cluster. Start at [`check`].

mod coredns;
mod dependencies;
mod paths;
mod server_rules;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use self::paths::Subject;
use super::catalogue;
use super::file::{self, Reader};
use super::options::Options;
use super::render;
use super::scan::Source;
use super::sops::{self, Decryption};
use crate::model::{Facts, Input, Inputs, Rendered, names};
use crate::object::{Manifest, Problem};
use crate::settings::Settings;
use crate::source::helm;

#[derive(Debug, Default, Serialize)]
pub(crate) struct Report {
    pub(crate) problems: Vec<Problem>,
    /// In the words that `status` has for them.
    pub(crate) warnings: Vec<String>,
}

/// Checks files and directories; with no `paths`, the directories of the settings.
pub(crate) fn check(paths: &[PathBuf], settings: &Settings, decryption: Decryption) -> Report {
    let options = Options {
        settings,
        decryption,
    };
    let mut report = Report::default();
    if paths.is_empty() {
        report = directories(options, None);
    }
    let mut seen = Vec::new();
    for subject in paths.iter().map(|path| Subject::of(path)) {
        if seen.contains(&subject) {
            continue;
        }
        let found = match &subject {
            Subject::File(path) => lone_file(path, options),
            Subject::Release(path) => lone_release(path, options),
            Subject::Directory(dir)
            | Subject::Kustomization(dir)
            | Subject::DropIns { parent: dir, .. } => {
                let settings = Settings {
                    dir: dir.clone(),
                    base_dirs: Vec::new(),
                    ..settings.clone()
                };
                let mut found = directories(
                    Options {
                        settings: &settings,
                        ..options
                    },
                    Some(&subject),
                );
                found.prefix_files(dir);
                found
            }
        };
        report.problems.extend(found.problems);
        report.warnings.extend(found.warnings);
        seen.push(subject);
    }
    // One directory's fault is that of each addon in it.
    let mut seen = BTreeSet::new();
    report
        .problems
        .retain(|problem| seen.insert(problem.to_string()));
    report
        .warnings
        .retain(|warning| seen.insert(warning.clone()));
    report
}

/// Checks a release by itself, as if it lay in an empty directory.
fn lone_release(path: &Path, options: Options<'_>) -> Report {
    let mut report = Report::default();
    let empty = match tempfile::tempdir() {
        Ok(empty) => empty,
        Err(error) => {
            let message = format!("it cannot be unpacked: {error}");
            report
                .problems
                .push(Problem::of_file(&path.to_string_lossy(), message));
            return report;
        }
    };
    let mut settings = Settings {
        dir: empty.path().into(),
        base_dirs: Vec::new(),
        ..options.settings.clone()
    };
    settings.releases.previewed = Some(path.into());
    let options = Options {
        settings: &settings,
        ..options
    };
    directories(options, Some(&Subject::Directory(empty.path().into())))
}

fn lone_file(path: &Path, options: Options<'_>) -> Report {
    let mut report = Report::default();
    let name = path.to_string_lossy();
    if (names::marked(&name).is_some() || names::is_release_or_signature(&name)) && path.exists() {
        return report;
    }
    match render_lone_file(path, options) {
        Ok(rendered) => {
            report.add_addon(&rendered, options);
            if rendered.objects.iter().any(coredns::is_custom_config) {
                let inputs = Source::scan_with(options);
                let others = render_addons(&inputs, options);
                let objects: Vec<_> = rendered
                    .objects
                    .iter()
                    .chain(objects_in_force(&inputs, &others))
                    .collect();
                report
                    .problems
                    .extend(coredns::custom_config_problems(&objects));
            }
        }
        Err(problems) => report.add_failure(problems),
    }
    report
}

fn render_lone_file(path: &Path, options: Options<'_>) -> Result<Arc<Rendered>, Vec<Problem>> {
    let reader = Reader::new(&BTreeSet::new());
    let read = |path: &Path| {
        reader
            .text(&path.to_string_lossy(), path)
            .map_err(|unknown| unknown.problems)
    };
    let mut drop_in_paths = BTreeSet::new();
    for entry in path
        .with_added_extension("d")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
    {
        let name = entry.file_name().to_string_lossy().into_owned();
        if names::is_input(&name) && !names::is_always_ignored(&name) {
            drop_in_paths.insert(entry.path());
        }
    }
    let file = read(path)?;
    let drop_ins: Vec<_> = drop_in_paths
        .iter()
        .map(|path| read(path))
        .collect::<Result<_, _>>()?;
    let rendered = render::render_file(&file, &drop_ins, options)?;
    helm::render_lone_file(&file.name, rendered, &reader, options)
}

/// `subject` is `None` for the directories of the settings.
fn directories(options: Options<'_>, subject: Option<&Subject>) -> Report {
    let mut inputs = Source::scan_with(options);
    helm::render_offline_with(&mut inputs, options, Facts::default);
    let matters = |path: &str| match subject {
        Some(Subject::DropIns { name, .. }) => path.starts_with(name),
        _ => true,
    };
    let mut report = Report::default();
    report.problems.extend(inputs.catalogue_problem.clone());
    report.problems.extend(inputs.release_problems());
    report
        .warnings
        .extend(catalogue::settings_warnings(options.settings, &inputs));
    let dir = &options.settings.dir;
    if let Err(error) = dir.metadata() {
        report.problems.push(Problem::of_file(
            &dir.to_string_lossy(),
            file::unreadable(dir, &error),
        ));
    }
    for (name, problem) in &inputs.unlisted {
        if matters(name) {
            report.problems.push(problem.clone());
        }
    }
    let addons = render_addons(&inputs, options);
    for (name, rendering) in &addons {
        let drop_in_directory = names::drop_in_directory(name);
        if !matters(&drop_in_directory) {
            continue;
        }
        match rendering {
            Ok(rendered) => {
                report.add_addon(rendered, options);
                if let Some(Input::Bundle { .. }) = inputs.addons.get(*name) {
                    report
                        .problems
                        .extend(coredns::drop_in_problems(&drop_in_directory, rendered));
                }
            }
            Err(problems) => report.add_failure(problems.clone()),
        }
    }
    let objects: Vec<_> = objects_in_force(&inputs, &addons).collect();
    report
        .problems
        .extend(coredns::custom_config_problems(&objects));
    if matches!(subject, None | Some(Subject::Directory(_))) {
        report.add_dependencies(&inputs, &addons, subject);
    }
    for ignored in &inputs.ignored {
        if ignored.is_mistake() && matters(&ignored.path) {
            report
                .problems
                .push(Problem::of_file(&ignored.path, &ignored.reason));
        }
    }
    report
}

type Renderings<'a> = BTreeMap<&'a str, Result<Arc<Rendered>, Vec<Problem>>>;

/// Leaves out the bundled addons that are disabled.
fn render_addons<'a>(inputs: &'a Inputs, options: Options<'_>) -> Renderings<'a> {
    let facts = Facts::default();
    let mut addons = Renderings::new();
    for (name, input) in &inputs.addons {
        let rendering = match input {
            Input::File(rendered) => Ok(Arc::clone(rendered)),
            Input::Unknown(unknown) => Err(unknown.problems.clone()),
            Input::Bundle { bundle, .. } if bundle.enabled(options.settings, &facts).is_err() => {
                continue;
            }
            Input::Bundle { bundle, drop_ins } => {
                render::render_bundle_with(bundle, drop_ins, &facts, options).map(Arc::new)
            }
        };
        addons.insert(name, rendering);
    }
    addons
}

/// The objects of files come first, since a file takes an object from a bundle.
fn objects_in_force<'a>(
    inputs: &Inputs,
    addons: &'a Renderings<'_>,
) -> impl Iterator<Item = &'a Manifest> + use<'a> {
    let mut files = Vec::new();
    let mut bundles = Vec::new();
    for (name, rendering) in addons {
        match (inputs.addons.get(*name), rendering) {
            (Some(Input::File(_)), Ok(rendered)) => files.extend(&rendered.objects),
            (_, Ok(rendered)) => bundles.extend(&rendered.objects),
            (_, Err(_)) => {}
        }
    }
    files.into_iter().chain(bundles)
}

impl Report {
    fn add_addon(&mut self, rendered: &Rendered, options: Options<'_>) {
        self.warnings.extend(rendered.warnings.iter().cloned());
        let found = server_rules::check(rendered, options.decryption);
        self.problems.extend(found.refusals);
        self.warnings
            .extend(found.warnings.iter().map(Problem::to_string));
    }

    /// Without decryption, an addon that needs the key is not at fault.
    fn add_failure(&mut self, problems: Vec<Problem>) {
        for problem in problems {
            if sops::is_for_want_of_key(&problem) {
                self.warnings.push(problem.to_string());
            } else {
                self.problems.push(problem);
            }
        }
    }

    fn add_dependencies(
        &mut self,
        inputs: &Inputs,
        addons: &Renderings<'_>,
        subject: Option<&Subject>,
    ) {
        let names: Vec<_> = inputs.addons.keys().map(String::as_str).collect();
        let mut active = BTreeMap::new();
        for (name, rendering) in addons {
            if let Ok(rendered) = rendering
                && inputs.skips.marker(name).is_none()
            {
                active.insert(*name, &**rendered);
            }
        }
        let found = dependencies::check(&names, &active);
        self.problems.extend(found.mistakes);
        // A directory on the command line may be one of several that a node has.
        if subject.is_none() && inputs.catalogue_problem.is_none() {
            self.problems.extend(found.missing);
        } else {
            self.warnings
                .extend(found.missing.iter().map(Problem::to_string));
        }
    }

    /// Turns names relative to `dir` into paths as the command line has them.
    fn prefix_files(&mut self, dir: &Path) {
        let prefixed = |name: &str| {
            let path = dir.join(name);
            let is_relative = path.symlink_metadata().is_ok() && !Path::new(name).starts_with(dir);
            if is_relative && dir != Path::new(".") {
                path.display().to_string()
            } else {
                name.to_owned()
            }
        };
        for problem in &mut self.problems {
            problem.file = prefixed(&problem.file);
        }
        for warning in &mut self.warnings {
            if let Some((file, rest)) = warning.split_once(':') {
                *warning = format!("{}:{rest}", prefixed(file));
            }
        }
    }
}
