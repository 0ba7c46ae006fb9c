//! What the model knows: what is declared, what is in the cluster, and what manifestd may remember of either.

use std::collections::{BTreeMap, BTreeSet};

use super::objects::{Field, Fields, Id};

pub(super) type Addon = &'static str;

pub(super) const BUNDLE: Addon = "demo";

/// The one file that the second node has too.
pub(super) const SHARED_FILE: Addon = "shared.yaml";

/// Stands for the whole directory in [`Model::markers`].
pub(super) const TOP_LEVEL: Addon = "";

#[derive(Clone, Debug, Default)]
pub(super) struct Model {
    pub(super) declared: Objects,
    pub(super) applied: BTreeMap<Id, Applied>,
    /// The `.skip` markers of the first node.
    pub(super) markers: BTreeSet<Addon>,
    pub(super) markers_of_second_node: BTreeSet<Addon>,
    pub(super) broken: BTreeMap<Addon, Damage>,
    pub(super) revisions: BTreeMap<Addon, Revisions>,
    pub(super) rollbacks: BTreeMap<Addon, Rollback>,
    /// Whether a finalizer holds a deleted custom resource, whose operator may be in any file.
    pub(super) awaits_operator: bool,
}

pub(super) type Objects = BTreeMap<Id, Declared>;

/// One object as the directory or the bundle has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Declared {
    pub(super) addon: Addon,
    pub(super) base: Fields,
    pub(super) drop_in: Fields,
}

/// One object that manifestd has created.
#[derive(Clone, Debug)]
pub(super) struct Applied {
    pub(super) last: Declared,
    /// This is `None` once the object has been deleted, even if a finalizer still holds it.
    pub(super) live: Option<Fields>,
    /// The live fields as the last pass that could write them left them.
    pub(super) left_by_pass: Fields,
    /// The fields that a person has written since that pass.
    pub(super) new_edits: BTreeMap<Field, EditTime>,
    /// The fields that a person has written since manifestd last changed them, if only back to the declared value.
    pub(super) touched: BTreeSet<Field>,
    pub(super) memory: Memory,
    pub(super) finalizer: Finalizer,
    /// Whether a pass has found the addon skipped since the last one that could write.
    pub(super) was_skipped: bool,
    /// Whether the last pass that could write left the bundle rolled back.
    pub(super) is_of_earlier_bundle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EditTime {
    /// No pass had seen a marker yet.
    BeforeMarker,
    UnderMarker,
}

/// Whether manifestd still has the values that it last applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Intact,
    Lost,
    /// It may behave as with either of the others.
    Doubtful,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finalizer {
    Absent,
    Present,
    /// The object has been deleted, and the finalizer holds it.
    Terminating,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Damage {
    Garbled,
    Emptied,
}

/// Edits that a revision displaced. `None` is an edit that removed the field.
pub(super) type HotFixes = BTreeMap<(Id, Field), Option<u32>>;

/// The end of one addon's history.
#[derive(Clone, Debug)]
pub(super) struct Revisions {
    pub(super) current: Objects,
    /// This is `None` unless the manual leaves no doubt about where a rollback leads.
    pub(super) previous: Option<Objects>,
    /// What the current revision displaced.
    pub(super) hot_fixes: HotFixes,
}

#[derive(Clone, Debug)]
pub(super) struct Rollback {
    /// The rollback holds for as long as the addon's input is this.
    pub(super) input: Objects,
    pub(super) revision: Objects,
    /// The hot fixes to bring back. This is `None` once the rollback has been carried out.
    pub(super) to_restore: Option<HotFixes>,
}

impl Model {
    pub(super) fn live(&self, id: Id) -> Option<&Fields> {
        self.applied.get(&id)?.live.as_ref()
    }

    pub(super) fn is_terminating(&self, id: Id) -> bool {
        self.applied
            .get(&id)
            .is_some_and(|applied| applied.finalizer == Finalizer::Terminating)
    }

    pub(super) fn is_skipped(&self, addon: Addon) -> bool {
        self.markers.contains(addon)
            || self.markers.contains(TOP_LEVEL)
            || self.markers_of_second_node.contains(addon)
    }

    /// Whether a pass must leave the addon's objects as they are.
    pub(super) fn is_frozen(&self, addon: Addon) -> bool {
        self.is_skipped(addon) || self.broken.contains_key(addon)
    }

    /// What an addon's file or bundle and its drop-ins declare.
    pub(super) fn input_of(&self, addon: Addon) -> Objects {
        let mut objects = self.declared.clone();
        objects.retain(|_, declared| declared.addon == addon);
        objects
    }
}

impl Declared {
    pub(super) fn fields(&self) -> Fields {
        let mut fields = self.base.clone();
        fields.extend(&self.drop_in);
        fields
    }
}

impl Applied {
    /// An object as a pass leaves it.
    pub(super) fn new(declared: &Declared, live: Fields) -> Self {
        Self {
            last: declared.clone(),
            live: Some(live.clone()),
            left_by_pass: live,
            new_edits: BTreeMap::new(),
            touched: BTreeSet::new(),
            memory: Memory::Intact,
            finalizer: Finalizer::Absent,
            was_skipped: false,
            is_of_earlier_bundle: false,
        }
    }

    pub(super) fn delete(&mut self) {
        self.live = None;
        if self.finalizer == Finalizer::Present {
            self.finalizer = Finalizer::Terminating;
        }
    }
}

/// Whether two sets of objects are the same once their drop-ins are merged in.
pub(super) fn render_alike(left: &Objects, right: &Objects) -> bool {
    let fields = |objects: &Objects| objects.values().map(Declared::fields).collect::<Vec<_>>();
    left.keys().eq(right.keys()) && fields(left) == fields(right)
}

/// Sets or removes a field.
pub(super) fn set(fields: &mut Fields, field: Field, number: Option<u32>) {
    match number {
        Some(number) => fields.insert(field, number),
        None => fields.remove(&field),
    };
}
