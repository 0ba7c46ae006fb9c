//! What a pass must do to each object.

use std::collections::{BTreeMap, BTreeSet};

use super::live_edits::Update;
use super::objects::{Field, Fields, Id, Kind};
use super::revisions;
use super::state::{Addon, Applied, BUNDLE, Declared, Finalizer, HotFixes, Memory, Model};
use super::tally::Case;

/// What a pass does besides leaving the next [`Model`].
#[derive(Debug, Default)]
pub(super) struct Effects {
    pub(super) writes: BTreeMap<Id, Write>,
    pub(super) saved: Vec<Saved>,
    pub(super) displaced: HotFixes,
    /// The objects that `status` must show as terminating.
    pub(super) terminating: BTreeSet<Id>,
    /// The rules that were called on.
    pub(super) rules: Vec<Case>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Write {
    Create,
    Update,
    Recreate,
    Delete,
}

/// A value that goes, and that `history` must show.
#[derive(Debug)]
pub(super) struct Saved {
    pub(super) addon: Addon,
    pub(super) id: Id,
    pub(super) field: Field,
    pub(super) number: u32,
}

impl Write {
    /// The `action` in `plan -o json`.
    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(super) fn case(self) -> Case {
        match self {
            Self::Create => Case::Created,
            Self::Update => Case::Updated,
            Self::Recreate => Case::Recreated,
            Self::Delete => Case::Pruned,
        }
    }
}

/// `seen` is the real cluster after the pass. It only settles the cases in which two results are right.
pub(super) fn after_pass(model: &Model, seen: &BTreeMap<Id, Fields>) -> (Model, Effects) {
    let in_force = revisions::in_force(model);
    let ids: BTreeSet<Id> = in_force
        .keys()
        .chain(model.applied.keys())
        .copied()
        .collect();
    let mut effects = Effects::default();
    let mut next = model.clone();
    next.applied.clear();
    for id in ids {
        let declared = in_force.get(&id);
        if let Some(applied) = object_after_pass(model, id, declared, seen.get(&id), &mut effects) {
            next.applied.insert(id, applied);
        }
    }
    let rules = revisions::advance(&mut next, &effects.displaced);
    effects.rules.extend(rules);
    if next.rollbacks.contains_key(BUNDLE) {
        for applied in next.applied.values_mut() {
            applied.is_of_earlier_bundle |= applied.last.addon == BUNDLE;
        }
    }
    (next, effects)
}

fn object_after_pass(
    model: &Model,
    id: Id,
    declared: Option<&Declared>,
    seen: Option<&Fields>,
    effects: &mut Effects,
) -> Option<Applied> {
    let applied = model.applied.get(&id);
    let addon = declared.or(applied.map(|applied| &applied.last))?.addon;
    if model.is_frozen(addon) {
        let applied = applied?;
        if model.is_skipped(addon) && declared != Some(&applied.last) {
            effects.rules.push(Case::MarkerHoldsChange);
        }
        return Some(frozen(applied, model.is_skipped(addon)));
    }
    if model.is_terminating(id) {
        return Some(terminating(id, applied?, declared, effects));
    }
    let Some(declared) = declared else {
        if model.live(id).is_some() && may_be_a_needed_operator(model, addon) {
            effects.rules.push(Case::DroppedRbacWaitsForResource);
            return applied.cloned();
        }
        return prune(id, applied?, effects);
    };
    let (Some(applied), Some(live)) = (applied, model.live(id)) else {
        effects.writes.insert(id, Write::Create);
        return Some(Applied::new(declared, declared.fields()));
    };
    let rollback = model.rollbacks.get(addon);
    let update = Update {
        id,
        applied,
        live,
        declared,
        to_restore: rollback.and_then(|rollback| rollback.to_restore.as_ref()),
        seen: seen.unwrap_or(live),
    };
    Some(updated(&update, effects))
}

/// An addon that drops RBAC prunes nothing while a custom resource is terminating.
fn may_be_a_needed_operator(model: &Model, addon: Addon) -> bool {
    let in_force = revisions::in_force(model);
    let is_dropped_binding = |(id, applied): (&Id, &Applied)| {
        id.kind == Kind::RoleBinding
            && applied.last.addon == addon
            && applied.live.is_some()
            && !in_force.contains_key(id)
    };
    model.awaits_operator && model.applied.iter().any(is_dropped_binding)
}

fn frozen(applied: &Applied, is_skipped: bool) -> Applied {
    let mut next = applied.clone();
    next.was_skipped |= is_skipped;
    // A pass may learn again what was applied, even if it writes nothing.
    if next.memory == Memory::Lost {
        next.memory = Memory::Doubtful;
    }
    next
}

fn terminating(
    id: Id,
    applied: &Applied,
    declared: Option<&Declared>,
    effects: &mut Effects,
) -> Applied {
    effects.terminating.insert(id);
    let mut next = applied.clone();
    match declared {
        Some(declared) => {
            effects.rules.push(Case::DeclaredObjectTerminates);
            next.last = declared.clone();
        }
        None => effects.rules.push(Case::DroppedObjectTerminates),
    }
    next
}

/// The object stays in the model only if a finalizer holds it.
fn prune(id: Id, applied: &Applied, effects: &mut Effects) -> Option<Applied> {
    let live = applied.live.as_ref()?;
    effects.writes.insert(id, Write::Delete);
    for (&field, &number) in live {
        effects.saved.push(Saved {
            addon: applied.last.addon,
            id,
            field,
            number,
        });
    }
    if applied.finalizer == Finalizer::Absent {
        return None;
    }
    let mut deleted = applied.clone();
    deleted.delete();
    Some(terminating(id, &deleted, None, effects))
}

fn updated(update: &Update, effects: &mut Effects) -> Applied {
    let id = update.id;
    let before = update.live;
    let merged = update.merge();
    let after = merged.fields;
    effects.rules.extend(merged.rules);
    for (field, value) in merged.displaced {
        effects.displaced.insert((id, field), value);
        if let Some(number) = value {
            effects.saved.push(Saved {
                addon: update.declared.addon,
                id,
                field,
                number,
            });
        }
    }
    if after.get(&Field::Role) != before.get(&Field::Role) {
        effects.writes.insert(id, Write::Recreate);
    } else if after != *before {
        effects.writes.insert(id, Write::Update);
    }

    let declared = update.declared.fields();
    let mut touched = update.applied.touched.clone();
    touched.retain(|field| after.get(field) == before.get(field));
    // A hot fix that has returned is a person's write too.
    let fields = id.fields().iter();
    touched.extend(fields.filter(|field| after.get(field) != declared.get(field)));
    Applied {
        touched,
        finalizer: update.applied.finalizer,
        ..Applied::new(update.declared, after)
    }
}
