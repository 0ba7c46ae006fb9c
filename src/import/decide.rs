//! What becomes of each of the old deployer's files, and by which steps. No I/O.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::distribution::Role;
use super::{Adoption, Distribution, Step};
use crate::object::ObjectId;
use crate::report::{AddonStatus, ObjectState, State};

/// A file that the old deployer applies, with all that is known of it.
#[derive(Clone, Debug)]
pub(super) struct Original {
    pub(super) name: String,
    pub(super) role: Role,
    pub(super) objects: Vec<ObjectId>,
    pub(super) marker: Marker,
    pub(super) namesake: Namesake,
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
    /// Someone's own, of this name.
    Operators(String),
}

/// What has the original's name in our directories.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Namesake {
    Absent,
    File {
        path: PathBuf,
        is_same: bool,
        is_adopted: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Fate {
    /// With what is still to do.
    Taken {
        copy: bool,
        skip: bool,
        adopt: Vec<String>,
    },
    Left(String),
    Blocked(String),
}

/// One for each of `originals`.
pub(super) fn fates(distribution: Distribution, originals: &[Original]) -> Vec<Fate> {
    let mut fates: Vec<Fate> = originals
        .iter()
        .map(|original| fate(distribution, original))
        .collect();
    let is_bound = |one: &Original, other: &Original| {
        distribution.binds(&one.name, &other.name)
            || (one.bundle.is_some() && one.role == other.role)
    };
    loop {
        let all = || originals.iter().zip(&fates);
        // A file that declares nothing loses nothing, whatever happens around it.
        let staying: Vec<_> = all()
            .filter(|(it, fate)| match fate {
                Fate::Taken { .. } => false,
                Fate::Left(_) => !it.objects.is_empty(),
                Fate::Blocked(_) => true,
            })
            .collect();
        let held_back = all().enumerate().find_map(|(index, (original, fate))| {
            let is_moving = matches!(fate, Fate::Taken { .. }) && original.marker == Marker::Absent;
            let (other, _) = staying
                .iter()
                .find(|(other, _)| is_moving && is_bound(original, other))?;
            Some((
                index,
                format!(
                    "{distribution} can let go of it only together with {}, which stays",
                    other.name
                ),
            ))
        });
        let Some((fate, reason)) =
            held_back.and_then(|(index, reason)| Some((fates.get_mut(index)?, reason)))
        else {
            return fates;
        };
        *fate = Fate::Blocked(reason);
    }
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
                "{marker} holds it; `manifestd adopt {name}` takes over what it left"
            ));
        }
        (_, Marker::Operators(marker), _) => {
            return Fate::Left(format!(
                "{marker} holds it; to take it over, copy it and run `manifestd adopt`"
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
    let (copy, adopts_copy) = match &original.namesake {
        _ if !needs_copy => (false, false),
        // Someone has removed the copy since, and it must not come back.
        Namesake::Absent if is_imported => (false, false),
        Namesake::Absent => (true, true),
        Namesake::File {
            is_same,
            is_adopted,
            ..
        } if *is_same || is_imported => (false, !is_adopted),
        Namesake::File { path, .. } => {
            return Fate::Blocked(format!(
                "{} exists, with other content; rename that file",
                path.display()
            ));
        }
    };
    let adopt = bundle
        .filter(|bundle| !is_adopted(bundle))
        .map(|bundle| bundle.name.clone());
    Fate::Taken {
        copy,
        skip: distribution.has_markers() && !is_imported,
        adopt: adopt
            .into_iter()
            .chain(adopts_copy.then(|| original.name.clone()))
            .collect(),
    }
}

fn declares(bundle: &AddonStatus, id: &ObjectId) -> bool {
    bundle
        .objects
        .iter()
        .any(|it| it.object.kind == id.kind() && it.object.name == id.name())
}

pub(super) fn is_adopted(addon: &AddonStatus) -> bool {
    addon.revision > 0
        && addon
            .objects
            .iter()
            .all(|object| object.state != ObjectState::Foreign)
}

/// Ordered so that it is safe to stop anywhere. Until the adoption the objects are foreign, so a copy
/// changes nothing; a marker proves that its copy was made; and the old deployer has let go of every
/// file before the first object loses its marks.
pub(super) fn steps(
    originals: &[Original],
    fates: &[Fate],
    unclaimed: Vec<ObjectId>,
    adoptions: Vec<Adoption>,
) -> Vec<Step> {
    let (mut copies, mut markers) = (Vec::new(), Vec::new());
    for (original, fate) in originals.iter().zip(fates) {
        if let Fate::Taken { copy, skip, .. } = fate {
            copies.extend(copy.then(|| Step::Copy {
                file: original.name.clone(),
            }));
            markers.extend(skip.then(|| Step::Skip {
                file: original.name.clone(),
            }));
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

/// Advice for each bundled addon that had drop-ins or settings while it was foreign, which is why it failed.
pub(super) fn overshadowed(originals: &[Original], steps: &[Step]) -> BTreeSet<String> {
    let is_adopted_now = |name: &str| {
        steps
            .iter()
            .any(|step| matches!(step, Step::Adopt(it) if it.addon == name))
    };
    let bundles = originals
        .iter()
        .filter_map(|original| original.bundle.as_ref());
    let advice = |AddonStatus { name, .. }: &AddonStatus| {
        format!(
            "Your drop-ins or settings for {name} wait wherever they differ from what runs now: \
             `manifestd diff {name}` shows where, and `manifestd reset {name}` puts them into effect."
        )
    };
    bundles
        .filter(|bundle| bundle.state == State::Failed && is_adopted_now(&bundle.name))
        .map(advice)
        .collect()
}
