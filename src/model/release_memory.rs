//! What a node remembers of its releases. One durable write of this switches a release.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::object::Hash;
use crate::release::ReleaseId;

/// How many versions are kept besides the one in force.
const EARLIER_KEPT: usize = 3;

/// By the name of the release.
pub(crate) type ReleaseMemories = BTreeMap<Arc<str>, ReleaseMemory>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ReleaseMemory {
    /// The file that offered it last, by which a damaged successor is recognised.
    pub(crate) file: String,
    /// In the order in which they were last in force. The last one still is.
    pub(crate) kept: Vec<KeptRelease>,
    pub(crate) phase: Phase,
    /// The addons that any of its versions has brought, and that may still have objects.
    pub(crate) addons: BTreeSet<String>,
    /// The hashes of the files that lay beside the version in force when it came. None of them is its successor.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) passed_over: Vec<Hash>,
    pub(crate) hold: Option<Hold>,
    /// How the last dry run of an offered version ended, if that version did not come into force.
    pub(crate) verdict: Option<Verdict>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct KeptRelease {
    #[serde(flatten)]
    pub(crate) id: ReleaseId,
    pub(crate) was_healthy: bool,
    /// The revision of each of its addons when another version took over.
    pub(crate) revisions: BTreeMap<String, u32>,
}

/// How far the version in force has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Phase {
    /// It has not been healthy yet, so what it has dropped is not pruned.
    RollingOut,
    /// A rollback has brought it back, and it is not applied whole yet.
    RollingBack,
    #[default]
    Settled,
}

/// What a rollback has turned down. It lasts until a file brings another version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hold {
    pub(crate) digests: Vec<Hash>,
    pub(crate) reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub(crate) digest: Hash,
    pub(crate) objection: Objection,
}

/// Why a change is not written. The strings are reasons, as `status` shows them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Objection {
    Refused(String),
    /// The cause may pass by itself.
    Waits(String),
}

impl Objection {
    pub(crate) fn is_final(&self) -> bool {
        matches!(self, Self::Refused(_))
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Refused(reason) | Self::Waits(reason)) = self;
        f.write_str(reason)
    }
}

impl ReleaseMemory {
    pub(crate) fn in_force(&self) -> Option<&KeptRelease> {
        self.kept.last()
    }

    /// The versions that a rollback can go to, the most recent first.
    pub(crate) fn earlier(&self) -> impl Iterator<Item = &KeptRelease> {
        self.kept.iter().rev().skip(1)
    }

    pub(crate) fn has_turned_down(&self, id: &ReleaseId) -> bool {
        self.hold
            .as_ref()
            .is_some_and(|hold| hold.digests.contains(&id.digest))
    }

    /// The digests of all versions whose files are worth keeping.
    pub(crate) fn digests(&self) -> impl Iterator<Item = Hash> {
        let kept = self.kept.iter().map(|kept| kept.id.digest);
        kept.chain(self.verdict.as_ref().map(|verdict| verdict.digest))
    }

    /// Brings a version into force that a file offers.
    pub(crate) fn switch_to(&mut self, id: &ReleaseId) {
        self.bring_into_force(id);
        self.phase = Phase::RollingOut;
        self.hold = None;
    }

    /// Brings a kept version back. `offered` is the version in the file, which must not undo that.
    pub(crate) fn roll_back_to(&mut self, id: &ReleaseId, offered: Option<Hash>, reason: String) {
        let mut digests = self
            .hold
            .take()
            .map(|hold| hold.digests)
            .unwrap_or_default();
        digests.extend(self.in_force().map(|kept| kept.id.digest));
        digests.extend(offered);
        digests.retain(|digest| *digest != id.digest);
        digests.dedup();
        self.bring_into_force(id);
        self.phase = Phase::RollingBack;
        self.hold = Some(Hold { digests, reason });
    }

    /// Ends the rollout or the rollback of the version in force.
    pub(crate) fn settle(&mut self) {
        if let Some(in_force) = self.kept.last_mut() {
            in_force.was_healthy |= self.phase == Phase::RollingOut;
        }
        self.phase = Phase::Settled;
    }

    fn bring_into_force(&mut self, id: &ReleaseId) {
        let known = self.kept.iter().position(|kept| kept.id == *id);
        let release = match known {
            Some(index) => self.kept.remove(index),
            None => KeptRelease {
                id: id.clone(),
                was_healthy: false,
                revisions: BTreeMap::new(),
            },
        };
        if self.kept.len() > EARLIER_KEPT {
            // A row of bad versions must not push out the last good one.
            let last_healthy = self.kept.iter().rposition(|kept| kept.was_healthy);
            self.kept.remove(usize::from(last_healthy == Some(0)));
        }
        self.kept.push(release);
        self.verdict = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn earlier(memory: &ReleaseMemory) -> Vec<String> {
        memory
            .earlier()
            .map(|kept| kept.id.version.to_string())
            .collect()
    }

    #[test]
    fn three_earlier_versions_are_kept_and_the_last_healthy_one_is_among_them() {
        let mut memory = ReleaseMemory::default();
        for version in 1..=5 {
            memory.switch_to(&ReleaseId::example(version));
            memory.settle();
        }
        assert_eq!(earlier(&memory), ["4", "3", "2"]);
        for version in 6..=10 {
            memory.switch_to(&ReleaseId::example(version));
        }
        assert_eq!(earlier(&memory), ["9", "8", "5"]);
    }

    #[test]
    fn a_rollback_turns_down_what_was_in_force_and_what_is_offered() {
        let [one, two, three] = [1, 2, 3].map(ReleaseId::example);
        let mut memory = ReleaseMemory::default();
        memory.switch_to(&one);
        memory.switch_to(&two);
        memory.roll_back_to(&one, Some(three.digest), String::new());
        assert!(memory.has_turned_down(&two) && memory.has_turned_down(&three));
        memory.roll_back_to(&two, Some(three.digest), String::new());
        assert!(!memory.has_turned_down(&two) && memory.has_turned_down(&three));
        memory.switch_to(&ReleaseId::example(4));
        assert_eq!(memory.hold, None);
    }
}
