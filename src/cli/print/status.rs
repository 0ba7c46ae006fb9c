//! The state of addons, for `status` and `wait`: a table with problems first, then what there is to say of each.

use std::time::Duration;

use anstyle::Style;

use super::plan::orphans;
use super::releases::releases;
use super::text::{BAD, BOLD, DIM, GOOD, PLAIN, Text, WARN};
use super::words::{command_line, count, short_path, who_and_when, word};
use crate::report::{AddonStatus, Health, Ignored, ObjectState, ObjectStatus, State, Status};

/// How many edits, and how many troubled objects, an addon lists before it refers to `status ADDON`.
const LISTED: usize = 8;

/// `detailed` adds every object.
pub(crate) fn status(status: &Status, detailed: bool) -> Text {
    let mut text = Text::default();
    node_messages(&mut text, status);
    releases(&mut text, &status.releases);
    let is_quietly_off = |addon: &&AddonStatus| {
        !detailed && addon.state == State::Disabled && addon.warnings.is_empty()
    };
    let (off, listed): (Vec<_>, Vec<_>) = status.addons.iter().partition(is_quietly_off);
    if listed.is_empty() {
        text.line(0, &[(PLAIN, "No addons.")]);
    } else {
        addons(&mut text, listed, detailed);
    }
    orphans(&mut text, &status.orphaned);
    let is_named = |file: &&Ignored| {
        status
            .addons
            .iter()
            .any(|addon| concerns(file, &addon.name))
    };
    let unused: Vec<_> = status
        .ignored
        .iter()
        .filter(|file| !detailed || is_named(file))
        .collect();
    if !unused.is_empty() {
        text.heading("Not used:");
        let row = |file: &Ignored| (PLAIN, [file.path.clone(), file.reason.clone()]);
        text.table(2, ["FILE", "REASON"], unused.into_iter().map(row));
    }
    if !off.is_empty() {
        let names: Vec<_> = off.iter().map(|addon| addon.name.as_str()).collect();
        text.gap();
        text.line(
            0,
            &[(DIM, &format!("Bundled and disabled: {}", names.join(", ")))],
        );
    }
    text
}

/// The file is named after the addon, or was probably meant to be.
fn concerns(file: &Ignored, addon: &str) -> bool {
    file.path.starts_with(addon) || file.reason.contains(addon)
}

/// The end of a `wait` that succeeded.
pub(crate) fn ready(status: &Status) -> Text {
    let mut text = Text::default();
    for addon in status
        .addons
        .iter()
        .filter(|addon| !matches!(addon.state, State::Applied | State::Disabled))
    {
        text.message(
            0,
            (DIM, "note: "),
            &format!("{} is {}: {}", addon.name, word(addon.state), addon.message),
        );
    }
    for release in status
        .releases
        .iter()
        .filter(|release| release.state == State::Held)
    {
        let message = format!("the release {} is held: {}", release.name, release.message);
        text.message(0, (DIM, "note: "), &message);
    }
    let applied = status
        .addons
        .iter()
        .filter(|addon| matches!(addon.state, State::Applied | State::Held))
        .count();
    text.line(
        0,
        &[(
            GOOD,
            &format!("{} applied and healthy.", count(applied, "addon")),
        )],
    );
    text
}

/// The end of a `wait` for a release that has been rolled back.
pub(crate) fn rolled_back(status: &Status) -> Text {
    let mut text = Text::default();
    releases(&mut text, &status.releases);
    text.gap();
    text.line(0, &[(BAD.bold(), "The release has been rolled back.")]);
    text
}

/// The end of a `wait` that did not. `unattended` is whether no daemon runs.
pub(crate) fn timed_out(
    status: &Status,
    waiting: &[String],
    timeout: Duration,
    unattended: bool,
) -> Text {
    let mut text = Text::default();
    node_messages(&mut text, status);
    releases(&mut text, &status.releases);
    let unready: Vec<_> = status
        .addons
        .iter()
        .filter(|addon| waiting.contains(&addon.name))
        .collect();
    let release = status
        .releases
        .iter()
        .find(|release| release.state != State::Applied);
    let mut states = unready
        .iter()
        .map(|addon| addon.state)
        .chain(release.map(|release| release.state));
    let stuck = unattended && states.any(|state| state == State::Pending);
    let what = match release {
        _ if !unready.is_empty() => count(unready.len(), "addon"),
        Some(release) if status.unreachable.is_none() => format!("the release {}", release.name),
        _ => "the cluster".into(),
    };
    if !unready.is_empty() {
        addons(&mut text, unready, false);
    }
    let hint = if stuck {
        " No daemon is running: start it, or run `manifestd apply`."
    } else {
        ""
    };
    let verdict = format!(
        "Timed out after {}, waiting for {what}.",
        humantime::format_duration(timeout)
    );
    text.gap();
    text.line(0, &[(BAD.bold(), &verdict), (PLAIN, hint)]);
    text
}

fn node_messages(text: &mut Text, status: &Status) {
    if let Some(cause) = &status.unreachable {
        text.message(
            0,
            (WARN, "warning: "),
            &format!("cannot reach the cluster: {cause}\nThis is what was last known."),
        );
    }
    status
        .warnings
        .iter()
        .for_each(|warning| text.message(0, (WARN, "warning: "), warning));
    text.gap();
}

/// Lower is more urgent.
fn urgency(addon: &AddonStatus) -> (u8, Style) {
    match addon.state {
        State::Failed => (0, BAD),
        State::Skipped | State::Disabled => (6, DIM),
        _ if addon.health == Health::Unhealthy => (1, BAD),
        State::Pending => (2, WARN),
        State::Foreign | State::Superseded | State::Held => (3, WARN),
        State::Applied if !addon.warnings.is_empty() => (4, WARN),
        State::Applied => (5, PLAIN),
    }
}

fn addons(text: &mut Text, mut addons: Vec<&AddonStatus>, detailed: bool) {
    addons.sort_by_key(|addon| (urgency(addon).0, &addon.name));
    let number = |number: usize| {
        if number == 0 {
            "-".into()
        } else {
            number.to_string()
        }
    };
    let row = |addon: &&AddonStatus| {
        let version = if addon.version.is_empty() {
            "-".into()
        } else {
            addon.version.clone()
        };
        let edits = number(addon.edits());
        let (revision, objects) = (number(addon.revision as usize), number(addon.objects.len()));
        (
            urgency(addon).1,
            [
                addon.name.clone(),
                word(addon.state),
                word(addon.health),
                version,
                revision,
                objects,
                edits,
            ],
        )
    };
    text.table(
        0,
        [
            "ADDON", "STATE", "HEALTH", "VERSION", "REVISION", "OBJECTS", "EDITS",
        ],
        addons.iter().map(row),
    );
    for addon in addons {
        remarks(text, addon, if detailed { usize::MAX } else { LISTED });
        if detailed && !addon.objects.is_empty() {
            text.gap();
            text.table(
                0,
                ["OBJECT", "STATE", "HEALTH"],
                addon.objects.iter().map(object_row),
            );
        }
    }
}

fn remarks(text: &mut Text, addon: &AddonStatus, limit: usize) {
    let is_said = |message: &str| {
        addon
            .warnings
            .iter()
            .chain([&addon.message])
            .any(|said| said.contains(message))
    };
    let troubled: Vec<_> = addon
        .objects
        .iter()
        .filter(|object| !is_said(&object.message))
        .collect();
    let edits: Vec<_> = addon
        .objects
        .iter()
        .flat_map(|status| status.edits.iter().map(move |edit| (&status.object, edit)))
        .collect();
    if addon.message.is_empty()
        && addon.warnings.is_empty()
        && troubled.is_empty()
        && edits.is_empty()
    {
        return;
    }
    text.gap();
    text.line(0, &[(BOLD, &addon.name)]);
    if !addon.message.is_empty() {
        let label = match addon.state {
            State::Failed => "error".into(),
            State::Applied => word(addon.health),
            state => word(state),
        };
        text.message(2, (urgency(addon).1, &format!("{label}: ")), &addon.message);
    }
    for object in troubled.iter().take(limit) {
        let is_about_health = object.state == ObjectState::Applied
            || matches!(addon.state, State::Skipped | State::Superseded);
        let label = if is_about_health {
            word(object.health)
        } else {
            word(object.state)
        };
        let name = object.object.to_string();
        let message = if object.message.contains(&name) {
            object.message.clone()
        } else {
            format!("{name}: {}", object.message)
        };
        text.message(2, (object_row(object).0, &format!("{label}: ")), &message);
    }
    let warnings = addon
        .warnings
        .iter()
        .filter(|warning| **warning != addon.message);
    warnings.for_each(|warning| text.message(2, (WARN, "warning: "), warning));
    for (object, edit) in edits.iter().take(limit) {
        let field = format!("{object}: {}", short_path(&edit.path));
        text.line(
            2,
            &[
                (GOOD, "edit: "),
                (PLAIN, &field),
                (DIM, &who_and_when(edit)),
            ],
        );
    }
    let more = troubled.len().saturating_sub(limit) + edits.len().saturating_sub(limit);
    if more > 0 {
        text.line(
            2,
            &[(
                DIM,
                &format!(
                    "and {more} more; `{}` lists all",
                    command_line("status", &[&addon.name])
                ),
            )],
        );
    }
}

fn object_row(object: &ObjectStatus) -> (Style, [String; 3]) {
    let style = match (object.state, object.health) {
        (ObjectState::Failed, _) | (_, Health::Unhealthy) => BAD,
        (ObjectState::Applied, _) => PLAIN,
        _ => WARN,
    };
    (
        style,
        [
            object.object.to_string(),
            word(object.state),
            word(object.health),
        ],
    )
}
