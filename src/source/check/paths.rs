//! What to check for each path on the command line. A pre-commit hook passes single files, but a drop-in or a part of
//! a kustomization means nothing alone.

use std::path::{Path, PathBuf};

use crate::model::names;

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Subject {
    File(PathBuf),
    Release(PathBuf),
    /// A whole directory of manifests.
    Directory(PathBuf),
    Kustomization(PathBuf),
    /// The addons in `parent` that the drop-in directory `name` is for.
    DropIns {
        parent: PathBuf,
        name: String,
    },
}

impl Subject {
    pub(super) fn of(path: &Path) -> Self {
        if path.is_dir() {
            return Self::drop_ins(path).unwrap_or_else(|| Self::Directory(path.into()));
        }
        if names::release_stem(&path.to_string_lossy()).is_some() {
            return Self::Release(path.into());
        }
        if path.exists() {
            if let Some(drop_ins) = path.parent().and_then(Self::drop_ins) {
                return drop_ins;
            }
            if let Some(directory) = path
                .ancestors()
                .skip(1)
                .find(|above| has_kustomization(above))
            {
                return Self::Kustomization(or_current(directory));
            }
        }
        Self::File(path.into())
    }

    fn drop_ins(directory: &Path) -> Option<Self> {
        let name = directory.file_name()?.to_str()?;
        names::drop_in_owner(name)?;
        Some(Self::DropIns {
            parent: or_current(directory.parent()?),
            name: name.into(),
        })
    }
}

fn has_kustomization(directory: &Path) -> bool {
    names::KUSTOMIZATIONS
        .iter()
        .any(|name| directory.join(name).exists())
}

fn or_current(directory: &Path) -> PathBuf {
    if directory.as_os_str().is_empty() {
        ".".into()
    } else {
        directory.into()
    }
}
