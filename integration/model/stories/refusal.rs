//! A file changes one object and adds another, which the server refuses. An addon changes as a whole, or not at all.

use serde_json::json;

use super::everyday;
use crate::model::actions::Action;
use crate::model::directory::files_of;
use crate::model::objects::{Field, IN_FILES, Id};
use crate::model::pass::checked_pass;
use crate::model::state::Model;
use crate::model::tally::Case;
use crate::model::walk::Walk;
use crate::support::fixtures::{deployment, documents, with};

pub(super) fn step(walk: &mut Walk) {
    let mut candidates = IN_FILES.to_vec();
    candidates.retain(|id| can_change_in_place(&walk.model, *id));
    let Some(id) = walk.rng().choice(candidates) else {
        return everyday::step(walk);
    };
    let file = walk.model.declared[&id].addon;
    let number = walk.chooser.new_number();
    walk.perform(Action::Change(id, Field::Label(0), Some(number)));

    let misspelt = with(
        deployment("refused", "v1x"),
        json!({"spec": {"replica": 2}}),
    );
    let text = format!("{}{}", files_of(&walk.model)[file], documents(&[misspelt]));
    let audit = walk.node.audit();
    walk.node.write(file, &text);
    walk.node.run("apply").exits(1).says("refused");
    assert_eq!(audit.object_writes(), [], "a part of {file} was written");
    walk.count(Case::RefusalHoldsAddon);

    // The file is written again as the model has it, without the refused object.
    walk.write_files();
    checked_pass(walk);
}

/// Whether a new label in the object's file is a change to an applied addon.
fn can_change_in_place(model: &Model, id: Id) -> bool {
    let Some(declared) = model.declared.get(&id) else {
        return false;
    };
    model.live(id).is_some()
        && model.revisions.contains_key(declared.addon)
        && !model.is_frozen(declared.addon)
        && !model.rollbacks.contains_key(declared.addon)
        && !declared.drop_in.contains_key(&Field::Label(0))
}
