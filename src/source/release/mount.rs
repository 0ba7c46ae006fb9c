//! Lays the releases in force between `baseDirs` and `dir`, so that a scan reads each as one more base directory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tempfile::TempDir;

use super::find::ReleaseFiles;
use super::offers::offers;
use super::store::ReleaseStore;
use crate::model::{Inputs, Offer, Release, ReleaseMemories, Releases, Unreadable, names};
use crate::object::Problem;
use crate::report::{IgnoreReason, Ignored};
use crate::settings::Settings;
use crate::source::helm::Gatherer;

pub(crate) struct Mounted {
    /// The settings to scan with.
    pub(crate) settings: Settings,
    releases: Releases,
    unused: Vec<Ignored>,
    /// Where each release in force is unpacked.
    unpacked: BTreeMap<Arc<str>, PathBuf>,
    /// The directories in which release files lie.
    homes: BTreeSet<PathBuf>,
    scratch: Option<Arc<OnceLock<TempDir>>>,
}

impl Mounted {
    /// Mounts the versions that `memories` have in force.
    pub(crate) fn in_force(
        store: &mut ReleaseStore,
        settings: &Settings,
        memories: &ReleaseMemories,
        being_written: &BTreeSet<PathBuf>,
    ) -> Self {
        let found = store.finder.find(settings, being_written);
        Self::new(store, settings, found, memories)
    }

    /// Mounts the versions in the files, whichever are in force.
    pub(crate) fn as_offered(settings: &Settings) -> Self {
        let mut store = ReleaseStore::for_reading(&settings.state_dir);
        let found = store.finder.find(settings, &BTreeSet::new());
        let mut memories = ReleaseMemories::new();
        for (name, release) in offers(&found, &memories).0 {
            if let Some(id) = release.offered() {
                memories.entry(name).or_default().switch_to(id);
            }
        }
        Self::new(&store, settings, found, &memories)
    }

    fn new(
        store: &ReleaseStore,
        settings: &Settings,
        found: ReleaseFiles,
        memories: &ReleaseMemories,
    ) -> Self {
        let (mut releases, unused) = offers(&found, memories);
        let mut unpacked = BTreeMap::new();
        for release in releases
            .values_mut()
            .filter(|release| release.offer != Offer::Gone)
        {
            let Some(kept) = release.memory.in_force() else {
                continue;
            };
            match store.open(kept.id.digest) {
                Ok(content) => {
                    unpacked.insert(Arc::clone(&release.name), content.dir);
                    release.in_force = Some(content.index);
                }
                Err(error) if matches!(release.offer, Offer::InForce | Offer::Held(_)) => {
                    let message =
                        format!("version {} cannot be unpacked: {error}", kept.id.version);
                    release.offer = Offer::Unreadable(Unreadable::Faulty(Problem::of_file(
                        &release.file,
                        message,
                    )));
                }
                // The offer keeps the release's objects from being pruned.
                Err(_) => {}
            }
        }
        let mut settings = settings.clone();
        settings.base_dirs.extend(unpacked.values().cloned());
        Self {
            settings,
            releases,
            unused,
            unpacked,
            homes: found.directories,
            scratch: store.scratch.clone(),
        }
    }

    /// Tells the `inputs` of a scan what in them has come from releases.
    pub(crate) fn complete(mut self, mut inputs: Inputs) -> Inputs {
        let replaced: BTreeSet<&Path> = inputs
            .ignored
            .iter()
            .filter(|file| matches!(file.cause, Some(IgnoreReason::Replaced { .. })))
            .map(|file| Path::new(&file.path))
            .collect();
        for release in self.releases.values_mut() {
            if let Some(directory) = self.unpacked.get(&release.name) {
                find_members(release, &inputs, |path| {
                    replaced.contains(&*directory.join(path))
                });
                add_chart_users(release, &inputs, directory);
            }
            release.dropped = release.memory.addons.clone();
            release
                .dropped
                .retain(|addon| !inputs.addons.contains_key(addon));
        }
        self.fold_roots(&mut inputs);
        for file in &mut inputs.ignored {
            if let Some(IgnoreReason::Replaced { by }) = &file.cause {
                let by = self.shown(by).into();
                *file = Ignored::new(
                    &self.shown(Path::new(&file.path)),
                    IgnoreReason::Replaced { by },
                );
            }
        }
        inputs.ignored.extend(self.unused);
        for release in self.releases.values() {
            if let Some(marker) = &release.marker {
                for addon in release.addons.union(&release.dropped) {
                    inputs.skips.hold(addon, marker);
                }
            }
        }
        inputs.releases = self.releases;
        inputs._unpacked = self.scratch.map(|scratch| scratch as _);
        inputs
    }

    /// To the guard against a failed mount, the content of a release lies where its file does. So a move between loose
    /// files and a release, or to a file of another name, does not look like an emptied directory.
    fn fold_roots(&self, inputs: &mut Inputs) {
        inputs.roots.retain(|root| {
            self.unpacked
                .values()
                .all(|directory| root.path != *directory)
        });
        let mut entries = BTreeSet::new();
        for release in self.releases.values() {
            let offered = match &release.offer {
                Offer::New(index) => Some(index),
                _ => None,
            };
            let paths = release
                .in_force
                .iter()
                .chain(offered)
                .flat_map(|index| index.files.keys());
            entries.extend(
                paths
                    .filter(|path| names::is_input(path))
                    .map(|path| names::top(path)),
            );
        }
        for root in &mut inputs.roots {
            if self.homes.contains(&root.path) {
                root.entries
                    .extend(entries.iter().map(|entry| entry.to_string()));
            }
        }
    }

    /// A path in a release as `site.release:web.yaml`, and any other path as it is.
    fn shown(&self, path: &Path) -> String {
        for (name, directory) in &self.unpacked {
            if let (Ok(inside), Some(release)) =
                (path.strip_prefix(directory), self.releases.get(name))
            {
                return format!("{}:{}", release.file, inside.display());
            }
        }
        path.display().to_string()
    }
}

/// `is_replaced` tells whether a loose file has taken the place of one in the release.
fn find_members(release: &mut Release, inputs: &Inputs, is_replaced: impl Fn(&str) -> bool) {
    let Some(index) = &release.in_force else {
        return;
    };
    let paths = index.files.keys().map(String::as_str);
    let paths: BTreeSet<&str> = paths.filter(|path| !is_replaced(path)).collect();
    let directories: BTreeSet<&str> = paths.iter().map(|path| names::split(path).0).collect();
    for addon in inputs.addons.keys() {
        let is_kustomization =
            |file_name: &&str| paths.contains(names::join(addon, file_name).as_str());
        let is_file = names::manifest_stem(addon).is_some() && paths.contains(addon.as_str());
        // A kustomization that is named like a bundled addon has a slash after its name.
        let is_bundle = inputs.addons.contains_key(&format!("{addon}/"));
        if is_file || (!is_bundle && names::KUSTOMIZATIONS.iter().any(is_kustomization)) {
            release.addons.insert(addon.clone());
        } else if directories.contains(names::drop_in_directory(addon).as_str()) {
            release.patched.insert(addon.clone());
        }
    }
}

/// A site's own `HelmChart` changes with the release if its chart or its values are in there.
fn add_chart_users(release: &mut Release, inputs: &Inputs, directory: &Path) {
    let gatherer = Gatherer::new(inputs);
    for (addon, chart) in gatherer.charts() {
        if release.addons.contains(addon) {
            continue;
        }
        let local = inputs.charts.named.get(&(addon.into(), chart.id.clone()));
        let has_chart = matches!(local, Some(Ok(local)) if local.path.starts_with(directory));
        let has_values = gatherer
            .gather(addon, chart, &BTreeSet::new(), &BTreeMap::new())
            .is_ok_and(|input| !input.sources.is_disjoint(&release.addons));
        if has_chart || has_values {
            release.patched.insert(addon.into());
        }
    }
}
