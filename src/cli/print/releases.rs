//! The state of releases, which `status` and `wait` show before the addons.

use super::text::{BAD, BOLD, PLAIN, Text, WARN};
use super::words::word;
use crate::report::{Health, ReleaseStatus, State};

/// How many characters of a digest are shown.
const SHORT_DIGEST: usize = 12;

pub(super) fn releases(text: &mut Text, releases: &[ReleaseStatus]) {
    if releases.is_empty() {
        return;
    }
    let style = |release: &ReleaseStatus| match (release.state, release.health) {
        (State::Failed, _) | (_, Health::Unhealthy) => BAD,
        (State::Applied, _) => PLAIN,
        _ => WARN,
    };
    let cell = |text: String| if text.is_empty() { "-".into() } else { text };
    let row = |release: &ReleaseStatus| {
        let cells = [
            release.name.clone(),
            word(release.state),
            word(release.health),
            release.version.clone(),
            release.offered.clone().unwrap_or_default(),
            release.digest.chars().take(SHORT_DIGEST).collect(),
            release.kept.join(", "),
        ];
        (style(release), cells.map(cell))
    };
    let header = [
        "RELEASE", "STATE", "HEALTH", "VERSION", "OFFERED", "DIGEST", "KEPT",
    ];
    text.table(0, header, releases.iter().map(row));
    for release in releases
        .iter()
        .filter(|release| !release.message.is_empty())
    {
        let label = match release.state {
            State::Failed => "error".into(),
            State::Applied => "note".into(),
            state => word(state),
        };
        text.gap();
        text.line(0, &[(BOLD, &format!("release {}", release.name))]);
        text.message(2, (style(release), &format!("{label}: ")), &release.message);
    }
    text.gap();
}
