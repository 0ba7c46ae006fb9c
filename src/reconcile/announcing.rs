//! Telling people, in the log and by Events: each change, and each problem once.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::stream::{self, StreamExt};

use super::pass::Pass;
use super::runner::CONCURRENCY;
use crate::cluster::Event;
use crate::object::ObjectId;
use crate::plan::{Addon, AddonMemory};
use crate::report::{Action, AddonStatus, Cause, Change, State};

impl Pass<'_> {
    /// One line in the log for each change, and an Event where a person would want to know.
    pub(super) fn announce(&mut self, addon: &Arc<str>, id: &ObjectId, change: &Change) {
        let paths: Vec<_> = change
            .displaced
            .iter()
            .map(|edit| edit.summary.path.as_str())
            .collect();
        let saved = format!("`manifestd history {addon}` has what was there");
        let (reason, message) = match change.action {
            Action::Create if change.causes == [Cause::Missing] => {
                let marker = self
                    .addons
                    .get(addon)
                    .map(Addon::marker)
                    .unwrap_or_default();
                (
                    "Restored",
                    format!(
                        "{id} was deleted, and has been created again; to keep it away, create {marker}"
                    ),
                )
            }
            Action::Update if !paths.is_empty() => (
                "Displaced",
                format!(
                    "{id} updated over the live edit of {}; {saved}",
                    paths.join(", ")
                ),
            ),
            Action::Create if self.addons.get(addon).is_some_and(|it| it.is_new) => {
                return tracing::info!(addon = &**addon, "{addon}: {id} created");
            }
            Action::Create => ("Applied", format!("{id} created")),
            Action::Update => ("Applied", format!("{id} updated")),
            Action::Recreate => (
                "Recreated",
                format!("{id} re-created, because an immutable field changed; {saved}"),
            ),
            Action::Delete => ("Pruned", format!("{id} pruned; {saved}")),
        };
        tracing::info!(addon = &**addon, "{addon}: {message}");
        let is_warning = matches!(reason, "Restored" | "Displaced");
        self.events.push((
            Arc::clone(addon),
            Event {
                reason,
                is_warning,
                message,
            },
        ));
    }

    pub(super) fn announce_problems(&mut self) {
        let statuses = std::mem::take(&mut self.report.status.addons);
        statuses.iter().for_each(|status| self.log_problems(status));
        self.report.status.addons = statuses;
    }

    /// Those about the node as a whole.
    pub(super) fn log_warnings(&mut self) {
        let (warnings, logged) = (&self.report.status.warnings, &mut self.state.said.warnings);
        // A narrow pass does not see them all. If it runs into one, a whole pass follows.
        if !self.orders.is_narrow() {
            warnings
                .iter()
                .filter(|it| !logged.contains(it))
                .for_each(|warning| tracing::warn!("{warning}"));
            logged.clone_from(warnings);
        }
    }

    /// Logs a failure or a warning when it first appears, not on each retry.
    fn log_problems(&mut self, status: &AddonStatus) {
        let name = &Arc::<str>::from(status.name.as_str());
        let memory = self.state.memory.addons.get(name);
        for warning in status
            .warnings
            .iter()
            .filter(|it| memory.is_none_or(|memory| !memory.warnings.contains(it)))
        {
            tracing::warn!(addon = &**name, "{name}: {warning}");
        }
        let is_news = memory.is_none_or(|memory| memory.state != status.state);
        let logged = &mut self.state.said.problems;
        let mut is_unlogged = || {
            logged
                .insert(Arc::clone(name), status.message.clone())
                .as_ref()
                != Some(&status.message)
        };
        match status.state {
            State::Failed => {
                if is_unlogged() {
                    status
                        .message
                        .lines()
                        .for_each(|line| tracing::error!(addon = &**name, "{name} failed: {line}"));
                }
                if is_news || memory.is_some_and(|memory| memory.message != status.message) {
                    self.events.push((
                        Arc::clone(name),
                        Event {
                            reason: "Failed",
                            is_warning: true,
                            message: status.message.clone(),
                        },
                    ));
                }
            }
            _ if self
                .advice
                .unhealthy
                .iter()
                .any(|(unhealthy, _)| *unhealthy == status.name) =>
            {
                if is_unlogged() {
                    tracing::warn!(addon = &**name, "{name}: {}", status.message);
                }
            }
            // Its retry may still be running.
            State::Pending => {}
            State::Skipped | State::Foreign | State::Superseded | State::Held if is_news => {
                tracing::info!(addon = &**name, "{name}: {}", status.message);
            }
            _ => {
                let had_problem = self.state.said.problems.remove(name).is_some();
                let was_kept_out =
                    |it: &Arc<AddonMemory>| matches!(it.state, State::Skipped | State::Superseded);
                if status.state == State::Applied
                    && (had_problem || memory.is_some_and(was_kept_out))
                {
                    tracing::info!(addon = &**name, "{name} is applied again");
                }
            }
        }
    }

    /// Events are a courtesy: one that cannot be sent is not tried again.
    pub(super) async fn send_events(&mut self) {
        let mut events: BTreeMap<_, Event> = BTreeMap::new();
        for (name, event) in std::mem::take(&mut self.events) {
            // One for each addon and reason, however many objects it is about.
            let append = |first: &mut Event| first.message.extend([". ", &event.message]);
            events
                .entry((name, event.reason))
                .and_modify(append)
                .or_insert(event);
        }
        let (cluster, node) = (&self.session.cluster, &self.tools.settings.node_name);
        let now = super::timestamp();
        let requests = events.iter().filter_map(|((name, _), event)| {
            Some(cluster.announce(self.records.get(name)?, node, event, &now))
        });
        stream::iter(requests)
            .buffer_unordered(CONCURRENCY)
            .count()
            .await;
    }
}
