//! Tells a directory that someone emptied from one whose mount has failed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::Root;
use crate::record::Record;
use crate::report::SourceKind;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RootMemory {
    pub(crate) identity: Option<(u64, u64)>,
    pub(crate) entries: BTreeSet<String>,
    /// It has lost all of `entries` in a way that a failed mount would explain.
    pub(crate) suspect: bool,
}

/// What to remember of `roots`, and a warning if any may be a failed mount.
///
/// `is_start` is the daemon's first look; `insist` is `apply --yes`.
pub(crate) fn check_mounts(
    known: &BTreeMap<PathBuf, RootMemory>,
    roots: &[Root],
    is_start: bool,
    insist: bool,
) -> (BTreeMap<PathBuf, RootMemory>, Option<String>) {
    let is_forsaken = |(path, before): &(&PathBuf, &RootMemory)| {
        !before.entries.is_empty()
            && roots
                .iter()
                .all(|root| root.path != **path && root.entries.is_disjoint(&before.entries))
    };
    if let Some((path, _)) = known.iter().find(is_forsaken).filter(|_| !insist) {
        let warning = format!(
            "{} is no longer read, and none of its files is in the directories that are, which may be a mistake in \
             `dir` or `baseDirs`; nothing is updated, re-created or pruned until you mend that, or run `manifestd apply --yes`",
            path.display()
        );
        return (known.clone(), Some(warning));
    }
    let mut warning = None;
    let remember = |root: &Root| {
        let suspect = known.get(&root.path).filter(|before| {
            let is_emptied =
                !before.entries.is_empty() && before.entries.is_disjoint(&root.entries);
            is_emptied
                && !insist
                && (before.suspect || is_start || before.identity != root.identity)
        });
        let Some(before) = suspect else {
            return (
                root.path.clone(),
                RootMemory {
                    identity: root.identity,
                    entries: root.entries.clone(),
                    suspect: false,
                },
            );
        };
        warning = Some(format!(
            "{} {}, which may be a failed mount; nothing is updated, re-created or pruned until one of its files \
             returns, or you run `manifestd apply --yes`",
            root.path.display(),
            if root.identity.is_none() {
                "is missing"
            } else {
                "holds none of its earlier files"
            },
        ));
        (
            root.path.clone(),
            RootMemory {
                suspect: true,
                ..before.clone()
            },
        )
    };
    (roots.iter().map(remember).collect(), warning)
}

/// What the directory must have held, by this node's claims. For a store that was lost, perhaps
/// with the same mount. Entries that are in any of `roots` show that all is well.
pub(crate) fn recall_root<'a>(
    node: &str,
    records: impl Iterator<Item = &'a Record>,
    roots: &[Root],
) -> RootMemory {
    let (mut entries, mut identities) = (BTreeSet::new(), BTreeSet::new());
    for (spec, claim) in
        records.filter_map(|record| Some((&record.spec, record.spec.claims.nodes.get(node)?)))
    {
        let name = &spec.addon;
        identities.extend(claim.directory);
        match spec.source {
            SourceKind::File => entries.extend(
                name.split('/')
                    .next()
                    .filter(|top| *top != ".")
                    .map(String::from),
            ),
            SourceKind::Bundle => entries.extend(claim.drop_ins.then(|| format!("{name}.yaml.d"))),
        }
        entries.extend(
            [format!("{name}.yaml.skip"), format!("{name}.skip")]
                .into_iter()
                .filter(|_| claim.skip),
        );
    }
    let is_well = roots.iter().any(|root| !root.entries.is_disjoint(&entries));
    let identity = roots
        .iter()
        .filter_map(|root| root.identity)
        .find(|identity| identities.contains(identity));
    if is_well {
        RootMemory::default()
    } else {
        RootMemory {
            identity,
            entries,
            suspect: identity.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root(inode: u64, entries: &[&str]) -> [Root; 1] {
        let entries = entries.iter().map(|name| name.to_string()).collect();
        [Root {
            path: "/m".into(),
            identity: Some((1, inode)),
            entries,
        }]
    }

    #[test]
    fn only_a_replaced_or_restarted_empty_directory_is_suspect() {
        let (known, _) = check_mounts(&BTreeMap::new(), &root(1, &["a", "b"]), true, false);
        let is_suspect = |now: [Root; 1], is_start, insist| {
            check_mounts(&known, &now, is_start, insist).1.is_some()
        };
        assert!(!is_suspect(root(1, &[]), false, false), "emptied in place");
        assert!(
            !is_suspect(root(2, &["a"]), true, false),
            "one file is still there"
        );
        assert!(is_suspect(root(2, &["new"]), false, false));
        assert!(is_suspect(root(1, &[]), true, false));
        assert!(!is_suspect(root(1, &[]), true, true));
    }

    #[test]
    fn another_directory_is_suspect_unless_the_files_came_along() {
        let (known, _) = check_mounts(&BTreeMap::new(), &root(1, &["a"]), true, false);
        let elsewhere = |entries| {
            root(2, entries).map(|root| Root {
                path: "/typo".into(),
                ..root
            })
        };
        assert_eq!(
            check_mounts(&known, &elsewhere(&["other"]), false, false).0,
            known
        );
        assert!(
            check_mounts(&known, &elsewhere(&[]), false, false)
                .1
                .is_some()
        );
        assert!(
            check_mounts(&known, &elsewhere(&["a"]), false, false)
                .1
                .is_none()
        );
    }

    #[test]
    fn suspicion_lasts_until_a_file_returns() {
        let (known, _) = check_mounts(&BTreeMap::new(), &root(1, &["a"]), true, false);
        let (known, _) = check_mounts(&known, &root(1, &[]), true, false);
        assert!(
            check_mounts(&known, &root(1, &[]), false, false)
                .1
                .is_some()
        );
        assert!(
            check_mounts(&known, &root(1, &["a"]), false, false)
                .1
                .is_none()
        );
    }
}
