//! Turns a merge into what people are shown. Secret values stop here.

use serde_json::Value;

use crate::merge::lines::{self, Hunk};
use crate::merge::{self, Owners};
use crate::object::ObjectId;
use crate::report::{self, Action, Cause, EditSummary, FieldChange, HIDDEN, Saved};

/// How much of an object must not be shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Secrecy {
    #[default]
    None,
    /// A Secret: all but its labels and type.
    Contents,
    /// It comes from an encrypted file.
    Everything,
}

pub(crate) fn secrecy(id: &ObjectId, sealed: bool) -> Secrecy {
    match (sealed, id.is_secret()) {
        (true, _) => Secrecy::Everything,
        (false, true) => Secrecy::Contents,
        (false, false) => Secrecy::None,
    }
}

impl Secrecy {
    fn show(self, path: &str, value: &Option<Value>) -> Option<Value> {
        let is_public = match self {
            Self::None => true,
            Self::Contents => path.starts_with("metadata.labels") || path == "type",
            Self::Everything => false,
        };
        value.as_ref().map(|value| {
            if is_public {
                value.clone()
            } else {
                HIDDEN.into()
            }
        })
    }

    pub(super) fn conceal(self, edits: &[report::Edit]) -> Vec<report::Edit> {
        let conceal = |edit: &report::Edit| {
            let [declared, live] =
                [&edit.declared, &edit.live].map(|value| self.show(&edit.summary.path, value));
            report::Edit {
                summary: edit.summary.clone(),
                declared,
                live,
            }
        };
        edits.iter().map(conceal).collect()
    }

    pub(super) fn fields(self, changes: &[merge::Change]) -> Vec<FieldChange> {
        let field = |change: &merge::Change| {
            let path = change.path.to_string();
            FieldChange {
                from: self.show(&path, &change.from),
                to: self.show(&path, &change.to),
                path,
            }
        };
        changes.iter().map(field).collect()
    }
}

/// Hides what `history` shows only with `--show-secrets`.
pub(crate) fn conceal_saved(saved: Saved, secrecy: Secrecy) -> Saved {
    let body = saved.body.map(|body| conceal_object(body, secrecy));
    Saved {
        values: secrecy.conceal(&saved.values),
        body,
        made_on: Vec::new(),
        ..saved
    }
}

/// An object with its identity and the names of its fields, and without the values that are secret.
pub(crate) fn conceal_object(object: Value, secrecy: Secrecy) -> Value {
    fn conceal(value: &Value, path: &str, secrecy: Secrecy) -> Value {
        match value {
            _ if matches!(
                path,
                "apiVersion" | "kind" | "metadata.name" | "metadata.namespace"
            ) =>
            {
                value.clone()
            }
            Value::Object(map) => {
                let inside = |name: &String| {
                    if path.is_empty() {
                        name.clone()
                    } else {
                        format!("{path}.{name}")
                    }
                };
                map.iter()
                    .map(|(name, child)| (name.clone(), conceal(child, &inside(name), secrecy)))
                    .collect()
            }
            _ => secrecy.show(path, &Some(value.clone())).unwrap_or_default(),
        }
    }
    if secrecy == Secrecy::None {
        object
    } else {
        conceal(&object, "", secrecy)
    }
}

/// `edits` with who made each. Values are still in the clear.
pub(super) fn attribute(edits: &[merge::Edit], owners: &Owners) -> Vec<report::Edit> {
    let attribute = |edit: &merge::Edit| {
        // The order of a list has no owner.
        let owner = if edit.is_order {
            None
        } else {
            owners.owner(&edit.path)
        };
        let summary = EditSummary {
            path: edit.path.to_string(),
            manager: owner.map(|owner| owner.manager.clone()).unwrap_or_default(),
            time: owner.and_then(|owner| owner.time.clone()),
        };
        report::Edit {
            summary,
            declared: edit.declared.clone(),
            live: edit.live.clone(),
        }
    };
    edits.iter().map(attribute).collect()
}

pub(crate) fn describe_change(
    addon: &str,
    id: &ObjectId,
    action: Action,
    causes: Vec<Cause>,
) -> report::Change {
    report::Change {
        addon: addon.into(),
        object: id.into(),
        action,
        causes,
        diff: String::new(),
        fields: Vec::new(),
        kept: Vec::new(),
        displaced: Vec::new(),
        waits: None,
        takes_along: Vec::new(),
    }
}

/// A line for each field, or a unified diff where it holds text.
pub(crate) fn diff(fields: &[FieldChange]) -> String {
    let side = |value: &Option<Value>| {
        value
            .as_ref()
            .map_or_else(|| "(none)".into(), Value::to_string)
    };
    let line = |field: &FieldChange| match (&field.from, &field.to) {
        (Some(Value::String(from)), Some(Value::String(to))) if from.trim_end().contains('\n') => {
            let hunks = lines::hunks(from, to, 3);
            let patch: String = hunks.iter().map(Hunk::to_string).collect();
            format!("{}:\n{patch}", field.path)
        }
        (from, to) => format!("{}: {} → {}\n", field.path, side(from), side(to)),
    };
    fields.iter().map(line).collect()
}
