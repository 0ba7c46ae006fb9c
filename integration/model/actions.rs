//! What people and other programs do between two passes, and what that means to the model.

use super::objects::{Field, Fields, Id};
use super::state::{Addon, Damage, Declared, EditTime, Finalizer, Model, set};
use super::tally::Case;

/// Where there is an `Option<u32>`, `None` removes the field.
#[derive(Clone, Debug)]
pub(super) enum Action {
    Add(Id, Addon, Fields),
    /// Changes the object's file, or upgrades the bundle.
    Change(Id, Field, Option<u32>),
    DropIn(Id, Field, Option<u32>),
    Remove(Vec<Id>),
    Move(Vec<Id>, Addon),
    Skip(Addon),
    Unskip(Addon),
    Break(Addon, Damage),
    Mend(Addon),
    Edit(Id, Field, Option<u32>),
    Delete(Id),
    AddFinalizer(Id),
    RemoveFinalizer(Id),
}

impl Action {
    pub(super) fn happen_in(&self, model: &mut Model) {
        match self.clone() {
            Self::Add(id, addon, base) => {
                let declared = Declared {
                    addon,
                    base,
                    drop_in: Fields::new(),
                };
                model.declared.insert(id, declared);
            }
            Self::Change(id, field, value) => {
                set(&mut model.declared.get_mut(&id).unwrap().base, field, value);
            }
            Self::DropIn(id, field, value) => {
                let declared = model.declared.get_mut(&id).unwrap();
                set(&mut declared.drop_in, field, value);
            }
            Self::Remove(ids) => model.declared.retain(|id, _| !ids.contains(id)),
            Self::Move(ids, file) => {
                for id in ids {
                    model.declared.get_mut(&id).unwrap().addon = file;
                }
            }
            Self::Skip(addon) => {
                model.markers.insert(addon);
            }
            Self::Unskip(addon) => {
                model.markers.remove(addon);
            }
            Self::Break(addon, damage) => {
                model.broken.insert(addon, damage);
            }
            Self::Mend(addon) => {
                model.broken.remove(addon);
            }
            Self::Edit(id, field, value) => {
                let applied = model.applied.get_mut(&id).unwrap();
                set(applied.live.as_mut().unwrap(), field, value);
                applied.touched.insert(field);
                let time = if applied.was_skipped {
                    EditTime::UnderMarker
                } else {
                    EditTime::BeforeMarker
                };
                applied.new_edits.entry(field).or_insert(time);
            }
            Self::Delete(id) => {
                let applied = model.applied.get_mut(&id).unwrap();
                applied.delete();
                // The manual does not say whether a rollback brings back the hot fixes of a deleted object.
                model.revisions.remove(applied.last.addon);
            }
            Self::AddFinalizer(id) => {
                model.applied.get_mut(&id).unwrap().finalizer = Finalizer::Present;
            }
            Self::RemoveFinalizer(id) => {
                model.applied.get_mut(&id).unwrap().finalizer = Finalizer::Absent;
            }
        }
    }

    pub(super) fn case(&self) -> Case {
        match self {
            Self::Add(..) => Case::Add,
            Self::Change(..) => Case::Change,
            Self::DropIn(..) => Case::DropIn,
            Self::Remove(..) => Case::Remove,
            Self::Move(..) => Case::Move,
            Self::Skip(..) => Case::Skip,
            Self::Unskip(..) => Case::Unskip,
            Self::Break(..) => Case::Break,
            Self::Mend(..) => Case::Mend,
            Self::Edit(..) => Case::Edit,
            Self::Delete(..) => Case::Delete,
            Self::AddFinalizer(..) => Case::AddFinalizer,
            Self::RemoveFinalizer(..) => Case::RemoveFinalizer,
        }
    }
}
