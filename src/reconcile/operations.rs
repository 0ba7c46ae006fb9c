//! The commands that change something, or show what they would change.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::Engine;
use super::orders::{Errand, Mode, Occasion, Orders};
use super::requests::{Progressing, no_revision};
use crate::object::ObjectId;
use crate::plan::Scope;
use crate::protocol::{Error, Operation};
use crate::record::Record;
use crate::report::{Note, Plan, SourceKind};

/// How many passes one command may take: each link in a chain of `depends-on` needs one.
const PASSES: usize = 10;
/// The field manager of an import's label, and its value, which names none of the old deployer's sets.
const IMPORT: &str = "manifestd-import";

impl Engine {
    pub(super) async fn change(
        &mut self,
        operation: Operation,
        write: bool,
        progress: Progressing<'_>,
    ) -> Result<Plan, Error> {
        let mut orders = Orders::new(
            if write { Mode::Write } else { Mode::Rehearse },
            Occasion::Command,
        );
        let typed;
        (typed, orders.errand) = match operation {
            Operation::Forget { node } => return self.forget(&node, write).await,
            Operation::Label { id, key } => return self.label(&id, &key, write).await,
            Operation::Apply {
                addons,
                insist,
                kubernetes_version,
            } => {
                (orders.insist, orders.kubernetes) =
                    (insist, kubernetes_version.filter(|_| !write));
                (addons, Errand::Apply)
            }
            Operation::Adopt { addons } => (addons, Errand::Adopt),
            Operation::Prune { addons } => (addons, Errand::Prune),
            Operation::Upgrade { addons } => (addons, Errand::Upgrade),
            Operation::Reset { addon, object } => {
                let object = match object {
                    Some(object) => Some(self.find_object(&addon, &object).await?),
                    None => None,
                };
                (vec![addon], Errand::Reset(object))
            }
            Operation::Rollback { addon, revision } => {
                let revision = self.find_revision(&addon, revision).await?;
                (vec![addon], Errand::Rollback(revision))
            }
        };
        orders.scope = match orders.errand {
            Errand::Upgrade if typed.is_empty() => Scope::Only(self.bundled_addons().await),
            _ => self.scope(&typed).await?,
        };

        let mut report = self.run(&orders, progress).await?;
        for _ in 1..if write { PASSES } else { 0 } {
            if !report.is_unfinished {
                break;
            }
            let earlier = std::mem::replace(&mut report, self.run(&orders, progress).await?).plan;
            report.plan.changes.splice(..0, earlier.changes);
            report.plan.moves.splice(..0, earlier.moves);
            report.plan.reasons.retain(|it| {
                !earlier
                    .reasons
                    .iter()
                    .any(|earlier| earlier.addon == it.addon)
            });
            report.plan.reasons.splice(..0, earlier.reasons);
        }
        let mut plan = report.plan;
        plan.changes.sort_by(|a, b| a.addon.cmp(&b.addon));
        plan.warnings
            .extend(self.store_warning.clone().map(|message| Note {
                addon: String::new(),
                message,
            }));
        Ok(Plan {
            changed: write.then_some(plan.changes.len()),
            ..plan
        })
    }

    async fn bundled_addons(&mut self) -> BTreeSet<Arc<str>> {
        self.offline_addons()
            .await
            .into_values()
            .filter(|addon| addon.source == SourceKind::Bundle)
            .map(|addon| addon.name)
            .collect()
    }

    /// `typed` is `KIND/NAME` or `KIND/NAMESPACE/NAME`, with the kind in any case or kubectl's short form.
    async fn find_object(&mut self, addon: &str, typed: &str) -> Result<ObjectId, Error> {
        let addon = self.resolve(addon).await?;
        let session = self.session(false).await?;
        let (kind, name) = typed.split_once('/').unwrap_or(("", typed));
        let objects = self
            .offline_addons()
            .await
            .remove(addon.as_str())
            .map(|it| it.rendered)
            .unwrap_or_default();
        let ids: Vec<_> = objects
            .objects
            .iter()
            .filter_map(|object| {
                let resource = session.discovery.preferred(object.id.group_kind())?;
                Some((
                    object.id.scoped(resource.namespaced),
                    resource.is_called(kind),
                ))
            })
            .collect();
        self.session = Some(session);
        let is_named = |id: &ObjectId| {
            id.name() == name || name.split_once('/') == Some((id.namespace(), id.name()))
        };
        match ids
            .iter()
            .filter(|(id, is_kind)| *is_kind && is_named(id))
            .collect::<Vec<_>>()
            .as_slice()
        {
            [(id, _)] => Ok(id.clone()),
            [] => {
                let names: Vec<_> = ids
                    .iter()
                    .map(|(id, _)| format!("{}/{}", id.kind(), id.name()))
                    .collect();
                Err(Error::Refused(format!(
                    "{addon} has no object {typed}{}",
                    crate::suggest::did_you_mean(typed, names.iter().map(String::as_str))
                )))
            }
            _ => Err(Error::Refused(format!(
                "{addon} has {typed} in several namespaces; name one as KIND/NAMESPACE/NAME"
            ))),
        }
    }

    async fn find_revision(&mut self, addon: &str, asked: Option<u32>) -> Result<u32, Error> {
        let addon = self.resolve(addon).await?;
        if !self
            .offline_addons()
            .await
            .get(addon.as_str())
            .is_some_and(|addon| addon.is_active())
        {
            let advice = format!(
                "put its file back or mend it; `manifestd history {addon} REV` shows what it declared, and what was saved"
            );
            return Err(Error::Refused(format!(
                "{addon} cannot be rolled back while it is removed, skipped or unreadable; {advice}"
            )));
        }
        let memory = self
            .state
            .memory
            .addons
            .get(addon.as_str())
            .cloned()
            .unwrap_or_default();
        match asked {
            Some(number) if memory.revisions.iter().any(|head| head.revision == number) => {
                Ok(number)
            }
            Some(number) => Err(no_revision(&addon, number)),
            None => memory.previous_revision().ok_or_else(|| {
                Error::Refused(format!("{addon} has no earlier revision that differs"))
            }),
        }
    }

    async fn label(&mut self, id: &ObjectId, key: &str, write: bool) -> Result<Plan, Error> {
        let session = self.session(false).await?;
        let unserved = || {
            Error::Refused(format!(
                "the kind of {id} is not served; run the import again"
            ))
        };
        let resource = session
            .discovery
            .preferred(id.group_kind())
            .ok_or_else(unserved)?;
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
        if node == self.settings.node_name {
            return Err(Error::Refused(format!(
                "{node} is this node; run this on another one"
            )));
        }
        let session = self.session(false).await?;
        let records = session.records(&Scope::All);
        let claimed: Vec<&Arc<Record>> = records
            .values()
            .filter(|record| record.spec.claims.nodes.contains_key(node))
            .collect();
        if claimed.is_empty() {
            let nodes = records
                .values()
                .flat_map(|record| record.spec.claims.nodes.keys())
                .map(String::as_str);
            return Err(Error::Refused(format!(
                "no addon is claimed by a node {node:?}{}",
                crate::suggest::did_you_mean(node, nodes)
            )));
        }
        let mut plan = Plan {
            changed: write.then_some(0),
            ..Plan::default()
        };
        for record in claimed {
            let mut record = Record::clone(record);
            record.spec.claims = record.spec.claims.forgetting(node);
            let consequence = match (record.spec.claims.nodes.is_empty(), record.spec.claims.hash) {
                (true, _) => "; no node has it any more, so its objects will be pruned",
                (false, None) => "; its copy was the newest, so a remaining node's will be applied",
                (false, Some(_)) => "",
            };
            if write {
                session.cluster.put_record(&record).await.map_err(|error| {
                    match error.is_conflict() {
                        true => Error::Refused(format!(
                            "the record of {} has just changed; run this again",
                            record.spec.addon
                        )),
                        false => error.into(),
                    }
                })?;
            }
            plan.notes.push(Note {
                addon: record.spec.addon,
                message: format!("the claim of node {node} ends{consequence}"),
            });
        }
        Ok(plan)
    }
}
