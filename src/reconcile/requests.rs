//! Answering commands. Nearly every one is a pass under other orders.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::pass::{Errand, Mode, Orders, Report};
use super::{Engine, bundled, revisions};
use crate::cluster::{self, Query, Resource};
use crate::control::{Error, Operation, Progress, Reply, Request};
use crate::health;
use crate::object::ObjectId;
use crate::plan::{self, Record};
use crate::report::{Captured, Diff, EditedObject, HIDDEN, History, Note, ObjectName, Plan, Revision, State, Status};

/// How many passes one command may take: each link in a chain of `depends-on` needs one.
const PASSES: usize = 10;

type Progressing<'a> = &'a mut dyn FnMut(Progress);

impl Engine {
    pub(crate) async fn handle(&mut self, request: Request, progress: Progressing<'_>) -> Result<Reply, Error> {
        self.rescan = self.rescan.take().or_else(|| Some(self.being_written.clone()));
        // `wait` asks for the status again and again, and the watches are good enough for that.
        if matches!(request, Request::Change { .. } | Request::Diff { .. } | Request::Capture { .. }) {
            self.session = None;
            self.next_pass = tokio::time::Instant::now();
        }
        match request {
            Request::Status { addons } => self.status(&addons).await.map(Reply::Status),
            Request::Diff { addons } => self.diff(&addons).await.map(Reply::Diff),
            Request::Capture { addon } => self.capture(addon).await.map(Reply::Captured),
            Request::History { addon, revision, show_secrets } => {
                self.history(addon, revision, show_secrets).await.map(Reply::History)
            }
            Request::Facts => Ok(Reply::Facts(self.facts().await)),
            Request::Change { operation, write } => self.change(operation, write, progress).await.map(Reply::Plan),
        }
    }

    /// The addons that `typed` name. A bundled addon may be called by its file name too.
    async fn resolve(&mut self, typed: &[String]) -> Result<Vec<String>, Error> {
        self.scan().await;
        let stored = self.mind.memory.addons.keys().map(|name| name.to_string());
        let known: BTreeSet<String> = self.inputs.addons.keys().cloned().chain(stored).collect();
        let resolve = |typed: &String| {
            let name = typed.trim_start_matches("./");
            let spellings = [typed, name, name.trim_end_matches('/'), name.trim_end_matches(".yaml")];
            let found = spellings.into_iter().find_map(|name| known.get(name)).cloned();
            found.ok_or_else(|| Error::UnknownAddon { name: typed.clone(), known: known.iter().cloned().collect() })
        };
        typed.iter().map(resolve).collect()
    }

    async fn look(&mut self, addons: &[String], errand: Errand) -> Result<Result<Report, cluster::Error>, Error> {
        let orders = Orders { scope: self.resolve(addons).await?, errand, ..Orders::new(Mode::Look) };
        Ok(self.run(&orders, &mut |_| {}).await)
    }

    async fn status(&mut self, addons: &[String]) -> Result<Status, Error> {
        match self.look(addons, Errand::Apply).await? {
            Ok(mut report) => {
                for (id, selector) in &report.unready {
                    self.add_pod_trouble(&mut report.status, id, selector).await;
                }
                Ok(report.status)
            }
            Err(error @ cluster::Error::Permission(_)) => Err(error.into()),
            Err(error) => {
                let (scope, mut status) = (self.resolve(addons).await?, self.offline_status(error.to_string()).await);
                status.addons.retain(|addon| scope.is_empty() || scope.contains(&addon.name));
                Ok(status)
            }
        }
    }

    /// Adds to the message of an unready workload what its pods say: an image pull, a crash loop.
    async fn add_pod_trouble(&self, status: &mut Status, id: &ObjectId, selector: &str) {
        let Some(session) = &self.session else { return };
        let pods = Query::all(Resource::new("v1", "Pod", "pods", true).into());
        let query = Query { namespace: id.namespace().into(), labels: Some(selector.into()), ..pods };
        let mut trouble = None;
        let listed =
            session.cluster.list(&query, |pod| trouble = trouble.take().or_else(|| health::pod_trouble(&pod))).await;
        let (Ok(_), Some(trouble), name) = (listed, trouble, ObjectName::from(id)) else { return };
        for addon in &mut status.addons {
            for object in addon.objects.iter_mut().filter(|object| object.object == name && !object.message.is_empty())
            {
                let detailed = format!("{}: {trouble}", object.message);
                addon.message =
                    addon.message.replacen(&format!("{name}: {}", object.message), &format!("{name}: {detailed}"), 1);
                object.message = detailed;
            }
        }
    }

    async fn diff(&mut self, addons: &[String]) -> Result<Diff, Error> {
        let mut report = self.look(addons, Errand::Inspect).await??;
        report.inspections.sort_by(|a, b| (&a.0, &a.1).cmp(&(&b.0, &b.1)));
        let objects = report.inspections.into_iter().map(|(addon, id, inspection)| EditedObject {
            addon: addon.to_string(),
            object: (&id).into(),
            edits: inspection.edits,
        });
        Ok(Diff { objects: objects.collect(), failures: report.plan.failures })
    }

    async fn capture(&mut self, addon: String) -> Result<Captured, Error> {
        let mut report = self.look(&[addon], Errand::Inspect).await??;
        let Some(status) = report.status.addons.pop() else { return Ok(Captured::default()) };
        if !matches!(status.state, State::Applied | State::Held | State::Pending) {
            return Err(Error::Refused(format!("the edits of {} cannot be captured: {}", status.name, status.message)));
        }
        report.inspections.sort_by(|a, b| a.1.cmp(&b.1));
        let mut captured = Captured { source: status.source, ..Captured::default() };
        for (_, id, inspection) in report.inspections {
            match inspection.captured {
                Some(pair) => captured.objects.push(pair),
                None if inspection
                    .edits
                    .iter()
                    .any(|edit| [&edit.live, &edit.declared].contains(&&Some(HIDDEN.into()))) =>
                {
                    captured.secrets.push((&id).into())
                }
                None => {}
            }
        }
        Ok(captured)
    }

    async fn history(&mut self, addon: String, only: Option<u32>, show_secrets: bool) -> Result<History, Error> {
        let addon = self.resolve(&[addon]).await?.concat();
        let heads = self.mind.memory.addons.get(addon.as_str()).map(|it| it.revisions.clone()).unwrap_or_default();
        let mut revisions: Vec<_> = heads
            .into_iter()
            .map(|head| Revision {
                revision: head.revision,
                time: head.time,
                version: head.version,
                causes: head.causes,
                description: head.description,
                ..Revision::default()
            })
            .collect();
        let secrecy = |id: &ObjectId, sealed: bool| {
            Some(plan::secret_level(id, sealed)).filter(|_| !show_secrets).unwrap_or_default()
        };
        let keepsakes = self
            .store
            .saved(&addon)
            .await
            .map_err(|error| Error::Refused(format!("the store cannot be read: {error}")))?;
        for keepsake in keepsakes {
            let at = revisions.binary_search_by_key(&keepsake.revision, |it| it.revision).unwrap_or_else(|at| {
                let description = "its objects are no longer kept".into();
                revisions.insert(
                    at,
                    Revision {
                        revision: keepsake.revision,
                        time: keepsake.saved.time.clone(),
                        description,
                        ..Revision::default()
                    },
                );
                at
            });
            let saved = plan::conceal_saved(keepsake.saved, secrecy(&keepsake.id, keepsake.sealed));
            revisions.get_mut(at).into_iter().for_each(|revision| revision.saved.push(saved.clone()));
        }
        if let Some(number) = only {
            let mut revision =
                revisions.into_iter().find(|it| it.revision == number).ok_or_else(|| no_revision(&addon, number))?;
            if let Ok(rendered) = revisions::load(&self.store, &self.settings, &addon, number).await {
                let shown = rendered
                    .objects
                    .iter()
                    .map(|it| plan::conceal_object(it.value(), secrecy(&it.id, rendered.sealed.is_some())));
                revision.objects = shown.collect();
            }
            revisions = vec![revision];
        }
        Ok(History { addon, revisions })
    }

    async fn facts(&mut self) -> crate::source::catalogue::Facts {
        if let Ok(mut session) = self.session().await
            && let Ok(facts) = bundled::facts(&mut session, &self.settings).await
        {
            self.session = Some(session);
            return facts;
        }
        self.next_pass = tokio::time::Instant::now();
        self.mind.memory.node.facts.clone()
    }

    async fn change(&mut self, operation: Operation, write: bool, progress: Progressing<'_>) -> Result<Plan, Error> {
        let mut orders = Orders { at_once: true, ..Orders::new(if write { Mode::Write } else { Mode::Rehearse }) };
        let typed;
        (typed, orders.errand) = match operation {
            Operation::Forget { node } => return self.forget(&node, write).await,
            Operation::Apply { addons, insist, kubernetes_version } => {
                (orders.insist, orders.kubernetes) = (insist, kubernetes_version.filter(|_| !write));
                (addons, Errand::Apply)
            }
            Operation::Adopt { addons } => (addons, Errand::Adopt),
            Operation::Prune { addons } => (addons, Errand::Prune),
            Operation::Upgrade { addons } if addons.is_empty() => (self.bundled_addons().await, Errand::Upgrade),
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
        orders.scope = self.resolve(&typed).await?;

        let mut report = self.run(&orders, progress).await?;
        for _ in 1..if write { PASSES } else { 0 } {
            if !report.is_unfinished {
                break;
            }
            let earlier = std::mem::replace(&mut report, self.run(&orders, progress).await?).plan;
            report.plan.changes.splice(..0, earlier.changes);
            report.plan.moves.splice(..0, earlier.moves);
            report.plan.reasons.retain(|it| !earlier.reasons.iter().any(|earlier| earlier.addon == it.addon));
            report.plan.reasons.splice(..0, earlier.reasons);
        }
        let mut plan = report.plan;
        plan.changes.sort_by(|a, b| a.addon.cmp(&b.addon));
        plan.warnings.extend(self.store_warning.clone().map(|message| Note { addon: String::new(), message }));
        Ok(Plan { changed: write.then_some(plan.changes.len()), ..plan })
    }

    async fn bundled_addons(&mut self) -> Vec<String> {
        self.offline_addons()
            .await
            .into_values()
            .filter(|addon| addon.bundle.is_some())
            .map(|addon| addon.name.to_string())
            .collect()
    }

    /// `typed` is `KIND/NAME` or `KIND/NAMESPACE/NAME`, with the kind in any case or kubectl's short form.
    async fn find_object(&mut self, addon: &str, typed: &str) -> Result<ObjectId, Error> {
        let addon = self.resolve(&[addon.into()]).await?.concat();
        let session = self.session().await?;
        let (kind, name) = typed.split_once('/').unwrap_or(("", typed));
        let objects = self.offline_addons().await.remove(addon.as_str()).map(|it| it.rendered).unwrap_or_default();
        let ids: Vec<_> = objects
            .objects
            .iter()
            .filter_map(|object| {
                let resource = session.discovery.preferred(object.id.group_kind())?;
                Some((object.id.scoped(resource.namespaced), resource.is_called(kind)))
            })
            .collect();
        self.session = Some(session);
        let is_named = |id: &ObjectId| id.name() == name || name.split_once('/') == Some((id.namespace(), id.name()));
        match ids.iter().filter(|(id, is_kind)| *is_kind && is_named(id)).collect::<Vec<_>>().as_slice() {
            [(id, _)] => Ok(id.clone()),
            [] => {
                let names: Vec<_> = ids.iter().map(|(id, _)| format!("{}/{}", id.kind(), id.name())).collect();
                Err(Error::Refused(format!(
                    "{addon} has no object {typed}{}",
                    crate::settings::did_you_mean(typed, names.iter().map(String::as_str))
                )))
            }
            _ => Err(Error::Refused(format!(
                "{addon} has {typed} in several namespaces; name one as KIND/NAMESPACE/NAME"
            ))),
        }
    }

    async fn find_revision(&mut self, addon: &str, asked: Option<u32>) -> Result<u32, Error> {
        let addon = self.resolve(&[addon.into()]).await?.concat();
        if !self.offline_addons().await.get(addon.as_str()).is_some_and(|addon| addon.is_active()) {
            let advice = format!(
                "`manifestd status {addon}` says why, and `manifestd history {addon} REV` shows what it declared"
            );
            return Err(Error::Refused(format!(
                "{addon} cannot be rolled back while it is not being applied; {advice}"
            )));
        }
        let heads = self.mind.memory.addons.get(addon.as_str()).map(|it| it.revisions.as_slice()).unwrap_or_default();
        match asked {
            Some(number) if heads.iter().any(|head| head.revision == number) => Ok(number),
            Some(number) => Err(no_revision(&addon, number)),
            None => heads
                .iter()
                .rev()
                .nth(1)
                .map(|head| head.revision)
                .ok_or_else(|| Error::Refused(format!("{addon} has no earlier revision"))),
        }
    }

    async fn forget(&mut self, node: &str, write: bool) -> Result<Plan, Error> {
        if node == self.settings.node_name {
            return Err(Error::Refused(format!("{node} is this node; run this on another one")));
        }
        let session = self.session().await?;
        let records = session.records();
        let claimed: Vec<&Arc<Record>> =
            records.values().filter(|record| record.spec.claims.nodes.contains_key(node)).collect();
        if claimed.is_empty() {
            let nodes = records.values().flat_map(|record| record.spec.claims.nodes.keys()).map(String::as_str);
            return Err(Error::Refused(format!(
                "no addon is claimed by a node {node:?}{}",
                crate::settings::did_you_mean(node, nodes)
            )));
        }
        let mut plan = Plan { changed: write.then_some(0), ..Plan::default() };
        for record in claimed {
            let mut record = Record::clone(record);
            record.spec.claims = record.spec.claims.forgetting(node);
            let consequence = match (record.spec.claims.nodes.is_empty(), record.spec.claims.hash) {
                (true, _) => "; no node has it any more, so its objects will be pruned",
                (false, None) => "; its copy was the newest, so a remaining node's will be applied",
                (false, Some(_)) => "",
            };
            if write {
                session.cluster.put_record(&record).await.map_err(|error| match error.is_conflict() {
                    true => {
                        Error::Refused(format!("the record of {} has just changed; run this again", record.spec.addon))
                    }
                    false => error.into(),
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

fn no_revision(addon: &str, number: u32) -> Error {
    Error::Refused(format!("{addon} has no revision {number}; `manifestd history {addon}` lists them"))
}

impl From<cluster::Error> for Error {
    fn from(error: cluster::Error) -> Self {
        match error {
            cluster::Error::Permission(path) => Self::Permission { path: path.display().to_string() },
            other => Self::Unreachable(other.to_string()),
        }
    }
}
