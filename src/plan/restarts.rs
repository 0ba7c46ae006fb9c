//! Pods follow their configuration: which workloads restart when a ConfigMap or Secret changes.

use std::sync::Arc;

use super::observed::{Observed, Reload, Sight};
use super::request::ApplyMode;
use super::retries::RetryKey;
use super::view::View;
use crate::health::Readiness;
use crate::model::{Addon, Memory, Restart, Scope};
use crate::object::{Digest, ObjectId};

/// A workload that uses a ConfigMap or Secret.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct User {
    pub(crate) workload: ObjectId,
    /// See [`Restart::template`].
    pub(crate) template: Digest,
    pub(crate) reload: Reload,
    pub(crate) restarts: bool,
    /// Its restart is left to the next pass, where the change may roll it anyway.
    pub(crate) has_waiting_change: bool,
    /// A marker or another deployer keeps manifestd from touching it.
    is_hands_off: bool,
}

/// How far a remembered restart has come.
#[derive(Debug, PartialEq)]
enum Progress {
    Owed,
    /// The new pods are not ready, for this reason.
    Rolling(String),
    Unknown,
    Over,
}

pub(crate) fn is_configuration(id: &ObjectId) -> bool {
    matches!(id.group_kind(), "/ConfigMap" | "/Secret")
}

/// Our workloads whose containers read `configuration`.
pub(crate) fn users(configuration: &ObjectId, view: View<'_>) -> Vec<User> {
    let addon_of = |id: &ObjectId| view.desired.declared(id).map(|(addon, _)| &addon.name);
    let is_in_same_addon = |id: &ObjectId| addon_of(id) == addon_of(configuration);
    let mut users = Vec::new();
    for (id, seen) in &view.observed.workloads {
        let (Some(workload), Some(owner)) = (&seen.workload, &seen.owner) else {
            continue;
        };
        let uses = workload
            .uses
            .iter()
            .filter(|used| used.id == *configuration);
        let Some(reload) = uses
            .map(|used| used.reload)
            .max()
            .filter(|reload| *reload != Reload::NotNeeded)
        else {
            continue;
        };
        // An annotation that arrives together with the change counts already.
        let declared = view
            .desired
            .declared(id)
            .and_then(|(_, manifest)| manifest.directive("restart-on-change"));
        let wish = declared
            .and_then(|value| value.parse().ok())
            .or(workload.restart_on_change);
        let is_hands_off = view.inputs.skips.marker(owner).is_some() || seen.deployer.is_some();
        let restarts = wish.unwrap_or(view.settings.restart_on_change) && !is_hands_off;
        // The bundled programs read their files again by themselves.
        let is_bundled = view
            .desired
            .addons
            .get(&**owner)
            .is_some_and(|addon| !addon.origin.is_file());
        if restarts || !is_bundled || reload == Reload::Never {
            users.push(User {
                workload: id.clone(),
                template: workload.template,
                reload,
                restarts,
                has_waiting_change: has_waiting_change(id, view) && !is_in_same_addon(id),
                is_hands_off,
            });
        }
    }
    users
}

/// What to tell a person about the users that do not restart.
pub(crate) fn stale_users_note(configuration: &ObjectId, users: &[&User]) -> Option<String> {
    let names: Vec<String> = users.iter().map(|user| user.workload.to_string()).collect();
    let (keep, they_restart) = match names.as_slice() {
        [] => return None,
        [_] => ("keeps", "it restarts"),
        _ => ("keep", "they restart"),
    };
    let may_reload = users.iter().any(|user| user.reload == Reload::Files);
    let unless = if may_reload {
        ", unless the program reads its files again"
    } else {
        ""
    };
    let remedy = if users.iter().all(|user| user.is_hands_off) {
        "manifestd does not restart a workload that is skipped or that another tool manages"
    } else {
        "to restart a workload on each change, annotate it with manifestd.io/restart-on-change: \
         \"true\""
    };
    Some(format!(
        "{} {keep} the old values of {configuration} until {they_restart}{unless}; {remedy}",
        names.join(", ")
    ))
}

/// The restarts that an earlier pass did not get to make for `addon`, and that are due.
pub(crate) fn owed(addon: &str, view: View<'_>) -> Vec<(ObjectId, Restart)> {
    let is_due = |workload: &ObjectId| {
        let key = RetryKey::Restart(workload.clone());
        view.request.is_immediate()
            || view
                .state
                .retries
                .still_waits(&key, Digest::default(), view.now)
                .is_none()
    };
    of_addon(addon, view.memory())
        .filter(|(workload, restart)| {
            progress(workload, restart, view.observed) == Progress::Owed && is_due(workload)
        })
        .map(|(workload, restart)| (workload.clone(), restart.clone()))
        .collect()
}

/// Why the pods that use the configuration of `addon` do not all have it yet.
pub(crate) fn unfinished(addon: &str, view: View<'_>) -> Option<String> {
    of_addon(addon, view.memory()).find_map(|(workload, restart)| {
        let configuration = &restart.configuration;
        match progress(workload, restart, view.observed) {
            Progress::Owed => {
                let failure = view.state.retries.get(&RetryKey::Restart(workload.clone()));
                let why = failure.map(|waiting| format!(": {}", waiting.outcome.message));
                Some(format!(
                    "{workload} has not restarted for {configuration} yet{}",
                    why.unwrap_or_default()
                ))
            }
            Progress::Rolling(reason) => Some(format!(
                "{workload} is restarting for {configuration}{reason}"
            )),
            Progress::Unknown | Progress::Over => None,
        }
    })
}

/// Whether `addon` is restarting one of its own workloads. Only those hold up its dependents: a
/// workload of a dependent may need the very change that waits.
pub(crate) fn is_restarting_its_own(addon: &Addon, view: View<'_>) -> bool {
    of_addon(&addon.name, view.memory()).any(|(workload, restart)| {
        let progress = progress(workload, restart, view.observed);
        addon.manifest(workload).is_some()
            && matches!(progress, Progress::Owed | Progress::Rolling(_))
    })
}

/// Whether `workload` has a change that may be waiting for its addon's dependencies.
fn has_waiting_change(workload: &ObjectId, view: View<'_>) -> bool {
    let Some((addon, manifest)) = view.desired.declared(workload) else {
        return false;
    };
    let last_applied = view
        .memory()
        .tracked(workload)
        .and_then(|tracked| tracked.hash);
    view.request.mode == ApplyMode::Write
        && addon.depends_on().next().is_some()
        && last_applied != Some(manifest.hash)
}

/// Forgets the restarts in `scope` that have ended.
pub(crate) fn forget_finished(memory: &mut Memory, scope: &Scope, observed: &Observed) {
    memory.restarts.retain(|workload, restart| {
        !scope.covers(&restart.addon) || progress(workload, restart, observed) != Progress::Over
    });
}

fn of_addon<'a>(
    addon: &'a str,
    memory: &'a Memory,
) -> impl Iterator<Item = (&'a ObjectId, &'a Restart)> {
    let restarts = memory
        .restarts
        .iter()
        .filter(move |(_, restart)| *restart.addon == *addon);
    restarts.map(|(workload, restart)| (workload, Arc::as_ref(restart)))
}

fn progress(workload: &ObjectId, restart: &Restart, observed: &Observed) -> Progress {
    let (Sight::Live(seen), Sight::Live(configuration)) = (
        observed.sight(workload),
        observed.sight(&restart.configuration),
    ) else {
        let is_gone = observed.sight(workload).is_deleted()
            || observed.sight(&restart.configuration).is_deleted();
        return if is_gone {
            Progress::Over
        } else {
            Progress::Unknown
        };
    };
    if configuration.fingerprint == restart.unchanged {
        return Progress::Over;
    }
    if seen
        .workload
        .as_ref()
        .is_some_and(|live| live.template == restart.template)
    {
        return Progress::Owed;
    }
    // The counts of pods are left out, because each change of them would be a write to the record.
    match observed.readiness(workload) {
        Some(Readiness::Unready(unready)) => Progress::Rolling(
            unready
                .trouble
                .map(|trouble| format!(": {}", trouble.message))
                .unwrap_or_default(),
        ),
        Some(Readiness::Ready) | None => Progress::Over,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Skips;
    use crate::plan::observed::Seen;
    use crate::plan::testing::{World, config_map, id, object};

    /// A Deployment with this spec of its pods, and this value of the annotation.
    fn workload(pod: &Value, wish: Option<&str>) -> Value {
        let mut workload = object("apps/v1", "Deployment", "web");
        workload["spec"] = json!({"template": {"spec": pod}});
        if let Some(wish) = wish {
            workload["metadata"]["annotations"] = json!({"manifestd.io/restart-on-change": wish});
        }
        workload
    }

    fn world_with(workload: &Value) -> World {
        let mut world = World::new();
        world
            .applied("app.yaml", &[config_map("app", "1")])
            .applied("web.yaml", std::slice::from_ref(workload));
        let seen = world.observed.sight(&id(workload)).live().unwrap();
        world.observed.workloads = vec![(id(workload), Arc::clone(seen))];
        world
    }

    /// `None` if the workload is no user of the ConfigMap `app`.
    fn restarts(world: &World) -> Option<bool> {
        let users = world.decide(|view| users(&id(&config_map("app", "")), view));
        users.first().map(|user| user.restarts)
    }

    fn variables(source: &str, name: &str) -> Value {
        json!({"containers": [{"envFrom": [{source: {"name": name}}]}]})
    }

    #[test]
    fn a_user_restarts_if_its_annotation_or_else_the_setting_says_so() {
        let reading = variables("configMapRef", "app");
        let mounting =
            json!({"volumes": [{"projected": {"sources": [{"configMap": {"name": "app"}}]}}]});
        for (case, pod, wish, setting, expected) in [
            ("the default", &reading, None, false, Some(false)),
            ("the annotation", &reading, Some("true"), false, Some(true)),
            ("the setting", &mounting, None, true, Some(true)),
            ("opted out", &reading, Some("false"), true, Some(false)),
            (
                "another ConfigMap",
                &variables("configMapRef", "other"),
                None,
                true,
                None,
            ),
            (
                "a Secret of that name",
                &variables("secretRef", "app"),
                None,
                true,
                None,
            ),
        ] {
            let mut world = world_with(&workload(pod, wish));
            world.settings.restart_on_change = setting;
            assert_eq!(restarts(&world), expected, "{case}");
        }
    }

    #[test]
    fn an_annotation_counts_as_soon_as_it_is_declared_unless_a_marker_holds_its_addon() {
        let pod = variables("configMapRef", "app");
        let mut world = world_with(&workload(&pod, None));
        world.file("web.yaml", &[workload(&pod, Some("true"))]);
        assert_eq!(restarts(&world), Some(true));
        world.inputs.skips = Skips::new(["web.yaml.skip"]);
        assert_eq!(restarts(&world), Some(false));
    }

    #[test]
    fn a_restart_is_owed_from_the_write_of_the_configuration_until_the_template_changes() {
        let web = workload(&variables("configMapRef", "app"), None);
        let configuration = config_map("app", "1");
        let mut world = world_with(&web);
        let restart = Restart {
            addon: "app.yaml".into(),
            configuration: id(&configuration),
            unchanged: world
                .observed
                .live(&id(&configuration))
                .unwrap()
                .fingerprint,
            template: world
                .observed
                .live(&id(&web))
                .unwrap()
                .workload
                .as_ref()
                .unwrap()
                .template,
        };
        let progress = |world: &World| progress(&id(&web), &restart, &world.observed);
        assert_eq!(
            progress(&world),
            Progress::Over,
            "the write has not gone through"
        );

        world.see(&configuration, |seen| seen.fingerprint = Digest::default());
        assert_eq!(progress(&world), Progress::Owed);
        world.see(&web, |seen: &mut Seen| {
            seen.workload.as_mut().unwrap().template = Digest::default();
            seen.readiness = Readiness::unready("0 of 1 pods updated");
        });
        assert_eq!(progress(&world), Progress::Rolling(String::new()));
        world.see(&web, |seen| seen.readiness = Readiness::Ready);
        assert_eq!(progress(&world), Progress::Over);

        world.observed.objects.insert(id(&web), Sight::Unknown);
        assert_eq!(progress(&world), Progress::Unknown);
        world.observed.objects.insert(id(&web), Sight::Absent);
        assert_eq!(progress(&world), Progress::Over);
    }
}
