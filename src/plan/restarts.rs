//! Pods follow their configuration: which workloads restart when a ConfigMap or Secret changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::object::{Subject, Write};
use super::observed::{Observed, Reload, Sight, Workload};
use super::request::ApplyMode;
use super::retries::RetryKey;
use super::view::View;
use crate::health::Readiness;
use crate::model::{Addon, Memory, Restart, Scope};
use crate::object::{Digest, ObjectId};
use crate::report::Action;

const DATA_FIELDS: [&str; 2] = ["data", "binaryData"];

/// A workload that uses a ConfigMap or Secret.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct User {
    pub(crate) workload: ObjectId,
    /// See [`Restart::template`].
    pub(crate) template: Digest,
    pub(crate) reaction: Reaction,
    reload: Reload,
    /// Its pods start without the configuration, if that does not exist.
    is_optional: bool,
}

/// What a change of its configuration does to a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reaction {
    Restarts,
    /// The restart is left to the next pass, where a waiting change may roll the workload anyway.
    RestartsNextPass,
    RestartsAfterMarker,
    /// A restart that an earlier change has called for still waits for the marker to go.
    AlreadyWaits,
    /// Nobody has asked for restarts.
    KeepsOldValues,
    HasAnotherDeployer,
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
    let mut users = Vec::new();
    for (id, seen) in &view.observed.workloads {
        let (Some(workload), Some(owner)) = (&seen.workload, &seen.owner) else {
            continue;
        };
        let uses = workload
            .uses
            .iter()
            .filter(|used| used.id == *configuration && used.reload != Reload::NotNeeded);
        let Some(reload) = uses.clone().map(|used| used.reload).max() else {
            continue;
        };
        let reaction = if seen.deployer.is_some() {
            Reaction::HasAnotherDeployer
        } else {
            reaction(id, workload, owner, configuration, view)
        };
        // The bundled programs read their files again by themselves.
        let is_bundled = view
            .desired
            .addons
            .get(&**owner)
            .is_some_and(|addon| !addon.origin.is_file());
        if !reaction.is_never_restarted() || !is_bundled || reload == Reload::Never {
            users.push(User {
                workload: id.clone(),
                template: workload.template,
                reaction,
                reload,
                is_optional: uses.clone().all(|used| used.is_optional),
            });
        }
    }
    users
}

fn reaction(
    id: &ObjectId,
    workload: &Workload,
    owner: &str,
    configuration: &ObjectId,
    view: View<'_>,
) -> Reaction {
    // An annotation that arrives together with the change counts already.
    let declared = view
        .desired
        .declared(id)
        .and_then(|(_, manifest)| manifest.directive("restart-on-change"));
    let wish = declared
        .and_then(|value| value.parse().ok())
        .or(workload.restart_on_change);
    let addon_of = |id: &ObjectId| view.desired.declared(id).map(|(addon, _)| &addon.name);
    if !wish.unwrap_or(view.settings.restart_on_change) {
        Reaction::KeepsOldValues
    } else if has_marker(owner, view) {
        match view.memory().restarts.get(id) {
            Some(earlier) if earlier.template == workload.template => Reaction::AlreadyWaits,
            _ => Reaction::RestartsAfterMarker,
        }
    } else if has_waiting_change(id, view) && addon_of(id) != addon_of(configuration) {
        Reaction::RestartsNextPass
    } else {
        Reaction::Restarts
    }
}

/// Whether this node or another has a `.skip` marker for the addon.
fn has_marker(addon: &str, view: View<'_>) -> bool {
    let node = &view.desired.node;
    let is_marked_elsewhere = node.records.get(addon).is_some_and(|record| {
        let mut others = record.spec.claims.others(&node.name);
        others.any(|(_, claim)| claim.skip)
    });
    is_marked_elsewhere || view.inputs.skips.marker(addon).is_some()
}

impl Reaction {
    pub(crate) fn adds_restart(self) -> bool {
        !self.is_never_restarted() && self != Self::AlreadyWaits
    }

    fn is_never_restarted(self) -> bool {
        matches!(self, Self::KeepsOldValues | Self::HasAnotherDeployer)
    }
}

impl User {
    /// Whether its running pods have other values than `write` gives the configuration.
    pub(crate) fn is_outdated_by(&self, subject: &Subject, write: &Write) -> bool {
        if write.change.action != Action::Create {
            return write.changes_field(&DATA_FIELDS);
        }
        let tracked = subject.tracked.as_deref();
        let Some(deleted) = tracked.filter(|tracked| tracked.uid.is_some()) else {
            // A pod that cannot do without the configuration has waited for it.
            return self.is_optional;
        };
        let is_data = |path: &str| DATA_FIELDS.iter().any(|field| path.starts_with(field));
        let is_changed = deleted
            .hash
            .is_some_and(|hash| hash != subject.manifest.hash);
        is_changed || deleted.edits.iter().any(|edit| is_data(&edit.path))
    }
}

/// What to tell a person about the users that do not restart now: a sentence for each reason.
pub(crate) fn stale_users_notes(configuration: &ObjectId, users: &[&User]) -> Vec<String> {
    let mut by_remedy: BTreeMap<&str, Vec<&User>> = BTreeMap::new();
    for user in users {
        let remedy = match user.reaction {
            Reaction::Restarts | Reaction::RestartsNextPass => continue,
            Reaction::RestartsAfterMarker | Reaction::AlreadyWaits => {
                "manifestd makes the restart once the .skip marker is removed"
            }
            Reaction::HasAnotherDeployer => {
                "manifestd does not restart a workload that another tool manages"
            }
            Reaction::KeepsOldValues => {
                "to restart a workload on each change, annotate it with \
                 manifestd.io/restart-on-change: \"true\""
            }
        };
        by_remedy.entry(remedy).or_default().push(user);
    }
    by_remedy
        .iter()
        .map(|(remedy, users)| format!("{}; {remedy}", describe_stale(configuration, users)))
        .collect()
}

fn describe_stale(configuration: &ObjectId, users: &[&User]) -> String {
    let names: Vec<String> = users.iter().map(|user| user.workload.to_string()).collect();
    let (keep, they_restart) = match users {
        [_] => ("keeps", "it restarts"),
        _ => ("keep", "they restart"),
    };
    let may_reload = users.iter().any(|user| user.reload == Reload::Files);
    let unless = if may_reload {
        ", unless the program reads its files again"
    } else {
        ""
    };
    format!(
        "{} {keep} the old values of {configuration} until {they_restart}{unless}",
        names.join(", ")
    )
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
    of_addon(addon, view)
        .filter(|(workload, restart)| {
            progress(workload, restart, view.observed) == Progress::Owed && is_due(workload)
        })
        .map(|(workload, restart)| (workload.clone(), restart.clone()))
        .collect()
}

/// Why the pods that use the configuration of `addon` do not all have it yet.
pub(crate) fn unfinished(addon: &str, view: View<'_>) -> Option<String> {
    of_addon(addon, view).find_map(|(workload, restart)| {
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
    of_addon(&addon.name, view).any(|(workload, restart)| {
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

/// The restarts for the configuration of `addon`. Those that a marker holds back are left out.
fn of_addon<'a>(
    addon: &'a str,
    view: View<'a>,
) -> impl Iterator<Item = (&'a ObjectId, &'a Restart)> {
    let is_held = move |workload: &ObjectId| {
        let seen = view.observed.live(workload);
        let owner = seen.and_then(|seen| seen.owner.as_deref());
        owner.is_some_and(|owner| has_marker(owner, view))
    };
    view.memory()
        .restarts
        .iter()
        .filter(move |(workload, restart)| *restart.addon == *addon && !is_held(workload))
        .map(|(workload, restart)| (workload, Arc::as_ref(restart)))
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
    fn reaction(world: &World) -> Option<Reaction> {
        let users = world.decide(|view| users(&id(&config_map("app", "")), view));
        users.first().map(|user| user.reaction)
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
            (
                "the default",
                &reading,
                None,
                false,
                Some(Reaction::KeepsOldValues),
            ),
            (
                "the annotation",
                &reading,
                Some("true"),
                false,
                Some(Reaction::Restarts),
            ),
            (
                "the setting",
                &mounting,
                None,
                true,
                Some(Reaction::Restarts),
            ),
            (
                "opted out",
                &reading,
                Some("false"),
                true,
                Some(Reaction::KeepsOldValues),
            ),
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
            assert_eq!(reaction(&world), expected, "{case}");
        }
    }

    #[test]
    fn an_annotation_counts_as_soon_as_it_is_declared_unless_a_marker_holds_its_addon() {
        let pod = variables("configMapRef", "app");
        let mut world = world_with(&workload(&pod, None));
        world.file("web.yaml", &[workload(&pod, Some("true"))]);
        assert_eq!(reaction(&world), Some(Reaction::Restarts));
        world.inputs.skips = Skips::new(["web.yaml.skip"]);
        assert_eq!(reaction(&world), Some(Reaction::RestartsAfterMarker));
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
