//! The order of list items, which has no owner in `managedFields` and yet can be edited.

use serde_json::Value;

use super::change::{Change, Edit};
use super::ledger::ORDERED;
use super::place::Place;
use super::walk::Walk;
use crate::object::Step;

impl Walk<'_> {
    /// Puts the items that will be sent in the live order, if that order is someone's edit.
    pub(super) fn keep_order(&mut self, list: &Place<'_>, items: &mut [(&Place<'_>, Value)]) {
        if !ORDERED.contains(&list.path.name()) {
            return;
        }
        // A key that the live list has several times has no one position there.
        let sent: Vec<Step> = items
            .iter()
            .filter(|(item, _)| !item.is_repeated())
            .filter_map(|(item, _)| item.step().cloned())
            .collect();
        let live = common(&list.steps_in(list.live), &sent);
        let ours = common(&sent, &live);
        if live == ours {
            return;
        }

        let edit = Edit {
            path: list.path.clone(),
            declared: Some(ours.iter().map(Step::label).collect()),
            live: Some(live.iter().map(Step::label).collect()),
            is_order: true,
            contested: false,
        };
        let is_edited = self.is_order_edited(list, &live);
        if is_edited && !self.order_wins(list) {
            self.merged.kept.push(edit);
            sort_like(&live, items);
            return;
        }
        self.merged.changes.push(Change {
            path: edit.path.clone(),
            from: edit.live.clone(),
            to: edit.declared.clone(),
        });
        if is_edited {
            self.merged.displaced.push(edit);
        }
    }

    /// Whether `live` has any two items the other way round than we declared them.
    fn is_order_edited(&self, list: &Place<'_>, live: &[Step]) -> bool {
        let ledger = self.versions.ledger;
        live.iter().enumerate().any(|(index, early)| {
            let mut later = live.iter().skip(index + 1);
            later.any(|late| ledger.declares_order(&list.path, late, early))
        })
    }

    /// Whether our order beats an edited one.
    fn order_wins(&self, list: &Place<'_>) -> bool {
        let base = list.steps_in(list.base);
        let intent = list.steps_in(list.intent);
        let is_reordered = base.is_empty() || common(&base, &intent) != common(&intent, &base);
        self.overrules() || (self.wins(list) && is_reordered)
    }
}

/// Sorts `items` as in `order`. An item that `order` lacks stays behind the one that it follows.
fn sort_like(order: &[Step], items: &mut [(&Place<'_>, Value)]) {
    let mut position = 0;
    items.sort_by_cached_key(|(item, _)| {
        if let Some(index) = order.iter().position(|step| Some(step) == item.step()) {
            position = index + 1;
        }
        position
    });
}

/// Those of `steps` that `others` has too.
fn common(steps: &[Step], others: &[Step]) -> Vec<Step> {
    steps
        .iter()
        .filter(|step| others.contains(step))
        .cloned()
        .collect()
}
