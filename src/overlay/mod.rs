//! Drop-ins: [`apply`] lays them over an addon's objects, and [`capture()`] finds the ones that give an edit. No I/O.

mod capture;
mod drop_in;
mod kinds;
mod operations;
mod select;
mod strategic;

#[cfg(test)]
mod tests;

use serde_json::Value;

use crate::corefile;
use crate::object::{Hash, ObjectId, Origin, Problem, Provenance};

pub(crate) use capture::capture;
pub(crate) use drop_in::DropIn;

use drop_in::Patch;

/// An object that drop-ins may change.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) value: Value,
    pub(crate) origin: Origin,
    pub(crate) provenance: Provenance,
}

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
        None => drop(objects.remove(index)),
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
