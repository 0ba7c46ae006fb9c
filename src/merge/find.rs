//! Finds a field by its path as people read it, which is how saved values and edits name it.

use serde_json::Value;

use crate::object::{Path, Schema, Shape};

pub(crate) fn find<'a>(
    schema: &Schema,
    object: &'a Value,
    wanted: &str,
) -> Option<(Path, &'a Value)> {
    find_below(schema.root(), &Path::default(), object, wanted)
}

fn find_below<'a>(
    shape: Shape<'_>,
    path: &Path,
    value: &'a Value,
    wanted: &str,
) -> Option<(Path, &'a Value)> {
    shape
        .children(value)?
        .into_iter()
        .find_map(|(step, child)| {
            let path = path.join(&step);
            match wanted.strip_prefix(&path.to_string())? {
                "" => Some((path, child)),
                _ => find_below(shape.child(&step), &path, child, wanted),
            }
        })
}
