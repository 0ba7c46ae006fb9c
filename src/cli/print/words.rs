//! Numbers, times and names as people say them.

use std::time::SystemTime;

use serde::Serialize;

use crate::report::EditSummary;

/// `1 edit`, `2 edits`
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A command that can be pasted into a shell.
pub(crate) fn command_line(command: &str, arguments: &[impl AsRef<str>]) -> String {
    let quoted = arguments.iter().map(AsRef::as_ref).map(|word| {
        let word = if word.starts_with('-') {
            format!("./{word}")
        } else {
            word.to_owned()
        };
        let is_safe = word
            .chars()
            .all(|c| c.is_alphanumeric() || "-_./@+".contains(c));
        if is_safe {
            format!(" {word}")
        } else {
            format!(" '{}'", word.replace('\'', r"'\''"))
        }
    });
    format!("manifestd {command}{}", quoted.collect::<String>())
}

/// The word that the JSON has for a state or a cause.
pub(super) fn word(variant: impl Serialize) -> String {
    serde_json::to_value(variant)
        .ok()
        .and_then(|word| word.as_str().map(str::to_owned))
        .unwrap_or_default()
}

/// A field's path without the prefix that leads to the pod's spec, which people leave out.
pub(super) fn short_path(path: &str) -> &str {
    let to_the_pod = [
        "spec.template.spec.",
        "spec.jobTemplate.spec.template.spec.",
    ];
    to_the_pod
        .iter()
        .find_map(|prefix| path.strip_prefix(prefix))
        .unwrap_or(path)
}

/// ` (kubectl-edit, 3 days ago)`, or as much of that as is known.
pub(super) fn who_and_when(edit: &EditSummary) -> String {
    let when = edit
        .time
        .as_deref()
        .map(|time| ago(time, SystemTime::now()))
        .unwrap_or_default();
    let known: Vec<_> = [edit.manager.as_str(), &when]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect();
    if known.is_empty() {
        String::new()
    } else {
        format!(" ({})", known.join(", "))
    }
}

pub(super) fn ago(time: &str, now: SystemTime) -> String {
    let Ok(then) = humantime::parse_rfc3339(time) else {
        return time.to_owned();
    };
    let minutes = usize::try_from(now.duration_since(then).unwrap_or_default().as_secs() / 60)
        .unwrap_or(usize::MAX);
    match minutes {
        0 => "just now".into(),
        1..120 => format!("{} ago", count(minutes, "minute")),
        120..2880 => format!("{} ago", count(minutes / 60, "hour")),
        _ => format!("{} ago", count(minutes / 1440, "day")),
    }
}
