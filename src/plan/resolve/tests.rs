//! Who owns an object, whose copy counts, and when a bundled addon stands back.

use std::sync::Arc;

use serde_json::{Value, json};

use super::foreign::foreign_reason;
use super::ownership::assign;
use super::peers::{LastClaim, Peers, node_copy};
use crate::model::{Addon, AddonMemory, Addons, Facts, Origin, Standing};
use crate::object::Hash;
use crate::peers::Claims;
use crate::plan::examples::{bundled, file, observing, storage_class};
use crate::plan::observed::Observed;
use crate::plan::testing::{config_map, id};
use crate::record::Record;
use crate::report::SourceKind;

fn standing(standing: Standing, addon: Addon) -> Addon {
    Addon { standing, ..addon }
}

fn skipped(addon: Addon) -> Addon {
    standing(Standing::Skipped(String::new()), addon)
}

#[test]
fn an_object_goes_to_its_present_owner_else_to_a_file_else_to_the_first_name() {
    let shared = [config_map("shared", "")];
    let id = id(&shared[0]);
    let a = || file("a.yaml", &shared);
    let b = || file("b.yaml", &shared);
    let bundle = || bundled("bundle", &shared);
    let broken = standing(Standing::Unknown(Arc::default()), file("b.yaml", &[]));
    for (case, addons, present, owner) in [
        ("two new files", vec![a(), b()], None, "a.yaml"),
        (
            "one of them has it",
            vec![a(), b()],
            Some("b.yaml"),
            "b.yaml",
        ),
        (
            "a file takes it from a bundle",
            vec![b(), bundle()],
            Some("bundle"),
            "b.yaml",
        ),
        (
            "it has moved",
            vec![a(), file("b.yaml", &[])],
            Some("b.yaml"),
            "a.yaml",
        ),
        (
            "its owner is removed",
            vec![a(), standing(Standing::Removed, b())],
            Some("b.yaml"),
            "a.yaml",
        ),
        (
            "its owner cannot be read",
            vec![a(), broken],
            Some("b.yaml"),
            "b.yaml",
        ),
        (
            "a skipped file takes nothing",
            vec![skipped(a()), bundle()],
            None,
            "bundle",
        ),
        (
            "a marker keeps it from a bundle",
            vec![skipped(file("b.yaml", &[])), bundle()],
            Some("b.yaml"),
            "b.yaml",
        ),
        (
            "a marker lets it move to a file",
            vec![a(), skipped(file("b.yaml", &[]))],
            Some("b.yaml"),
            "a.yaml",
        ),
        (
            "another node has its owner",
            vec![a()],
            Some("elsewhere.yaml"),
            "elsewhere.yaml",
        ),
        (
            "no node has its owner",
            vec![a()],
            Some("gone.yaml"),
            "a.yaml",
        ),
    ] {
        let mut addons: Addons = addons
            .into_iter()
            .map(|addon| (Arc::clone(&addon.name), addon))
            .collect();
        let owners = assign(
            &mut addons,
            |_| present.map(Arc::from),
            |addon, _| addon == "elsewhere.yaml",
        );
        assert_eq!(&*owners[&id], owner, "{case}");
        for addon in addons.values().filter(|addon| !addon.slots.is_empty()) {
            assert_eq!(addon.owned().count() == 1, *addon.name == *owner, "{case}");
        }
    }
}

fn copy(text: &str) -> Addon {
    file("app.yaml", &[config_map("app", text)])
}

/// The record after each `NODE=TEXT` in turn.
fn record(turns: &str) -> Record {
    let mut record = Record::new(&"app.yaml".into(), SourceKind::File);
    for (node, text) in turns.split(' ').filter_map(|turn| turn.split_once('=')) {
        record.spec.claims = record
            .spec
            .claims
            .join(node, &node_copy(&copy(text)), false)
            .1;
    }
    record
}

fn node_a(record: Option<&Record>) -> Peers<'_> {
    Peers {
        release: None,
        behind: None,
        node: "a",
        record,
        memory: None,
        last_claim: None,
        insist: false,
    }
}

#[test]
fn a_copy_counts_unless_another_node_has_a_later_word() {
    let behind = record("a=1 b=1 b=2");
    let overruled = record("a=1 a=2");
    let mut marked = record("a=1 b=1");
    marked.spec.claims = marked.spec.claims.marking("b", true);
    let superseded = AddonMemory {
        superseded: Some(copy("1").rendered.hash),
        ..AddonMemory::default()
    };
    let last_claim = LastClaim {
        copy: node_copy(&copy("1")),
        revision: 1,
        record_uid: None,
    };
    let mut restored = overruled.clone();
    restored.metadata.uid = Some("an earlier record".into());
    for (case, peers, text, expected) in [
        ("the only node", node_a(None), "1", "Active"),
        ("behind", node_a(Some(&behind)), "1", "Superseded"),
        ("caught up", node_a(Some(&behind)), "2", "Active"),
        ("changed since", node_a(Some(&behind)), "3", "Active"),
        (
            "insisting",
            Peers {
                insist: true,
                ..node_a(Some(&behind))
            },
            "1",
            "Active",
        ),
        (
            "another node's marker",
            node_a(Some(&marked)),
            "3",
            "Skipped",
        ),
        (
            "behind, and the record is deleted",
            Peers {
                memory: Some(&superseded),
                ..node_a(None)
            },
            "1",
            "Superseded",
        ),
        (
            "a restored etcd has an earlier record",
            Peers {
                last_claim: Some(&last_claim),
                ..node_a(Some(&restored))
            },
            "1",
            "Active",
        ),
        (
            "overruled under our own name",
            Peers {
                last_claim: Some(&last_claim),
                ..node_a(Some(&overruled))
            },
            "1",
            "Superseded",
        ),
    ] {
        let mut addon = copy(text);
        peers.consult(&mut addon);
        let standing = format!("{:?}", addon.standing);
        assert!(standing.starts_with(expected), "{case}: {standing}");
    }
}

#[test]
fn a_copy_that_is_not_applied_changes_no_claim_but_the_marker() {
    let record = record("a=1 b=1");
    let consult = |mut addon: Addon| node_a(Some(&record)).consult(&mut addon);
    let claimed = |claims: Claims| -> Option<Hash> { claims.nodes["a"].hash };

    let marked = consult(skipped(copy("2"))).unwrap();
    assert!(marked.nodes["a"].skip);
    assert_eq!(claimed(marked), Some(copy("1").rendered.hash));
    assert_eq!(
        consult(standing(Standing::Removed, copy("2"))).as_ref(),
        Some(&record.spec.claims)
    );
    assert_eq!(
        consult(standing(Standing::Foreign(String::new()), copy("2"))),
        None
    );
}

#[test]
fn a_bundled_addon_stands_back_only_before_its_first_apply() {
    let service = |namespace: &str, name: &str| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": namespace}, "spec": {"clusterIP": "10.43.0.10"}});
    let objects = [
        config_map("dns", ""),
        service("kube-system", "kube-dns"),
        storage_class("ours", "true"),
    ];
    let addon = || bundled("dns", &objects);
    let entry = |object: Value, value: Value| vec![(id(&object), Arc::new(value))];
    let with_service = |address: &str| Observed {
        services: entry(service("other", "dns"), json!([address])),
        ..Observed::default()
    };
    let with_class = |class: Value| Observed {
        storage_classes: entry(class.clone(), class),
        ..Observed::default()
    };
    let with_annotation = |key: &str| {
        let mut object = objects[0].clone();
        object["metadata"]["annotations"] = json!({key: "dns"});
        observing(&[object])
    };
    let mut shipped = addon();
    if let Origin::Bundle(bundle) = &mut shipped.origin {
        bundle.yields_to_distribution = true;
    }
    let facts = Facts {
        distribution: Some("k3s".into()),
        ..Facts::default()
    };
    for (case, addon, observed, expected) in [
        ("an empty cluster", addon(), Observed::default(), None),
        (
            "its object exists",
            addon(),
            with_annotation("note"),
            Some("was there already"),
        ),
        (
            "Helm has its object",
            addon(),
            with_annotation("meta.helm.sh/release-name"),
            Some("Helm manages"),
        ),
        (
            "its object has our marks",
            addon(),
            with_annotation("manifestd.io/owner"),
            None,
        ),
        (
            "it has been applied",
            Addon {
                is_new: false,
                ..addon()
            },
            with_annotation("note"),
            None,
        ),
        (
            "a file",
            file("dns.yaml", &objects),
            with_annotation("note"),
            None,
        ),
        (
            "the distribution ships it",
            shipped,
            Observed::default(),
            Some("k3s ships its own"),
        ),
        (
            "its address is taken",
            addon(),
            with_service("10.43.0.10"),
            Some("other/dns has the DNS address"),
        ),
        (
            "another address is taken",
            addon(),
            with_service("10.43.0.11"),
            None,
        ),
        (
            "another default class",
            addon(),
            with_class(storage_class("other", "true")),
            Some("the default class already"),
        ),
        (
            "another class",
            addon(),
            with_class(storage_class("other", "false")),
            None,
        ),
    ] {
        match (foreign_reason(&addon, &observed, &facts), expected) {
            (Some(reason), Some(expected)) => {
                assert!(reason.contains(expected), "{case}: {reason}")
            }
            (reason, expected) => assert_eq!(reason.as_deref(), expected, "{case}"),
        }
    }
}
