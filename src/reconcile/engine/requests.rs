//! Answers commands.

use super::state::{Engine, Purpose};
use crate::cluster;
use crate::model::Facts;
use crate::plan::{self, ApplyMode, Operation, Trigger};
use crate::protocol::{Error, Progress, Reply, Request};
use crate::reconcile::pass::Previewed;
use crate::reconcile::{clock, observe};
use crate::report::{Captured, Diff, Edit, EditedObject, State, Status};
use crate::source::Depth;

impl Engine {
    pub(crate) async fn handle(
        &mut self,
        request: Request,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Reply, Error> {
        self.scanner.request(Depth::Content);
        // `wait` asks for the status again and again, and the watches are good enough for that.
        if matches!(
            request,
            Request::Change { .. } | Request::Diff { .. } | Request::Capture { .. }
        ) {
            self.drop_session();
        }
        let reply = match request {
            Request::Status { addons } => self.status(&addons).await.map(Reply::Status),
            Request::Diff { addons } => self.diff(&addons).await.map(Reply::Diff),
            Request::Capture { addon } => self.capture(addon).await.map(Reply::Captured),
            Request::History {
                addon,
                revision,
                show_secrets,
            } => self
                .history(&addon, revision, show_secrets)
                .await
                .map(Reply::History),
            Request::Facts => Ok(Reply::Facts(self.facts().await)),
            Request::Owners { objects } => {
                let memory = &self.workspace.state.memory;
                let owners = objects
                    .into_iter()
                    .filter_map(|id| Some((id.clone(), memory.tracked(&id)?.owner.clone())));
                Ok(Reply::Owners(owners.collect()))
            }
            Request::Change { operation, write } => self
                .change(operation, write, progress)
                .await
                .map(Reply::Plan),
        };
        // The command may have been the first to see a changed file, or a broken session.
        self.schedule.wake_if_changed(clock::now());
        reply
    }

    async fn inspection(
        &mut self,
        addons: &[String],
        operation: Operation,
    ) -> Result<plan::Request, Error> {
        let targets = self.find_addons(addons).await?;
        Ok(plan::Request {
            operation,
            targets,
            ..plan::Request::new(ApplyMode::Inspect, Trigger::Command)
        })
    }

    async fn status(&mut self, addons: &[String]) -> Result<Status, Error> {
        let request = self.inspection(addons, Operation::Apply).await?;
        match self.preview(&request).await {
            Ok(previewed) => Ok(previewed.status),
            Err(error @ cluster::Error::Permission(_)) => Err(error.into()),
            Err(error) => Ok(self.offline_status(&request, error.to_string()).await),
        }
    }

    /// The edited objects are in the order of their addons and identities.
    async fn edits(&mut self, addons: &[String]) -> Result<Previewed, Error> {
        let request = self.inspection(addons, Operation::Diff).await?;
        let mut previewed = self.preview(&request).await?;
        previewed
            .inspections
            .sort_by(|a, b| (&a.0, &a.1).cmp(&(&b.0, &b.1)));
        Ok(previewed)
    }

    async fn diff(&mut self, addons: &[String]) -> Result<Diff, Error> {
        let previewed = self.edits(addons).await?;
        let mut objects = Vec::new();
        for (addon, id, mut inspection) in previewed.inspections {
            inspection.edits.retain(|edit| !edit.summary.is_transient());
            if !inspection.edits.is_empty() {
                objects.push(EditedObject {
                    addon: addon.to_string(),
                    object: (&id).into(),
                    edits: inspection.edits,
                });
            }
        }
        Ok(Diff {
            objects,
            failures: previewed.plan.failures,
        })
    }

    async fn capture(&mut self, addon: String) -> Result<Captured, Error> {
        let mut previewed = self.edits(&[addon]).await?;
        let Some(status) = previewed.status.addons.pop() else {
            return Ok(Captured::default());
        };
        let name = &status.name;
        if !matches!(status.state, State::Applied | State::Held | State::Pending) {
            return Err(Error::Refused(format!(
                "the edits of {name} cannot be captured: {}",
                status.message
            )));
        }
        if let Some((_, fault)) = previewed.unfit.iter().find(|(addon, _)| **addon == **name) {
            return Err(Error::Refused(format!(
                "the edits of {name} are not captured until this is fixed: {fault}"
            )));
        }
        let mut captured = Captured {
            source: status.source,
            ..Captured::default()
        };
        for (_, id, inspection) in previewed.inspections {
            match inspection.captured {
                Some(pair) => captured.objects.push(*pair),
                None if inspection.edits.iter().any(Edit::is_hidden) => {
                    captured.secrets.push((&id).into())
                }
                None => {}
            }
        }
        Ok(captured)
    }

    /// The stored facts stand in while the cluster is away.
    async fn facts(&mut self) -> Facts {
        if let Ok(mut session) = self.take_session(Purpose::OneRequest).await
            && let Ok(facts) = observe::facts(&mut session, &self.environment.settings).await
        {
            self.session = Some(session);
            return facts;
        }
        self.workspace.state.memory.node.facts.clone()
    }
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
