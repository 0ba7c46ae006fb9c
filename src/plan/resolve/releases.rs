//! Where this node's releases stand among the nodes, which may get them at different times and skip some.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::Releases;
use crate::record::Records;
use crate::release::ReleaseId;

#[derive(Clone, Debug)]
pub(super) struct NodeRelease {
    /// The version in force.
    pub(super) id: ReleaseId,
    /// Why it must change nothing: another node has a higher version.
    pub(super) behind: Option<String>,
}

pub(super) fn node_releases(
    node: &str,
    releases: &Releases,
    records: &Records,
) -> BTreeMap<Arc<str>, NodeRelease> {
    let mut found = BTreeMap::new();
    for release in releases.values() {
        let Some(id) = release.id() else {
            continue;
        };
        // A node that has had a higher version itself is not lagging. Someone has taken it back.
        let has_gone_back = release
            .memory
            .earlier()
            .any(|kept| kept.id.version > id.version);
        let claims = records
            .values()
            .flat_map(|record| record.spec.claims.others(node));
        let ahead = claims
            .filter_map(|(other, claim)| Some((other, claim.release.as_ref()?)))
            .find(|(_, theirs)| theirs.name == id.name && theirs.version > id.version);
        let behind = ahead.filter(|_| !has_gone_back).map(|(other, theirs)| {
            format!(
                "node {other} has the release {theirs}, and this node has version {}; bring it here, or run \
                 `manifestd forget {other}` if that node is gone",
                id.version
            )
        });
        found.insert(
            Arc::clone(&release.name),
            NodeRelease {
                id: id.clone(),
                behind,
            },
        );
    }
    found
}
