//! A rollback goes back to what was running, so the edits that the undone revision displaced return.

use serde_json::Value;

use super::decision::{Fetched, Need};
use super::describe::attribute;
use super::subject::Subject;
use crate::merge::{self, Authority, Edit, Ledger, Owners, Versions};
use crate::model::{OVERWRITTEN, PRUNED, SavedObject};
use crate::object::{Digest, Hash, Path, Schema};
use crate::plan::marks;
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
        let mut edit = Edit {
            path,
            declared,
            live: value,
            is_order: false,
            contested: false,
        };
        if let Some(item) = undeclared_item(schema, desired, &edit.path) {
            // The fix added a list item, which the undone revision declared too. All of it comes back.
            self.source = merge::with_edits(
                schema,
                &self.source,
                &self.source,
                std::slice::from_ref(&edit),
            );
            edit.live = merge::find(schema, &self.source, &item.to_string())
                .map(|(_, value)| value.clone());
            if let Some(index) = self.edits.iter().position(|earlier| earlier.path == item) {
                self.edits.remove(index);
                self.shown.remove(index);
            }
            edit.path = item;
        }
        self.shown.push(report::Edit {
            summary: EditSummary {
                path: edit.path.to_string(),
                ..summary.clone()
            },
            declared: edit.declared.clone(),
            live: edit.live.clone(),
        });
        self.edits.push(edit);
    }
}

/// The outermost list item above `path` that `desired` lacks.
fn undeclared_item(schema: &Schema, desired: &Value, path: &Path) -> Option<Path> {
    path.with_parents().find(|parent| {
        let is_item = parent.name().is_empty();
        is_item && parent != path && merge::find(schema, desired, &parent.to_string()).is_none()
    })
}

/// Digest of the value that `declared` has where the edit is. The object and the edit are hashed
/// too, so that the digest of a weak password cannot be looked up.
pub(super) fn made_on(
    subject: &Subject,
    schema: &Schema,
    declared: &Value,
    edit: &EditSummary,
) -> Digest {
    let value = merge::find(schema, declared, &edit.path).map(|(_, value)| value);
    Hash::of_json(&(&subject.id, edit, value)).short()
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
    let fits = |saved: &report::Saved, edit: &EditSummary| {
        saved
            .made_on
            .contains(&made_on(subject, schema, desired, edit))
    };
    // A release may have moved the object to another file, whose revisions have other numbers.
    for SavedObject { saved, .. } in fetched.saved_by_last_owner.iter().rev() {
        for displaced in &saved.values {
            if fits(saved, &displaced.summary) {
                fixes.add(schema, desired, &displaced.summary, displaced.live.clone());
            }
        }
    }
    for SavedObject {
        saved,
        metadata,
        revision,
        ..
    } in all_saved
        .iter()
        .filter(|saved| saved.revision >= *revisions.start())
    {
        match &saved.body {
            Some(body) if saved.reason == PRUNED => {
                fixes.source = body.clone();
                let Some(metadata) = metadata else { continue };
                for edit in edits_of_pruned(subject, schema, desired, body, metadata) {
                    let live = merge::find(schema, body, &edit.summary.path);
                    let value = live.map(|(_, value)| value.clone());
                    fixes.add(schema, desired, &edit.summary, value);
                }
            }
            // A re-created object has its body saved beside the values that were overwritten.
            body if saved.reason == OVERWRITTEN || body.is_some() => {
                for displaced in &saved.values {
                    // What a later revision displaced may have been a fix for one in between.
                    if revisions.contains(revision) || fits(saved, &displaced.summary) {
                        fixes.add(schema, desired, &displaced.summary, displaced.live.clone());
                    }
                }
            }
            _ => {}
        }
    }
    Ok(fixes)
}

/// The edits that an object had when it was pruned, whether or not a pass had seen them.
fn edits_of_pruned(
    subject: &Subject,
    schema: &Schema,
    desired: &Value,
    body: &Value,
    metadata: &Value,
) -> Vec<report::Edit> {
    let owners = Owners::of(metadata, &subject.manifest.api_version);
    let ledger = metadata["annotations"][marks::FIELDS]
        .as_str()
        .and_then(Ledger::parse)
        .unwrap_or_else(|| Ledger::of(schema.root(), desired, &[]));
    let merged = merge::merge(&Versions {
        id: &subject.id,
        schema,
        desired,
        base: Some(desired),
        live: &marks::cleaned(body.clone(), &subject.outside),
        normal: None,
        owners: &owners,
        ledger: &ledger,
        authority: Authority::Defaults,
        rewrites: &[],
    });
    attribute(&merged.kept, &owners)
}
