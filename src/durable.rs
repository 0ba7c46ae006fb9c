//! Files that a power cut leaves whole, or not at all.

use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};

pub(crate) const OWNER_ONLY: u32 = 0o600;

/// Fails if the file exists. Its directories are made as needed.
pub(crate) fn create(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    create_directory(directory_of(path))?;
    stage(path, content, mode)?.persist_noclobber(path)?;
    sync(directory_of(path))
}

pub(crate) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    stage(path, content, OWNER_ONLY)?.persist(path)?;
    sync(directory_of(path))
}

/// Makes the directories above it too. None is world-writable, whatever the umask.
pub(crate) fn create_directory(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let Some(parent) = path.parent() else {
        return Ok(());
    };
    create_directory(parent)?;
    DirBuilder::new().mode(0o755).create(path)?;
    sync(parent)
}

pub(crate) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Every deployer passes over the temporary name, which starts with a dot.
fn stage(path: &Path, content: &[u8], mode: u32) -> io::Result<TempPath> {
    let mut file = NamedTempFile::new_in(directory_of(path))?;
    file.write_all(content)?;
    file.as_file()
        .set_permissions(Permissions::from_mode(mode))?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}
