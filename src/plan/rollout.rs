//! How a revision is doing that followed a healthy one, and when `rollback: auto` goes back.

use std::sync::Arc;
use std::time::Instant;

use super::resolve::Desired;
use super::state::State;
use crate::model::{Addon, AddonMemory, Pin};
use crate::report::{self, AddonStatus, Health};
use crate::settings::{Automation, Settings};

#[derive(Debug, PartialEq)]
enum Rollout {
    Succeeded,
    /// If this lasts, the addon is rolled back.
    Failing(Pin),
}

/// Pins each addon whose rollout has been failing for `rolloutTimeout`, and says so for each.
pub(crate) fn judge_rollouts<'a>(
    state: &mut State,
    desired: &Desired,
    statuses: impl Iterator<Item = &'a AddonStatus>,
    settings: &Settings,
    is_daemon: bool,
    now: Instant,
) -> Vec<(Arc<str>, String)> {
    let is_automatic = is_daemon && settings.rollback == Automation::Auto;
    let mut rolled_back = Vec::new();
    for status in statuses {
        let Some(addon) = desired.addons.get(status.name.as_str()) else {
            continue;
        };
        let rollout = state
            .memory
            .addon(&addon.name)
            .and_then(|memory| rollout(addon, memory, status));
        let is_failing = is_automatic && matches!(rollout, Some(Rollout::Failing(_)));
        let since = state.timers.set_unhealthy(&addon.name, is_failing, now);
        match rollout {
            Some(Rollout::Succeeded) => state
                .memory
                .update_addon(&addon.name, |memory| memory.fallback = None),
            Some(Rollout::Failing(pin))
                if since.is_some_and(|since| since + settings.rollout_timeout <= now) =>
            {
                let message = format!(
                    "rolled back to revision {}, after being unhealthy for {}: {}",
                    pin.revision,
                    humantime::format_duration(settings.rollout_timeout),
                    status.message
                );
                state.memory.update_addon(&addon.name, |memory| {
                    memory.pin = Some(pin);
                    memory.fallback = None;
                });
                rolled_back.push((Arc::clone(&addon.name), message));
            }
            Some(Rollout::Failing(_)) | None => {}
        }
    }
    rolled_back
}

/// `None` if no rollout is under way, or it is too early to say.
fn rollout(addon: &Addon, memory: &AddonMemory, status: &AddonStatus) -> Option<Rollout> {
    let fallback = memory.fallback?;
    if !addon.is_active() {
        return None;
    }
    match (status.state, status.health) {
        (report::State::Applied | report::State::Held, Health::Healthy) => Some(Rollout::Succeeded),
        (report::State::Pending, _) | (_, Health::Healthy | Health::Unknown) => None,
        (_, Health::Unhealthy) => memory
            .pin_at(fallback, addon.rendered.hash)
            .map(Rollout::Failing),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Origin, RevisionHead, Standing};
    use crate::object::Hash;
    use crate::report::State::{Applied, Pending};

    #[test]
    fn a_rollout_fails_only_once_it_is_applied() {
        let addon = Addon::new("app.yaml".into(), Origin::File, Standing::Active);
        let healthy = RevisionHead {
            revision: 1,
            hash: Hash::of(b"1"),
            ..RevisionHead::default()
        };
        let memory = AddonMemory {
            revisions: vec![healthy],
            fallback: Some(1),
            ..AddonMemory::default()
        };
        let judge = |state, health| {
            rollout(
                &addon,
                &memory,
                &AddonStatus {
                    state,
                    health,
                    ..AddonStatus::default()
                },
            )
        };

        assert_eq!(judge(Applied, Health::Healthy), Some(Rollout::Succeeded));
        assert_eq!(judge(Pending, Health::Unhealthy), None);
        assert_eq!(judge(Applied, Health::Unknown), None);
        assert!(matches!(
            judge(Applied, Health::Unhealthy),
            Some(Rollout::Failing(Pin { revision: 1, .. }))
        ));
    }
}
