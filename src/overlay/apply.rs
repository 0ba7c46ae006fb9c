//! Lays drop-ins over an addon's objects.

use serde_json::Value;

use super::drop_in::{DropIn, Patch};
use super::target::Target;
use super::{operations, select, strategic};
use crate::corefile;
use crate::object::{Hash, ObjectId, Problem};

/// Applies `drop_ins` in order, and reports every one that fails.
pub(crate) fn apply(objects: &mut Vec<Target>, drop_ins: &[DropIn]) -> Result<(), Vec<Problem>> {
    let problems: Vec<_> = drop_ins
        .iter()
        .filter_map(|drop_in| apply_one(objects, drop_in).err())
        .collect();
    if problems.is_empty() {
        Ok(())
    } else {
        Err(problems)
    }
}

fn apply_one(objects: &mut Vec<Target>, drop_in: &DropIn) -> Result<(), Problem> {
    let found = match &drop_in.patch {
        Patch::Strategic(selector, _) | Patch::Operations(selector, _) => selector.find(objects),
        Patch::Corefile(_) => select::corefile(objects),
    };
    let (index, id) = found.map_err(|message| Problem::at(&drop_in.origin, message))?;
    let Some(target) = objects.get_mut(index) else {
        return Ok(());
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
    match patched {
        Some(value) if ObjectId::of(&value).is_none() => {
            return Err(fail(
                "the patch leaves the object without apiVersion, kind or metadata.name".into(),
            ));
        }
        Some(value) => {
            target.value = value;
            target.provenance.drop_ins =
                Hash::of_json(&(target.provenance.drop_ins, drop_in.hash())).short();
        }
        None => {
            objects.remove(index);
        }
    }
    Ok(())
}

fn with_fragment(config_map: &Value, fragment: &str) -> Result<Value, corefile::Error> {
    let mut patched = config_map.clone();
    if let Some(Value::String(text)) = patched.pointer_mut(select::COREFILE) {
        *text = corefile::apply_fragment(text, fragment)?;
    }
    Ok(patched)
}
