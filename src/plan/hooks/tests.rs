//! Which hooks are due, for each way in which a file and a cluster can stand.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{HookAction, Next, Sequence, sequences};
use crate::model::{HookPhase, HookRun, RenderedCharts};
use crate::object::Hash;
use crate::plan::request::{Operation, Rerender};
use crate::plan::testing::{World, config_map, object};

const FILE: &str = "web.yaml";

fn hook(name: &str, events: &str) -> Value {
    let mut job = object("batch/v1", "Job", name);
    job["metadata"]["annotations"] = json!({"helm.sh/hook": events});
    job
}

fn web(version: &str) -> [Value; 4] {
    [
        config_map("web", version),
        hook("migrate", "pre-install,pre-upgrade"),
        hook("notify", "post-install,post-upgrade"),
        hook("drain", "pre-delete"),
    ]
}

fn sequence(world: &World) -> Sequence {
    world.decide(|view| sequences(&view.desired.addons[FILE], view).remove(0))
}

/// The hooks that are yet to run, each as `EVENT NAME`.
fn due(world: &World) -> Vec<String> {
    let ran = sequence(world).work("a", 1).preview().ran;
    ran.iter()
        .map(|(event, id)| format!("{event} {}", id.name()))
        .collect()
}

/// Stores that all hooks of the present change have run.
fn finish(world: &mut World) {
    let mut run = HookRun::clone(&sequence(world).run);
    run.phase = HookPhase::Done;
    world.observed.hook_runs.insert(run.id(), Arc::new(run));
}

fn installed() -> World {
    let mut world = World::new();
    world.applied(FILE, &web("1")[..1]).file(FILE, &web("1"));
    finish(&mut world);
    world
}

#[test]
fn each_change_has_the_hooks_of_its_occasion() {
    let mut world = World::new();
    world.file(FILE, &web("1"));
    assert_eq!(due(&world), ["pre-install migrate", "post-install notify"]);
    world.applied(FILE, &web("1")[..1]).file(FILE, &web("1"));
    assert_eq!(due(&world), [""; 0]);

    let mut world = installed();
    assert_eq!(sequence(&world).next, Next::Nothing);
    world.file(FILE, &web("2"));
    assert_eq!(due(&world), ["pre-upgrade migrate", "post-upgrade notify"]);
    assert!(sequence(&world).holds_objects());
}

#[test]
fn delete_hooks_wait_for_prune_and_spare_what_another_file_has_taken() {
    let mut world = installed();
    world.remove_file(FILE);
    assert_eq!(sequence(&world).next, Next::AwaitPrune);
    world.request.operation = Operation::Prune;
    assert_eq!(sequence(&world).next, Next::Proceed);
    assert_eq!(due(&world), ["pre-delete drain"]);
    world.file("other.yaml", &web("1")[..1]);
    assert_eq!(sequence(&world).next, Next::Forget);
}

#[test]
fn a_hook_that_is_rendered_with_another_name_is_no_change_unless_the_input_has_changed() {
    let render = |world: &mut World, hook_name: &str, values: &str| {
        let mut objects = [config_map("web", "1"), hook(hook_name, "pre-upgrade")];
        for object in &mut objects {
            object["metadata"]["annotations"]["manifestd.io/chart"] = "default/web".into();
        }
        world.applied(FILE, &objects[..1]).file(FILE, &objects);
        let addon = world.addons.get_mut(FILE).unwrap();
        Arc::make_mut(&mut addon.rendered).charts = Some(RenderedCharts {
            operator_input: Hash::of_json(&values),
            charts: BTreeMap::new(),
        });
    };
    let mut world = World::new();
    render(&mut world, "migrate-a", "first");
    finish(&mut world);
    render(&mut world, "migrate-b", "first");
    assert_eq!(due(&world), [""; 0]);

    world.request.rerender = Rerender::WithNewValues;
    assert_eq!(due(&world), ["pre-upgrade migrate-b"]);
    world.request.rerender = Rerender::IfNeeded;
    render(&mut world, "migrate-c", "second");
    assert_eq!(due(&world), ["pre-upgrade migrate-c"]);
}

#[test]
fn a_hook_without_the_policy_replaces_only_an_earlier_hook() {
    let mut migration = hook("migrate", "pre-install");
    migration["metadata"]["annotations"]["helm.sh/hook-delete-policy"] = "hook-failed".into();
    let mut world = World::new();
    world.file(FILE, &[config_map("web", "1"), migration.clone()]);
    let work = sequence(&world).work("a", 1);
    let action = |live: Option<&Value>| work.action(&work.hooks[0], live);

    assert_eq!(action(None), HookAction::Create);
    assert_eq!(action(Some(&migration)), HookAction::Delete);
    let unrelated = object("batch/v1", "Job", "migrate");
    assert!(matches!(action(Some(&unrelated)), HookAction::Fail(_)));

    let mut created = work.body(&work.hooks[0]);
    assert_eq!(action(Some(&created)), HookAction::Wait);
    created["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
    assert_eq!(action(Some(&created)), HookAction::Succeed);
}
