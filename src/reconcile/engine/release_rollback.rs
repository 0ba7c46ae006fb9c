//! Answers `rollback --release`.

use std::sync::Arc;

use super::state::Engine;
use super::switch::{Switch, concerned};
use crate::model::{Offer, Release, ReleaseMemory};
use crate::plan::{ApplyMode, Request, Trigger, releases};
use crate::protocol::{Error, Progress};
use crate::reconcile::pass;
use crate::release::ReleaseVersion;
use crate::report::{Note, Plan};
use crate::suggest::did_you_mean;

impl Engine {
    pub(super) async fn roll_back_release(
        &mut self,
        typed: &str,
        version: Option<&ReleaseVersion>,
        mode: ApplyMode,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Plan, Error> {
        let mut session = self.scan_and_connect().await?;
        let release = self.find_release(typed)?;
        let (memory, message) = self.going_back(&release, version)?;
        let mut scanner = match mode {
            ApplyMode::Write => self.scanner.clone(),
            ApplyMode::Preview | ApplyMode::Inspect => self.scanner.read_only(),
        };
        let mut environment = self.environment.clone();
        let mut request = Request::new(mode, Trigger::Command);
        let mut switch = Switch {
            scanner: &mut scanner,
            environment: &mut environment,
            workspace: &mut self.workspace,
            session: &mut session,
        };
        let tried = switch.try_out(&release.name, memory, &request).await?;
        // A fault that may pass does not stop a rollback. The version in force may be its cause.
        let refusal = tried
            .objection_to_changes
            .as_ref()
            .filter(|objection| objection.is_final());
        if let Some(cause) = tried.objection_to_files.as_ref().or(refusal) {
            return Err(Error::Refused(format!(
                "the release {} cannot go back, and nothing has been written: {cause}",
                release.name
            )));
        }
        switch.commit(tried).await.map_err(Error::Refused)?;
        request.targets = concerned([
            Some(&release),
            environment.inputs.releases.get(&release.name),
        ]);

        let mut plan = if mode == ApplyMode::Write {
            self.scanner = scanner;
            self.environment = environment;
            self.put_back(session);
            self.apply_to_the_end(&request, progress).await?
        } else {
            let workspace = &mut self.workspace;
            let previewed = pass::preview(
                &environment,
                &request,
                &mut session,
                &mut workspace.caches,
                &workspace.state,
            )
            .await?;
            self.put_back(session);
            previewed.plan
        };
        let addon = String::new();
        plan.notes.insert(0, Note { addon, message });
        Ok(plan)
    }

    /// A release may be called by its file's name too.
    fn find_release(&self, typed: &str) -> Result<Release, Error> {
        let all = &self.environment.inputs.releases;
        let found = all
            .get(typed)
            .or_else(|| all.values().find(|release| release.file == typed));
        let Some(release) = found else {
            let hint = did_you_mean(typed, all.keys().map(Arc::as_ref));
            return Err(Error::Refused(format!(
                "there is no release named {typed:?}{hint}"
            )));
        };
        if release.offer == Offer::Gone {
            return Err(Error::Refused(format!(
                "{} has been removed; put it back first",
                release.file
            )));
        }
        Ok(release.clone())
    }

    /// What the node remembers of the release once it has gone back, and a sentence on that.
    fn going_back(
        &self,
        release: &Release,
        version: Option<&ReleaseVersion>,
    ) -> Result<(ReleaseMemory, String), Error> {
        let target = releases::rollback_target(release, version).map_err(Error::Refused)?;
        let in_force = release.memory.in_force().map_or(target, |kept| &kept.id);
        if in_force == target {
            return Ok((
                release.memory.clone(),
                format!("release {target} is in force"),
            ));
        }
        let mut memory = releases::leaving(release, &self.workspace.state.memory);
        let reason = format!(
            "version {} is rolled back to {}",
            in_force.version, target.version
        );
        memory.roll_back_to(target, release.offered().map(|id| id.digest), reason);
        Ok((memory, format!("release {in_force} → {}", target.version)))
    }
}
