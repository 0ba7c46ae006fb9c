//! The manual's recipe for making many changes one step: `touch .skip`, push, `rm .skip`.

use crate::model::actions::Action;
use crate::model::chooser::Chooser;
use crate::model::objects::{Field, Id, all_objects};
use crate::model::pass::{apply, checked_pass};
use crate::model::revisions::in_force;
use crate::model::state::{Model, TOP_LEVEL};
use crate::model::tally::Case;
use crate::model::walk::Walk;

pub(super) fn step(walk: &mut Walk) {
    walk.perform(Action::Skip(TOP_LEVEL));
    walk.write_files();
    apply(walk);
    walk.check();

    walk.pause_daemon();
    for (id, field) in edited_fields(&walk.model) {
        if walk.rng().u8(..3) > 0 {
            continue;
        }
        let pushed = walk.chooser.value(field);
        walk.perform(Action::Change(id, field, pushed));
        if walk.rng().u8(..3) == 0 {
            let edited = walk.chooser.value(field);
            walk.perform(Action::Edit(id, field, edited));
        }
    }
    for _ in 0..3 {
        walk.act(Chooser::content);
    }
    walk.write_files();
    walk.resume_daemon();
    apply(walk);
    walk.check();

    if is_holding_back_a_change(&walk.model) {
        walk.node.run("wait --timeout 0s").exits(1).says(".skip");
        walk.count(Case::WaitFailsUnderMarker);
    }

    walk.perform(Action::Unskip(TOP_LEVEL));
    walk.write_files();
    checked_pass(walk);
}

fn edited_fields(model: &Model) -> Vec<(Id, Field)> {
    let mut edited = Vec::new();
    for id in all_objects() {
        let (Some(declared), Some(live)) = (model.declared.get(&id), model.live(id)) else {
            continue;
        };
        for field in id.fields() {
            if *field != Field::Role && live.get(field) != declared.fields().get(field) {
                edited.push((id, *field));
            }
        }
    }
    edited
}

/// Whether an object's declared fields have changed, and only the top-level marker holds its addon.
fn is_holding_back_a_change(model: &Model) -> bool {
    let mut unmarked = model.clone();
    unmarked.markers.remove(TOP_LEVEL);
    in_force(model).iter().any(|(id, declared)| {
        let last = model.applied.get(id).map(|applied| applied.last.fields());
        !unmarked.is_frozen(declared.addon) && last != Some(declared.fields())
    })
}
