//! What a name in the directory means. Names are relative paths with `/` between their parts.

/// In kustomize's own spelling, which is the only one that it finds.
pub(crate) const KUSTOMIZATIONS: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The addon of a kustomization at the top of the directory.
pub(crate) const TOP: &str = ".";

const MANIFEST_ENDINGS: [&str; 3] = [".yaml", ".yml", ".json"];
const PARTIAL_ENDINGS: [&str; 5] = [".part", ".partial", ".filepart", ".crdownload", ".tmp"];
const LEFTOVER_ENDINGS: [&str; 13] = [
    "~", ".swp", ".swo", ".swx", ".tmp", ".bak", ".orig", ".rej", ".rpmnew", ".rpmsave",
    ".rpmorig", ".pacnew", ".pacsave",
];

/// Dotfiles, and what editors, package managers and file systems leave. `status` does not even list these.
pub(crate) fn is_always_ignored(file_name: &str) -> bool {
    let extension = file_name
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension);
    (file_name.starts_with('.') && !file_name.eq_ignore_ascii_case(".skip"))
        || (file_name.starts_with('#') && file_name.ends_with('#'))
        || LEFTOVER_ENDINGS.iter().any(|ending| without(file_name, ending).is_some())
        || extension.starts_with("dpkg-")
        || extension.starts_with("ucf-")
        // vim makes the file 4913 to test that it can write.
        || matches!(file_name, "lost+found" | "4913")
}

/// Whether this is the name of a manifest or a drop-in.
pub(crate) fn is_input(name: &str) -> bool {
    manifest_stem(name).is_some() || is_corefile(name)
}

/// `site` of `site.release`.
pub(crate) fn release_stem(name: &str) -> Option<&str> {
    without(name, ".release")
}

/// Whether rsync, a browser or the like writes a release under this name, and renames it when it is complete.
pub(crate) fn is_partial_release(file_name: &str) -> bool {
    let has_ending = |ending: &&str| without(file_name, ending).is_some();
    file_name.to_lowercase().contains(".release.")
        && (file_name.starts_with('.') || PARTIAL_ENDINGS.iter().any(has_ending))
}

/// The tar of macOS adds such a file for each file that has extended attributes.
pub(crate) fn is_apple_double(name: &str) -> bool {
    split(name).1.starts_with("._")
}

pub(crate) fn is_release_or_signature(name: &str) -> bool {
    release_stem(without(name, ".minisig").unwrap_or(name)).is_some()
}

/// Where the drop-ins of `addon` go, relative to the directory.
pub(crate) fn drop_in_directory(addon: &str) -> String {
    match addon {
        TOP => "kustomization.yaml.d".into(),
        _ if manifest_stem(addon).is_some() => format!("{addon}.d"),
        _ => format!("{}.yaml.d", addon.trim_end_matches('/')),
    }
}

/// `apps/db` of `apps/db.yaml`.
pub(crate) fn manifest_stem(name: &str) -> Option<&str> {
    MANIFEST_ENDINGS
        .iter()
        .find_map(|ending| without(name, ending))
}

/// `web.yaml` of `web.yaml.d`.
pub(crate) fn drop_in_owner(directory: &str) -> Option<&str> {
    directory
        .strip_suffix(".d")
        .filter(|owner| manifest_stem(owner).is_some())
}

/// `web.yaml` of `web.yaml.skip`, and `apps` of `apps/.skip`.
pub(crate) fn marked(name: &str) -> Option<&str> {
    without(name, ".skip").map(|marked| marked.trim_end_matches('/'))
}

pub(crate) fn is_corefile(name: &str) -> bool {
    without(name, ".corefile").is_some()
}

/// The directory and the last part.
pub(crate) fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

/// The first part.
pub(crate) fn top(name: &str) -> &str {
    name.split_once('/').map_or(name, |(top, _)| top)
}

/// What `path` names from within `directory`, with `.` and `..` worked out as far as they can be.
pub(crate) fn join(directory: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in directory.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The directories above `name`, from the top (`""`) down.
pub(crate) fn ancestors(name: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(name.match_indices('/').map(|(at, _)| name.split_at(at).0))
}

/// `name` without `ending`, in any letter case.
fn without<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
    let (stem, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
    end.eq_ignore_ascii_case(ending).then_some(stem)
}
