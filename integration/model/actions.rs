//! What people do between two passes: choosing it at random, and what it means to the model.

use fastrand::Rng;

use super::objects::Kind::{ConfigMap, Deployment, RoleBinding};
use super::objects::{Field, Fields, Id};
use super::promises::{Addon, BUNDLE, Damage, Declared, Model, set};

const FILES: [Addon; 4] = ["one.yaml", "two.yaml", "apps/three.yaml", "apps/four.yml"];

pub(super) const IN_FILES: [Id; 7] = [
    Id(ConfigMap, 'a'),
    Id(ConfigMap, 'b'),
    Id(ConfigMap, 'c'),
    Id(Deployment, 'd'),
    Id(Deployment, 'e'),
    Id(RoleBinding, 'f'),
    Id(RoleBinding, 'g'),
];

pub(super) const BUNDLED: [Id; 3] = [
    Id(ConfigMap, 'x'),
    Id(Deployment, 'y'),
    Id(RoleBinding, 'z'),
];

#[derive(Clone, Debug)]
pub(super) enum Action {
    Add(Id, Addon, Fields),
    /// In a file, or as an upgrade of the bundle.
    Change(Id, Field, Option<u32>),
    DropIn(Id, Field, Option<u32>),
    Remove(Vec<Id>),
    Move(Vec<Id>, Addon),
    ToggleSkip(Addon),
    Break(Addon, Damage),
    Mend(Addon),
    Edit(Id, Field, Option<u32>),
    Delete(Id),
}

impl Action {
    pub(super) fn happen_in(&self, model: &mut Model) {
        match self.clone() {
            Self::Add(id, addon, base) => {
                model.declared.insert(
                    id,
                    Declared {
                        addon,
                        base,
                        drop_in: Fields::new(),
                    },
                );
            }
            Self::Change(id, field, to) => {
                _ = set(&mut model.declared.get_mut(&id).unwrap().base, field, to)
            }
            Self::DropIn(id, field, to) => {
                _ = set(&mut model.declared.get_mut(&id).unwrap().drop_in, field, to)
            }
            Self::Remove(ids) => model.declared.retain(|id, _| !ids.contains(id)),
            Self::Move(ids, to) => ids
                .iter()
                .for_each(|id| model.declared.get_mut(id).unwrap().addon = to),
            Self::ToggleSkip(addon) => {
                _ = model.skipped.remove(addon) || model.skipped.insert(addon)
            }
            Self::Break(addon, damage) => _ = model.broken.insert(addon, damage),
            Self::Mend(addon) => _ = model.broken.remove(addon),
            Self::Edit(id, field, to) => {
                let applied = model.applied.get_mut(&id).unwrap();
                set(applied.live.as_mut().unwrap(), field, to);
                applied.touched.insert(field);
            }
            Self::Delete(id) => model.applied.get_mut(&id).unwrap().live = None,
        }
    }
}

/// Each method gives `None` if what it drew cannot be done now.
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
        } else {
            FILES[self.rng.usize(..FILES.len())]
        };
        let fields = id
            .fields()
            .iter()
            .filter_map(|field| Some((*field, self.value(*field)?)))
            .collect();
        Action::Add(id, addon, fields)
    }

    /// A change to objects.
    pub(super) fn content(&mut self, model: &Model) -> Option<Action> {
        let id = *self
            .rng
            .choice(IN_FILES.iter().chain(&BUNDLED).collect::<Vec<_>>())?;
        let (declared, applied) = (model.declared.get(&id), model.applied.get(&id));
        if declared.is_none() && applied.is_none() {
            return Some(self.add(id));
        }
        let field = *self.rng.choice(id.fields())?;
        let (value, live) = (
            self.value(field),
            model.live(id).filter(|_| field != Field::Role),
        );
        Some(match self.rng.u8(..100) {
            0..36 => declared.map(|_| Action::Change(id, field, value))?,
            36..39 => declared.and(Some(Action::Change(id, field, live?.get(&field).copied())))?,
            39..45 => declared
                .filter(|_| !field.is_line())
                .map(|_| Action::DropIn(id, field, value))?,
            45..53 => Action::DropIn(id, *self.rng.choice(declared?.drop_in.keys())?, None),
            53..57 => Action::Remove(self.with_neighbours(model, id)?),
            57..60 => live.map(|_| Action::Delete(id))?,
            60..66 => live.and(Some(Action::Edit(
                id,
                field,
                applied?.last.fields().get(&field).copied(),
            )))?,
            66..76 if field == Field::Replicas => live.map(|_| Action::Edit(id, field, Some(0)))?,
            _ => live.map(|_| Action::Edit(id, field, value))?,
        })
    }

    /// A change to which addon has what, or to whether it can be used. A step has one at most, as its last action:
    /// who owns an object that moves out of a skipped or broken file is not the model's business.
    pub(super) fn layout(&mut self, model: &Model) -> Option<Action> {
        let file = self.rng.choice(FILES)?;
        Some(match self.rng.u8(..100) {
            0..30 => self.relocate(model)?,
            30..37 => Action::ToggleSkip(file),
            37..40 => Action::ToggleSkip(BUNDLE),
            40..50 => Action::Break(file, self.rng.choice([Damage::Garbled, Damage::Emptied])?),
            50..75 => Action::ToggleSkip(self.rng.choice(&model.skipped)?),
            _ => Action::Mend(self.rng.choice(model.broken.keys())?),
        })
    }

    pub(super) fn relocate(&mut self, model: &Model) -> Option<Action> {
        let (id, to) = (self.rng.choice(IN_FILES)?, self.rng.choice(FILES)?);
        let free = !model.is_held(to) && !model.is_held(model.declared.get(&id)?.addon);
        free.then_some(Action::Move(self.with_neighbours(model, id)?, to))
    }

    /// An object of a file, or now and then the whole file.
    fn with_neighbours(&mut self, model: &Model, id: Id) -> Option<Vec<Id>> {
        let file = Some(model.declared.get(&id)?.addon).filter(|addon| *addon != BUNDLE)?;
        let all = model
            .declared
            .iter()
            .filter(|(_, it)| it.addon == file)
            .map(|(id, _)| *id);
        Some(if self.rng.u8(..4) == 0 {
            all.collect()
        } else {
            vec![id]
        })
    }

    /// A number never used before, or now and then no value.
    fn value(&mut self, field: Field) -> Option<u32> {
        self.last_number += 1;
        (!field.is_optional() || self.rng.u8(..4) > 0).then_some(self.last_number)
    }
}
