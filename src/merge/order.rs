//! The order of list items, which has no owner in `managedFields` and yet can be edited.

use serde_json::Value;

use super::{Change, Edit, Place, Step, Walk};

/// The lists in which order has a meaning.
pub(super) const ORDERED: [&str; 3] = ["containers", "env", "initContainers"];

impl Walk<'_> {
    /// Puts the items that will be sent in the live order, if that order is someone's edit.
    pub(super) fn keep_order(&mut self, list: &Place<'_>, items: &mut [(&Place<'_>, Value)]) {
        if !ORDERED.contains(&list.path.name()) {
            return;
        }
        let steps = |value: Option<&Value>| -> Vec<Step> {
            let items = value
                .and_then(|value| list.shape.children(value))
                .unwrap_or_default();
            items.into_iter().map(|(step, _)| step).collect()
        };
        let sent: Vec<Step> = items
            .iter()
            .filter_map(|(item, _)| item.step().cloned())
            .collect();
        let live = common(&steps(list.live), &sent);
        let ours = common(&sent, &live);
        if live == ours {
            return;
        }

        let ledger = self.versions.ledger;
        let is_edited = live.iter().enumerate().any(|(index, early)| {
            live.iter()
                .skip(index + 1)
                .any(|late| ledger.declares_order(&list.path, late, early))
        });
        let (base, intent) = (steps(list.base), steps(list.intent));
        let wins = self.wins(list)
            && (base.is_empty() || common(&base, &intent) != common(&intent, &base));
        let names = |steps: &[Step]| Some(steps.iter().map(Step::label).collect::<Value>());
        let (declared, path) = (names(&ours), list.path.clone());
        let edit = Edit {
            path,
            declared,
            live: names(&live),
            is_order: true,
            contested: false,
        };
        if is_edited && !wins && !self.overrules() {
            self.merged.kept.push(edit);
            // A new item follows the one that it follows in our list.
            let mut position = 0;
            items.sort_by_cached_key(|(item, _)| {
                position = live
                    .iter()
                    .position(|step| Some(step) == item.step())
                    .map_or(position, |at| at + 1);
                position
            });
            return;
        }
        self.merged.changes.push(Change {
            path: edit.path.clone(),
            from: edit.live.clone(),
            to: edit.declared.clone(),
        });
        self.merged.displaced.extend(is_edited.then_some(edit));
    }
}

/// Those of `steps` that `others` has too.
fn common(steps: &[Step], others: &[Step]) -> Vec<Step> {
    steps
        .iter()
        .filter(|step| others.contains(step))
        .cloned()
        .collect()
}
