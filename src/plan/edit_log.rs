//! When live edits appear and end.

use std::sync::Arc;

use super::change_set::ObjectResult;
use crate::model::{LoggedEdit, Memory};
use crate::object::MANAGER;
use crate::report::{EditChange, EditEvent, EditSummary};

/// How many appearances and ends of live edits an addon's history keeps.
const EDIT_EVENTS_KEPT: usize = 100;

/// How the edits in `result` differ from those in `memory`. `timestamp` stands in for a time that is not known.
pub(super) fn edit_events(
    memory: &Memory,
    result: &ObjectResult,
    timestamp: &str,
) -> Vec<EditEvent> {
    let (Some(before), Some(after)) = (memory.tracked(&result.id), &result.tracked) else {
        return Vec::new();
    };
    let has = |edits: &[EditSummary], edit: &EditSummary| {
        edits.iter().any(|other| other.path == edit.path)
    };
    let event = |event: EditChange, edit: EditSummary| EditEvent {
        event,
        object: (&result.id).into(),
        edit: EditSummary {
            time: edit.time.or_else(|| Some(timestamp.into())),
            ..edit
        },
    };

    let appeared = after.edits.iter().filter(|edit| !has(&before.edits, edit));
    let mut events: Vec<EditEvent> = appeared
        .map(|edit| event(EditChange::Appeared, edit.clone()))
        .collect();
    for edit in before.edits.iter().filter(|edit| !has(&after.edits, edit)) {
        let by_someone = result
            .inspection
            .ended
            .iter()
            .find(|ended| ended.path == edit.path);
        let manager = if result.change.is_some() { MANAGER } else { "" };
        let otherwise = EditSummary {
            path: edit.path.clone(),
            manager: manager.into(),
            time: None,
        };
        events.push(event(
            EditChange::Ended,
            by_someone.cloned().unwrap_or(otherwise),
        ));
    }
    events
}

pub(super) fn log_edits(memory: &mut Memory, addon: &Arc<str>, events: &[EditEvent]) {
    if events.is_empty() {
        return;
    }
    let revision = memory.revision_number(addon);
    memory.update_addon(addon, |memory| {
        let log = &mut memory.edit_log;
        log.extend(events.iter().map(|event| LoggedEdit {
            revision,
            event: event.clone(),
        }));
        log.drain(..log.len().saturating_sub(EDIT_EVENTS_KEPT));
    });
}
