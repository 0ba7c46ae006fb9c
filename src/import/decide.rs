//! What becomes of each of the old deployer's files, and by which steps. No I/O.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::distribution::{Distribution, Role};
use super::report::{Adoption, Step};
use crate::object::ObjectId;
use crate::report::{AddonStatus, ObjectState, State};

/// A file that the old deployer applies, with all that is known of it.
#[derive(Clone, Debug)]
pub(super) struct Original {
    pub(super) name: String,
    pub(super) role: Role,
    pub(super) objects: Vec<ObjectId>,
    pub(super) marker: Marker,
    pub(super) destination: Destination,
    /// The bundled addon that can stand in for it.
    pub(super) bundle: Option<AddonStatus>,
    /// Why manifestd could not take it as it is.
    pub(super) obstacle: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Marker {
    Absent,
    /// An earlier import has copied the file.
    Imported,
    /// The operator made the marker of this name.
    Operators(String),
}

/// What is already in our directories under the original's name.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Destination {
    Absent,
    File {
        path: PathBuf,
        is_same: bool,
        is_adopted: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Fate {
    /// The file is imported. The fields say which steps are still to do.
    Taken {
        copy: bool,
        skip: bool,
        adopt: Vec<String>,
    },
    Left(String),
    Blocked(String),
}

/// Returns a fate for each of `originals`, in their order.
pub(super) fn fates(distribution: Distribution, originals: &[Original]) -> Vec<Fate> {
    let mut fates: Vec<Fate> = originals
        .iter()
        .map(|original| fate(distribution, original))
        .collect();
    // Each file that is held back can hold back others in turn.
    while let Some((index, reason)) = first_held_back(distribution, originals, &fates)
        && let Some(fate) = fates.get_mut(index)
    {
        *fate = Fate::Blocked(reason);
    }
    fates
}

/// Finds a file that would be taken although it is bound to one that stays, and says why it cannot be.
fn first_held_back(
    distribution: Distribution,
    originals: &[Original],
    fates: &[Fate],
) -> Option<(usize, String)> {
    let mut staying = Vec::new();
    for (original, fate) in originals.iter().zip(fates) {
        match fate {
            Fate::Taken { .. } => {}
            // A file that declares nothing loses nothing, whatever happens around it.
            Fate::Left(_) if original.objects.is_empty() => {}
            Fate::Left(_) | Fate::Blocked(_) => staying.push(original),
        }
    }
    for (index, (original, fate)) in originals.iter().zip(fates).enumerate() {
        if !matches!(fate, Fate::Taken { .. }) || original.marker != Marker::Absent {
            continue;
        }
        let is_bound = |other: &&&Original| {
            distribution.binds(&original.name, &other.name)
                || (original.bundle.is_some() && original.role == other.role)
        };
        if let Some(other) = staying.iter().find(is_bound) {
            let reason = format!(
                "it can be imported from {distribution} only together with {}, which is not \
                 imported",
                other.name
            );
            return Some((index, reason));
        }
    }
    None
}

fn fate(distribution: Distribution, original: &Original) -> Fate {
    let is_in_use =
        |bundle: &&AddonStatus| !matches!(bundle.state, State::Disabled | State::Skipped);
    let bundle = original.bundle.as_ref().filter(is_in_use);
    match (original.role, &original.marker, bundle) {
        (Role::Internal, ..) => return Fate::Left(format!("it is a part of {distribution}")),
        (Role::Packaged(name), _, None) => {
            return Fate::Left(format!("the bundled addon {name} is not in use"));
        }
        (Role::Packaged(name), Marker::Operators(marker), _) => {
            return Fate::Left(format!(
                "it is skipped by {marker}; to take over its objects, run `manifestd adopt {name}`"
            ));
        }
        (_, Marker::Operators(marker), _) => {
            return Fate::Left(format!(
                "it is skipped by {marker}; to take it over, copy it and run `manifestd adopt`"
            ));
        }
        _ => {}
    }
    if let Some(obstacle) = &original.obstacle {
        return Fate::Blocked(obstacle.clone());
    }
    if original.objects.is_empty() {
        return Fate::Left("it declares nothing".into());
    }

    // An object that the bundle lacks would keep the old marks, and be deleted by `--disable`.
    let needs_copy =
        bundle.is_none_or(|bundle| !original.objects.iter().all(|id| declares(bundle, id)));
    let is_imported = original.marker == Marker::Imported;
    let (copy, adopts_copy) = match &original.destination {
        _ if !needs_copy => (false, false),
        // Someone has removed the copy since, and it must not come back.
        Destination::Absent if is_imported => (false, false),
        Destination::Absent => (true, true),
        Destination::File {
            is_same,
            is_adopted,
            ..
        } if *is_same || is_imported => (false, !is_adopted),
        Destination::File { path, .. } => {
            return Fate::Blocked(format!(
                "{} exists, with other content; rename that file",
                path.display()
            ));
        }
    };
    let mut adopt = Vec::new();
    if let Some(bundle) = bundle
        && !is_adopted(bundle)
    {
        adopt.push(bundle.name.clone());
    }
    if adopts_copy {
        adopt.push(original.name.clone());
    }
    Fate::Taken {
        copy,
        skip: distribution.has_markers() && !is_imported,
        adopt,
    }
}

fn declares(bundle: &AddonStatus, id: &ObjectId) -> bool {
    bundle
        .objects
        .iter()
        .any(|status| status.object.kind == id.kind() && status.object.name == id.name())
}

pub(super) fn is_adopted(addon: &AddonStatus) -> bool {
    addon.revision > 0
        && addon
            .objects
            .iter()
            .all(|object| object.state != ObjectState::Foreign)
}

/// Returns the steps in an order in which it is safe to stop anywhere.
///
/// Until the adoption the objects are foreign, so a copy
/// changes nothing; a marker proves that its copy was made; and the old deployer has let go of every
/// file before the first object loses its marks.
pub(super) fn steps(
    originals: &[Original],
    fates: &[Fate],
    unclaimed: Vec<ObjectId>,
    adoptions: Vec<Adoption>,
) -> Vec<Step> {
    let mut copies = Vec::new();
    let mut markers = Vec::new();
    for (original, fate) in originals.iter().zip(fates) {
        if let Fate::Taken { copy, skip, .. } = fate {
            let file = &original.name;
            if *copy {
                copies.push(Step::Copy { file: file.clone() });
            }
            if *skip {
                markers.push(Step::Skip { file: file.clone() });
            }
        }
    }
    let labels = unclaimed.into_iter().map(|id| Step::Label {
        object: (&id).into(),
        id,
    });
    labels
        .chain(copies)
        .chain(markers)
        .chain(adoptions.into_iter().map(Step::Adopt))
        .collect()
}

/// A bundled addon fails if it has drop-ins or settings while it is foreign. After the adoption, live
/// edits mask those, so each such addon gets a hint.
pub(super) fn hints_on_masked_drop_ins(originals: &[Original], steps: &[Step]) -> BTreeSet<String> {
    let is_adopted_now = |name: &str| {
        steps
            .iter()
            .any(|step| matches!(step, Step::Adopt(adoption) if adoption.addon == name))
    };
    let bundles = originals
        .iter()
        .filter_map(|original| original.bundle.as_ref());
    let hint = |bundle: &AddonStatus| {
        let name = &bundle.name;
        format!(
            "Your drop-ins or settings for {name} have no effect yet where they differ from the \
             live objects. `manifestd diff {name}` shows the differences, and `manifestd reset \
             {name}` applies your values."
        )
    };
    bundles
        .filter(|bundle| bundle.state == State::Failed && is_adopted_now(&bundle.name))
        .map(hint)
        .collect()
}
