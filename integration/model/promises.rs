//! What a pass must do, in the manual's words. It shares no code with manifestd and knows nothing of field managers.

use std::collections::{BTreeMap, BTreeSet};

use super::objects::{Field, Fields, Id};

pub(super) type Addon = &'static str;

pub(super) const BUNDLE: Addon = "demo";

/// One object as the directory or the bundle has it.
#[derive(Clone, Debug)]
pub(super) struct Declared {
    pub(super) addon: Addon,
    pub(super) base: Fields,
    pub(super) drop_in: Fields,
}

impl Declared {
    pub(super) fn fields(&self) -> Fields {
        self.base
            .clone()
            .into_iter()
            .chain(self.drop_in.clone())
            .collect()
    }
}

/// Whether manifestd still has the values that it last applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Intact,
    Lost,
    /// It may behave as with either of the others.
    Doubtful,
}

/// One object that manifestd has created.
#[derive(Clone, Debug)]
pub(super) struct Applied {
    pub(super) last: Declared,
    /// `None` once someone has deleted it.
    pub(super) live: Option<Fields>,
    /// Written by a person since manifestd last changed them, if only back to the declared value.
    pub(super) touched: BTreeSet<Field>,
    pub(super) memory: Memory,
    was_skipped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Damage {
    Garbled,
    Emptied,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Model {
    pub(super) declared: BTreeMap<Id, Declared>,
    pub(super) applied: BTreeMap<Id, Applied>,
    pub(super) skipped: BTreeSet<Addon>,
    pub(super) broken: BTreeMap<Addon, Damage>,
}

/// What a pass does besides leaving the next [`Model`].
#[derive(Debug, Default)]
pub(super) struct Effects {
    /// In the words of `plan -o json`.
    pub(super) actions: BTreeMap<Id, &'static str>,
    /// The values that go, and that `history` must show.
    pub(super) saved: Vec<(Addon, Id, Field, u32)>,
    /// The rules that were called on.
    pub(super) rules: Vec<&'static str>,
}

impl Model {
    pub(super) fn live(&self, id: Id) -> Option<&Fields> {
        self.applied.get(&id)?.live.as_ref()
    }

    pub(super) fn is_held(&self, addon: Addon) -> bool {
        self.skipped.contains(addon) || self.broken.contains_key(addon)
    }

    /// `seen` is the real cluster. It only settles the cases in which two results are right.
    pub(super) fn after_pass(&self, seen: &BTreeMap<Id, Fields>) -> (Self, Effects) {
        let (mut next, mut effects) = (
            Self {
                applied: BTreeMap::new(),
                ..self.clone()
            },
            Effects::default(),
        );
        for &id in self
            .declared
            .keys()
            .chain(self.applied.keys())
            .collect::<BTreeSet<_>>()
        {
            next.applied.extend(
                self.object_after_pass(id, seen.get(&id), &mut effects)
                    .map(|it| (id, it)),
            );
        }
        (next, effects)
    }

    fn object_after_pass(
        &self,
        id: Id,
        seen: Option<&Fields>,
        effects: &mut Effects,
    ) -> Option<Applied> {
        let (declared, applied) = (self.declared.get(&id), self.applied.get(&id));
        let addon = declared.or(applied.map(|it| &it.last))?.addon;
        if self.is_held(addon) {
            let mut held = applied?.clone();
            held.was_skipped |= self.skipped.contains(addon);
            if held.memory == Memory::Lost {
                held.memory = Memory::Doubtful;
            }
            return Some(held);
        }
        let Some(declared) = declared else {
            let live = self.live(id)?;
            effects.actions.insert(id, "delete");
            effects.saved.extend(
                live.iter()
                    .map(|(field, number)| (addon, id, *field, *number)),
            );
            return None;
        };
        let mut next = Applied {
            last: declared.clone(),
            live: Some(declared.fields()),
            touched: BTreeSet::new(),
            memory: Memory::Intact,
            was_skipped: false,
        };
        let (Some(applied), Some(before)) = (applied, self.live(id)) else {
            effects.actions.insert(id, "create");
            return Some(next);
        };
        let after = merge(
            id,
            applied,
            before,
            declared,
            seen.unwrap_or(before),
            effects,
        );
        if after != *before {
            let recreated = after.get(&Field::Role) != before.get(&Field::Role);
            effects
                .actions
                .insert(id, if recreated { "recreate" } else { "update" });
        }
        next.touched = applied
            .touched
            .iter()
            .copied()
            .filter(|it| after.get(it) == before.get(it))
            .collect();
        Some(Applied {
            live: Some(after),
            ..next
        })
    }
}

/// The table of live edits, field by field.
fn merge(
    id: Id,
    applied: &Applied,
    live: &Fields,
    now: &Declared,
    seen: &Fields,
    effects: &mut Effects,
) -> Fields {
    let (old, new, mut after) = (applied.last.fields(), now.fields(), live.clone());
    let edited = |field: &Field| live.get(field) != old.get(field);
    let was_kept = |field: &Field| seen.get(field) == live.get(field);
    let lines = || id.fields().iter().filter(|field| field.is_line());
    // A text cannot be merged without the one that was last applied.
    let text_stays = match applied.memory {
        Memory::Lost if lines().any(edited) => true,
        Memory::Intact => false,
        _ => {
            lines().any(|line| edited(line) || applied.touched.contains(line))
                && lines().all(was_kept)
        }
    };
    for field in id
        .fields()
        .iter()
        .filter(|field| old.get(field) != new.get(field))
    {
        let by_operator =
            now.addon != BUNDLE || now.drop_in.get(field) != applied.last.drop_in.get(field);
        let (rule, ours_wins) = match applied.memory {
            _ if field.is_line() && text_stays => ("a text without its base stays", false),
            Memory::Lost | Memory::Doubtful
                if !edited(field) && applied.touched.contains(field) =>
            {
                ("an undone edit may look like an edit", !was_kept(field))
            }
            _ if !edited(field) => ("a change rolls out", true),
            _ if !new.contains_key(field) => ("an edited field is not removed", false),
            _ if !by_operator => ("an edit beats an upgrade", false),
            Memory::Doubtful => (
                "the store may have forgotten which is newer",
                !was_kept(field),
            ),
            Memory::Lost => ("an edit wins without the store", false),
            Memory::Intact if applied.was_skipped => ("an edit wins after a skip", false),
            Memory::Intact => ("the operator beats an edit", true),
        };
        effects.rules.push(rule);
        if ours_wins {
            let displaced = set(&mut after, *field, new.get(field).copied());
            let lost = displaced.filter(|number| edited(field) && new.get(field) != Some(number));
            effects
                .saved
                .extend(lost.map(|number| (now.addon, id, *field, number)));
        }
    }
    after
}

/// Sets or removes a field, and gives what it held.
pub(super) fn set(fields: &mut Fields, field: Field, number: Option<u32>) -> Option<u32> {
    match number {
        Some(number) => fields.insert(field, number),
        None => fields.remove(&field),
    }
}
