//! Chooses and reads the files of a directory that go into a release.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::model::names;
use crate::object::Problem;
use crate::release::PULLED_CHARTS;
use crate::source::file::{self, Reader};
use crate::source::kustomize::{Survey, canonical};
use crate::source::release::archive::{self, Files};

/// How a line begins in the keys with which releases are signed, decrypted and copied. People make
/// these in the directory that they work in.
const SECRET_KEYS: [&str; 4] = [
    "untrusted comment: minisign encrypted secret key",
    "untrusted comment: minisign secret key",
    "AGE-SECRET-KEY-",
    "-----BEGIN OPENSSH PRIVATE KEY-----",
];
/// age writes two comments above a key.
const SECRET_KEY_LINES: usize = 3;

/// All that a scan would look at, all of each chart, and the dot files that a kustomization names. Other dot files stay
/// out, since they tend to hold credentials, and so do the leftovers of editors.
pub(super) fn read(dir: &Path) -> Result<Files, Problem> {
    let paths = list(dir)?;
    let named = named_by_kustomizations(&paths);
    let charts: BTreeSet<&str> = paths
        .iter()
        .map(|(name, _)| names::split(name))
        .filter(|(_, file_name)| *file_name == "Chart.yaml")
        .map(|(directory, _)| directory)
        .collect();
    let mut files = Files::new();
    let mut total = 0;
    for (name, path) in &paths {
        let is_needed = !name.split('/').any(names::is_always_ignored)
            || is_dot_file_of_chart(name, &charts)
            || names::top(name) == PULLED_CHARTS
            || named.contains(&canonical(path));
        if !is_needed || names::is_release_or_signature(name) || names::is_apple_double(name) {
            continue;
        }
        let problem = |message: String| Problem::of_file(name, message);
        let (content, _) =
            file::read_regular(path).map_err(|error| problem(file::unreadable(path, &error)))?;
        if is_secret_key(&content) && !named.contains(&canonical(path)) {
            return Err(problem(
                "it is a secret key, and a release is not encrypted; move it out of the directory"
                    .into(),
            ));
        }
        total += content.len();
        archive::check_limits(name, content.len(), files.len() + 1, total)
            .map_err(|error| problem(error.to_string()))?;
        files.insert(name.clone(), content);
    }
    Ok(files)
}

/// Each file with its relative name. Symlinks are followed, as a scan follows them.
fn list(dir: &Path) -> Result<Vec<(String, PathBuf)>, Problem> {
    let is_git = |entry: &DirEntry| entry.depth() > 0 && entry.file_name() == ".git";
    let mut paths = Vec::new();
    for entry in WalkDir::new(dir)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| !is_git(entry))
    {
        let path = match &entry {
            Ok(entry) => entry.path(),
            Err(error) => error.path().unwrap_or(dir),
        };
        let relative = path.strip_prefix(dir).unwrap_or(path);
        let name = relative.to_string_lossy().into_owned();
        let is_passed_over = name.split('/').any(names::is_always_ignored);
        let problem = |message: String| Problem::of_file(&path.to_string_lossy(), message);
        match &entry {
            Err(error) => {
                // An error without a cause is a symlink to a directory above it, which is read only once.
                if !is_passed_over && let Some(cause) = error.io_error() {
                    return Err(problem(file::unreadable(path, cause)));
                }
            }
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(_) if relative.to_str().is_some() && !name.contains(char::is_control) => {
                paths.push((name, path.into()))
            }
            Ok(_) if is_passed_over => {}
            Ok(_) => return Err(problem("its name is not printable UTF-8; rename it".into())),
        }
    }
    Ok(paths)
}

fn is_secret_key(content: &[u8]) -> bool {
    let mut lines = content.split(|byte| *byte == b'\n').take(SECRET_KEY_LINES);
    lines.any(|line| {
        SECRET_KEYS
            .iter()
            .any(|start| line.starts_with(start.as_bytes()))
    })
}

fn is_dot_file_of_chart(name: &str, charts: &BTreeSet<&str>) -> bool {
    let file_name = names::split(name).1;
    let is_leftover = names::is_always_ignored(file_name.trim_start_matches('.'));
    !is_leftover && names::ancestors(name).any(|above| charts.contains(above))
}

fn named_by_kustomizations(paths: &[(String, PathBuf)]) -> BTreeSet<PathBuf> {
    let reader = Reader::new(&BTreeSet::new());
    let mut named = BTreeSet::new();
    for (name, path) in paths {
        if names::KUSTOMIZATIONS.contains(&names::split(name).1)
            && !name.split('/').any(names::is_always_ignored)
        {
            named.extend(Survey::of(name, path, &reader).files.into_keys());
        }
    }
    named
}
