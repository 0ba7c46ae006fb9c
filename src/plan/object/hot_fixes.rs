//! A rollback goes back to what was running, so the edits that the undone revision displaced return.

use serde_json::Value;

use super::decision::{Fetched, Need};
use super::subject::Subject;
use crate::merge::{self, Edit};
use crate::model::{OVERWRITTEN, PRUNED, SavedObject};
use crate::object::{Path, Schema};
use crate::report::{self, EditSummary};

#[derive(Default)]
pub(super) struct HotFixes {
    pub(super) edits: Vec<Edit>,
    /// The same edits with who made them. Their values are in the clear.
    pub(super) shown: Vec<report::Edit>,
    /// An object that has the paths which the manifest lacks.
    pub(super) source: Value,
}

impl HotFixes {
    /// The paths that we will own, though their values are edits.
    pub(super) fn carried(&self) -> Vec<Path> {
        let with_value = self.edits.iter().filter(|edit| edit.live.is_some());
        with_value.map(|edit| edit.path.clone()).collect()
    }

    fn add(
        &mut self,
        schema: &Schema,
        desired: &Value,
        summary: &EditSummary,
        value: Option<Value>,
    ) {
        let declared = merge::find(schema, desired, &summary.path);
        let Some((path, _)) = declared
            .clone()
            .or_else(|| merge::find(schema, &self.source, &summary.path))
        else {
            return;
        };
        let declared = declared.map(|(_, value)| value.clone());
        if declared == value || self.edits.iter().any(|edit| edit.path == path) {
            return;
        }
        self.shown.push(report::Edit {
            summary: summary.clone(),
            declared: declared.clone(),
            live: value.clone(),
        });
        self.edits.push(Edit {
            path,
            declared,
            live: value,
            is_order: false,
            contested: false,
        });
    }
}

/// Empty unless the subject is being rolled back. `live` is `None` for an object that is created.
pub(super) fn hot_fixes(
    subject: &Subject,
    fetched: &Fetched,
    schema: &Schema,
    desired: &Value,
    live: Option<&Value>,
) -> Result<HotFixes, Need> {
    let mut fixes = HotFixes::default();
    let Some(revisions) = &subject.undone_revisions else {
        return Ok(fixes);
    };
    if !subject.is_change {
        return Ok(fixes);
    }
    let all_saved = fetched.saved.as_ref().ok_or(Need::Saved)?;
    fixes.source = live.cloned().unwrap_or_default();
    for SavedObject { saved, edited, .. } in all_saved
        .iter()
        .filter(|saved| revisions.contains(&saved.revision))
    {
        match &saved.body {
            Some(body) if saved.reason == PRUNED => {
                fixes.source = body.clone();
                for path in edited {
                    let value = merge::find(schema, body, path).map(|(_, value)| value.clone());
                    fixes.add(
                        schema,
                        desired,
                        &EditSummary {
                            path: path.clone(),
                            ..EditSummary::default()
                        },
                        value,
                    );
                }
            }
            // A re-created object has its body saved beside the values that were overwritten.
            body if saved.reason == OVERWRITTEN || body.is_some() => {
                for displaced in &saved.values {
                    fixes.add(schema, desired, &displaced.summary, displaced.live.clone());
                }
            }
            _ => {}
        }
    }
    Ok(fixes)
}
