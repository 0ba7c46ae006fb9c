//! `manifestd rollback`, often just after a revision that has displaced a hot fix.

use super::everyday;
use crate::model::actions::Action;
use crate::model::objects::{BUNDLED, Field, IN_FILES};
use crate::model::pass::{apply, checked_pass};
use crate::model::revisions::rollback_of;
use crate::model::state::Addon;
use crate::model::tally::Case;
use crate::model::walk::Walk;

pub(super) fn step(walk: &mut Walk) {
    let shipped = if walk.rng().bool() {
        ship_over_hot_fix(walk)
    } else {
        None
    };
    let mut addons: Vec<Addon> = match shipped {
        Some(addon) => vec![addon],
        None => walk.model.revisions.keys().copied().collect(),
    };
    addons.retain(|addon| rollback_of(&walk.model, addon).is_some());
    let Some(addon) = walk.rng().choice(addons) else {
        return everyday::step(walk);
    };

    walk.note(format!("rollback {addon}"));
    walk.count(Case::Rollback);
    let rollback = rollback_of(&walk.model, addon).unwrap();
    walk.model.rollbacks.insert(addon, rollback);
    walk.node.run(&format!("rollback {addon} --yes")).ok();
    walk.check();
    checked_pass(walk);
}

/// Edits a field, changes it in the files, and sometimes edits it again. Gives the addon, unless it drew a wrong object.
fn ship_over_hot_fix(walk: &mut Walk) -> Option<Addon> {
    let id = walk
        .rng()
        .choice([IN_FILES.as_slice(), &BUNDLED].concat())?;
    let field = *walk.rng().choice(id.fields())?;
    let addon = walk.model.declared.get(&id)?.addon;
    if field == Field::Role || walk.model.live(id).is_none() {
        return None;
    }

    walk.pause_daemon();
    let hot_fix = walk.chooser.value(field);
    walk.perform(Action::Edit(id, field, hot_fix));
    let shipped = walk.chooser.value(field);
    walk.perform(Action::Change(id, field, shipped));
    walk.write_files();
    walk.resume_daemon();
    apply(walk);
    walk.check();

    if walk.rng().u8(..4) == 0 && walk.model.live(id).is_some() {
        let second_fix = walk.chooser.value(field);
        walk.perform(Action::Edit(id, field, second_fix));
    }
    Some(addon)
}
