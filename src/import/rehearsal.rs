//! Asks the engine what the adoption would do, with links in a scratch directory standing in for the copies.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use super::decide::{Fate, Original};
use super::distribution::{Distribution, Role};
use super::error::cannot;
use super::report::{Adoption, KeptEdit};
use super::requests::change;
use crate::durable::create_directory;
use crate::object::ObjectId;
use crate::protocol::{Error, Operation};
use crate::report::{Action, Change, Plan};
use crate::settings::Settings;

/// The directory in which packaged files are tried as addons, so that no real addon has their names.
const PACKAGED: &str = "manifestd-import";

#[derive(Default)]
pub(super) struct Rehearsal {
    /// Why files cannot be taken, by their names. If there are any, the rest is empty.
    pub(super) obstacles: BTreeMap<String, String>,
    /// Edited objects that have lost the old deployer's marks.
    pub(super) unclaimed: Vec<ObjectId>,
    pub(super) adoptions: Vec<Adoption>,
}

impl Rehearsal {
    pub(super) fn of(
        settings: &Settings,
        distribution: Distribution,
        from: &Path,
        originals: &[Original],
        fates: &[Fate],
    ) -> Result<Self, Error> {
        let mut copied = Vec::new();
        // The addons to adopt, each with the files that it replaces.
        let mut addons: BTreeMap<&str, Vec<&Original>> = BTreeMap::new();
        for (original, fate) in originals.iter().zip(fates) {
            if let Fate::Taken { copy, adopt, .. } = fate {
                if *copy {
                    copied.push(original);
                }
                for addon in adopt {
                    addons.entry(addon).or_default().push(original);
                }
            }
        }
        let stage = Stage::new(settings, from, "", &copied)?;
        let (faults, plan) =
            match stage.rehearse(addons.keys(), |addons| Operation::Adopt { addons }) {
                Err(Error::UnknownAddon { name, .. }) => {
                    let reason = format!(
                        "in {} it would not be a separate addon; rename it",
                        settings.dir.display()
                    );
                    (vec![(name, reason)], Plan::default())
                }
                answer => answer.map(|plan| (faults(&plan), plan))?,
            };
        let mut obstacles = BTreeMap::new();
        for (addon, reason) in faults {
            let Some(originals) = addons.get(addon.as_str()) else {
                return Err(Error::Refused(reason));
            };
            for original in originals {
                obstacles.insert(original.name.clone(), reason.clone());
            }
        }
        if !obstacles.is_empty() {
            return Ok(Self {
                obstacles,
                ..Self::default()
            });
        }

        let apply = |addons| Operation::Apply {
            addons,
            insist: false,
            kubernetes_version: None,
        };
        let unadopted = stage.rehearse(copied.iter().map(|original| &original.name), apply)?;
        let unclaimed = unadopted
            .changes
            .iter()
            .filter(|change| is_disruptive(change))
            .filter_map(|change| id_of(change, &copied));

        // Only the distribution's own file tells a person's edit from a default that the bundle does not share.
        let is_packaged = |original: &&Original| matches!(original.role, Role::Packaged(name) if addons.contains_key(name));
        let packaged: Vec<_> = originals.iter().filter(is_packaged).collect();
        let names = packaged
            .iter()
            .map(|original| format!("{PACKAGED}/{}", original.name));
        let against_packaged = Stage::new(settings, from, PACKAGED, &packaged)?
            .rehearse(names, |addons| Operation::Adopt { addons })?;

        let adoptions = addons.iter().map(|(addon, files)| {
            let is_bundle = files.iter().all(|original| original.name != *addon);
            adoption(
                distribution,
                addon,
                &plan,
                if is_bundle { &against_packaged } else { &plan },
            )
        });
        Ok(Self {
            obstacles,
            unclaimed: unclaimed.collect(),
            adoptions: adoptions.collect(),
        })
    }
}

/// Each addon that would fail, or change more than its marks, with the reason.
fn faults(plan: &Plan) -> Vec<(String, String)> {
    let disruptions = plan
        .changes
        .iter()
        .filter(|change| is_disruptive(change))
        .map(|change| {
            let fields: Vec<_> = change
                .fields
                .iter()
                .map(|field| field.path.as_str())
                .collect();
            let what = if fields.is_empty() {
                "delete".into()
            } else {
                format!("change {} of", fields.join(", "))
            };
            let reason = format!(
                "adopting it would {what} {}; make the file and the object agree",
                change.object
            );
            (change.addon.clone(), reason)
        });
    disruptions
        .chain(
            plan.failures
                .iter()
                .map(|note| (note.addon.clone(), note.message.clone())),
        )
        .collect()
}

fn is_disruptive(change: &Change) -> bool {
    match change.action {
        Action::Create => false,
        Action::Update => !change.fields.is_empty(),
        Action::Recreate | Action::Delete => true,
    }
}

fn id_of(change: &Change, originals: &[&Original]) -> Option<ObjectId> {
    let object = &change.object;
    let file = originals
        .iter()
        .find(|original| original.name == change.addon)?;
    let declared = file
        .objects
        .iter()
        .find(|id| id.kind() == object.kind && id.name() == object.name)?;
    Some(ObjectId::new(
        declared.group(),
        &object.kind,
        &object.namespace,
        &object.name,
    ))
}

/// `against_original` is the adoption of the same objects by the old deployer's own files.
fn adoption(
    distribution: Distribution,
    addon: &str,
    plan: &Plan,
    against_original: &Plan,
) -> Adoption {
    let mut adoption = Adoption {
        addon: addon.into(),
        ..Adoption::default()
    };
    for change in plan.changes.iter().filter(|change| change.addon == addon) {
        let object = &change.object;
        if change.action == Action::Create {
            adoption.creates.push(object.clone());
            continue;
        }
        let differences = against_original
            .changes
            .iter()
            .filter(|other| other.object == *object)
            .flat_map(|other| &other.kept);
        let edits: Vec<_> = differences
            .map(|kept| &kept.summary)
            .filter(|edit| !distribution.runs(&edit.manager))
            .collect();
        let edited: BTreeSet<_> = edits.iter().map(|edit| &edit.path).collect();
        adoption.defaults += change
            .kept
            .iter()
            .filter(|kept| !edited.contains(&kept.summary.path))
            .count();
        adoption
            .edits
            .extend(edits.into_iter().map(|edit| KeptEdit {
                object: object.clone(),
                edit: edit.clone(),
            }));
        adoption.objects.push(object.clone());
    }
    adoption
}

/// Our settings, with one more directory. It holds links, so no Secret is written to it.
struct Stage {
    settings: Settings,
    _links: TempDir,
}

impl Stage {
    fn new(
        settings: &Settings,
        from: &Path,
        below: &str,
        originals: &[&Original],
    ) -> Result<Self, Error> {
        let link = || -> io::Result<TempDir> {
            let links = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o700))
                .tempdir()?;
            for original in originals {
                let link = links.path().join(below).join(&original.name);
                if let Some(parent) = link.parent() {
                    create_directory(parent)?;
                }
                std::os::unix::fs::symlink(std::path::absolute(from.join(&original.name))?, link)?;
            }
            Ok(links)
        };
        let links = link().map_err(|error| cannot("write", &std::env::temp_dir(), &error))?;
        let mut settings = settings.clone();
        settings.base_dirs.push(links.path().into());
        Ok(Self {
            settings,
            _links: links,
        })
    }

    fn rehearse(
        &self,
        addons: impl Iterator<Item = impl ToString>,
        operation: impl FnOnce(Vec<String>) -> Operation,
    ) -> Result<Plan, Error> {
        let addons: Vec<_> = addons.map(|addon| addon.to_string()).collect();
        // To the engine, no names mean all addons.
        if addons.is_empty() {
            Ok(Plan::default())
        } else {
            change(&self.settings, operation(addons), false, &mut |_| {})
        }
    }
}
