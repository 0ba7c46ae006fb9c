//! Reads the catalogue, from the binary or from `bundleDir`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use include_dir::{Dir, include_dir};
use walkdir::WalkDir;

use crate::model::Bundle;
use crate::object::Problem;
use crate::settings::Settings;

use super::description::{Variant, is_description};

static MANIFESTS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/manifests");
static EMBEDDED: LazyLock<Result<Vec<Arc<Bundle>>, Problem>> =
    LazyLock::new(|| assemble(Path::new("manifests"), embedded_files(&MANIFESTS)));

/// Every bundled addon, in name order. A catalogue with a fault is refused whole, since an addon
/// that went missing from it would look removed.
pub(crate) fn load(settings: &Settings) -> Result<Vec<Arc<Bundle>>, Problem> {
    match &settings.bundle_dir {
        None => EMBEDDED.clone(),
        Some(root) => assemble(root, read_files(root)?),
    }
}

fn embedded_files(dir: &Dir<'_>) -> Vec<(String, String)> {
    let files = dir.files().filter_map(|file| {
        Some((
            template_path(file.path())?,
            file.contents_utf8()?.to_owned(),
        ))
    });
    files.chain(dir.dirs().flat_map(embedded_files)).collect()
}

fn read_files(root: &Path) -> Result<Vec<(String, String)>, Problem> {
    let unreadable = |path: &Path, cause: &dyn std::fmt::Display| {
        problem(
            path,
            None,
            format!("cannot read the bundled addons: {cause}; check the setting `bundleDir`"),
        )
    };
    std::fs::read_dir(root).map_err(|error| unreadable(root, &error))?;
    let visible =
        |entry: &walkdir::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in WalkDir::new(root)
        .min_depth(1)
        .max_depth(3)
        .follow_links(true)
        .into_iter()
        .filter_entry(visible)
    {
        let entry = entry.map_err(|error| unreadable(root, &error))?;
        let relative = entry.path().strip_prefix(root).ok().and_then(template_path);
        if let Some(relative) = relative
            && entry.file_type().is_file()
        {
            files.push((
                relative,
                std::fs::read_to_string(entry.path())
                    .map_err(|error| unreadable(entry.path(), &error))?,
            ));
        }
    }
    Ok(files)
}

fn template_path(path: &Path) -> Option<String> {
    path.to_str()
        .filter(|path| path.ends_with(".yaml") || path.ends_with(".yml"))
        .map(str::to_owned)
}

fn assemble(root: &Path, files: Vec<(String, String)>) -> Result<Vec<Arc<Bundle>>, Problem> {
    let mut folders: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    for (path, text) in files {
        if let Some((name, path)) = path.split_once('/') {
            folders
                .entry(name.into())
                .or_default()
                .insert(path.into(), text.trim_start_matches('\u{feff}').into());
        }
    }
    folders
        .into_iter()
        .map(|(name, files)| bundle(&root.join(&name), name, files).map(Arc::new))
        .collect()
}

fn bundle(folder: &Path, name: String, files: BTreeMap<String, String>) -> Result<Bundle, Problem> {
    let mut variants = Vec::new();
    for (path, text) in files.iter().filter(|(path, _)| is_description(path)) {
        variants.push(Variant::read(path, text).map_err(|error| {
            let line = error.location().and_then(|at| at.line().try_into().ok());
            problem(&folder.join(path), line, error.to_string())
        })?);
    }
    let stray = files
        .keys()
        .find(|path| !is_description(path) && !variants.iter().any(|variant| variant.owns(path)));
    match variants
        .into_iter()
        .map(|variant| variant.description.version)
        .max()
    {
        Some(version) if stray.is_none() => Ok(Bundle {
            name,
            version,
            files,
        }),
        _ => {
            let path = stray.map_or_else(|| folder.to_owned(), |path| folder.join(path));
            Err(problem(
                &path,
                None,
                "there is no addon.yaml beside this template; add one with a `version`".into(),
            ))
        }
    }
}

fn problem(path: &Path, line: Option<u32>, message: String) -> Problem {
    Problem {
        line,
        ..Problem::of_file(&path.to_string_lossy(), message)
    }
}
