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
    match diff.objects.iter().map(|object| object.edits.len()).sum() {
        0 if diff.failures.is_empty() => text.line(0, &[(BOLD, "No edits.")]),
        0 => text.line(
            0,
            &[(BOLD, "No edits in the addons that could be compared.")],
        ),
        edits => {
            let addon = [only_or_placeholder(
                diff.objects.iter().map(|object| &object.addon),
            )];
            let (capture, reset) = (
                command_line("capture", &addon),
                command_line("reset", &addon),
            );
            text.line(
                0,
                &[
                    (BOLD, &count(edits, "edit")),
                    (PLAIN, ", shown as declared → live."),
                ],
            );
            let hint = match diff
                .objects
                .iter()
                .flat_map(|object| &object.edits)
                .all(Edit::is_hidden)
            {
                true => format!("Keep by putting the values in your file, or drop with `{reset}`."),
                false => format!("Keep in a drop-in with `{capture}`, or drop with `{reset}`."),
            };
            text.line(0, &[(PLAIN, &hint)]);
        }
    }
    text
}
