//! Every fault of the input that shows without a cluster.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::file::{self, Reader};
use super::{Source, render, render_bundle};
use crate::dns;
use crate::model::{Facts, Input, names};
use crate::object::{Manifest, Problem};
use crate::settings::Settings;

/// Checks files and directories; with no `paths`, the directories of the settings.
pub(crate) fn check(paths: &[PathBuf], settings: &Settings) -> Vec<Problem> {
    if paths.is_empty() {
        return directories(settings, None);
    }
    let mut seen = BTreeSet::new();
    let subjects = paths
        .iter()
        .map(|path| subject(path))
        .filter(|subject| seen.insert(subject.clone()));
    let problems = subjects.flat_map(|subject| match subject {
        Subject::File(path) => lone_file(&path, settings),
        Subject::Directory(dir, only) => {
            let place = |problem: Problem| match dir.join(&problem.file) {
                path if path.symlink_metadata().is_ok()
                    && dir != Path::new(".")
                    && !Path::new(&problem.file).starts_with(&dir) =>
                {
                    Problem {
                        file: path.display().to_string(),
                        ..problem
                    }
                }
                _ => problem,
            };
            let settings = Settings {
                dir: dir.clone(),
                base_dirs: Vec::new(),
                ..settings.clone()
            };
            directories(&settings, only.as_deref())
                .into_iter()
                .map(place)
                .collect()
        }
    });
    problems.collect()
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    File(PathBuf),
    /// With the one drop-in directory whose addons matter, if not all do.
    Directory(PathBuf, Option<String>),
}

/// A pre-commit hook passes single files, but a drop-in or a part of a kustomization means nothing alone.
fn subject(path: &Path) -> Subject {
    let or_here = |directory: &Path| {
        if directory.as_os_str().is_empty() {
            ".".into()
        } else {
            directory.to_owned()
        }
    };
    let as_drop_ins = |directory: &Path| {
        let name = directory
            .file_name()?
            .to_str()
            .filter(|name| names::drop_in_owner(name).is_some())?;
        Some(Subject::Directory(
            or_here(directory.parent()?),
            Some(name.into()),
        ))
    };
    if path.is_dir() {
        return as_drop_ins(path).unwrap_or_else(|| Subject::Directory(path.into(), None));
    }
    let is_kustomization = |directory: &&Path| {
        names::KUSTOMIZATIONS
            .iter()
            .any(|name| directory.join(name).exists())
    };
    let as_part = || {
        Some(Subject::Directory(
            or_here(path.ancestors().skip(1).find(is_kustomization)?),
            None,
        ))
    };
    let within = path.parent().and_then(as_drop_ins).or_else(as_part);
    within
        .filter(|_| path.exists())
        .unwrap_or_else(|| Subject::File(path.into()))
}

fn lone_file(path: &Path, settings: &Settings) -> Vec<Problem> {
    let name = path.display().to_string();
    if names::marked(&name).is_some() && path.exists() {
        return Vec::new();
    }
    let reader = Reader::new(&BTreeSet::new());
    let siblings = PathBuf::from(format!("{name}.d"))
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let is_drop_in = |name: &str| !names::is_always_ignored(name) && names::is_input(name);
    let drop_ins: BTreeSet<_> = siblings
        .filter(|it| is_drop_in(&it.file_name().to_string_lossy()))
        .map(|it| it.path())
        .collect();
    let read = |path: &Path| {
        reader
            .text(&path.to_string_lossy(), path)
            .map_err(|unknown| unknown.problems)
    };
    let rendered = read(path).and_then(|file| {
        render::render_file(
            &file,
            &drop_ins
                .iter()
                .map(|path| read(path))
                .collect::<Result<Vec<_>, _>>()?,
            settings,
        )
    });
    rendered.err().unwrap_or_default()
}

fn directories(settings: &Settings, only: Option<&str>) -> Vec<Problem> {
    let inputs = Source::scan(settings);
    let matters = |drop_ins: &str| only.is_none_or(|only| drop_ins.starts_with(only));
    let mut problems: Vec<_> = inputs.catalogue_problem.into_iter().collect();
    if let Err(error) = settings.dir.metadata() {
        problems.push(Problem::of_file(
            &settings.dir.to_string_lossy(),
            file::unreadable(&settings.dir, &error),
        ));
    }
    problems.extend(
        inputs
            .unlisted
            .into_iter()
            .filter(|(name, _)| matters(name))
            .map(|(_, problem)| problem),
    );
    for (name, input) in inputs
        .addons
        .iter()
        .filter(|(name, _)| matters(&names::drop_in_directory(name)))
    {
        let facts = Facts::default();
        let found = match input {
            Input::Unknown(unknown) => unknown.problems.clone(),
            Input::Bundle { bundle, drop_ins } if bundle.enabled(settings, &facts).is_ok() => {
                match render_bundle(bundle, drop_ins, settings, &facts) {
                    Ok(rendered) => {
                        let objects: Vec<_> =
                            rendered.objects.iter().map(Manifest::value).collect();
                        let place = |fault| {
                            Problem::of_file(
                                &names::drop_in_directory(name),
                                format!("the result's {fault}"),
                            )
                        };
                        dns::faults(&objects).into_iter().map(place).collect()
                    }
                    Err(problems) => problems,
                }
            }
            _ => Vec::new(),
        };
        problems.extend(found);
    }
    problems.extend(
        inputs
            .ignored
            .iter()
            .filter(|file| file.is_mistake() && matters(&file.path))
            .map(|file| Problem::of_file(&file.path, &file.reason)),
    );
    // One directory's fault is that of each addon in it.
    let mut seen = BTreeSet::new();
    problems.retain(|problem| seen.insert(problem.to_string()));
    problems
}
