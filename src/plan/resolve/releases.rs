//! Where this node's releases stand among the nodes, which may get them at different times and skip some.

use std::collections::BTreeSet;

use crate::model::{Release, Releases};
use crate::object::Hash;
use crate::peers::Claim;
use crate::record::{Record, Records};
use crate::release::ReleaseId;

#[derive(Clone, Debug, Default)]
pub(super) struct NodeReleases(Vec<NodeRelease>);

#[derive(Clone, Debug)]
pub(super) struct NodeRelease {
    /// The version in force.
    pub(super) id: ReleaseId,
    pub(super) turned_down: Vec<Hash>,
    /// The addons that change with it, or go because of it.
    addons: BTreeSet<String>,
    /// Why it must change nothing: another node has a higher version, or has rolled this one back.
    behind: Option<String>,
}

impl NodeReleases {
    pub(super) fn new(node: &str, releases: &Releases, records: &Records) -> Self {
        let in_force = releases.values().filter_map(|release| {
            let id = release.id()?;
            let mut claims = records
                .values()
                .flat_map(|record| record.spec.claims.others(node));
            let hold = release.memory.hold.as_ref();
            Some(NodeRelease {
                id: id.clone(),
                turned_down: hold.map(|hold| hold.digests.clone()).unwrap_or_default(),
                addons: release.concerned().map(String::from).collect(),
                behind: claims.find_map(|(other, claim)| why_behind(release, other, claim)),
            })
        });
        Self(in_force.collect())
    }

    pub(super) fn of(&self, addon: &str) -> Option<&NodeRelease> {
        self.0.iter().find(|release| release.addons.contains(addon))
    }

    /// Why the addon must not change. Another node's version may have a part in it, even if ours has none.
    pub(super) fn behind(&self, addon: &str, record: Option<&Record>) -> Option<&str> {
        let has_a_part = |release: &&NodeRelease| {
            let claims = record
                .iter()
                .flat_map(|record| record.spec.claims.nodes.values());
            let mut claimed = claims.filter_map(|claim| claim.release.as_ref());
            release.addons.contains(addon) || claimed.any(|id| id.name == release.id.name)
        };
        let mut releases = self.0.iter().filter(has_a_part);
        releases.find_map(|release| release.behind.as_deref())
    }
}

/// Why the `claim` of the node `other` goes before our version of the release.
fn why_behind(release: &Release, other: &str, claim: &Claim) -> Option<String> {
    let (ours, theirs) = (release.id()?, claim.release.as_ref()?);
    let forget = format_args!("run `manifestd forget {other}` if that node is gone");
    if claim.turned_down.contains(&ours.digest) && release.memory.hold.is_none() {
        return Some(format!(
            "node {other} has rolled the release {ours} back to version {}; ship another version, or {forget}",
            theirs.version
        ));
    }
    // A node that has had a higher version itself is not lagging. Someone has taken it back.
    let mut earlier = release.memory.earlier();
    let has_gone_back = earlier.any(|kept| kept.id.version > ours.version);
    if theirs.name != ours.name || theirs.version <= ours.version || has_gone_back {
        return None;
    }
    Some(format!(
        "node {other} has the release {theirs}, and this node has version {}; bring it here, or {forget}",
        ours.version
    ))
}
