//! The commands that change something, or show what they would change.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::state::{Engine, Purpose};
use crate::back_off::BackOff;
use crate::model::Scope;
use crate::object::ObjectId;
use crate::plan::{self, ApplyMode, Operation, Request, Rerender, Trigger};
use crate::protocol::{self, Error, Progress};
use crate::reconcile::blocking::joined;
use crate::record::Record;
use crate::report::{Action, Change, Note, Plan};
use crate::source::helm::Gatherer;
use crate::suggest::did_you_mean;

/// How many passes one command may take. Each link in a chain of `depends-on` needs one.
const MOST_PASSES: u32 = 10;
/// How long a command waits for what it has deleted to go, where more deletions wait for that.
const FINALIZING: Duration = Duration::from_secs(10);
const POLLING: BackOff = BackOff {
    first: Duration::from_millis(100),
    longest: Duration::from_secs(1),
};
/// The field manager of an import's label, and its value, which names none of the old deployer's sets.
const IMPORT: &str = "manifestd-import";

impl Engine {
    pub(super) async fn change(
        &mut self,
        operation: protocol::Operation,
        write: bool,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Plan, Error> {
        let mode = if write {
            ApplyMode::Write
        } else {
            ApplyMode::Preview
        };
        let mut request = Request::new(mode, Trigger::Command);
        request.rerender = match operation {
            protocol::Operation::Adopt { .. } => Rerender::Always,
            protocol::Operation::Reset {
                regenerate: true, ..
            } => Rerender::WithNewValues,
            _ => Rerender::IfFailed,
        };
        let (typed, operation) = match operation {
            protocol::Operation::Forget { node } => return self.forget(&node, write).await,
            protocol::Operation::Label { id, key } => return self.label(&id, &key, write).await,
            protocol::Operation::RollbackRelease { name, version } => {
                let plan = self
                    .roll_back_release(&name, version.as_ref(), mode, progress)
                    .await?;
                return Ok(self.finish_plan(plan, write).await);
            }
            protocol::Operation::Apply {
                addons,
                insist,
                kubernetes_version,
            } => {
                request.insist = insist;
                request.kubernetes = if write { None } else { kubernetes_version };
                (addons, Operation::Apply)
            }
            protocol::Operation::Adopt { addons } => (addons, Operation::Adopt),
            protocol::Operation::Prune { addons } => (addons, Operation::Prune),
            protocol::Operation::Upgrade { addons } => (addons, Operation::Upgrade),
            protocol::Operation::Reset {
                addon,
                object: None,
                ..
            } => (vec![addon], Operation::Reset(None)),
            protocol::Operation::Reset {
                addon,
                object: Some(object),
                ..
            } => {
                let id = self.find_object(&addon, &object).await?;
                (vec![addon], Operation::Reset(Some(id)))
            }
            protocol::Operation::Rollback { addon, revision } => {
                let revision = self.find_revision(&addon, revision).await?;
                (vec![addon], Operation::Rollback(revision))
            }
        };
        request.targets = match operation {
            Operation::Upgrade if typed.is_empty() => self.bundled_addons().await,
            _ => self.find_addons(&typed).await?,
        };
        request.operation = operation;
        if request.rerender == Rerender::WithNewValues && !self.has_charts(&request.targets) {
            return Err(Error::Refused(
                "the addon has no HelmChart, so there are no values to regenerate".into(),
            ));
        }

        let plan = if write {
            self.apply_to_the_end(&request, progress).await?
        } else {
            self.preview(&request).await?.plan
        };
        Ok(self.finish_plan(plan, write).await)
    }

    async fn finish_plan(&self, mut plan: Plan, write: bool) -> Plan {
        plan.warnings
            .extend(self.store_warning.clone().map(|message| Note {
                addon: String::new(),
                message,
            }));
        plan.changed = write.then_some(plan.changes.len());
        with_diffs(plan).await
    }

    /// Runs passes for as long as another would get further.
    pub(super) async fn apply_to_the_end(
        &mut self,
        request: &Request,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Plan, Error> {
        let mut plan = Plan::default();
        let mut awaited: BTreeSet<ObjectId> = BTreeSet::new();
        let mut deadline = None;
        let (mut passes, mut polls) = (0, 0);
        let mut request = request.clone();
        loop {
            let applied = self.apply(&request, progress).await?;
            request.is_repeated = true;
            if applied
                .plan
                .changes
                .iter()
                .any(|change| change.action == Action::Delete)
            {
                deadline = Some(Instant::now() + FINALIZING);
            }
            let follow_up = applied.follow_up;
            let freed = follow_up
                .undeleted
                .iter()
                .filter(|id| may_have_lost_its_pods(id, &applied.plan));
            awaited.extend(freed.cloned());
            plan = followed_by(plan, applied.plan);
            awaited.extend(follow_up.next_to_go);
            awaited.retain(|id| follow_up.undeleted.contains(id));

            passes += 1;
            if follow_up.awaits_hooks {
                // Each hook has a timeout. It may have changed anything, so all is read anew.
                passes = 0;
                self.drop_session();
                continue;
            }
            if (follow_up.has_cleared_the_way || follow_up.has_lost_a_race) && passes < MOST_PASSES
            {
                continue;
            }
            if awaited.is_empty() || deadline.is_none_or(|deadline| Instant::now() >= deadline) {
                return Ok(plan);
            }
            tokio::time::sleep(POLLING.delay(polls)).await;
            polls += 1;
            passes = 0;
            // Without a daemon nothing is watched, so the objects are listed anew.
            self.drop_session();
        }
    }

    fn has_charts(&self, addons: &Scope) -> bool {
        let gatherer = Gatherer::new(&self.environment.inputs);
        gatherer.charts().any(|(addon, _)| addons.covers(addon))
    }

    async fn bundled_addons(&mut self) -> Scope {
        let addons = self.offline_survey().await.desired.addons.into_values();
        Scope::Addons(
            addons
                .filter(|addon| !addon.origin.is_file())
                .map(|addon| addon.name)
                .collect(),
        )
    }

    async fn label(&mut self, id: &ObjectId, key: &str, write: bool) -> Result<Plan, Error> {
        let session = self.take_session(Purpose::OneRequest).await?;
        let Some(resource) = session.discovery.preferred(id.group_kind()) else {
            return Err(Error::Refused(format!(
                "the kind of {id} is not served; run the import again"
            )));
        };
        if write {
            let patch = json!({"metadata": {"labels": {key: IMPORT}}});
            let patched = session
                .cluster
                .merge_patch(resource, id, IMPORT, &patch)
                .await;
            patched.map_err(|error| Error::Refused(format!("cannot label {id}: {error}")))?;
        }
        Ok(Plan::default())
    }

    async fn forget(&mut self, node: &str, write: bool) -> Result<Plan, Error> {
        if node == self.environment.settings.node_name {
            return Err(Error::Refused(format!(
                "{node} is this node; run this on another one"
            )));
        }
        let session = self.take_session(Purpose::OneRequest).await?;
        let records = session.records.all();
        let claimed: Vec<&Arc<Record>> = records
            .values()
            .filter(|record| record.spec.claims.nodes.contains_key(node))
            .collect();
        if claimed.is_empty() {
            let nodes = records
                .values()
                .flat_map(|record| record.spec.claims.nodes.keys());
            let hint = did_you_mean(node, nodes.map(String::as_str));
            return Err(Error::Refused(format!(
                "no Addon record lists the node {node:?}{hint}"
            )));
        }

        let mut plan = Plan {
            changed: write.then_some(0),
            ..Plan::default()
        };
        for record in claimed {
            let mut record = Record::clone(record);
            record.spec.claims = record.spec.claims.forgetting(node);
            let consequence = if record.spec.claims.nodes.is_empty() {
                "; no node has it any more, so its objects will be pruned"
            } else if record.spec.claims.hash.is_none() {
                "; its copy was the newest, so a remaining node's will be applied"
            } else {
                ""
            };
            if write && let Err(error) = session.cluster.put_record(&record).await {
                let has_changed = format!(
                    "the record of {} has just changed; run this again",
                    record.spec.addon
                );
                return Err(if error.is_conflict() {
                    Error::Refused(has_changed)
                } else {
                    error.into()
                });
            }
            plan.notes.push(Note {
                addon: record.spec.addon,
                message: format!("node {node} no longer counts for this addon{consequence}"),
            });
        }
        Ok(plan)
    }
}

/// The pods of a workload that `plan` has deleted outlive it by a moment, and may still use `leftover`.
fn may_have_lost_its_pods(leftover: &ObjectId, plan: &Plan) -> bool {
    let deletes_a_neighbour = |change: &Change| {
        let is_workload = matches!(
            change.object.kind.as_str(),
            "Deployment" | "DaemonSet" | "StatefulSet" | "ReplicaSet" | "Job" | "CronJob"
        );
        change.action == Action::Delete
            && is_workload
            && change.object.namespace == leftover.namespace()
    };
    plan::may_be_used_by_pods(leftover) && plan.changes.iter().any(deletes_a_neighbour)
}

/// What two passes have done, with how the later one has left things.
fn followed_by(earlier: Plan, mut later: Plan) -> Plan {
    later.notes.splice(..0, earlier.remarks.clone());
    later.remarks.splice(..0, earlier.remarks);
    later.reasons.retain(|reason| {
        earlier
            .reasons
            .iter()
            .all(|first| first.addon != reason.addon)
    });
    later.reasons.splice(..0, earlier.reasons);
    later.changes.splice(..0, earlier.changes);
    later.changes.sort_by(|a, b| a.addon.cmp(&b.addon));
    later.hooks.splice(..0, earlier.hooks);
    later.moves.splice(..0, earlier.moves);
    later.restarts.splice(..0, earlier.restarts);
    later
}

/// Long texts take a while to compare, so that is done off the runtime thread.
async fn with_diffs(mut plan: Plan) -> Plan {
    let comparing = tokio::task::spawn_blocking(move || {
        for change in &mut plan.changes {
            change.diff = plan::diff(&change.fields);
        }
        plan
    });
    joined(comparing).await
}
