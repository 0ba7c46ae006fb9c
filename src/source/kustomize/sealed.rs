//! A kustomization that reads encrypted files. kustomize cannot decrypt, so it builds a decrypted copy in memory.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::build::build;
use super::survey::Survey;
use crate::model::{SealedFile, SealedKustomization, Text};
use crate::object::Problem;
use crate::source::file;
use crate::source::program::MEMORY;
use crate::source::sops::Sops;

/// Copies all that the kustomization in `directory` reads, or gives `None` if none of it is encrypted.
pub(crate) fn seal(
    directory: &Path,
    survey: &Survey,
) -> Result<Option<SealedKustomization>, Problem> {
    if survey.encrypted.is_empty() {
        return Ok(None);
    }
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut sealed = SealedKustomization {
        directory: text(directory),
        ..SealedKustomization::default()
    };
    for path in &survey.named_paths {
        let content = match survey.encrypted.get(path) {
            Some(encrypted) => encrypted.clone(),
            None => {
                let (bytes, _) = file::read_regular(path).map_err(|error| {
                    Problem::of_file(&text(path), file::unreadable(path, &error))
                })?;
                SealedFile::Plain {
                    base64: BASE64_STANDARD.encode(bytes),
                }
            }
        };
        sealed.files.insert(text(path), content);
    }
    for (link, target) in &survey.links {
        sealed.links.insert(text(link), text(target));
    }
    Ok(Some(sealed))
}

/// The copy is readable by its owner alone, and is removed before this returns.
pub(crate) fn build_sealed(
    name: &str,
    sealed: &SealedKustomization,
    sops: Sops<'_>,
) -> Result<Text, Problem> {
    let cannot_copy = |error: io::Error| Problem {
        is_passing: true,
        ..Problem::of_file(
            name,
            format!("cannot put its decrypted files into {MEMORY}: {error}"),
        )
    };
    let mut contents = Vec::new();
    for (path, content) in &sealed.files {
        let bytes = match content {
            SealedFile::Encrypted { file, encoding } => {
                sops.decrypt(&file.name, &file.text, *encoding)?
            }
            SealedFile::Plain { base64 } => BASE64_STANDARD
                .decode(base64)
                .map_err(|_| Problem::of_file(name, "its stored copy is damaged"))?,
        };
        contents.push((path, bytes));
    }

    let copy = tempfile::Builder::new()
        .prefix("manifestd-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(MEMORY)
        .map_err(cannot_copy)?;
    let root = copy.path();
    for (link, target) in &sealed.links {
        add_link(&below(root, link), &below(root, target)).map_err(cannot_copy)?;
    }
    for (path, bytes) in contents {
        add_file(&below(root, path), &bytes).map_err(cannot_copy)?;
    }
    build(name, &below(root, &sealed.directory)).map_err(|problem| Problem {
        message: problem.message.replace(&*root.to_string_lossy(), ""),
        ..problem
    })
}

/// The place of the absolute `path` in the copy, which it cannot leave.
fn below(root: &Path, path: &str) -> PathBuf {
    let parts = Path::new(path)
        .components()
        .filter(|part| matches!(part, Component::Normal(_)));
    root.join(parts.collect::<PathBuf>())
}

fn add_link(link: &Path, target: &Path) -> io::Result<()> {
    fs::create_dir_all(target)?;
    fs::create_dir_all(link.parent().unwrap_or(link))?;
    // An earlier link may lead here already.
    if link.exists() {
        return Ok(());
    }
    symlink(target, link)
}

fn add_file(path: &Path, content: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::write(path, content)
}
