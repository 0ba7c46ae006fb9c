//! What a release leaves behind when another version takes over, and which version a rollback goes to.

use std::collections::HashSet;
use std::sync::Arc;

use crate::model::{Memory, Release, ReleaseMemory};
use crate::release::{ReleaseId, ReleaseVersion};

/// The memory of `release`, with all that a later rollback needs to know of the version in force.
pub(crate) fn leaving(release: &Release, memory: &Memory) -> ReleaseMemory {
    let mut next = release.memory.clone();
    next.file.clone_from(&release.file);
    let owners: HashSet<&str> = memory.objects.owners().map(Arc::as_ref).collect();
    next.addons = release.dropped.union(&release.addons).cloned().collect();
    next.addons.retain(|addon| owners.contains(addon.as_str()));
    if release.in_force.is_some()
        && let Some(in_force) = next.kept.last_mut()
    {
        let revision =
            |addon: &str| Some((addon.to_owned(), memory.newest_revision(addon)?.revision));
        in_force.revisions = release.members().filter_map(revision).collect();
    }
    next
}

/// The version that `rollback --release` goes to, or why there is none.
pub(crate) fn rollback_target<'a>(
    release: &'a Release,
    asked: Option<&ReleaseVersion>,
) -> Result<&'a ReleaseId, String> {
    let Release { name, memory, .. } = release;
    if let Some(marker) = &release.marker {
        return Err(format!(
            "{marker} holds the release {name}; remove that first"
        ));
    }
    let found = match asked {
        // Asking for the version in force finishes a rollback that was interrupted.
        Some(version) => memory.kept.iter().rfind(|kept| kept.id.version == *version),
        None => {
            let usable = || {
                memory
                    .earlier()
                    .filter(|kept| !memory.has_turned_down(&kept.id))
            };
            let in_force = memory.in_force().map(|kept| &kept.id.version);
            let lower = usable().find(|kept| Some(&kept.id.version) <= in_force);
            lower.or_else(|| usable().next())
        }
    };
    if let Some(kept) = found {
        return Ok(&kept.id);
    }
    let kept: Vec<String> = memory
        .earlier()
        .map(|kept| kept.id.version.to_string())
        .collect();
    Err(match asked {
        _ if kept.is_empty() => format!("this node keeps no earlier version of the release {name}"),
        Some(version) => format!(
            "this node does not keep {name} {version}; it keeps {}",
            kept.join(", ")
        ),
        None => format!(
            "this node keeps no older version of {name} to go back to; to go forward again, name one of {}",
            kept.join(", ")
        ),
    })
}

/// The version that `rollback: auto` goes to: the last that was seen to be healthy, or else the one before.
pub(crate) fn fallback(memory: &ReleaseMemory) -> Option<&ReleaseId> {
    let healthy = memory.earlier().find(|kept| kept.was_healthy);
    healthy
        .or_else(|| memory.earlier().next())
        .map(|kept| &kept.id)
}
