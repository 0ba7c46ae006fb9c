//! Where the rules of particular bundled addons meet a pass.

use super::pass::Pass;
use super::session::Session;
use crate::cluster;
use crate::plan::{Addon, Advice};
use crate::settings::Settings;
use crate::source::catalogue::Facts;

/// What templates may know of the cluster.
pub(super) async fn facts(session: &mut Session, _settings: &Settings) -> Result<Facts, cluster::Error> {
    let release = session.version.trim_start_matches('v').split(['+', '-']).next().and_then(|it| it.parse().ok());
    Ok(session.facts.get_or_insert_with(|| Facts { kubernetes: release, ..Facts::default() }).clone())
}

/// Why a bundled addon that has never been applied must stand back, beyond its objects being there.
pub(super) async fn foreign(
    _pass: &mut Pass<'_>,
    _addon: &Addon,
    _facts: &Facts,
) -> Result<Option<String>, cluster::Error> {
    Ok(None)
}

/// Runs before anything is written, in previews too.
pub(super) async fn advise(_pass: &mut Pass<'_>) -> Result<Advice, cluster::Error> {
    Ok(Advice::default())
}

/// Runs after the objects of a pass have been written.
pub(super) async fn follow_up(_pass: &mut Pass<'_>) {}
