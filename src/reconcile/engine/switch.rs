//! Brings another version of a release into force, if a preview with that version finds nothing against it.

use std::sync::Arc;

use super::scanner::Scanner;
use crate::cluster;
use crate::model::{Inputs, Objection, Release, ReleaseMemory, Scope, Verdict};
use crate::plan::{ApplyMode, Operation, Request, Trigger, releases};
use crate::reconcile::environment::Environment;
use crate::reconcile::pass;
use crate::reconcile::session::Session;
use crate::reconcile::workspace::Workspace;
use crate::report::Note;

/// With copies of the scanner and of the environment, this shows what would happen and changes nothing.
pub(super) struct Switch<'a> {
    pub(super) scanner: &'a mut Scanner,
    pub(super) environment: &'a mut Environment,
    pub(super) workspace: &'a mut Workspace,
    pub(super) session: &'a mut Session,
}

/// The inputs as they would be with another version in force.
pub(super) struct TriedVersion {
    name: Arc<str>,
    scanner: Scanner,
    inputs: Arc<Inputs>,
    pub(super) objection_to_files: Option<Objection>,
    pub(super) objection_to_changes: Option<Objection>,
}

impl Switch<'_> {
    /// Tries each version that a file offers, and returns a note on each that has come into force.
    pub(super) async fn take_offers(
        &mut self,
        request: &Request,
    ) -> Result<Vec<Note>, cluster::Error> {
        let mut notes = Vec::new();
        let mut waiting: Vec<Arc<str>> = self.environment.inputs.releases.keys().cloned().collect();
        loop {
            let mut left = Vec::new();
            for name in &waiting {
                let release = self.environment.inputs.releases.get(name).cloned();
                match self.take_offer(release, request).await? {
                    Some(note) => notes.push(note),
                    None => left.push(Arc::clone(name)),
                }
            }
            // One release may have given up a path, or brought a CRD, that another needs.
            if left.len() == waiting.len() {
                return Ok(notes);
            }
            waiting = left;
        }
    }

    async fn take_offer(
        &mut self,
        release: Option<Release>,
        request: &Request,
    ) -> Result<Option<Note>, cluster::Error> {
        let Some((release, id)) = release
            .as_ref()
            .and_then(|release| Some((release, release.candidate()?)))
        else {
            return Ok(None);
        };
        let mut memory = releases::leaving(release, &self.workspace.state.memory);
        memory.switch_to(id);
        memory.passed_over.clone_from(&release.other_files);
        let mut tried = self.try_out(&release.name, memory, request).await?;
        let outcome = match tried
            .objection_to_files
            .take()
            .or(tried.objection_to_changes.take())
        {
            Some(objection) => Err(objection),
            None => self.commit(tried).await.map_err(Objection::Waits),
        };
        if let Err(objection) = outcome {
            self.remember(
                release,
                Verdict {
                    digest: id.digest,
                    objection,
                },
            )
            .await;
            return Ok(None);
        }
        let message = match release.id() {
            Some(before) => format!("release {before} → {}", id.version),
            None => format!("release {id} is new"),
        };
        Ok(Some(Note {
            addon: String::new(),
            message,
        }))
    }

    /// Renders everything as `memory` has the release, and tries each change as a dry run.
    pub(super) async fn try_out(
        &mut self,
        name: &Arc<str>,
        memory: ReleaseMemory,
        request: &Request,
    ) -> Result<TriedVersion, cluster::Error> {
        let mut scanner = self.scanner.clone();
        scanner.releases_mut().insert(Arc::clone(name), memory);
        let environment = Environment {
            inputs: scanner.read(&self.environment.settings).await,
            ..self.environment.clone()
        };
        // The daemon tries again by itself, so another chart's dead link need not stall it.
        let awaited_charts = match request.trigger {
            Trigger::Command => Scope::All,
            Trigger::Start | Trigger::Event => concerned([
                self.environment.inputs.releases.get(name),
                environment.inputs.releases.get(name),
            ]),
        };
        let request = Request {
            awaited_charts,
            mode: ApplyMode::Preview,
            trigger: Trigger::Command,
            operation: Operation::Apply,
            targets: Scope::All,
            ..request.clone()
        };
        let Workspace { caches, state, .. } = self.workspace;
        let previewed = pass::preview(&environment, &request, self.session, caches, state).await?;
        let (before, after) = (&self.environment.inputs, &environment.inputs);
        Ok(TriedVersion {
            name: Arc::clone(name),
            objection_to_files: releases::objection_to_files(name, before, after),
            objection_to_changes: releases::objection_to_changes(
                name,
                before,
                after,
                &previewed.objections,
            ),
            scanner,
            inputs: environment.inputs,
        })
    }

    /// From the moment when this is durable, every pass works towards the tried version, also after a power cut.
    pub(super) async fn commit(&mut self, tried: TriedVersion) -> Result<(), String> {
        let TriedVersion {
            name,
            mut scanner,
            inputs,
            ..
        } = tried;
        if let (Some(release), Some(memory)) = (
            inputs.releases.get(&name),
            scanner.releases_mut().get_mut(&name),
        ) {
            // An addon that a loose file replaces becomes the release's as soon as that file is removed.
            let addons = inputs.addons.keys().filter(|addon| release.contains(addon));
            memory.addons.extend(addons.cloned());
        }
        let saved = scanner.save().await;
        saved.map_err(|error| format!("the state directory cannot be written: {error}"))?;
        *self.scanner = scanner;
        self.environment.inputs = self.scanner.read(&self.environment.settings).await;
        Ok(())
    }

    /// Keeps the verdict for `status`, which makes no dry run of its own.
    async fn remember(&mut self, release: &Release, verdict: Verdict) {
        if release.memory.verdict.as_ref() == Some(&verdict) {
            return;
        }
        let memory = self
            .scanner
            .releases_mut()
            .entry(Arc::clone(&release.name))
            .or_default();
        memory.file.clone_from(&release.file);
        memory.verdict = Some(verdict);
        // On a full disk the verdict lasts as long as this process, and the next one makes it again.
        let _ = self.scanner.save().await;
        self.environment.inputs = self.scanner.read(&self.environment.settings).await;
    }
}

/// The addons that change with either version.
pub(super) fn concerned(versions: [Option<&Release>; 2]) -> Scope {
    let mut scope = Scope::none();
    for release in versions.into_iter().flatten() {
        scope.add(release.concerned().map(Arc::from));
    }
    scope
}
