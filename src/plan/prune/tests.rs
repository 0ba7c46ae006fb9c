use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::model::{Discovery, Scope};
use crate::object::ObjectId;
use crate::plan::observed::{Pod, Sight};
use crate::plan::outcome::FailureKind;
use crate::plan::request::{Operation, Trigger};
use crate::plan::testing::{World, config_map, failure, id, object};

/// A case's name, what it changes about a world, and what is then expected.
type Case<T> = (&'static str, fn(&mut World), T);

fn settings() -> Value {
    config_map("settings", "a")
}

fn web() -> Value {
    object("apps/v1", "Deployment", "web")
}

fn widget() -> Value {
    object("example.com/v1", "Widget", "one")
}

fn account() -> Value {
    object("v1", "ServiceAccount", "operator")
}

/// The name of the object's fate, without its reason.
fn fate(world: &World, object: &Value) -> String {
    let all = world.decide(|view| leftovers(view, |addon| addon == "troubled.yaml"));
    let leftover = all
        .iter()
        .find(|leftover| leftover.id == id(object))
        .unwrap();
    let name = format!("{:?}", leftover.fate);
    name.split('(').next().unwrap().into()
}

fn removed(files: &[(&str, &[Value])]) -> World {
    let mut world = World::new();
    for (name, objects) in files {
        world.applied(name, objects).remove_file(name);
    }
    world
}

#[test]
fn the_fate_of_a_leftover_by_itself() {
    let cases: [Case<&str>; 11] = [
        ("a command", |_| {}, "Delete"),
        (
            "the daemon",
            |world| world.request.trigger = Trigger::Event,
            "NotDue",
        ),
        (
            "prune",
            |world| world.request.operation = Operation::Prune,
            "NoOrphan",
        ),
        (
            "gone",
            |world| {
                world.sight(&settings(), Sight::Absent);
            },
            "Forget",
        ),
        (
            "gone, but the file may return",
            |world| world.sight(&settings(), Sight::Absent).request.trigger = Trigger::Event,
            "NotDue",
        ),
        (
            "unreadable",
            |world| {
                world.sight(&settings(), Sight::Unknown);
            },
            "Wait",
        ),
        (
            "its pods unreadable",
            |world| world.observed.pods.clear(),
            "Wait",
        ),
        (
            "terminating",
            |world| {
                world.see(&settings(), |seen| seen.terminating = Some("x".into()));
            },
            "Terminating",
        ),
        (
            "protected",
            |world| {
                world.see(&settings(), |seen| seen.prune = Some(false));
            },
            "Orphan",
        ),
        (
            "there before its file",
            |world| {
                world.see(&settings(), |seen| seen.is_preexisting = true);
            },
            "Orphan",
        ),
        (
            "made anew",
            |world| {
                world.see(&settings(), |seen| seen.uid = "other".into());
            },
            "Orphan",
        ),
    ];
    for (case, arrange, expected) in cases {
        let mut world = removed(&[("app.yaml", &[settings()])]);
        arrange(&mut world);
        assert_eq!(fate(&world, &settings()), expected, "{case}");
    }
    assert_eq!(
        fate(&removed(&[("troubled.yaml", &[settings()])]), &settings()),
        "AddonUnapplied"
    );
}

#[test]
fn an_operator_waits_for_a_resource_with_a_finalizer() {
    let cases: [Case<&str>; 5] = [
        ("it is due", |_| {}, "After"),
        (
            "it is terminating",
            |world| {
                world.see(&widget(), |seen| seen.terminating = Some("x".into()));
            },
            "After",
        ),
        (
            "it has no finalizer",
            |world| {
                world.see(&widget(), |seen| seen.has_finalizers = false);
            },
            "Delete",
        ),
        (
            "it is another addon's orphan",
            |world| {
                world.see(&widget(), |seen| seen.prune = Some(false));
            },
            "Delete",
        ),
        (
            "the command leaves it out",
            |world| {
                world.request.targets =
                    Scope::Addons(["operator.yaml".into(), "plain.yaml".into()].into())
            },
            "Wait",
        ),
    ];
    for (case, arrange, expected) in cases {
        let mut world = removed(&[
            ("operator.yaml", &[web(), account()]),
            ("widgets.yaml", &[widget()]),
            ("plain.yaml", &[settings()]),
        ]);
        arrange(world.see(&widget(), |seen| seen.has_finalizers = true));
        assert_eq!(fate(&world, &web()), expected, "{case}");
        assert_eq!(fate(&world, &account()), expected, "{case}");
        assert_eq!(fate(&world, &settings()), "Delete", "{case}");
    }
}

#[test]
fn a_dependency_waits_for_its_dependents_but_never_in_a_circle() {
    let cases = [
        (web(), settings(), "After"),
        (settings(), web(), "After"),
        (widget(), web(), "After"),
        (web(), widget(), "Delete"),
    ];
    for (dependent, dependency, expected) in cases {
        let mut world = removed(&[
            ("top.yaml", std::slice::from_ref(&dependent)),
            ("base.yaml", std::slice::from_ref(&dependency)),
        ]);
        world
            .state
            .memory
            .update_addon(&"top.yaml".into(), |memory| {
                memory.depends_on = ["base.yaml".into()].into()
            });
        assert_eq!(
            fate(&world, &dependency),
            expected,
            "{dependency} under {dependent}"
        );
        assert_eq!(fate(&world, &dependent), "Delete");
    }
}

#[test]
fn configuration_waits_for_the_pods_that_need_it() {
    let cases = [
        ("Deployment", "theirs", "Running", false, "InUse"),
        ("Deployment", "web", "Running", false, "After"),
        ("Job", "nightly-29000000", "Running", false, "After"),
        ("Job", "theirs", "Succeeded", false, "Delete"),
        ("Deployment", "theirs", "Running", true, "Delete"),
    ];
    for (kind, owner, phase, optional, expected) in cases {
        let mut world = removed(&[(
            "app.yaml",
            &[settings(), web(), object("batch/v1", "CronJob", "nightly")],
        )]);
        let api_version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
        let pod = json!({
            "metadata": {"ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": owner, "controller": true}]},
            "spec": {"volumes": [{"configMap": {"name": "settings", "optional": optional}}]},
            "status": {"phase": phase},
        });
        let pod_id = id(&object("v1", "Pod", "user"));
        let pod = Arc::new(Pod::of(&pod_id, &pod));
        world
            .observed
            .pods
            .insert("default".into(), vec![(pod_id, pod)]);
        assert_eq!(
            fate(&world, &settings()),
            expected,
            "{kind} {owner} {phase}"
        );
    }
}

#[test]
fn a_namespace_waits_for_our_objects_in_it() {
    let cases: [Case<&str>; 4] = [
        ("they are no orphans", |_| {}, "Orphan"),
        (
            "they are orphans too",
            |world| {
                world.see(&settings(), |seen| seen.prune = Some(false));
            },
            "After",
        ),
        (
            "they are declared",
            |world| {
                world.file("other.yaml", &[settings()]);
            },
            "Orphan",
        ),
        (
            "they are gone",
            |world| {
                world.sight(&settings(), Sight::Absent);
            },
            "Delete",
        ),
    ];
    let namespace = object("v1", "Namespace", "default");
    for (case, arrange, expected) in cases {
        let mut world = removed(&[("app.yaml", &[namespace.clone(), settings()])]);
        world.request.operation = Operation::Prune;
        arrange(&mut world);
        assert_eq!(fate(&world, &namespace), expected, "{case}");
    }
}

/// An object's kind, its name, which is its uid too, and its owners as `KIND/NAME`.
type Owned = (&'static str, &'static str, &'static [&'static str]);

#[test]
fn a_census_follows_owner_references() {
    const CLAIM: &str = "PersistentVolumeClaim";
    let cases: [(&[Owned], &[&str], bool); 5] = [
        (
            &[
                ("Secret", "a", &["ConfigMap/settings"]),
                ("Secret", "b", &["Secret/other"]),
            ],
            &["a"],
            false,
        ),
        (
            &[
                ("Secret", "a", &["ConfigMap/settings"]),
                (CLAIM, "b", &["Secret/a"]),
            ],
            &["b", "a"],
            true,
        ),
        (
            &[(CLAIM, "a", &["ConfigMap/settings", "Secret/other"])],
            &[],
            false,
        ),
        (
            &[
                ("Pod", "a", &["ConfigMap/settings"]),
                (CLAIM, "b", &["Pod/a"]),
            ],
            &["b"],
            false,
        ),
        (
            &[
                ("Secret", "a", &["Secret/b"]),
                ("Secret", "b", &["Secret/a"]),
            ],
            &[],
            false,
        ),
    ];
    for (objects, expected, is_protected) in cases {
        let request = CensusRequest::new(
            HashMap::from([(id(&settings()), "settings".into())]),
            std::iter::empty(),
        );
        let mut listing = Listing::default();
        for (kind, name, owners) in objects {
            let owners = owners.iter().map(|owner| owner.split_once('/').unwrap());
            let references: Value = owners
                .map(|(kind, name)| json!({"kind": kind, "uid": name}))
                .collect();
            let object = json!({"metadata": {"uid": name, "ownerReferences": references}});
            listing.listed.extend(request.listed(
                ObjectId::new("", kind, "default", name),
                &object,
                &Discovery::default(),
            ));
        }
        let along = request.census(listing).along_with("settings");
        assert_eq!(
            Vec::from_iter(along.objects.iter().map(ObjectId::name)),
            expected,
            "{objects:?}"
        );
        assert_eq!(along.protected.is_some(), is_protected, "{objects:?}");
    }
}

#[test]
fn a_kind_that_cannot_be_listed_stops_the_deletions_that_it_matters_to() {
    let namespace = object("v1", "Namespace", "shop");
    let cases = [
        ("/PersistentVolumeClaim", settings(), true),
        ("/Secret", settings(), false),
        ("/Secret", namespace, true),
    ];
    for (kind, deleted, is_stopped) in cases {
        let listing = Listing {
            listed: Vec::new(),
            unlisted: vec![(kind.into(), "timeout".into())],
        };
        let doubt = CensusRequest::default()
            .census(listing)
            .doubt_about(&id(&deleted), &Discovery::default());
        assert_eq!(doubt.is_some(), is_stopped, "{kind} and {deleted}");
    }
}

#[test]
fn what_may_be_in_the_way() {
    let cases = [
        (
            "/Service/other/old",
            "/Service/default/new",
            "provided port is already allocated",
            true,
        ),
        (
            "/Secret/default/old",
            "/Service/default/new",
            "provided port is already allocated",
            false,
        ),
        (
            "/Secret/default/old",
            "/Secret/default/new",
            "exceeded quota: limits",
            true,
        ),
        (
            "/Secret/other/old",
            "/Secret/default/new",
            "exceeded quota: limits",
            false,
        ),
        (
            "/ResourceQuota/default/limits",
            "/Secret/default/new",
            "exceeded quota: limits, requested",
            true,
        ),
        (
            "/ResourceQuota/default/limit",
            "/Secret/default/new",
            "exceeded quota: limits, requested",
            false,
        ),
        (
            "apps/Deployment/default/old",
            "/Pod/default/new",
            "exceeded quota: limits",
            true,
        ),
        (
            "scheduling.k8s.io/PriorityClass//old",
            "scheduling.k8s.io/PriorityClass//new",
            "old is already marked as default",
            true,
        ),
        (
            "/Secret/default/old",
            "/Secret/default/new",
            "admission webhook denied the request",
            false,
        ),
    ];
    for (dropped, refused, words, expected) in cases {
        let failure = failure(FailureKind::Forbidden, words);
        let is_candidate = may_be_in_the_way(
            &dropped.to_owned().into(),
            &refused.to_owned().into(),
            &failure,
        );
        assert_eq!(is_candidate, expected, "{dropped}: {words}");
    }
}

#[test]
fn a_service_is_in_the_way_only_by_what_it_holds() {
    let service = |address: &str, port: u16| json!({"spec": {"clusterIP": address, "ports": [{"nodePort": port}]}});
    let failure = failure(FailureKind::Invalid, "already allocated");
    let dropped = id(&object("v1", "Service", "old"));
    let cases = [
        (
            service("10.0.0.1", 1),
            service("10.0.0.2", 1),
            json!({"clusterIP": "10.0.0.2", "ports": [{}]}),
        ),
        (
            service("10.0.0.1", 1),
            service("10.0.0.1", 2),
            json!({"ports": [{"nodePort": 2}]}),
        ),
        (
            service("None", 1),
            service("None", 2),
            service("None", 2)["spec"].clone(),
        ),
    ];
    for (live, wanted, rest) in cases {
        assert_eq!(
            is_in_the_way(&dropped, &live, &wanted, &failure),
            rest != wanted["spec"]
        );
        assert_eq!(without_allocations_of(wanted, &[live])["spec"], rest);
    }
}
