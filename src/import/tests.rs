//! The rules of [`super::decide`] and [`super::distribution`].

use super::Distribution::{K0s, K3s, Rke2};
use super::decide::{Destination, Fate, Marker, Original, fates};
use super::distribution::Role;
use super::*;
use crate::object::ObjectId;
use crate::report::{AddonStatus, ObjectState, ObjectStatus, State};

fn config_map(name: &str) -> ObjectId {
    ObjectId::new("", "ConfigMap", "default", name)
}

fn original(name: &str) -> Original {
    Original {
        name: name.into(),
        role: Role::Operator,
        objects: vec![config_map("a")],
        marker: Marker::Absent,
        destination: Destination::Absent,
        bundle: None,
        obstacle: None,
    }
}

fn packaged(name: &str, state: State) -> Original {
    let object = ObjectStatus {
        object: (&config_map("a")).into(),
        state: ObjectState::Foreign,
        ..Default::default()
    };
    let bundle = AddonStatus {
        name: "demo".into(),
        state,
        objects: vec![object],
        ..AddonStatus::default()
    };
    Original {
        role: Role::Packaged("demo"),
        bundle: Some(bundle),
        ..original(name)
    }
}

fn broken(original: Original) -> Original {
    Original {
        obstacle: Some("broken".into()),
        ..original
    }
}

fn taken(copy: bool, skip: bool, adopt: &[&str]) -> Fate {
    Fate::Taken {
        copy,
        skip,
        adopt: adopt.iter().map(ToString::to_string).collect(),
    }
}

fn which_are_taken(distribution: Distribution, originals: &[Original]) -> Vec<bool> {
    fates(distribution, originals)
        .iter()
        .map(|fate| matches!(fate, Fate::Taken { .. }))
        .collect()
}

#[test]
fn a_run_takes_up_where_the_last_one_stopped() {
    let copy = |is_same, is_adopted| Destination::File {
        path: "/m/web.yaml".into(),
        is_same,
        is_adopted,
    };
    for (marker, destination, expected) in [
        (
            Marker::Absent,
            Destination::Absent,
            taken(true, true, &["web.yaml"]),
        ),
        (
            Marker::Absent,
            copy(true, false),
            taken(false, true, &["web.yaml"]),
        ),
        (
            Marker::Imported,
            copy(true, false),
            taken(false, false, &["web.yaml"]),
        ),
        (Marker::Imported, copy(true, true), taken(false, false, &[])),
        (
            Marker::Imported,
            copy(false, true),
            taken(false, false, &[]),
        ),
        (
            Marker::Imported,
            Destination::Absent,
            taken(false, false, &[]),
        ),
    ] {
        assert_eq!(
            fates(
                K3s,
                &[Original {
                    marker,
                    destination,
                    ..original("web.yaml")
                }]
            ),
            [expected]
        );
    }
}

#[test]
fn a_packaged_file_is_copied_only_if_the_bundle_lacks_one_of_its_objects() {
    let mut file = packaged("demo.yaml", State::Foreign);
    assert_eq!(fates(K3s, &[file.clone()]), [taken(false, true, &["demo"])]);
    file.objects.push(config_map("b"));
    assert_eq!(
        fates(K3s, &[file]),
        [taken(true, true, &["demo", "demo.yaml"])]
    );
}

#[test]
fn a_packaged_file_stays_while_its_bundle_is_not_in_use() {
    for state in [State::Disabled, State::Skipped] {
        assert!(matches!(
            fates(K3s, &[packaged("demo.yaml", state)])[..],
            [Fate::Left(_)]
        ));
    }
}

#[test]
fn files_that_cannot_be_parted_stay_together() {
    let ccm = Original {
        role: Role::Internal,
        ..original("ccm.yaml")
    };
    assert_eq!(
        which_are_taken(K3s, &[ccm, original("a/ccm.yaml"), original("a/b.yaml")]),
        [false, false, true]
    );

    let [one, two] = ["demo/1.yaml", "demo/2.yaml"].map(|name| packaged(name, State::Foreign));
    assert_eq!(
        which_are_taken(K3s, &[original("1.yaml"), one, broken(two)]),
        [false; 3]
    );

    let empty = Original {
        objects: Vec::new(),
        ..original("b/2.yaml")
    };
    let stacks = [
        original("a/1.yaml"),
        broken(original("a/2.yaml")),
        original("b/1.yaml"),
        empty,
    ];
    assert_eq!(which_are_taken(K0s, &stacks), [false, false, true, false]);
}

#[test]
fn every_copy_comes_before_any_marker_and_the_adoption_last() {
    let originals = [original("a.yaml"), original("b.yaml")];
    let steps = decide::steps(
        &originals,
        &fates(K3s, &originals),
        vec![config_map("a")],
        vec![Adoption::default()],
    );
    let actions: Vec<_> = steps
        .iter()
        .map(|step| serde_json::to_value(step).unwrap()["action"].clone())
        .collect();
    assert_eq!(actions, ["label", "copy", "copy", "skip", "skip", "adopt"]);
}

#[test]
fn each_distribution_knows_its_own_files() {
    for (distribution, name, kind, role) in [
        (
            K3s,
            "metrics-server/auth-reader.yaml",
            "HelmChart",
            Role::Packaged("metrics-server"),
        ),
        (K3s, "traefik.yaml", "HelmChart", Role::Internal),
        (
            K3s,
            "traefik-config.yaml",
            "HelmChartConfig",
            Role::Operator,
        ),
        (K3s, "apps/coredns.yaml", "HelmChart", Role::Operator),
        (Rke2, "coredns.yaml", "HelmChart", Role::Operator),
        (Rke2, "rke2-canal.yaml", "HelmChart", Role::Internal),
        (
            Rke2,
            "rke2-canal-config.yaml",
            "HelmChartConfig",
            Role::Operator,
        ),
        (
            Rke2,
            "rancher/addons.yaml",
            "HelmChartConfig",
            Role::Internal,
        ),
        (K0s, "coredns/coredns.yaml", "HelmChart", Role::Internal),
    ] {
        assert_eq!(
            distribution.role(name, &[ObjectId::new("helm.cattle.io", kind, "", "x")]),
            role,
            "{name}"
        );
    }
}

#[test]
fn only_what_the_old_deployer_applies_is_imported() {
    let names = [
        "a.YML",
        "a/b.yaml",
        "a/b.json",
        "a/b/c.yaml",
        ".a.yaml",
        "a.yaml.skip",
        "README",
    ];
    let applied = |distribution: Distribution| {
        Vec::from_iter(names.into_iter().filter(|name| distribution.applies(name)))
    };
    assert_eq!(
        applied(K3s),
        ["a.YML", "a/b.yaml", "a/b.json", "a/b/c.yaml"]
    );
    assert_eq!(applied(K0s), ["a/b.yaml"]);
}
