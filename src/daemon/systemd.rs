//! What the daemon tells systemd. Without systemd, each call does nothing.

use sd_notify::NotifyState;

use super::metrics::{Reading, STATES, state_word};
use crate::reconcile::Summary;
use crate::report::{Health, State};

/// Keeps `systemctl status` to one line, and the datagram within systemd's limit.
const MAX_STATUS_CHARS: usize = 240;

#[derive(Default)]
pub(super) struct Systemd {
    shown: String,
}

impl Systemd {
    pub(super) fn ready() {
        notify(&[NotifyState::Ready]);
    }

    pub(super) fn reloading() {
        if let Ok(now) = NotifyState::monotonic_usec_now() {
            notify(&[NotifyState::Reloading, now]);
        }
    }

    pub(super) fn alive() {
        notify(&[NotifyState::Watchdog]);
    }

    pub(super) fn stopping() {
        notify(&[NotifyState::Stopping]);
    }

    pub(super) fn show(&mut self, reading: &Reading) {
        let line = status_line(reading);
        if line != self.shown {
            notify(&[NotifyState::Status(&line)]);
            self.shown = line;
        }
    }
}

fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::debug!("cannot notify systemd: {error}");
    }
}

fn status_line(reading: &Reading) -> String {
    let summary = &reading.summary;
    let line = if let Some(reason) = &summary.unreachable {
        format!("Waiting for the cluster: {reason}")
    } else if summary.passes == 0 {
        "Starting the first pass".to_owned()
    } else {
        releases(summary) + &addon_counts(summary)
    };
    let prefix = if reading.settings_valid {
        ""
    } else {
        "Bad settings, keeping the last good ones. "
    };
    // A line break would start another assignment in the notification.
    prefix
        .chars()
        .chain(line.chars())
        .map(|c| if c.is_control() { ' ' } else { c })
        .take(MAX_STATUS_CHARS)
        .collect()
}

/// Such as `Release site 42: applied. `, for each.
fn releases(summary: &Summary) -> String {
    let sentences = summary.releases.iter().map(|release| {
        let name = format!("{} {}", release.name, release.version);
        format!(
            "Release {}: {}. ",
            name.trim_end(),
            state_word(release.state)
        )
    });
    sentences.collect()
}

fn addon_counts(summary: &Summary) -> String {
    let addons = || summary.addons.iter();
    let mut counts = Vec::new();
    let mut add = |count: usize, word: &str| {
        if count > 0 {
            counts.push(format!("{count} {word}"));
        }
    };
    for (state, word) in STATES {
        if state != State::Disabled {
            add(addons().filter(|addon| addon.state == state).count(), word);
        }
    }
    let unhealthy = addons().filter(|addon| addon.health == Health::Unhealthy);
    add(unhealthy.count(), "unhealthy");
    add(addons().filter(|addon| addon.edits > 0).count(), "edited");
    if counts.is_empty() {
        "No addons".to_owned()
    } else {
        format!("Addons: {}", counts.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_words_stay_one_short_line() {
        let unreachable = Some(format!("refused\nSTOPPING=1{}", "é".repeat(5000)));
        let line = status_line(&Reading {
            summary: Summary {
                unreachable,
                ..Summary::default()
            },
            settings_valid: true,
        });
        assert!(line.starts_with("Waiting for the cluster: refused STOPPING=1"));
        assert_eq!(line.chars().count(), MAX_STATUS_CHARS);
    }
}
