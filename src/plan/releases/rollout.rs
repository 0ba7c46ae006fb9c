//! Follows each release from its switch until it is healthy, or until `rollback: auto` takes it back.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::status::{Member, progress};
use crate::model::{Offer, Phase, Release};
use crate::object::Hash;
use crate::plan::outcome::Retry;
use crate::plan::retries::RetryKey;
use crate::plan::state::State;
use crate::report::{self, Health};

/// How long a refusal must last to count. Another step of the rollout may still end it, such as a new quota.
const REFUSAL_LASTS: Duration = Duration::from_secs(10);

/// What is to happen to a release after a pass.
#[derive(Debug, PartialEq)]
pub(crate) enum Turn {
    /// Its rollout or its rollback is over.
    Settle,
    /// With the reason.
    RollBack(String),
    /// Its file has the version in force again, so what was rolled back may come once more.
    EndHold,
    /// Its file is gone, and so are its addons.
    Forget,
}

/// The timers of the rollouts, by the digest of the version. None of them outlives the process.
#[derive(Debug, Default)]
pub(crate) struct Rollouts {
    since: HashMap<Hash, Since>,
}

#[derive(Clone, Copy, Debug)]
struct Since {
    unhealthy: Instant,
    refused: Option<Instant>,
}

impl Rollouts {
    /// `addons` are all that the node has. `timeout` is `None` if nothing is rolled back by itself.
    pub(crate) fn advance<'a>(
        &mut self,
        releases: impl Iterator<Item = &'a Release>,
        addons: &[Member],
        state: &State,
        timeout: Option<Duration>,
        now: Instant,
    ) -> Vec<(Arc<str>, Turn)> {
        let before = std::mem::take(&mut self.since);
        let mut turns = Vec::new();
        for release in releases {
            let turn = match (&release.offer, release.id()) {
                (Offer::Gone, _) => {
                    let has_addons = addons
                        .iter()
                        .any(|addon| release.dropped.contains(addon.name));
                    (!has_addons).then_some(Turn::Forget)
                }
                (_, Some(id)) if release.is_switching() => {
                    let since = before.get(&id.digest).copied();
                    self.follow(release, since, addons, state, timeout, now)
                }
                (Offer::InForce, _) if release.memory.hold.is_some() => Some(Turn::EndHold),
                _ => None,
            };
            turns.extend(turn.map(|turn| (Arc::clone(&release.name), turn)));
        }
        turns
    }

    fn follow(
        &mut self,
        release: &Release,
        since: Option<Since>,
        addons: &[Member],
        state: &State,
        timeout: Option<Duration>,
        now: Instant,
    ) -> Option<Turn> {
        let progress = progress(release, addons);
        let is_applied = progress.state == report::State::Applied;
        if release.marker.is_some() {
            return None;
        }
        if release.memory.phase == Phase::RollingBack {
            return is_applied.then_some(Turn::Settle);
        }
        if progress.is_superseded {
            return None;
        }
        if is_applied && progress.health == Health::Healthy {
            return Some(Turn::Settle);
        }
        let timeout = timeout?;
        let since = Since {
            unhealthy: since.map_or(now, |since| since.unhealthy),
            refused: is_refused(release, state)
                .then(|| since.and_then(|since| since.refused).unwrap_or(now)),
        };
        self.since.insert(release.id()?.digest, since);
        let what = if since
            .refused
            .is_some_and(|refused| refused + REFUSAL_LASTS <= now)
        {
            "was refused halfway".into()
        } else if since.unhealthy + timeout <= now {
            format!(
                "was not healthy within {}",
                humantime::format_duration(timeout)
            )
        } else {
            return None;
        };
        let version = &release.id()?.version;
        Some(Turn::RollBack(format!(
            "version {version} {what}, and was rolled back: {}",
            progress.message
        )))
    }

    /// Time without the cluster, or without the directory, counts against no rollout.
    pub(crate) fn stop(&mut self) {
        self.since.clear();
    }

    /// The first time after `now` at which a timer runs out.
    pub(crate) fn deadline(&self, timeout: Duration, now: Instant) -> Option<Instant> {
        let ends = self.since.values().flat_map(|since| {
            [
                Some(since.unhealthy + timeout),
                since.refused.map(|refused| refused + REFUSAL_LASTS),
            ]
        });
        ends.flatten().filter(|end| *end > now).min()
    }
}

/// Whether the server has refused an object of the release for good. A kind or a Namespace may still arrive.
fn is_refused(release: &Release, state: &State) -> bool {
    let waiting = |key: RetryKey| {
        let waiting = state.retries.get(&key);
        waiting.filter(|waiting| !matches!(waiting.retry, Retry::OnArrival { .. }))
    };
    let has_held_change = |addon: &str| {
        let held = state
            .memory
            .addon(addon)
            .and_then(|memory| memory.held_change.as_ref());
        held.is_some_and(|held| held.is_final) && waiting(RetryKey::Change(addon.into())).is_some()
    };
    let objects = state.memory.objects.iter();
    let mut failed = objects
        .filter(|(_, tracked)| tracked.failure.is_some() && release.has_member(&tracked.owner));
    release.members().any(has_held_change)
        || failed.any(|(id, _)| {
            waiting(RetryKey::Object(id.clone())).is_some_and(|waiting| !waiting.outcome.may_pass)
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ReleaseMemory;
    use crate::release::{Index, ReleaseId};

    const TIMEOUT: Duration = Duration::from_secs(60);

    /// What becomes of a release in `phase` whose one addon has been like this for all of the timeout.
    fn turn(phase: Phase, state: report::State, health: Health) -> Option<Turn> {
        let memory = ReleaseMemory {
            phase,
            ..ReleaseMemory::default()
        };
        let mut release =
            Release::new("site".into(), "site.release".into(), Offer::InForce, memory);
        release.addons.insert("web.yaml".into());
        release.in_force = Some(Arc::new(Index {
            id: ReleaseId::example(2),
            files: [].into(),
        }));
        let addons = [Member {
            name: "web.yaml",
            state,
            health,
            message: "no pod is ready",
        }];
        let mut rollouts = Rollouts::default();
        let mut advance = |now| {
            rollouts.advance(
                [&release].into_iter(),
                &addons,
                &State::default(),
                Some(TIMEOUT),
                now,
            )
        };
        let start = Instant::now();
        assert!(!matches!(
            advance(start).pop(),
            Some((_, Turn::RollBack(_)))
        ));
        advance(start + TIMEOUT).pop().map(|(_, turn)| turn)
    }

    #[test]
    fn only_a_rollout_that_stays_unhealthy_is_rolled_back() {
        use report::State::{Applied, Pending, Skipped, Superseded};
        let reason =
            "version 2 was not healthy within 1m, and was rolled back: web.yaml: no pod is ready";
        let back = || Some(Turn::RollBack(reason.into()));
        let cases = [
            (
                Phase::RollingOut,
                Applied,
                Health::Healthy,
                Some(Turn::Settle),
            ),
            (
                Phase::RollingOut,
                Skipped,
                Health::Unhealthy,
                Some(Turn::Settle),
            ),
            (Phase::RollingOut, Applied, Health::Unhealthy, back()),
            (Phase::RollingOut, Pending, Health::Healthy, back()),
            (Phase::RollingOut, Superseded, Health::Unhealthy, None),
            (Phase::RollingBack, Pending, Health::Unhealthy, None),
            (
                Phase::RollingBack,
                Applied,
                Health::Unhealthy,
                Some(Turn::Settle),
            ),
            (Phase::Settled, Applied, Health::Unhealthy, None),
        ];
        for (phase, state, health, expected) in cases {
            assert_eq!(
                turn(phase, state, health),
                expected,
                "{phase:?} {state:?} {health:?}"
            );
        }
    }
}
