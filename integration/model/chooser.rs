//! Choosing actions at random.

use fastrand::Rng;

use super::actions::Action;
use super::objects::{BUNDLED, Field, Fields, IN_FILES, Id, Kind, SHARED, all_objects};
use super::state::{Addon, BUNDLE, Damage, Finalizer, Model, SHARED_FILE};

const FILES: [Addon; 4] = ["one.yaml", "two.yaml", "apps/three.yaml", "apps/four.yml"];

/// A method gives `None` if what it drew cannot be done now.
pub(super) struct Chooser {
    pub(super) rng: Rng,
    last_number: u32,
}

impl Chooser {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            last_number: 1000,
        }
    }

    pub(super) fn add(&mut self, id: Id) -> Action {
        let addon = if BUNDLED.contains(&id) {
            BUNDLE
        } else if SHARED.contains(&id) {
            SHARED_FILE
        } else {
            FILES[self.rng.usize(..FILES.len())]
        };
        Action::Add(id, addon, self.fields(id))
    }

    /// A change to any object, in its file or live.
    pub(super) fn content(&mut self, model: &Model) -> Option<Action> {
        let id = self.rng.choice(all_objects())?;
        self.content_of(model, id)
    }

    pub(super) fn content_of(&mut self, model: &Model, id: Id) -> Option<Action> {
        if !model.declared.contains_key(&id) && !model.applied.contains_key(&id) {
            return Some(self.add(id));
        }
        let field = *self.rng.choice(id.fields())?;
        if self.rng.u8(..100) < 57 {
            self.change_in_file(model, id, field)
        } else {
            self.change_in_cluster(model, id, field)
        }
    }

    fn change_in_file(&mut self, model: &Model, id: Id, field: Field) -> Option<Action> {
        let declared = model.declared.get(&id)?;
        let action = match self.rng.u8(..100) {
            0..63 => Action::Change(id, field, self.value(field)),
            // The file catches up with what is live.
            63..68 => Action::Change(id, field, model.live(id)?.get(&field).copied()),
            68..79 if field.is_line() => return None,
            68..79 => Action::DropIn(id, field, self.value(field)),
            79..93 => Action::DropIn(id, *self.rng.choice(declared.drop_in.keys())?, None),
            _ => Action::Remove(self.object_or_its_file(model, id)?),
        };
        Some(action)
    }

    fn change_in_cluster(&mut self, model: &Model, id: Id, field: Field) -> Option<Action> {
        if model.live(id).is_none() || field == Field::Role {
            return None;
        }
        let last_applied = model.applied[&id].last.fields().get(&field).copied();
        let action = match self.rng.u8(..100) {
            0..7 => Action::Delete(id),
            7..21 => Action::Edit(id, field, last_applied),
            _ => Action::Edit(id, field, self.value(field)),
        };
        Some(action)
    }

    /// A change to which addon has what, or to whether it can be used. A step has one at most, as its last action:
    /// the model does not say who owns an object that moves out of a skipped or broken file.
    pub(super) fn layout(&mut self, model: &Model) -> Option<Action> {
        let file = self.rng.choice(FILES)?;
        let action = match self.rng.u8(..100) {
            0..30 => self.relocate(model)?,
            30..37 => Action::Skip(file),
            37..40 => Action::Skip(BUNDLE),
            40..50 => Action::Break(file, self.rng.choice([Damage::Garbled, Damage::Emptied])?),
            50..75 => Action::Unskip(self.rng.choice(&model.markers)?),
            _ => Action::Mend(self.rng.choice(model.broken.keys())?),
        };
        Some(action)
    }

    pub(super) fn relocate(&mut self, model: &Model) -> Option<Action> {
        let id = self.rng.choice(IN_FILES)?;
        let file = self.rng.choice(FILES)?;
        if model.is_frozen(file) || model.is_frozen(model.declared.get(&id)?.addon) {
            return None;
        }
        Some(Action::Move(self.object_or_its_file(model, id)?, file))
    }

    /// The next event in the life of a ConfigMap that a controller guards with a finalizer.
    pub(super) fn finalizer(&mut self, model: &Model) -> Option<Action> {
        let id = self.rng.choice(IN_FILES)?;
        if id.kind != Kind::ConfigMap {
            return None;
        }
        let applied = model.applied.get(&id)?;
        let is_declared = model.declared.contains_key(&id);
        let action = match applied.finalizer {
            Finalizer::Absent if applied.live.is_none() => return None,
            Finalizer::Absent => Action::AddFinalizer(id),
            Finalizer::Present if is_declared && self.rng.u8(..4) > 0 => Action::Remove(vec![id]),
            Finalizer::Present => Action::Delete(id),
            Finalizer::Terminating if !is_declared && self.rng.bool() => {
                Action::Add(id, applied.last.addon, self.fields(id))
            }
            Finalizer::Terminating => Action::RemoveFinalizer(id),
        };
        Some(action)
    }

    /// An object that may leave its file, or now and then all the objects of that file.
    fn object_or_its_file(&mut self, model: &Model, id: Id) -> Option<Vec<Id>> {
        if !IN_FILES.contains(&id) {
            return None;
        }
        let file = model.declared.get(&id)?.addon;
        if self.rng.u8(..4) == 0 {
            Some(model.input_of(file).into_keys().collect())
        } else {
            Some(vec![id])
        }
    }

    fn fields(&mut self, id: Id) -> Fields {
        id.fields()
            .iter()
            .filter_map(|field| Some((*field, self.value(*field)?)))
            .collect()
    }

    /// A new number, or now and then no value. Replicas are few, because each becomes a pod.
    pub(super) fn value(&mut self, field: Field) -> Option<u32> {
        if field == Field::Replicas {
            return Some(self.rng.u32(0..=2));
        }
        if field.is_optional() && self.rng.u8(..4) == 0 {
            return None;
        }
        Some(self.new_number())
    }

    /// A number that was never used before.
    pub(super) fn new_number(&mut self) -> u32 {
        self.last_number += 1;
        self.last_number
    }
}
