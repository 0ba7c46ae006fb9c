//! Lets the other nodes have their say about an addon, and works out this node's claim.

use std::collections::HashMap;
use std::sync::Arc;

use super::releases::NodeRelease;
use crate::model::{Addon, AddonMemory, Standing};
use crate::object::Hash;
use crate::peers::{Claims, NodeCopy, Verdict};
use crate::record::Record;

/// By addon.
pub(crate) type LastClaims = HashMap<Arc<str>, LastClaim>;

/// The last claim that this process has made for an addon.
#[derive(Clone, Debug)]
pub(crate) struct LastClaim {
    pub(crate) copy: NodeCopy,
    pub(crate) revision: u64,
    /// Each record counts its revisions from 1, and a restored etcd may bring back an earlier record.
    pub(crate) record_uid: Option<String>,
}

/// What other nodes compare their copies with.
pub(crate) fn node_copy(addon: &Addon) -> NodeCopy {
    let bundle = addon.origin.bundle();
    let charts = addon.rendered.charts.as_ref();
    let hash = match (&addon.pin, bundle) {
        // A rollback differs from any file, so that going back is never taken for catching up.
        (Some(pin), _) => Hash::of_json(&(addon.rendered.hash, pin.input)),
        (None, Some(bundle)) => bundle.operator_input,
        (None, None) => charts.map_or(addon.rendered.hash, |charts| charts.operator_input),
    };
    let of_charts = charts.map(|charts| Hash::of_json(&charts.charts).short());
    NodeCopy {
        hash,
        version: bundle.map(|bundle| bundle.version.clone()),
        content: bundle.map(|bundle| bundle.content).or(of_charts),
        drop_ins: bundle.is_some_and(|bundle| bundle.has_drop_ins),
        rolled_back: addon.pin.as_ref().map(|pin| pin.input),
    }
}

/// What this node and the cluster know of the claims on one addon.
pub(super) struct Peers<'a> {
    pub(super) node: &'a str,
    pub(super) record: Option<&'a Record>,
    pub(super) memory: Option<&'a AddonMemory>,
    pub(super) last_claim: Option<&'a LastClaim>,
    /// The release that the addon changes with.
    pub(super) release: Option<&'a NodeRelease>,
    /// Why this node's version of a release must not change the addon.
    pub(super) behind: Option<&'a str>,
    pub(super) insist: bool,
}

impl Peers<'_> {
    /// Changes the addon's standing if its copy does not count. Returns the claims that its record
    /// should have, or `None` to leave the record alone.
    pub(super) fn consult(&self, addon: &mut Addon) -> Option<Claims> {
        let mut claims = self.claims(addon)?;
        if let Some(claim) = claims.nodes.get_mut(self.node) {
            claim.release = self.release.map(|release| release.id.clone());
            claim.turned_down = self
                .release
                .map(|release| release.turned_down.clone())
                .unwrap_or_default();
        }
        Some(claims)
    }

    fn claims(&self, addon: &mut Addon) -> Option<Claims> {
        let no_claims = Claims::default();
        let claims = self.record.map_or(&no_claims, |record| &record.spec.claims);
        match &addon.standing {
            Standing::Active => self.join(addon, claims),
            Standing::Skipped(_) if self.record.is_some() || !addon.rendered.objects.is_empty() => {
                Some(claims.marking(self.node, true))
            }
            Standing::Unknown(unknown) if !unknown.problems.is_empty() => {
                Some(claims.marking(self.node, false))
            }
            _ if addon.is_dropped() && claims.nodes.contains_key(self.node) => {
                Some(claims.marking(self.node, false))
            }
            _ => None,
        }
    }

    fn join(&self, addon: &mut Addon, claims: &Claims) -> Option<Claims> {
        let copy = node_copy(addon);
        if !self.insist
            && let Some(reason) = self.superseded_unrecorded(&copy, claims)
        {
            addon.standing = Standing::Superseded(reason);
            return None;
        }
        if !self.insist
            && claims.hash != Some(copy.hash)
            && let Some(reason) = self.behind
        {
            addon.standing = Standing::Superseded(reason.into());
            return self.record.map(|_| claims.marking(self.node, false));
        }
        let (verdict, next) = claims.join(self.node, &copy, self.insist);
        match verdict {
            Verdict::Counts => {}
            Verdict::SkippedBy(other) => {
                addon.standing =
                    Standing::Skipped(format!("node {other} has a .skip marker for it"));
            }
            Verdict::Superseded(reason) => addon.standing = Standing::Superseded(reason),
        }
        Some(next)
    }

    /// Why our copy does not count, in the two cases that the record alone does not show.
    fn superseded_unrecorded(&self, copy: &NodeCopy, claims: &Claims) -> Option<String> {
        if self.record.is_none()
            && let Some(memory) = self.memory
            && memory.superseded == Some(copy.hash)
        {
            return Some(memory.message.clone());
        }
        let last = self.last_claim?;
        let is_same = last.copy == *copy && last.record_uid == self.record?.metadata.uid;
        (is_same && claims.is_overruled(self.node, copy, last.revision)).then(|| {
            format!(
                "another node also calls itself {}, and has a different copy; give each its own nodeName",
                self.node
            )
        })
    }
}
