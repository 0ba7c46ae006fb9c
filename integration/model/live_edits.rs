//! The manual's table "Who wins", field by field. It knows nothing of field managers.

use std::collections::BTreeMap;

use super::objects::{Field, Fields, Id};
use super::state::{Applied, BUNDLE, Declared, EditTime, HotFixes, Memory, set};
use super::tally::Case;

/// One existing object, and what a pass is to make of it.
pub(super) struct Update<'a> {
    pub(super) id: Id,
    pub(super) applied: &'a Applied,
    pub(super) live: &'a Fields,
    pub(super) declared: &'a Declared,
    /// This is set if the pass is a rollback.
    pub(super) to_restore: Option<&'a HotFixes>,
    /// The real object after the pass. It only settles the cases in which two results are right.
    pub(super) seen: &'a Fields,
}

pub(super) struct Merged {
    pub(super) fields: Fields,
    /// The edits that go. `None` is an edit that removed the field.
    pub(super) displaced: BTreeMap<Field, Option<u32>>,
    pub(super) rules: Vec<Case>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Winner {
    Declared,
    Live,
    Either,
}

impl Update<'_> {
    pub(super) fn merge(&self) -> Merged {
        let old = self.applied.last.fields();
        let new = self.declared.fields();
        let mut merged = Merged {
            fields: self.live.clone(),
            displaced: BTreeMap::new(),
            rules: Vec::new(),
        };
        for &field in self.id.fields() {
            if old.get(&field) == new.get(&field) {
                continue;
            }
            let (rule, winner) = self.judge(field);
            merged.rules.push(rule);
            if winner == Winner::Live || (winner == Winner::Either && self.was_kept(field)) {
                continue;
            }
            let live = self.live.get(&field).copied();
            let mut value = new.get(&field).copied();
            if self.is_edited(field) && live != value {
                merged.displaced.insert(field, live);
            }
            if let Some(hot_fix) = self.hot_fix(field) {
                merged.rules.push(Case::HotFixReturns);
                value = hot_fix;
            }
            set(&mut merged.fields, field, value);
        }
        merged
    }

    /// Who wins a field whose declared value has changed.
    fn judge(&self, field: Field) -> (Case, Winner) {
        let memory = self.applied.memory;
        if field.is_line() && self.text_stays_whole() {
            return (Case::TextStaysWithoutStore, Winner::Live);
        }
        if !self.is_edited(field) {
            // Without the store, an edit that was undone may still look like one.
            if memory != Memory::Intact && self.applied.touched.contains(&field) {
                return (Case::OrderUnknown, Winner::Either);
            }
            return (Case::ChangeRollsOut, Winner::Declared);
        }
        if !self.declared.fields().contains_key(&field) {
            return (Case::EditIsNotRemoved, Winner::Live);
        }
        if self.to_restore.is_some() {
            return (Case::EditBeatsRollback, Winner::Live);
        }
        if !self.is_changed_by_person(field) {
            return (Case::EditBeatsUpgrade, Winner::Live);
        }
        match memory {
            Memory::Doubtful => (Case::OrderUnknown, Winner::Either),
            Memory::Lost => (Case::EditWinsWithoutStore, Winner::Live),
            Memory::Intact if self.applied.is_of_earlier_bundle => {
                (Case::OrderUnknown, Winner::Either)
            }
            Memory::Intact if self.applied.was_skipped => self.judge_after_marker(field),
            Memory::Intact => (Case::FileBeatsEdit, Winner::Declared),
        }
    }

    /// A change that arrived under a marker is newer than an edit only if a pass saw that edit before the marker.
    fn judge_after_marker(&self, field: Field) -> (Case, Winner) {
        let new_edits = &self.applied.new_edits;
        let is_same_value = |other: &Field| *other == field || (other.is_line() && field.is_line());
        if !new_edits.keys().any(is_same_value) {
            return (Case::PushBeatsEditBeforeMarker, Winner::Declared);
        }
        if new_edits.get(&field) == Some(&EditTime::UnderMarker)
            && self.live.get(&field) != self.applied.left_by_pass.get(&field)
        {
            return (Case::EditUnderMarkerWins, Winner::Live);
        }
        (Case::OrderUnknown, Winner::Either)
    }

    /// A text cannot be merged without the one that was last applied.
    fn text_stays_whole(&self) -> bool {
        let lines = || {
            self.id
                .fields()
                .iter()
                .copied()
                .filter(|field| field.is_line())
        };
        let is_edited = lines().any(|line| self.is_edited(line));
        let was_touched = lines().any(|line| self.applied.touched.contains(&line));
        match self.applied.memory {
            Memory::Intact => false,
            Memory::Lost if is_edited => true,
            Memory::Lost | Memory::Doubtful => {
                (is_edited || was_touched) && lines().all(|line| self.was_kept(line))
            }
        }
    }

    fn hot_fix(&self, field: Field) -> Option<Option<u32>> {
        self.to_restore?.get(&(self.id, field)).copied()
    }

    fn is_edited(&self, field: Field) -> bool {
        self.live.get(&field) != self.applied.last.fields().get(&field)
    }

    fn is_changed_by_person(&self, field: Field) -> bool {
        self.declared.addon != BUNDLE
            || self.declared.drop_in.get(&field) != self.applied.last.drop_in.get(&field)
    }

    fn was_kept(&self, field: Field) -> bool {
        self.seen.get(&field) == self.live.get(&field)
    }
}
