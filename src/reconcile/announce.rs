//! Tells people, in the log and by Events: of each change, and of each problem once.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::stream::{self, StreamExt};
use tracing::{error, info, warn};

use super::clock;
use super::session::CONCURRENCY;
use crate::cluster::{Cluster, Event};
use crate::model::{Addon, Memory, Origin, Standing};
use crate::plan::{ChangeSet, ObjectResult, RestartProgress};
use crate::record::{LONGEST_MESSAGE, Record, Records};
use crate::report::{Action, AddonStatus, Cause, Change, EditChange, EditEvent, Health, State};

#[derive(Default)]
pub(super) struct Announcer {
    /// By addon and reason. One Event tells of all the objects that it is about.
    events: BTreeMap<(Arc<str>, &'static str), Event>,
    /// The failure that was last logged of each addon.
    failures: HashMap<Arc<str>, String>,
    /// The cause that was last logged of each unhealthy addon. It is empty while none is known.
    troubles: HashMap<Arc<str>, String>,
    node_warnings: Vec<String>,
}

impl Announcer {
    /// `memory` is as it was before the changes.
    pub(super) fn changes(&mut self, changes: &ChangeSet, memory: &Memory) {
        for result in &changes.objects {
            let addon = &result.addon;
            if let Some(from) = &result.moved_from {
                info!(
                    addon = &**addon,
                    "{addon}: {} moved here from {from}", result.id
                );
            }
            if let Some(change) = &result.change {
                self.change(result, change, memory);
            }
        }
        for result in changes
            .restarts
            .iter()
            .filter(|result| matches!(result.progress, RestartProgress::Done(_)))
        {
            let message = format!(
                "{} restarted, because {} changed",
                result.workload, result.restart.configuration
            );
            self.inform(&result.restart.addon, "Restarted", message);
        }
        for result in &changes.hooks {
            for note in result.notes() {
                self.inform(&result.addon, "ReplacedByHook", note.message);
            }
            for (event, id) in &result.ran {
                self.inform(
                    &result.addon,
                    "HookRan",
                    format!("the {event} hook {id} has succeeded"),
                );
            }
        }
        for note in &changes.notes {
            info!(addon = note.addon, "{}: {}", note.addon, note.message);
        }
    }

    fn change(&mut self, result: &ObjectResult, change: &Change, memory: &Memory) {
        let ObjectResult { id, addon, .. } = result;
        let saved = format!("`manifestd history {addon}` shows the saved values");
        let is_first_apply = memory
            .newest_revision(addon)
            .is_some_and(|head| head.revision == 1 && head.unapplied);
        match change.action {
            Action::Create if change.causes == [Cause::Missing] => {
                let origin = Origin::of_source(
                    memory
                        .addon(addon)
                        .map(|memory| memory.source)
                        .unwrap_or_default(),
                );
                let marker = Addon::new(Arc::clone(addon), origin, Standing::Active).marker();
                let message = format!(
                    "{id} was deleted, and has been created again; to prevent that, create {marker}"
                );
                info!(addon = &**addon, "{addon}: {message}");
                self.event(
                    addon,
                    Event {
                        reason: "Restored",
                        is_warning: true,
                        message,
                    },
                );
            }
            Action::Update if !change.displaced.is_empty() => {
                let paths: Vec<&str> = change
                    .displaced
                    .iter()
                    .map(|edit| edit.summary.path.as_str())
                    .collect();
                let message = format!(
                    "{id} updated over the live edit of {}; {saved}",
                    paths.join(", ")
                );
                info!(addon = &**addon, "{addon}: {message}");
                self.event(
                    addon,
                    Event {
                        reason: "Displaced",
                        is_warning: true,
                        message,
                    },
                );
            }
            Action::Create if is_first_apply => info!(addon = &**addon, "{addon}: {id} created"),
            Action::Create => self.inform(addon, "Applied", format!("{id} created")),
            Action::Update => self.inform(addon, "Applied", format!("{id} updated")),
            Action::Recreate => {
                let why = if change.causes == [Cause::Reset] {
                    "to run it again"
                } else {
                    "because an immutable field changed"
                };
                self.inform(
                    addon,
                    "Recreated",
                    format!("{id} re-created, {why}; {saved}"),
                );
            }
            Action::Delete if change.causes == [Cause::Adopt] => {
                let message = format!("{id} deleted, because its chart was adopted; {saved}");
                self.inform(addon, "Pruned", message);
            }
            Action::Delete => self.inform(addon, "Pruned", format!("{id} pruned; {saved}")),
        }
    }

    pub(super) fn edits(events: &[(Arc<str>, EditEvent)]) {
        for (
            addon,
            EditEvent {
                event,
                object,
                edit,
            },
        ) in events
        {
            let what = match event {
                EditChange::Appeared => "appeared",
                EditChange::Ended => "ended",
            };
            let manager = if edit.manager.is_empty() {
                "an unknown manager"
            } else {
                &edit.manager
            };
            let time = edit.time.as_deref().unwrap_or_default();
            info!(
                addon = &**addon,
                "{addon}: {object}: the live edit of {} {what} (by {manager}, at {time})",
                edit.path
            );
        }
    }

    pub(super) fn rolled_back(&mut self, addon: &Arc<str>, message: String) {
        warn!(addon = &**addon, "{addon}: {message}");
        self.event(
            addon,
            Event {
                reason: "RolledBack",
                is_warning: true,
                message,
            },
        );
    }

    /// Logs a failure, a warning or a change of health when it first appears, and not on each retry.
    /// `memory` and `record` have the status of the pass before.
    pub(super) fn status(
        &mut self,
        status: &AddonStatus,
        memory: &Memory,
        record: Option<&Record>,
    ) {
        let name: &Arc<str> = &status.name.as_str().into();
        let before = memory.addon(name);
        for warning in &status.warnings {
            if before.is_none_or(|before| !before.warnings.contains(warning)) {
                warn!(addon = &**name, "{name}: {warning}");
            }
        }

        let is_new_state = before.is_none_or(|before| before.state != status.state);
        match status.state {
            State::Failed => {
                if self
                    .failures
                    .insert(Arc::clone(name), status.message.clone())
                    .as_ref()
                    != Some(&status.message)
                {
                    for line in status.message.lines() {
                        error!(addon = &**name, "{name} failed: {line}");
                    }
                }
                if is_new_state || before.is_some_and(|before| before.message != status.message) {
                    self.event(
                        name,
                        Event {
                            reason: "Failed",
                            is_warning: true,
                            message: status.message.clone(),
                        },
                    );
                }
            }
            State::Pending => {
                let held = before.and_then(|before| before.held_change.as_ref());
                if held.is_some() && before.is_some_and(|before| before.message != status.message) {
                    warn!(addon = &**name, "{name}: {}", status.message);
                }
            }
            State::Skipped | State::Foreign | State::Superseded | State::Held if is_new_state => {
                info!(addon = &**name, "{name}: {}", status.message);
            }
            _ => {
                let had_failed = self.failures.remove(name).is_some();
                let was_kept_out = before.is_some_and(|before| {
                    matches!(before.state, State::Skipped | State::Superseded)
                });
                if status.state == State::Applied && (had_failed || was_kept_out) {
                    info!(addon = &**name, "{name} is applied again");
                }
            }
        }
        if matches!(
            status.state,
            State::Applied | State::Held | State::Pending | State::Failed
        ) {
            self.health(name, status, memory, record);
        }
    }

    /// A cause stands until another takes its place or the addon is healthy, so that a pod which
    /// starts again is no news. Each process logs it, and only the first makes an Event of it.
    fn health(
        &mut self,
        name: &Arc<str>,
        status: &AddonStatus,
        memory: &Memory,
        record: Option<&Record>,
    ) {
        let told = memory.addon(name).map_or("", |before| &before.trouble);
        if let Some(cause) = status.known_cause(memory.is_restarting(name)) {
            if self.troubles.get(name) != Some(&cause) {
                warn!(addon = &**name, "{name} is unhealthy: {cause}");
                self.troubles.insert(Arc::clone(name), cause.clone());
            }
            if cause != told && !record.is_some_and(|record| has_trouble(record, status)) {
                self.event(
                    name,
                    Event {
                        reason: "Unhealthy",
                        is_warning: true,
                        message: cause,
                    },
                );
            }
        } else if status.health == Health::Healthy {
            if self.troubles.remove(name).is_some() || !told.is_empty() {
                info!(addon = &**name, "{name} is healthy");
            }
        } else if status.health == Health::Unhealthy
            && matches!(status.state, State::Applied | State::Held)
            && !self.troubles.contains_key(name)
        {
            info!(
                addon = &**name,
                "{name} is not healthy yet: {}",
                status.lasting_trouble()
            );
            self.troubles.insert(Arc::clone(name), String::new());
        }
    }

    /// Only a pass over all addons sees all warnings, and so can tell that one has ended.
    pub(super) fn node_warnings(&mut self, warnings: &[String], are_all: bool) {
        for warning in warnings {
            if !self.node_warnings.contains(warning) {
                warn!("{warning}");
                self.node_warnings.push(warning.clone());
            }
        }
        if are_all {
            self.node_warnings
                .retain(|logged| warnings.contains(logged));
        }
    }

    /// An addon is gone. If it comes back, its problems are news again.
    pub(super) fn forget(&mut self, addon: &str) {
        self.failures.remove(addon);
        self.troubles.remove(addon);
    }

    /// Events are a courtesy, so one that cannot be sent is not tried again.
    pub(super) async fn send_events(&mut self, cluster: &Cluster, records: &Records, node: &str) {
        let events = std::mem::take(&mut self.events);
        let now = clock::timestamp();
        let requests = events.iter().filter_map(|((addon, _), event)| {
            Some(cluster.announce(records.get(addon)?, node, event, &now))
        });
        stream::iter(requests)
            .buffer_unordered(CONCURRENCY)
            .count()
            .await;
    }

    fn inform(&mut self, addon: &Arc<str>, reason: &'static str, message: String) {
        info!(addon = &**addon, "{addon}: {message}");
        self.event(
            addon,
            Event {
                reason,
                is_warning: false,
                message,
            },
        );
    }

    fn event(&mut self, addon: &Arc<str>, event: Event) {
        match self.events.get_mut(&(Arc::clone(addon), event.reason)) {
            Some(first) => first.message.extend([". ", &event.message]),
            None => {
                self.events.insert((Arc::clone(addon), event.reason), event);
            }
        }
    }
}

/// Whether another node, or this one before it lost its store, has told the cluster already.
fn has_trouble(record: &Record, status: &AddonStatus) -> bool {
    // The record has the trouble with a remedy after it, or cut short.
    let trouble: String = status
        .lasting_trouble()
        .chars()
        .take(LONGEST_MESSAGE)
        .collect();
    let mut conditions = record.status.conditions.iter();
    conditions
        .any(|condition| condition.r#type == "Ready" && condition.message.starts_with(&trouble))
}
