//! A plan, before it is carried out or after: each addon with its reason, its objects and their fields.

use std::collections::BTreeSet;

use super::text::{BAD, BOLD, DIM, GOOD, PLAIN, Text, WARN};
use super::values::{self, Pair, live_value};
use super::words::{command_line, count, who_and_when};
use crate::report::{Action, Change, Note, Orphan, Plan, RanHook};

/// `next_step` closes a preview that has something to do.
pub(crate) fn plan(plan: &Plan, next_step: &str) -> Text {
    let mut text = sections(plan);
    summary(&mut text, plan, next_step);
    text
}

/// For a command whose work is not counted in objects.
pub(crate) fn plan_with_verdict(plan: &Plan, verdict: &str) -> Text {
    let mut text = sections(plan);
    text.line(0, &[(BOLD, verdict)]);
    text
}

fn sections(plan: &Plan) -> Text {
    let mut text = Text::default();
    let noted = [&plan.reasons, &plan.notes, &plan.warnings, &plan.failures]
        .into_iter()
        .flatten()
        .map(|note| &note.addon);
    let changed = plan
        .changes
        .iter()
        .map(|change| &change.addon)
        .chain(plan.moves.iter().map(|moved| &moved.to))
        .chain(plan.restarts.iter().map(|restart| &restart.addon))
        .chain(plan.hooks.iter().map(|hook| &hook.addon));
    let mut addons = Vec::from_iter(noted.chain(changed).collect::<BTreeSet<_>>());
    // Failures go last, beside the summary, where a long plan does not scroll them away.
    addons.sort_by_key(|addon| about(&plan.failures, addon).next().is_some());
    for addon in addons {
        section(&mut text, plan, addon);
    }
    orphans(&mut text, &plan.orphaned);
    text.gap();
    text
}

fn about<'a>(notes: &'a [Note], addon: &'a str) -> impl Iterator<Item = &'a str> {
    notes
        .iter()
        .filter(move |note| note.addon == addon)
        .map(|note| note.message.as_str())
}

fn section(text: &mut Text, plan: &Plan, addon: &str) {
    text.gap();
    let indent = if addon.is_empty() { 0 } else { 2 };
    let reason = about(&plan.reasons, addon).collect::<Vec<_>>().join("; ");
    if !addon.is_empty() {
        text.line(0, &[(BOLD, addon), (PLAIN, "  "), (PLAIN, &reason)]);
    }
    let (pre_hooks, post_hooks): (Vec<&RanHook>, Vec<&RanHook>) = plan
        .hooks
        .iter()
        .filter(|hook| hook.addon == addon)
        .partition(|hook| hook.event.starts_with("pre-"));
    hooks(text, &pre_hooks);
    plan.changes
        .iter()
        .filter(|change| change.addon == addon)
        .for_each(|change| object(text, change));
    for moved in plan.moves.iter().filter(|moved| moved.to == addon) {
        let remark = format!(" (moves here from {})", moved.from);
        text.line(
            2,
            &[
                (PLAIN, "> "),
                (PLAIN, &moved.object.to_string()),
                (DIM, &remark),
            ],
        );
    }
    for restart in plan
        .restarts
        .iter()
        .filter(|restart| restart.addon == addon)
    {
        let remark = format!(" (restarts, because {} changes)", restart.configuration);
        text.line(
            2,
            &[
                (WARN, "* "),
                (WARN, &restart.workload.to_string()),
                (DIM, &remark),
            ],
        );
    }
    hooks(text, &post_hooks);
    let notes = about(&plan.notes, addon)
        .filter(|note| !about(&plan.warnings, addon).any(|warning| warning == *note));
    notes.for_each(|note| text.message(indent, (DIM, "note: "), note));
    about(&plan.warnings, addon)
        .for_each(|warning| text.message(indent, (WARN, "warning: "), warning));
    about(&plan.failures, addon)
        .for_each(|failure| text.message(indent, (BAD, "error: "), failure));
}

fn hooks(text: &mut Text, hooks: &[&RanHook]) {
    for hook in hooks {
        let remark = format!(" ({} hook)", hook.event);
        text.line(
            2,
            &[
                (WARN, "! "),
                (WARN, &hook.object.to_string()),
                (DIM, &remark),
            ],
        );
    }
}

fn object(text: &mut Text, change: &Change) {
    let (style, sign, remark) = match change.action {
        Action::Create => (GOOD, "+ ", ""),
        Action::Update => (WARN, "~ ", ""),
        Action::Recreate => (BAD, "± ", " (deleted and created again)"),
        Action::Delete => (BAD, "- ", ""),
    };
    text.line(
        2,
        &[
            (style, sign),
            (style, &change.object.to_string()),
            (DIM, remark),
        ],
    );
    if let Some(reason) = &change.waits {
        text.line(6, &[(DIM, "later: "), (PLAIN, reason)]);
    }
    if change.object.kind != "Namespace" && change.object.kind != "CustomResourceDefinition" {
        for object in &change.takes_along {
            text.line(6, &[(BAD, "with it: "), (PLAIN, &object.to_string())]);
        }
    }
    values::pairs(text, 6, change.fields.iter().map(Pair::of_change));
    for (label, edits) in [
        ((GOOD, "kept: "), &change.kept),
        ((WARN, "displaced: "), &change.displaced),
    ] {
        for edit in edits {
            text.line(
                6,
                &[
                    label,
                    (PLAIN, &live_value(edit)),
                    (DIM, &who_and_when(&edit.summary)),
                ],
            );
        }
    }
}

pub(super) fn orphans(text: &mut Text, orphans: &[Orphan]) {
    if !orphans.is_empty() {
        text.heading("Orphaned, and kept until `manifestd prune --yes`:");
        let row = |orphan: &Orphan| {
            (
                PLAIN,
                [
                    orphan.object.to_string(),
                    orphan.addon.clone(),
                    orphan.reason.clone(),
                ],
            )
        };
        text.table(2, ["OBJECT", "ADDON", "REASON"], orphans.iter().map(row));
    }
}

fn summary(text: &mut Text, plan: &Plan, next_step: &str) {
    let of = |action| {
        plan.changes
            .iter()
            .filter(|change| change.action == action)
            .count()
    };
    let actions = [
        (of(Action::Create), "to create", "created"),
        (of(Action::Update), "to update", "updated"),
        (of(Action::Recreate), "to re-create", "re-created"),
        (of(Action::Delete), "to delete", "deleted"),
        (plan.moves.len(), "to move", "moved"),
        (plan.restarts.len(), "to restart", "restarted"),
    ];
    let mut parts: Vec<_> = match plan.changed {
        Some(made) if made < plan.changes.len() => {
            vec![format!(
                "{made} of {} made",
                count(plan.changes.len(), "change")
            )]
        }
        made => (actions.into_iter().filter(|(number, ..)| *number > 0))
            .map(|(number, planned, done)| {
                format!("{number} {}", if made.is_some() { done } else { planned })
            })
            .collect(),
    };
    if !plan.hooks.is_empty() {
        let verb = if plan.changed.is_some() {
            "run"
        } else {
            "to run"
        };
        parts.push(format!("{} {verb}", count(plan.hooks.len(), "hook")));
    }
    let has_work = !parts.is_empty();
    if !has_work {
        parts.push("No changes".into());
    }
    let kept = plan.changes.iter().map(|change| change.kept.len()).sum();
    let displaced = plan
        .changes
        .iter()
        .map(|change| change.displaced.len())
        .sum();
    let failed = plan
        .failures
        .iter()
        .map(|note| &note.addon)
        .filter(|addon| !addon.is_empty())
        .collect::<BTreeSet<_>>();
    let tallies = [
        (kept, "edit", "kept"),
        (displaced, "edit", "displaced"),
        (failed.len(), "addon", "failed"),
    ];
    for (number, noun, verb) in tallies.into_iter().filter(|(number, ..)| *number > 0) {
        parts.push(format!("{} {verb}", count(number, noun)));
    }
    let closing = match plan.changed {
        None if has_work => next_step.to_owned(),
        Some(_) if displaced > 0 => {
            let addons = plan
                .changes
                .iter()
                .filter(|change| !change.displaced.is_empty())
                .map(|change| &change.addon);
            format!(
                "`{}` shows the saved values.",
                command_line("history", &[only_or_placeholder(addons)])
            )
        }
        _ => String::new(),
    };
    let style = if plan.failures.is_empty() {
        BOLD
    } else {
        BAD.bold()
    };
    text.line(
        0,
        &[
            (style, &format!("{}.", parts.join(", "))),
            (PLAIN, " "),
            (PLAIN, &closing),
        ],
    );
}

/// What to put in a suggested command: the addon's name if there is just one.
pub(super) fn only_or_placeholder<'a>(addons: impl Iterator<Item = &'a String>) -> &'a str {
    let addons: BTreeSet<_> = addons.collect();
    match addons.first() {
        Some(addon) if addons.len() == 1 => addon,
        _ => "ADDON",
    }
}
