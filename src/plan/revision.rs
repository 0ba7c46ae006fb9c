//! An addon's revisions: what a new one says, which old ones stay, and when one is rolled back to.

use super::{Addon, AddonMemory, Memory, Pin, RevisionHead, Standing, causes};
use crate::object::{Digest, Hash, ObjectId};
use crate::record::Record;
use crate::report::{AddonStatus, Cause, Health, ObjectState, State};

const REVISIONS_KEPT: u32 = 20;

/// The head of the revision that `addon` is now. `dropped` are the objects that it no longer declares.
pub(crate) fn next_revision(
    addon: &Addon,
    memory: &Memory,
    dropped: &[&ObjectId],
    is_embedded: bool,
) -> RevisionHead {
    let mut causes = if addon.rollback.is_some() {
        vec![Cause::Rollback]
    } else {
        causes::addon_causes(addon, memory, dropped)
    };
    causes.extend(causes.is_empty().then_some(if addon.bundle.is_some() {
        Cause::Bundle
    } else {
        Cause::File
    }));
    let previous = memory
        .newest_revision(&addon.name)
        .map(|head| head.revision);
    RevisionHead {
        revision: previous.map_or(1, |previous| previous.saturating_add(1)),
        time: String::new(),
        version: addon.version(),
        description: match previous {
            None if !addon.is_new => "first seen by this store".into(),
            _ => causes::reason(addon, &causes, is_embedded),
        },
        causes,
        hash: addon.rendered.hash,
        unapplied: true,
        ciphertext: ciphertext(addon),
    }
}

/// See [`RevisionHead::ciphertext`].
pub(crate) fn ciphertext(addon: &Addon) -> Option<Digest> {
    addon
        .rendered
        .sealed
        .as_ref()
        .map(|sealed| Hash::of_json(sealed).short())
}

impl AddonMemory {
    /// `was_healthy` makes the revision before it the one to fall back on.
    pub(crate) fn add_revision(&mut self, addon: &Addon, head: RevisionHead, was_healthy: bool) {
        self.fallback = match addon.pin {
            Some(_) => None,
            None if was_healthy && self.state != State::Failed => {
                self.revisions.last().map(|it| it.revision)
            }
            None => self.fallback,
        };
        let needed = [self.fallback, addon.pin.as_ref().map(|pin| pin.revision)];
        let is_recent =
            |old: &RevisionHead| head.revision.saturating_sub(old.revision) < REVISIONS_KEPT;
        self.revisions
            .retain(|old| is_recent(old) || needed.contains(&Some(old.revision)));
        self.revisions.push(head);
        (self.source, self.removed) = (addon.source, None);
    }

    /// Where a rollback goes if it is not told: to the last revision that differs, of those applied if there are any.
    pub(crate) fn previous_revision(&self) -> Option<u32> {
        let newest = self.revisions.last()?;
        let earlier = || {
            self.revisions
                .iter()
                .rev()
                .filter(|head| head.hash != newest.hash)
        };
        earlier()
            .find(|head| !head.unapplied)
            .or_else(|| earlier().next())
            .map(|head| head.revision)
    }

    /// A rollback to `revision`, unless that is not kept or is what the input gives anyway.
    pub(crate) fn pin_at(&self, revision: u32, addon: &Addon) -> Option<Pin> {
        let input = addon.rendered.hash;
        let head = self
            .revisions
            .iter()
            .find(|head| head.revision == revision && head.hash != input)?;
        Some(Pin {
            revision,
            version: head.version.clone(),
            input,
        })
    }

    /// Notes how a pass has left the addon.
    pub(crate) fn take_in(&mut self, addon: &Addon, status: &AddonStatus) {
        let message = if status.state == State::Applied {
            String::new()
        } else {
            status.message.clone()
        };
        if (self.state, &self.message, &self.warnings) != (status.state, &message, &status.warnings)
        {
            (self.source, self.state, self.removed) = (addon.source, status.state, None);
            (self.message, self.warnings) = (message, status.warnings.clone());
        }
        let is_unapplied = |state| {
            matches!(
                state,
                ObjectState::Failed | ObjectState::Pending | ObjectState::Terminating
            )
        };
        if let Some(newest) = self
            .revisions
            .last_mut()
            .filter(|head| addon.is_active() && head.hash == addon.rendered.hash)
        {
            newest.unapplied = newest.unapplied
                && status
                    .objects
                    .iter()
                    .any(|object| is_unapplied(object.state));
        }
        self.was_skipped |= matches!(addon.standing, Standing::Skipped(_));
        self.superseded =
            matches!(addon.standing, Standing::Superseded(_)).then(|| addon.copy().hash);
    }
}

/// Whether a rollback still holds whose revision was lost with the store.
pub(crate) fn is_rolled_back_blindly(
    addon: &Addon,
    memory: &Memory,
    record: &Record,
    node: &str,
) -> bool {
    let claim = record.spec.claims.nodes.get(node);
    claim.is_some_and(|it| it.rolled_back == Some(addon.rendered.hash))
        && memory.newest_revision(&addon.name).is_none()
}

/// How a revision is doing that followed a healthy one.
#[derive(Debug, PartialEq)]
pub(crate) enum Trial {
    Passed,
    /// If this lasts, it is rolled back.
    Failing(Pin),
}

/// `None` if the addon is not on trial, or it is too early to say.
pub(crate) fn trial(addon: &Addon, memory: &AddonMemory, status: &AddonStatus) -> Option<Trial> {
    let fallback = memory.fallback.filter(|_| addon.is_active())?;
    match (status.state, status.health) {
        (State::Applied | State::Held, Health::Healthy) => Some(Trial::Passed),
        (State::Pending, _) | (_, Health::Healthy | Health::Unknown) => None,
        (_, Health::Unhealthy) => memory.pin_at(fallback, addon).map(Trial::Failing),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::SourceKind;

    fn addon() -> Addon {
        Addon::new("app.yaml".into(), SourceKind::File, Standing::Active)
    }

    /// Revision 1 was healthy, and none of the `count` after it.
    fn after_unhealthy(count: u32) -> AddonMemory {
        let mut memory = AddonMemory::default();
        for revision in 1..=count + 1 {
            let head = RevisionHead {
                revision,
                hash: Hash::of_json(&revision),
                ..RevisionHead::default()
            };
            memory.add_revision(&addon(), head, revision == 2);
        }
        memory
    }

    #[test]
    fn the_last_healthy_revision_outlives_the_cap() {
        let kept: Vec<_> = after_unhealthy(30)
            .revisions
            .iter()
            .map(|head| head.revision)
            .collect();
        assert_eq!(kept, Vec::from_iter([1].into_iter().chain(12..=31)));
    }

    #[test]
    fn a_revision_fails_its_trial_only_once_it_is_applied() {
        let judge = |state, health| {
            trial(
                &addon(),
                &after_unhealthy(2),
                &AddonStatus {
                    state,
                    health,
                    ..AddonStatus::default()
                },
            )
        };
        assert_eq!(judge(State::Applied, Health::Healthy), Some(Trial::Passed));
        assert_eq!(
            (
                judge(State::Pending, Health::Unhealthy),
                judge(State::Applied, Health::Unknown)
            ),
            (None, None)
        );
        assert!(matches!(
            judge(State::Applied, Health::Unhealthy),
            Some(Trial::Failing(Pin { revision: 1, .. }))
        ));
    }
}
