//! Which node's copy of an addon counts. Nodes share nothing but the addon's [`Claims`], and
//! order comes from its revision counter, never from a clock. No I/O.

use std::collections::BTreeMap;

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::object::{Digest, Hash};
use crate::release::ReleaseId;

/// How many replaced copies are remembered, to recognise a node that is only catching up.
const REMEMBERED: usize = 16;

/// The part of an `Addon` record that nodes coordinate through.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Claims {
    pub(crate) revision: u64,
    /// The copy that counts. `None` once its last holder has been forgotten.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hash: Option<Hash>,
    /// Of the bundle that counts, where nodes have different ones of one version, or of what Helm rendered.
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Digest>,
    /// The copies of the revisions before this one, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    replaced: Vec<Digest>,
    pub(crate) nodes: BTreeMap<String, Claim>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Claim {
    /// The node's copy: a file's objects, or a bundled addon's drop-ins and settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hash: Option<Hash>,
    /// The last revision at which its copy counted.
    pub(crate) revision: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Digest>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) skip: bool,
    /// So that a node without its store can still tell that they have gone missing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) drop_ins: bool,
    /// The device and inode of the node's directory at its last write, for the same reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) directory: Option<(u64, u64)>,
    /// Tells apart two machines that go by one name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) machine: Option<Digest>,
    /// The input that a rollback holds back, so that the hold outlives the node's store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rolled_back: Option<Hash>,
    /// The release that brings the addon's file to the node, or its drop-ins or values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) release: Option<ReleaseId>,
    /// The digests of the versions of that release which the node has rolled back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) turned_down: Vec<Hash>,
}

/// What this node has.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeCopy {
    pub(crate) hash: Hash,
    pub(crate) version: Option<Version>,
    pub(crate) content: Option<Digest>,
    pub(crate) drop_ins: bool,
    pub(crate) rolled_back: Option<Hash>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Counts,
    SkippedBy(String),
    /// With the reason, and what to do.
    Superseded(String),
}

impl Claim {
    pub(crate) fn is_of(&self, copy: &NodeCopy) -> bool {
        self.hash == Some(copy.hash) && self.content == copy.content
    }
}

impl Claims {
    /// Whether `copy` counts, and the claims once this node has said so.
    pub(crate) fn join(&self, node: &str, copy: &NodeCopy, insist: bool) -> (Verdict, Self) {
        let before = self.nodes.get(node).cloned().unwrap_or_default();
        let verdict = self.judge(node, &before, copy, insist);
        let mut next = self.clone();
        if verdict == Verdict::Counts
            && (self.hash != Some(copy.hash) || self.content != copy.content)
        {
            next.replaced
                .insert(0, self.hash.map(Hash::short).unwrap_or_default());
            next.replaced
                .truncate(if self.revision == 0 { 0 } else { REMEMBERED });
            next.revision = self.revision.saturating_add(1);
            next.hash = Some(copy.hash);
            next.content = copy.content;
        }
        let claim = match verdict {
            // A change made under someone else's marker is still a change once the marker goes.
            Verdict::SkippedBy(_) => Claim {
                skip: false,
                ..before
            },
            _ => Claim {
                hash: Some(copy.hash),
                revision: match &verdict {
                    Verdict::Counts
                        if next.hash == before.hash && next.revision == self.revision =>
                    {
                        before.revision
                    }
                    Verdict::Counts => next.revision,
                    _ => before.revision,
                },
                version: copy.version.clone(),
                content: copy.content,
                skip: false,
                drop_ins: copy.drop_ins,
                directory: before.directory,
                machine: before.machine,
                rolled_back: copy.rolled_back,
                release: before.release,
                turned_down: before.turned_down,
            },
        };
        next.nodes.insert(node.into(), claim);
        (verdict, next)
    }

    fn judge(&self, node: &str, before: &Claim, copy: &NodeCopy, insist: bool) -> Verdict {
        if let Some((other, _)) = self.others(node).find(|(_, claim)| claim.skip) {
            return Verdict::SkippedBy(other.into());
        }
        let newest = self
            .others(node)
            .filter_map(|(other, claim)| Some((claim.version.as_ref()?, other)))
            .max();
        if let (Some((theirs, other)), Some(ours)) = (newest, &copy.version)
            && theirs > ours
        {
            return Verdict::Superseded(format!(
                "node {other} runs bundle {theirs} and this node has {ours}; upgrade manifestd here, \
                 or run `manifestd forget {other}` if that node is gone"
            ));
        }

        let twin = self
            .others(node)
            .find(|(_, claim)| claim.version == copy.version && claim.content == self.content);
        let is_new_content = before
            .content
            .is_some_and(|content| Some(content) != copy.content);
        let has_changed = before.hash.is_some_and(|hash| hash != copy.hash);
        if let Some((other, _)) = twin
            && copy.version.is_none()
            && self.hash == Some(copy.hash)
            && self.content != copy.content
            // A node that has only now got these files must take the other's generated values.
            && (has_changed || !is_new_content)
            && !insist
        {
            return Verdict::Superseded(format!(
                "node {other} has rendered other objects from the same chart and values; if this lasts, the \
                 nodes have different versions of Helm, or the chart has looked up something that has changed since; \
                 run `manifestd apply --yes` to apply the objects of this node"
            ));
        }
        if let Some((other, _)) = twin
            && copy.version.is_some()
            && self.content != copy.content
            && !is_new_content
            && !insist
        {
            return Verdict::Superseded(format!(
                "node {other} runs a different bundle of the same version; install the same \
                 bundled addons on all nodes, or run `manifestd apply --yes` to apply this one"
            ));
        }

        let missed = usize::try_from(
            self.revision
                .saturating_sub(before.revision.saturating_add(1)),
        )
        .unwrap_or(usize::MAX);
        let is_catching_up = self
            .replaced
            .iter()
            .take(missed)
            .any(|digest| *digest == copy.hash.short());
        let is_unclaimed =
            self.hash.is_none() || self.nodes.values().all(|claim| claim.hash.is_none());
        if insist
            || is_unclaimed
            || self.hash == Some(copy.hash)
            || (has_changed && !is_catching_up)
        {
            return Verdict::Counts;
        }
        let holder = self.others(node).find(|(_, claim)| claim.hash == self.hash);
        let holder = holder.map_or_else(
            || "another node".into(),
            |(other, _)| format!("node {other}"),
        );
        Verdict::Superseded(format!(
            "{holder} has applied a different copy (revision {}); bring this node's files and settings up to date, \
             or run `manifestd apply --yes` to apply them anyway",
            self.revision
        ))
    }

    /// Whether someone else has claimed under our name, since we claimed `copy` at `revision`.
    /// A restored etcd differs from that in having a lower revision.
    pub(crate) fn is_overruled(&self, node: &str, copy: &NodeCopy, revision: u64) -> bool {
        self.revision > revision
            && self
                .nodes
                .get(node)
                .is_some_and(|claim| claim.hash.is_some() && !claim.is_of(copy))
    }

    pub(crate) fn others<'a>(
        &'a self,
        node: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a Claim)> {
        self.nodes
            .iter()
            .map(|(name, claim)| (name.as_str(), claim))
            .filter(move |(name, _)| *name != node)
    }

    /// The node has the addon, with or without a `.skip` marker, and says nothing of its copy.
    pub(crate) fn marking(&self, node: &str, skip: bool) -> Self {
        let mut next = self.clone();
        next.nodes.entry(node.into()).or_default().skip = skip;
        next
    }

    /// The node no longer has the addon. Its copy still counts, so that nothing goes back.
    pub(crate) fn leaving(&self, node: &str) -> Self {
        let mut next = self.clone();
        next.nodes.remove(node);
        next
    }

    /// The node is dead. If its copy counted, the next node to look takes over.
    pub(crate) fn forgetting(&self, node: &str) -> Self {
        let mut next = self.leaving(node);
        if next.nodes.values().all(|claim| claim.hash != next.hash) {
            next.hash = None;
        }
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays `NODE=COPY[@VERSION]` in turn, and returns who counted as `+` or `-`.
    fn play(script: &str) -> (String, Claims) {
        let mut claims = Claims::default();
        let verdicts = script.split(' ').map(|turn| {
            let (node, copy) = turn.split_once('=').unwrap();
            let (text, version) = copy
                .split_once('@')
                .map_or((copy, None), |(text, v)| (text, Some(v)));
            let content = version.map(|version: &str| Hash::of(version.as_bytes()).short());
            let version = version.map(|version| Version::new(version[..1].parse().unwrap(), 0, 0));
            let copy = NodeCopy {
                hash: Hash::of(text.as_bytes()),
                version,
                content,
                drop_ins: false,
                rolled_back: None,
            };
            let (verdict, next) = claims.join(node, &copy, false);
            claims = next;
            if verdict == Verdict::Counts { '+' } else { '-' }
        });
        (verdicts.collect(), claims)
    }

    #[test]
    fn the_copy_that_changed_last_counts() {
        assert_eq!(play("a=1 b=1 a=2 b=1 b=3 a=2").0, "+++-+-");
    }

    #[test]
    fn a_joining_node_waits_until_its_copy_changes() {
        assert_eq!(play("a=1 b=0 b=0 b=2").0, "+--+");
    }

    #[test]
    fn catching_up_is_not_a_change_but_going_back_is() {
        assert_eq!(play("a=1 b=1 a=2 a=3 b=2 b=3 b=2").0, "++++-++");
        assert_eq!(play("a=1 a=2 a=1").0, "+++");
    }

    #[test]
    fn an_older_bundle_counts_once_every_node_has_gone_back() {
        assert_eq!(
            play("a=x@1 b=x@1 a=x@2 b=x@1 b=x@2 a=x@1 b=x@1 a=x@1").0,
            "+++-+-++"
        );
    }

    #[test]
    fn of_two_bundles_with_one_version_the_last_to_change_counts() {
        assert_eq!(
            play("a=x@1 b=x@1b a=x@1 b=x@1b b=x@1c a=x@1 b=x@1c").0,
            "+-+-+-+"
        );
    }

    #[test]
    fn a_duplicate_node_is_told_from_a_restore() {
        let ours = NodeCopy {
            hash: Hash::of(b"1"),
            version: None,
            content: None,
            drop_ins: false,
            rolled_back: None,
        };
        assert!(play("a=1 a=2").1.is_overruled("a", &ours, 1));
        assert!(!play("a=1 a=2").1.is_overruled("a", &ours, 3));
        assert!(
            play("a=1 a=1@2").1.is_overruled("a", &ours, 1),
            "another bundle"
        );
    }

    #[test]
    fn equal_nodes_change_nothing() {
        assert_eq!(play("a=1@1 b=1@1").1, play("a=1@1 b=1@1 a=1@1 b=1@1").1);
    }

    #[test]
    fn forgetting_the_holder_lets_the_next_node_take_over() {
        let claims = play("a=1 b=1 b=2").1;
        let copy = NodeCopy {
            hash: Hash::of(b"1"),
            version: None,
            content: None,
            drop_ins: false,
            rolled_back: None,
        };
        assert_ne!(
            claims.leaving("b").join("a", &copy, false).0,
            Verdict::Counts
        );
        assert_eq!(
            claims.forgetting("b").join("a", &copy, false).0,
            Verdict::Counts
        );
    }
}
