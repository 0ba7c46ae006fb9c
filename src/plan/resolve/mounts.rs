//! Tells a directory that someone emptied from one whose mount has failed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::model::{Root, RootMemory, names};
use crate::plan::request::{Request, Trigger};
use crate::record::Records;
use crate::report::SourceKind;

pub(super) type Roots = BTreeMap<PathBuf, RootMemory>;

/// What to remember of `roots`, and a warning if any of them may be a failed mount.
pub(super) fn check_mounts(
    known: &Roots,
    roots: &[Root],
    request: &Request,
) -> (Roots, Option<String>) {
    if !request.insist
        && let Some(path) = abandoned_root(known, roots)
    {
        let warning = format!(
            "{} is no longer read, and the configured directories have none of its files, so \
             `dir` or `baseDirs` may be wrong; nothing is updated, re-created or pruned until you \
             correct the setting, or run `manifestd apply --yes`",
            path.display()
        );
        return (known.clone(), Some(warning));
    }

    let mut remembered = Roots::new();
    let mut warning = None;
    for root in roots {
        let memory = match known.get(&root.path) {
            Some(before) if is_suspect(before, root, request) => {
                let state = if root.identity.is_none() {
                    "is missing"
                } else {
                    "contains none of its earlier files"
                };
                warning = Some(format!(
                    "{} {state}, which may be a failed mount; nothing is updated, re-created or \
                     pruned until one of its files returns, or you run `manifestd apply --yes`",
                    root.path.display(),
                ));
                RootMemory {
                    suspect: true,
                    ..before.clone()
                }
            }
            _ => RootMemory {
                identity: root.identity,
                entries: root.entries.clone(),
                entries_hold_content: true,
                suspect: false,
            },
        };
        remembered.insert(root.path.clone(), memory);
    }
    (remembered, warning)
}

/// A directory that the settings no longer name, and whose files did not move to one that they do.
fn abandoned_root<'a>(known: &'a Roots, roots: &[Root]) -> Option<&'a PathBuf> {
    let is_abandoned = |(path, before): &(&PathBuf, &RootMemory)| {
        !before.entries.is_empty()
            && roots
                .iter()
                .all(|root| root.path != **path && root.entries.is_disjoint(&before.entries))
    };
    known.iter().find(is_abandoned).map(|(path, _)| path)
}

fn is_suspect(before: &RootMemory, root: &Root, request: &Request) -> bool {
    let is_emptied = !before.entries.is_empty() && before.entries.is_disjoint(&root.entries);
    let was_not_watched = request.trigger == Trigger::Start || before.identity != root.identity;
    is_emptied && !request.insist && (before.suspect || was_not_watched)
}

/// What the directory must have held, by this node's claims. This is for a store that was lost,
/// perhaps with the same mount. If any of that is in one of `roots`, all is well.
pub(super) fn recall_root(node: &str, records: &Records, roots: &[Root]) -> RootMemory {
    let entries = claimed_entries(node, records);
    if roots.iter().any(|root| !root.entries.is_disjoint(&entries)) {
        return RootMemory::default();
    }
    let claims = records
        .values()
        .filter_map(|record| record.spec.claims.nodes.get(node));
    let identities: BTreeSet<_> = claims.filter_map(|claim| claim.directory).collect();
    let identity = roots
        .iter()
        .filter_map(|root| root.identity)
        .find(|identity| identities.contains(identity));
    RootMemory {
        identity,
        entries,
        entries_hold_content: true,
        suspect: identity.is_none(),
    }
}

/// Version 0.1 remembered entries that held nothing, too. One that holds nothing now is taken to
/// have been so all along, unless it had an addon that is in no directory any more.
pub(super) fn forget_idle_entries(
    known: &mut Roots,
    node: &str,
    records: &Records,
    roots: &[Root],
) {
    for root in roots {
        let Some(memory) = known
            .get_mut(&root.path)
            .filter(|memory| !memory.entries_hold_content)
        else {
            continue;
        };
        let mut missing = claimed_entries(node, records);
        missing.retain(|entry| roots.iter().all(|root| !root.entries.contains(entry)));
        memory
            .entries
            .retain(|entry| !root.idle_entries.contains(entry) || missing.contains(entry));
    }
}

/// The top entries that this node's addons, and its markers for them, may be in.
fn claimed_entries(node: &str, records: &Records) -> BTreeSet<String> {
    let mut entries = BTreeSet::new();
    for record in records.values() {
        let Some(claim) = record.spec.claims.nodes.get(node) else {
            continue;
        };
        let name = record.spec.addon.as_str();
        match (record.spec.source, names::top(name)) {
            (SourceKind::File, _) if name == names::TOP => {
                entries.extend(names::KUSTOMIZATIONS.map(String::from))
            }
            (SourceKind::File, names::TOP) => {}
            (SourceKind::File, top) => {
                entries.insert(top.into());
            }
            (SourceKind::Bundle, _) if claim.drop_ins => {
                entries.insert(names::drop_in_directory(name));
            }
            (SourceKind::Bundle, _) => {}
        }
        if claim.skip {
            entries.extend([format!("{name}.yaml.skip"), format!("{name}.skip")]);
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::plan::request::ApplyMode;
    use crate::record::Record;

    fn root(inode: u64, entries: &[&str]) -> [Root; 1] {
        let entries = entries.iter().map(|name| name.to_string()).collect();
        [Root {
            path: "/m".into(),
            identity: Some((1, inode)),
            entries,
            ..Root::default()
        }]
    }

    fn check(known: &Roots, now: [Root; 1], trigger: Trigger) -> (Roots, Option<String>) {
        check_mounts(known, &now, &Request::new(ApplyMode::Write, trigger))
    }

    fn known(entries: &[&str]) -> Roots {
        check(&Roots::new(), root(1, entries), Trigger::Start).0
    }

    #[test]
    fn only_a_replaced_or_restarted_empty_directory_is_suspect() {
        let known = known(&["a", "b"]);
        for (case, now, trigger, is_suspect) in [
            ("emptied in place", root(1, &[]), Trigger::Event, false),
            (
                "one file is still there",
                root(2, &["a"]),
                Trigger::Start,
                false,
            ),
            ("replaced", root(2, &["new"]), Trigger::Event, true),
            ("empty at the start", root(1, &[]), Trigger::Start, true),
        ] {
            assert_eq!(
                check(&known, now, trigger).1.is_some(),
                is_suspect,
                "{case}"
            );
        }
        let insisting = Request {
            insist: true,
            ..Request::new(ApplyMode::Write, Trigger::Start)
        };
        assert_eq!(check_mounts(&known, &root(1, &[]), &insisting).1, None);
    }

    #[test]
    fn another_directory_is_suspect_unless_the_files_came_along() {
        let known = known(&["a"]);
        let elsewhere = |entries| {
            root(2, entries).map(|root| Root {
                path: "/typo".into(),
                ..root
            })
        };
        assert_eq!(
            check(&known, elsewhere(&["other"]), Trigger::Event).0,
            known
        );
        assert!(check(&known, elsewhere(&[]), Trigger::Event).1.is_some());
        assert!(check(&known, elsewhere(&["a"]), Trigger::Event).1.is_none());
    }

    #[test]
    fn suspicion_lasts_until_a_file_returns() {
        let (known, _) = check(&known(&["a"]), root(1, &[]), Trigger::Start);
        assert!(check(&known, root(1, &[]), Trigger::Event).1.is_some());
        assert!(check(&known, root(1, &["a"]), Trigger::Event).1.is_none());
    }

    /// Node `a` has claimed these files.
    fn records(addons: &[&str]) -> Records {
        let mut records = Records::new();
        for addon in addons {
            let mut record = Record::new(&Arc::from(*addon), SourceKind::File);
            record.spec.claims = record.spec.claims.marking("a", false);
            records.insert(Arc::from(*addon), Arc::new(record));
        }
        records
    }

    #[test]
    fn without_a_store_the_claims_tell_what_must_be_there() {
        for (addon, entries, is_suspect) in [
            ("apps/db.yaml", &["apps"][..], false),
            ("apps/db.yaml", &["new.yaml"], true),
            (".", &["kustomization.yml"], false),
            (".", &[], true),
        ] {
            let recalled = recall_root("a", &records(&[addon]), &root(1, entries));
            assert_eq!(recalled.suspect, is_suspect, "{addon} among {entries:?}");
        }
    }

    #[test]
    fn an_empty_directory_that_version_0_1_listed_is_missed_only_if_it_had_an_addon() {
        let now = root(2, &[]).map(|root| Root {
            idle_entries: ["apps".into()].into(),
            ..root
        });
        for (addons, is_suspect) in [(&[][..], false), (&["apps/db.yaml"], true)] {
            let stored = r#"{"/m": {"identity": [1, 1], "entries": ["apps"], "suspect": false}}"#;
            let mut known: Roots = serde_json::from_str(stored).unwrap();
            forget_idle_entries(&mut known, "a", &records(addons), &now);
            assert_eq!(
                check(&known, now.clone(), Trigger::Start).1.is_some(),
                is_suspect,
                "{addons:?}"
            );
        }
    }
}
