//! Live edits, from the declared value to the live one.

use super::plan::only_or_placeholder;
use super::text::{BAD, BOLD, PLAIN, Text, WARN};
use super::values::{self, Pair};
use super::words::{command_line, count};
use crate::report::{Diff, Edit};

pub(crate) fn diff(diff: &Diff) -> Text {
    let mut text = Text::default();
    for objects in diff.objects.chunk_by(|a, b| a.addon == b.addon) {
        text.heading(objects.first().map_or("", |object| &object.addon));
        for object in objects {
            text.line(2, &[(WARN, "~ "), (WARN, &object.object.to_string())]);
            values::pairs(&mut text, 6, object.edits.iter().map(Pair::of_edit));
        }
    }
    for failure in &diff.failures {
        text.heading(&failure.addon);
        text.message(2, (BAD, "error: "), &failure.message);
    }
    text.gap();
    summary(&mut text, diff);
    text
}

/// The number of edits, and how to keep or drop them.
fn summary(text: &mut Text, diff: &Diff) {
    let edits: Vec<&Edit> = diff
        .objects
        .iter()
        .flat_map(|object| &object.edits)
        .collect();
    if edits.is_empty() {
        let verdict = if diff.failures.is_empty() {
            "No edits."
        } else {
            "No edits in the addons that could be compared."
        };
        text.line(0, &[(BOLD, verdict)]);
        return;
    }
    let number = count(edits.len(), "edit");
    text.line(
        0,
        &[(BOLD, &number), (PLAIN, ", shown as declared → live.")],
    );

    let addon = only_or_placeholder(diff.objects.iter().map(|object| &object.addon));
    let capture = command_line("capture", &[&addon]);
    let reset = command_line("reset", &[&addon]);
    let hint = if edits.into_iter().all(Edit::is_hidden) {
        format!("To keep them in a file, copy the values there. To discard them, run `{reset}`.")
    } else {
        format!("To save them as a drop-in, run `{capture}`. To discard them, run `{reset}`.")
    };
    text.line(0, &[(PLAIN, &hint)]);
}
