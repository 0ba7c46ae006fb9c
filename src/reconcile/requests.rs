//! Answering commands. Nearly every one is a pass under other orders.

use std::collections::BTreeSet;

use super::orders::{Errand, Mode, Occasion, Orders};
use super::pass::Report;
use super::{Engine, bases, bundled};
use crate::cluster::{self, Query, Resource};
use crate::health;
use crate::object::ObjectId;
use crate::plan;
use crate::plan::Scope;
use crate::protocol::{Error, Progress, Reply, Request};
use crate::report::{
    Captured, Diff, Edit, EditedObject, History, ObjectName, Revision, State, Status,
};
use crate::source::Depth;

pub(super) type Progressing<'a> = &'a mut dyn FnMut(Progress);

impl Engine {
    pub(crate) async fn handle(
        &mut self,
        request: Request,
        progress: Progressing<'_>,
    ) -> Result<Reply, Error> {
        self.rescan = Some(Depth::Content);
        // `wait` asks for the status again and again, and the watches are good enough for that.
        if matches!(
            request,
            Request::Change { .. } | Request::Diff { .. } | Request::Capture { .. }
        ) {
            self.session = None;
            self.next_pass = tokio::time::Instant::now();
        }
        match request {
            Request::Status { addons } => self.status(&addons).await.map(Reply::Status),
            Request::Diff { addons } => self.diff(&addons).await.map(Reply::Diff),
            Request::Capture { addon } => self.capture(addon).await.map(Reply::Captured),
            Request::History {
                addon,
                revision,
                show_secrets,
            } => self
                .history(addon, revision, show_secrets)
                .await
                .map(Reply::History),
            Request::Facts => Ok(Reply::Facts(self.facts().await)),
            Request::Change { operation, write } => self
                .change(operation, write, progress)
                .await
                .map(Reply::Plan),
        }
    }

    /// The addon that `typed` names. A bundled addon may be called by its file name too.
    pub(super) async fn resolve(&mut self, typed: &str) -> Result<String, Error> {
        self.scan().await;
        let (present, stored) = (&self.inputs.addons, &self.state.memory.addons);
        let name = typed.trim_start_matches("./");
        let spellings = [
            typed,
            name,
            name.trim_end_matches('/'),
            name.trim_end_matches(".yaml"),
        ];
        let found = spellings
            .into_iter()
            .find(|name| present.contains_key(*name) || stored.contains_key(*name));
        found.map(Into::into).ok_or_else(|| {
            let known: BTreeSet<_> = present
                .keys()
                .cloned()
                .chain(stored.keys().map(ToString::to_string))
                .collect();
            Error::UnknownAddon {
                name: typed.into(),
                known: known.into_iter().collect(),
            }
        })
    }

    /// No names mean all addons.
    pub(super) async fn scope(&mut self, typed: &[String]) -> Result<Scope, Error> {
        let mut names = BTreeSet::new();
        for name in typed {
            names.insert(self.resolve(name).await?.into());
        }
        Ok(if names.is_empty() {
            Scope::All
        } else {
            Scope::Only(names)
        })
    }

    async fn look(
        &mut self,
        addons: &[String],
        errand: Errand,
    ) -> Result<Result<Report, cluster::Error>, Error> {
        let orders = Orders {
            scope: self.scope(addons).await?,
            errand,
            ..Orders::new(Mode::Look, Occasion::Command)
        };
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
                let (scope, mut status) = (
                    self.scope(addons).await?,
                    self.offline_status(error.to_string()).await,
                );
                status.addons.retain(|addon| scope.covers(&addon.name));
                Ok(status)
            }
        }
    }

    /// Adds to the message of an unready workload what its pods say: an image pull, a crash loop.
    async fn add_pod_trouble(&self, status: &mut Status, id: &ObjectId, selector: &str) {
        let Some(session) = &self.session else { return };
        let pods = Query::all(Resource::new("v1", "Pod", "pods", true).into());
        let query = Query {
            namespace: id.namespace().into(),
            labels: Some(selector.into()),
            ..pods
        };
        let mut trouble = None;
        let listed = session
            .cluster
            .list(&query, |pod| {
                trouble = trouble.take().or_else(|| health::pod_trouble(&pod))
            })
            .await;
        let (Ok(_), Some(trouble), name) = (listed, trouble, ObjectName::from(id)) else {
            return;
        };
        for addon in &mut status.addons {
            for object in addon
                .objects
                .iter_mut()
                .filter(|object| object.object == name && !object.message.is_empty())
            {
                let detailed = format!("{}: {trouble}", object.message);
                addon.message = addon.message.replacen(
                    &format!("{name}: {}", object.message),
                    &format!("{name}: {detailed}"),
                    1,
                );
                object.message = detailed;
            }
        }
    }

    async fn diff(&mut self, addons: &[String]) -> Result<Diff, Error> {
        let mut report = self.look(addons, Errand::Inspect).await??;
        report
            .inspections
            .sort_by(|a, b| (&a.0, &a.1).cmp(&(&b.0, &b.1)));
        let objects = report
            .inspections
            .into_iter()
            .map(|(addon, id, inspection)| EditedObject {
                addon: addon.to_string(),
                object: (&id).into(),
                edits: inspection.edits,
            });
        Ok(Diff {
            objects: objects.collect(),
            failures: report.plan.failures,
        })
    }

    async fn capture(&mut self, addon: String) -> Result<Captured, Error> {
        let mut report = self.look(&[addon], Errand::Inspect).await??;
        let Some(status) = report.status.addons.pop() else {
            return Ok(Captured::default());
        };
        if !matches!(status.state, State::Applied | State::Held | State::Pending) {
            return Err(Error::Refused(format!(
                "the edits of {} cannot be captured: {}",
                status.name, status.message
            )));
        }
        if let Some((_, fault)) = report.unfit.iter().find(|(addon, _)| *addon == status.name) {
            return Err(Error::Refused(format!(
                "the edits of {} are not captured until this is mended: {fault}",
                status.name
            )));
        }
        report.inspections.sort_by(|a, b| a.1.cmp(&b.1));
        let mut captured = Captured {
            source: status.source,
            ..Captured::default()
        };
        for (_, id, inspection) in report.inspections {
            match inspection.captured {
                Some(pair) => captured.objects.push(pair),
                None if inspection.edits.iter().any(Edit::is_hidden) => {
                    captured.secrets.push((&id).into())
                }
                None => {}
            }
        }
        Ok(captured)
    }

    async fn history(
        &mut self,
        addon: String,
        only: Option<u32>,
        show_secrets: bool,
    ) -> Result<History, Error> {
        let addon = self.resolve(&addon).await?;
        let heads = self
            .state
            .memory
            .addons
            .get(addon.as_str())
            .map(|it| it.revisions.clone())
            .unwrap_or_default();
        let mut revisions: Vec<_> = heads
            .into_iter()
            .map(|head| Revision {
                revision: head.revision,
                time: head.time,
                version: head.version,
                causes: head.causes,
                description: head.description
                    + if head.unapplied {
                        " (not applied whole)"
                    } else {
                        ""
                    },
                ..Revision::default()
            })
            .collect();
        let secrecy = |id: &ObjectId, sealed: bool| {
            Some(plan::secret_level(id, sealed))
                .filter(|_| !show_secrets)
                .unwrap_or_default()
        };
        let keepsakes = self
            .store
            .saved(&addon)
            .await
            .map_err(|error| Error::Refused(format!("the store cannot be read: {error}")))?;
        for keepsake in keepsakes {
            let at = revisions
                .binary_search_by_key(&keepsake.revision, |it| it.revision)
                .unwrap_or_else(|at| {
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
            revisions
                .get_mut(at)
                .into_iter()
                .for_each(|revision| revision.saved.push(saved.clone()));
        }
        if let Some(number) = only {
            let mut revision = revisions
                .into_iter()
                .find(|it| it.revision == number)
                .ok_or_else(|| no_revision(&addon, number))?;
            if let Ok(rendered) = bases::load(&self.store, &self.settings, &addon, number).await {
                let shown = rendered.objects.iter().map(|it| {
                    plan::conceal_object(it.value(), secrecy(&it.id, rendered.sealed.is_some()))
                });
                revision.objects = shown.collect();
            }
            revisions = vec![revision];
        }
        Ok(History { addon, revisions })
    }

    async fn facts(&mut self) -> crate::model::Facts {
        if let Ok(mut session) = self.session(false).await
            && let Ok(facts) = bundled::facts(&mut session, &self.settings).await
        {
            self.session = Some(session);
            return facts;
        }
        self.next_pass = tokio::time::Instant::now();
        self.state.memory.node.facts.clone()
    }
}

pub(super) fn no_revision(addon: &str, number: u32) -> Error {
    Error::Refused(format!(
        "{addon} has no revision {number}; `manifestd history {addon}` lists them"
    ))
}

impl From<cluster::Error> for Error {
    fn from(error: cluster::Error) -> Self {
        match error {
            cluster::Error::Permission(path) => Self::Permission {
                path: path.display().to_string(),
            },
            other => Self::Unreachable(other.to_string()),
        }
    }
}
