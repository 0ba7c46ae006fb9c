//! An addon's revisions, and what was saved during each.

use std::time::SystemTime;

use super::text::{BOLD, DIM, PLAIN, Text};
use super::values::{self, Pair, in_full};
use super::words::{ago, command_line, short_path, who_and_when, word};
use crate::report::{History, Revision, Saved};
use crate::yaml;

/// `whole` prints saved values and objects entire, ready to be put back.
pub(crate) fn history(history: &History, whole: bool) -> Text {
    let mut text = Text::default();
    if history.revisions.is_empty() {
        text.line(
            0,
            &[(
                PLAIN,
                &format!("{} has no revisions on this node.", history.addon),
            )],
        );
        return text;
    }
    let row = |revision: &Revision| {
        let causes = revision
            .causes
            .iter()
            .map(word)
            .collect::<Vec<_>>()
            .join(", ");
        let Revision {
            revision,
            time,
            version,
            description,
            ..
        } = revision;
        (
            PLAIN,
            [
                revision.to_string(),
                time.clone(),
                version.clone(),
                causes,
                description.clone(),
            ],
        )
    };
    text.table(
        0,
        ["REVISION", "APPLIED", "VERSION", "CAUSE", "DESCRIPTION"],
        history.revisions.iter().map(row),
    );
    for revision in &history.revisions {
        if !revision.saved.is_empty() {
            text.heading(&format!("Saved during revision {}:", revision.revision));
        }
        for saved in &revision.saved {
            let remark = format!(
                " ({}, {})",
                saved.reason,
                ago(&saved.time, SystemTime::now())
            );
            text.line(2, &[(BOLD, &saved.object.to_string()), (DIM, &remark)]);
            if whole {
                saved_in_full(&mut text, saved);
                continue;
            }
            values::pairs(
                &mut text,
                6,
                saved
                    .values
                    .iter()
                    .map(|value| Pair::of_edit(value).reversed()),
            );
            if saved.body.is_some() {
                let command =
                    command_line("history", &[&history.addon, &revision.revision.to_string()]);
                text.line(
                    6,
                    &[(DIM, &format!("the whole object; `{command}` prints it"))],
                );
            }
        }
        if !revision.edits.is_empty() {
            text.heading(&format!(
                "Live edits during revision {}:",
                revision.revision
            ));
        }
        for event in &revision.edits {
            let what = format!(
                "{}: {} {}",
                event.object,
                short_path(&event.edit.path),
                word(event.event)
            );
            text.line(2, &[(PLAIN, &what), (DIM, &who_and_when(&event.edit))]);
        }
        if !revision.objects.is_empty() {
            text.heading("Declared:");
            revision
                .objects
                .iter()
                .for_each(|object| text.block(0, PLAIN, &format!("---\n{}", yaml::write(object))));
        }
    }
    text
}

fn saved_in_full(text: &mut Text, saved: &Saved) {
    for value in &saved.values {
        text.line(
            6,
            &[
                (PLAIN, &value.summary.path),
                (DIM, &who_and_when(&value.summary)),
            ],
        );
        match &value.live {
            Some(live) => text.block(8, PLAIN, &in_full(live)),
            None => text.line(8, &[(DIM, "(had been removed)")]),
        }
    }
    if let Some(body) = &saved.body {
        text.block(6, PLAIN, &yaml::write(body));
    }
}
