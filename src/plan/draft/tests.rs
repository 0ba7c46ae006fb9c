use serde_json::{Value, json};

use super::work::Draft;
use super::*;
use crate::health::Readiness;
use crate::plan::dependencies::blocked_by_dependencies;
use crate::plan::object::BlockReason;
use crate::plan::request::{ApplyMode, Trigger};
use crate::plan::testing::{World, config_map, id, object};

fn drafted(world: &World, busy: &[Value]) -> Draft {
    world.decide(|view| draft(view, &busy.iter().map(id).collect(), &[]))
}

fn depending(name: &str, addons: &str) -> Value {
    let mut object = config_map(name, "a");
    object["metadata"]["annotations"] = json!({"manifestd.io/depends-on": addons});
    object
}

#[test]
fn only_a_change_to_an_applied_addon_is_atomic() {
    let mut world = World::new();
    world.file("app.yaml", &[config_map("a", "1"), config_map("b", "1")]);
    assert!(!drafted(&world, &[]).units[0].is_atomic);

    world.applied("app.yaml", &[config_map("a", "1"), config_map("b", "1")]);
    assert!(drafted(&world, &[]).units.is_empty());

    world.file("app.yaml", &[config_map("a", "2"), config_map("b", "1")]);
    let unit = &drafted(&world, &[]).units[0];
    assert!(unit.is_atomic);
    assert_eq!(unit.subjects.len(), 1);
}

#[test]
fn a_change_waits_for_its_part_that_is_still_being_written() {
    let mut world = World::new();
    world.applied("app.yaml", &[config_map("a", "1"), config_map("b", "1")]);
    world.file("app.yaml", &[config_map("a", "2"), config_map("b", "2")]);
    let unit = &drafted(&world, &[config_map("a", "2")]).units[0];
    assert!(matches!(
        unit.subjects[0].block,
        Some(BlockReason::ChangeHeld(_))
    ));
}

#[test]
fn a_new_admission_rule_learns_of_a_write_that_is_under_way() {
    let policy = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingAdmissionPolicy",
        "strict",
    );
    let mut world = World::new();
    world.file("app.yaml", &[config_map("a", "1"), policy]);
    assert_eq!(drafted(&world, &[]).units[0].retried, None);
    assert_eq!(
        drafted(&world, &[config_map("a", "1")]).units[0].retried,
        Some(id(&config_map("a", "1")))
    );
}

#[test]
fn a_dropped_object_may_make_way_before_it_is_due() {
    for (trigger, deletions) in [(Trigger::Command, 1), (Trigger::Event, 0)] {
        let mut world = World::new();
        world.request.trigger = trigger;
        world
            .applied("app.yaml", &[config_map("old", "1")])
            .file("app.yaml", &[config_map("new", "1")]);
        let unit = &drafted(&world, &[]).units[0];
        assert_eq!(unit.deletions.len(), deletions);
        assert_eq!(unit.droppable.len(), 1);
    }
}

#[test]
fn what_depends_on_means() {
    let cases = [
        ("ready.yaml", ""),
        (" ready ,", ""),
        ("ready, unready", "it waits for unready.yaml"),
        ("changed", "it waits for changed.yaml"),
        ("redy.yaml", "no such addon"),
        ("removed.yaml", "no such addon"),
        ("app", "cycle: app.yaml → app.yaml"),
        ("above", "cycle: app.yaml → above.yaml → app.yaml"),
    ];
    for (typed, expected) in cases {
        let mut world = World::new();
        for name in ["ready", "unready", "changed", "removed"] {
            world.applied(&format!("{name}.yaml"), &[config_map(name, "1")]);
        }
        world.see(&config_map("unready", "1"), |seen| {
            seen.readiness = Readiness::unready("no")
        });
        world
            .file("changed.yaml", &[config_map("changed", "2")])
            .remove_file("removed.yaml");
        world
            .file("above.yaml", &[depending("above", "app")])
            .file("app.yaml", &[depending("app", typed)]);

        let blocked = world.decide(blocked_by_dependencies);
        let message = blocked
            .get("app.yaml")
            .map(|block| block.outcome().message)
            .unwrap_or_default();
        assert!(
            message.contains(expected) && message.is_empty() == expected.is_empty(),
            "{typed}: {message}"
        );
    }
}

#[test]
fn only_a_preview_prepares_what_waits_for_a_dependency() {
    let database = object("apps/v1", "Deployment", "db");
    for mode in [ApplyMode::Write, ApplyMode::Preview] {
        let mut world = World::new();
        world.request.mode = mode;
        world
            .file("app.yaml", &[depending("app", "db")])
            .file("db.yaml", std::slice::from_ref(&database));
        let unit = &drafted(&world, &[]).units[0];
        assert_eq!(unit.waits.is_some(), mode == ApplyMode::Preview);
        assert_eq!(unit.subjects[0].block.is_some(), mode == ApplyMode::Write);
    }
}
