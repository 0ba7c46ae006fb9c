//! The charts that lie among the inputs, as directories or archives.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use crate::chart::{Remote, Source};
use crate::model::{DeclaredChart, Input, Inputs, LocalChart, Unknown, names};
use crate::object::{Hash, Problem};
use crate::release::PULLED_CHARTS;
use crate::report::{IgnoreReason, Ignored};
use crate::source::file::{self, Reader};
use crate::source::limits;

/// The content of each file of a chart, by its relative name. An archive is one file without a name.
pub(super) type Files = BTreeMap<String, Vec<u8>>;

/// For each chart, a hash of its files' stamps and one of their content. It spares reading them again.
pub(crate) type Stamps = HashMap<PathBuf, (Hash, Hash)>;

/// Takes the files of charts out of `files`, and returns the charts' directories.
pub(crate) fn take_chart_directories(files: &mut BTreeMap<String, PathBuf>) -> Vec<String> {
    let all: BTreeSet<String> = files
        .keys()
        .filter_map(|name| name.strip_suffix("/Chart.yaml"))
        .map(Into::into)
        .collect();
    if all.is_empty() {
        return Vec::new();
    }
    let is_in_chart = |name: &str| names::ancestors(name).any(|above| all.contains(above));
    files.retain(|name, _| !is_in_chart(name));
    all.iter()
        .filter(|directory| !is_in_chart(directory))
        .cloned()
        .collect()
}

/// Hashes each local chart that a file names, and lists the chart directories that none names.
pub(crate) fn find_local_charts(inputs: &mut Inputs, reader: &Reader, stamps: &mut Stamps) {
    let earlier = std::mem::take(stamps);
    let mut named = BTreeSet::new();
    for (addon, input) in &inputs.addons {
        let Input::File(rendered) = input else {
            continue;
        };
        for chart in rendered.helm.iter().flat_map(|file| &file.charts) {
            let Some((name, is_required)) = name_of(chart) else {
                continue;
            };
            let mut places = inputs.roots.iter().rev().map(|root| root.path.join(&name));
            let found = match places.find(|path| path.exists()) {
                Some(path) => hash(path, reader, &earlier, stamps),
                None if is_required => Err(missing(chart, &name).into()),
                None => continue,
            };
            let key = (addon.clone(), chart.id.clone());
            inputs.charts.named.insert(key, found.map_err(Arc::new));
            named.insert(name);
        }
    }
    inputs
        .ignored
        .retain(|ignored| !named.contains(&ignored.path));
    let is_mentioned = |directory: &str| {
        let mut texts = inputs.addons.values().filter_map(|input| match input {
            Input::Unknown(unknown) => Some(&unknown.text),
            _ => None,
        });
        named.contains(directory) || texts.any(|text| text.contains(directory))
    };
    let unnamed = inputs
        .charts
        .directories
        .iter()
        .filter(|directory| !is_mentioned(directory));
    let unnamed: Vec<Ignored> = unnamed
        .map(|directory| Ignored::new(directory, IgnoreReason::UnnamedChart))
        .collect();
    inputs.ignored.extend(unnamed);
}

/// Where the chart would lie, relative to a top directory, and whether it must.
fn name_of(chart: &DeclaredChart) -> Option<(String, bool)> {
    let directory = names::split(&chart.manifest.origin.file).0;
    match &chart.spec.as_ref().ok()?.source {
        Source::Content { .. } => None,
        Source::Remote(remote) => Some((path_in_release(remote), false)),
        Source::Local(path) if path.starts_with('/') => Some((path.clone(), true)),
        Source::Local(path) if directory.starts_with('/') => {
            Some((format!("{directory}/{path}"), true))
        }
        Source::Local(path) => Some((names::join(directory, path), true)),
    }
}

/// Where a release has a remote chart that was pulled into it.
pub(super) fn path_in_release(remote: &Remote) -> String {
    format!("{PULLED_CHARTS}/{}.tgz", remote.archive_stem())
}

fn missing(chart: &DeclaredChart, name: &str) -> Problem {
    let message =
        format!("there is no chart at {name}; put it there, or set `repo` to pull it by name");
    Problem {
        object: Some(chart.id.to_string()),
        ..Problem::at(&chart.manifest.origin, message)
    }
}

fn hash(
    path: PathBuf,
    reader: &Reader,
    earlier: &Stamps,
    stamps: &mut Stamps,
) -> Result<LocalChart, Unknown> {
    let listed = list(&path)?;
    let each: Option<Vec<_>> = listed
        .iter()
        .map(|(name, path)| Some((name, reader.stamp(path)?)))
        .collect();
    let stamp = each.map(|each| Hash::of_json(&each));
    let content = match earlier.get(&path) {
        Some((earlier, content)) if Some(*earlier) == stamp => *content,
        _ => hash_of(&read(&path, reader)?),
    };
    if let Some(stamp) = stamp {
        stamps.insert(path.clone(), (stamp, content));
    }
    Ok(LocalChart { path, content })
}

pub(super) fn hash_of(files: &Files) -> Hash {
    let hashes: Vec<(&String, Hash)> = files
        .iter()
        .map(|(name, bytes)| (name, Hash::of(bytes)))
        .collect();
    Hash::of_json(&hashes)
}

pub(super) fn read(chart: &Path, reader: &Reader) -> Result<Files, Unknown> {
    let mut files = Files::new();
    let mut size = 0;
    for (name, path) in list(chart)? {
        let bytes = reader.bytes(&path.to_string_lossy(), &path)?;
        size += bytes.len();
        if size > limits::FILE_BYTES {
            let message = format!(
                "it is past the limit of {} MiB a chart",
                limits::FILE_BYTES >> 20
            );
            return Err(Problem::of_file(&chart.to_string_lossy(), message).into());
        }
        files.insert(name, bytes);
    }
    Ok(files)
}

/// Leaves out what editors and rsync leave behind, which Helm would take for templates. Other dot
/// files stay, since a template may read them.
fn is_part_of_chart(path: &str) -> bool {
    let (directory, name) = names::split(path);
    let is_rendered = directory
        .split('/')
        .any(|part| matches!(part, "templates" | "crds"));
    let name = if is_rendered || name == ".git" {
        name
    } else {
        name.trim_start_matches('.')
    };
    !names::is_always_ignored(name)
}

fn list(chart: &Path) -> Result<BTreeMap<String, PathBuf>, Problem> {
    let problem = |message: String| Problem::of_file(&chart.to_string_lossy(), message);
    if chart.is_dir() && !chart.join("Chart.yaml").exists() {
        return Err(problem(
            "this directory has no Chart.yaml, so it is no chart".into(),
        ));
    }
    let counts = |entry: &walkdir::DirEntry| {
        let path = entry.path().strip_prefix(chart).unwrap_or(entry.path());
        entry.depth() == 0 || is_part_of_chart(&path.to_string_lossy())
    };
    let mut listed = BTreeMap::new();
    let entries = WalkDir::new(chart)
        .follow_links(true)
        .into_iter()
        .filter_entry(counts);
    for (count, entry) in entries.enumerate() {
        let entry = entry.map_err(|error| problem(file::unreadable(chart, &error.into())))?;
        if count == limits::FILES_IN_A_CHART {
            return Err(problem(format!(
                "it is past the limit of {count} files a chart"
            )));
        }
        if !entry.file_type().is_dir() {
            let name = entry.path().strip_prefix(chart).unwrap_or(entry.path());
            listed.insert(name.to_string_lossy().into_owned(), entry.path().to_owned());
        }
    }
    Ok(listed)
}
