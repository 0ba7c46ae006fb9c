//! Lays drop-ins over an addon's objects.

use std::sync::Arc;

use serde_json::Value;

use super::drop_in::{DropIn, Patch};
use super::overridden::overridden_fields;
use super::target::Target;
use super::{operations, select, strategic};
use crate::corefile;
use crate::model::Overlay;
use crate::object::{Hash, ObjectId, Problem};

/// Applies `drop_ins` in order, and returns what each has overridden. Reports every one that fails.
pub(crate) fn apply(
    objects: &mut Vec<Target>,
    drop_ins: &[DropIn],
) -> Result<Vec<Overlay>, Vec<Problem>> {
    let mut overlays = Vec::new();
    let mut problems = Vec::new();
    for drop_in in drop_ins {
        match apply_one(objects, drop_in) {
            Ok(overlay) => overlays.extend(overlay),
            Err(problem) => problems.push(problem),
        }
    }
    if problems.is_empty() {
        Ok(overlays)
    } else {
        Err(problems)
    }
}

/// Returns `None` if the drop-in deletes its object.
fn apply_one(objects: &mut Vec<Target>, drop_in: &DropIn) -> Result<Option<Overlay>, Problem> {
    let found = match &drop_in.patch {
        Patch::Strategic(selector, _) | Patch::Operations(selector, _) => selector.find(objects),
        Patch::Corefile(_) => select::corefile(objects),
    };
    let (index, id) = found.map_err(|message| Problem::at(&drop_in.origin, message))?;
    let Some(target) = objects.get_mut(index) else {
        return Ok(None);
    };
    let fail = |message| Problem {
        object: Some(id.to_string()),
        ..Problem::at(&drop_in.origin, message)
    };
    let patched = match &drop_in.patch {
        Patch::Strategic(_, patch) => strategic::merge(&target.value, patch, &id).map_err(fail)?,
        Patch::Operations(_, patch) => Some(operations::apply(&target.value, patch).map_err(fail)?),
        Patch::Corefile(fragment) => Some(with_fragment(&target.value, fragment).map_err(
            |error| Problem {
                line: Some(error.line).filter(|line| *line > 0),
                ..Problem::at(&drop_in.origin, error.message)
            },
        )?),
    };
    let Some(patched) = patched else {
        objects.remove(index);
        return Ok(None);
    };
    if ObjectId::of(&patched).is_none() {
        return Err(fail(
            "the patch leaves the object without apiVersion, kind or metadata.name".into(),
        ));
    }
    let overlay = Overlay {
        file: Arc::clone(&drop_in.origin.file),
        content: drop_in.hash(),
        fields: overridden_fields(drop_in, id.group(), &target.value, &patched),
        object: id,
    };
    target.value = patched;
    target.provenance.drop_ins =
        Hash::of_json(&(target.provenance.drop_ins, drop_in.hash())).short();
    Ok(Some(overlay))
}

fn with_fragment(config_map: &Value, fragment: &str) -> Result<Value, corefile::Error> {
    let mut patched = config_map.clone();
    if let Some(Value::String(text)) = patched.pointer_mut(select::COREFILE) {
        *text = corefile::apply_fragment(text, fragment)?;
    }
    Ok(patched)
}
