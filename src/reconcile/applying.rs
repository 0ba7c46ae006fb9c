//! Going through the declared objects stage by stage, and taking in what became of each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::job::{self, Context, Done, Job, Task};
use super::pass::{Errand, Mode, Pass};
use super::revisions::Bases;
use super::session::Sight;
use super::timers::Retry;
use crate::cluster::{self, Event, Query, Resource, Run, Serving};
use crate::health::{self, Readiness};
use crate::object::{Digest, Hash, Manifest, ObjectId, Rejection};
use crate::plan::{self, Addon, Author, Gate, Inspection, Known, Outcome, Stage, Subject, Tracked};
use crate::report::{Action, Cause, Change, Move, ObjectState};

/// How long a pass waits for the CRDs that it has just written.
const ESTABLISHING: Duration = Duration::from_secs(30);

type Declared<'a> = (&'a Addon, &'a ObjectId, &'a Manifest);

impl Pass<'_> {
    pub(super) async fn apply(&mut self) -> Result<(), cluster::Error> {
        let (addons, orders) = (Arc::clone(&self.addons), self.orders);
        self.wait_for_dependencies();
        let defined = self.defined_kinds(&addons);
        let mut stages: BTreeMap<Stage, Vec<Declared<'_>>> = BTreeMap::new();
        for addon in
            addons.values().filter(|it| it.is_active() && orders.covers(&it.name) && orders.errand != Errand::Prune)
        {
            for (id, manifest) in addon.owned() {
                if !self.rests(addon, id, manifest) {
                    let is_new_kind = defined.contains_key(id.group_kind()) && !self.is_served(id, manifest);
                    stages
                        .entry(if is_new_kind { Stage::NewKinds } else { Stage::of(id) })
                        .or_default()
                        .push((addon, id, manifest));
                }
            }
        }
        if !stages.is_empty() {
            self.progress.0.total = stages.values().map(Vec::len).sum();
            self.session.rule_out(stages.values().flatten().map(|(_, id, _)| *id)).await;
            let context = self.context();
            let defines =
                stages.get(&Stage::Definitions).is_some_and(|it| it.iter().any(|(_, id, _)| !id.group().is_empty()));
            stages.entry(Stage::NewKinds).or_default();
            for (stage, objects) in stages {
                if stage == Stage::NewKinds && defines && self.writes() {
                    self.await_definitions(&objects).await?;
                }
                for declared in objects {
                    self.start(&context, declared, stage).await;
                }
                self.finish_stage().await;
                if stage == Stage::Definitions {
                    // Other objects cannot do without these.
                    self.finish_all().await;
                }
            }
        }
        self.finish_all().await;
        if !self.blocked.is_empty() && !self.report.plan.changes.is_empty() {
            // What was written may be what another addon waits for.
            self.report.is_unfinished = true;
            self.wake_at(Instant::now());
        }
        Ok(())
    }

    /// What a write of `id` would change now, and its edits. Costs no request if it is at rest.
    pub(super) async fn foresee(&mut self, id: &ObjectId) -> Option<Inspection> {
        let addons = Arc::clone(&self.addons);
        let addon = addons.get(self.owners.get(id)?)?;
        let (_, manifest) = addon.owned().find(|(owned, _)| *owned == id)?;
        let Serving::Served(resource) = self.session.discovery.serving(id, Some(&manifest.api_version)) else {
            return None;
        };
        if self.is_at_rest(addon, id, manifest) {
            return Some(Inspection::default());
        }
        let gate = Some(Gate { outcome: Outcome::new(ObjectState::Held, ""), allows_first_creation: false });
        let subject = Box::new(Subject { gate, ..self.subject(addon, id, manifest) });
        let task = Task::Apply { subject, is_absent: false, terms: Digest::default() };
        let done = self.job(&self.context(), addon, id, resource, task).run().await;
        matches!(done.outcome.state, ObjectState::Applied | ObjectState::Held).then_some(done.inspection)
    }

    fn is_served(&self, id: &ObjectId, manifest: &Manifest) -> bool {
        matches!(self.session.discovery.serving(id, Some(&manifest.api_version)), Serving::Served(_))
    }

    fn is_reset(&self, id: &ObjectId) -> bool {
        matches!(&self.orders.errand, Errand::Reset(only) if only.as_ref().is_none_or(|only| only == id))
    }

    fn is_at_rest(&self, addon: &Addon, id: &ObjectId, manifest: &Manifest) -> bool {
        let (sight, none) = (self.session.sight(id), Tracked::default());
        let tracked = self.mind.memory.objects.get(id).map_or(&none, Arc::as_ref);
        let Some(seen) = sight.live() else { return false };
        let is_wanted = match self.orders.errand {
            Errand::Inspect => !seen.is_pristine && !tracked.edits.is_empty(),
            Errand::Adopt => seen.is_preexisting,
            _ => self.is_reset(id) && !seen.is_pristine,
        };
        !is_wanted && !self.advice.rewrites.contains_key(id) && plan::is_at_rest(&addon.name, manifest, tracked, seen)
    }

    /// Whether the object needs no request. If so, what is remembered of it is brought up to date.
    fn rests(&mut self, addon: &Addon, id: &ObjectId, manifest: &Manifest) -> bool {
        let amended = self.advice.amended.get(id);
        let manifest = amended.unwrap_or(manifest);
        let (Sight::Live(seen), true) =
            (self.session.sight(id), self.is_at_rest(addon, id, manifest) && !self.runner.is_busy(id))
        else {
            return false;
        };
        let (bundle, before) = (addon.bundle_digest(amended.is_some()), self.mind.memory.objects.get(id));
        let is_current = |it: &&Arc<Tracked>| {
            (it.hash, it.bundle, it.provenance, &it.owner)
                == (Some(manifest.hash), bundle, manifest.provenance, &addon.name)
                && it.uid.as_ref() == Some(&seen.uid)
                && (it.failure.is_none() && it.replacement.is_none() && (it.edits.is_empty() || !seen.is_pristine))
        };
        if before.filter(is_current).is_none() {
            let before = before.filter(|_| !seen.is_pristine).map(|it| Tracked::clone(it)).unwrap_or_default();
            let tracked = Tracked {
                uid: Some(seen.uid.clone()),
                mark: seen.hash.filter(|hash| *hash != manifest.hash),
                preexisting: seen.is_preexisting,
                inspected: seen.fingerprint,
                edits: before.edits,
                contested: before.contested,
                amended: amended.and_then(|it| serde_json::from_slice(it.json()).ok()),
                ..Tracked::in_line(&addon.name, manifest, bundle, addon.rendered.sealed.is_some())
            };
            self.mind.memory.track(id, tracked);
        }
        self.mind.timers.standstills.remove(id);
        true
    }

    fn wait_for_dependencies(&mut self) {
        let is_ready = |name: &Arc<str>| {
            let Some(addon) = self.addons.get(name).filter(|addon| addon.is_active() || !addon.slots.is_empty()) else {
                return false;
            };
            let is_ready = |(id, manifest): (&ObjectId, &Manifest)| {
                let manifest = self.advice.amended.get(id).unwrap_or(manifest);
                let tracked = self.mind.memory.objects.get(id);
                let is_applied = tracked.is_some_and(|it| it.hash == Some(manifest.hash))
                    || self.session.sight(id).live().is_some_and(|seen| seen.hash == Some(manifest.hash))
                    || self.advice.held.contains_key(id);
                let has_run =
                    matches!(id.group_kind(), "batch/Job" | "/Pod") && self.session.sight(id).live().is_none();
                match self.session.readiness(id) {
                    // Someone else provides it, perhaps under other names.
                    readiness if !addon.is_active() => {
                        self.session.sight(id).live().is_none() || readiness == Some(Readiness::Ready)
                    }
                    _ if self.orders.mode == Mode::Rehearse && !health::is_judged(id.group_kind()) => true,
                    readiness => is_applied && (has_run || readiness == Some(Readiness::Ready)),
                }
            };
            addon.owned().all(is_ready) && !self.advice.unhealthy.iter().any(|(unhealthy, _)| *unhealthy == **name)
        };
        let blocked: Vec<_> = plan::dependencies(&self.addons)
            .into_iter()
            .filter_map(|(name, dependency)| {
                let outcome = match dependency {
                    Err(message) => Outcome::new(ObjectState::Failed, format!("{name}: {message}")),
                    Ok(names) => Outcome::new(
                        ObjectState::Pending,
                        format!("it waits for {} to be healthy", names.into_iter().find(|it| !is_ready(it))?),
                    ),
                };
                Some((name, outcome))
            })
            .collect();
        self.blocked.extend(blocked);
    }

    async fn await_definitions(&mut self, objects: &[Declared<'_>]) -> Result<(), cluster::Error> {
        let is_written = |change: &&Change| change.object.kind == "CustomResourceDefinition";
        let written: Vec<_> =
            self.report.plan.changes.iter().filter(is_written).map(|it| it.object.name.clone()).collect();
        let (deadline, mut pause) = (Instant::now() + ESTABLISHING, Duration::from_millis(10));
        while !written.is_empty() && Instant::now() < deadline {
            self.session.rediscover().await?;
            let is_served = |(_, id, manifest): &Declared<'_>| self.is_served(id, manifest);
            // One that nothing here needs may never be served, and is not waited for long.
            let is_worth_waiting = !objects.iter().all(is_served) || pause < Duration::from_millis(250);
            if !is_worth_waiting || written.iter().all(|name| self.session.discovery.serves_definition(name)) {
                break;
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(250));
        }
        self.session.observe(objects.iter().map(|(_, id, _)| id.group_kind()).collect()).await;
        self.session.rule_out(objects.iter().map(|(_, id, _)| *id)).await;
        Ok(())
    }

    /// While an object lacks its CRD or namespace, watches for those, and retries when one arrives.
    pub(super) async fn note_arrivals(&mut self) {
        let is_lacking =
            self.session.watches() && self.mind.timers.standstills.values().any(|it| it.retry == Retry::OnArrival);
        let mut arrivals = 0;
        for (key, resource) in [
            ("definitions", Resource::definitions()),
            ("namespaces", Resource::new("v1", "Namespace", "namespaces", false)),
        ] {
            let query = Query { metadata_only: true, ..Query::all(resource.into()) };
            if !is_lacking {
                self.session.unfollow(key);
            } else if let Ok(feed) =
                self.session.follow(key, query, |it| it["metadata"]["resourceVersion"].clone()).await
            {
                arrivals += feed.changes();
            }
        }
        if std::mem::replace(&mut self.mind.timers.arrivals, arrivals) < arrivals {
            self.mind.timers.standstills.retain(|_, it| it.retry != Retry::OnArrival);
        }
    }

    async fn start(&mut self, context: &Arc<Context>, (addon, id, manifest): Declared<'_>, stage: Stage) {
        if self.runner.is_busy(id) {
            return self.conclude(id, slow());
        }
        let mut subject = self.subject(addon, id, manifest);
        let gate = subject.gate.as_ref().map(|gate| &gate.outcome.message);
        let rewrites: Vec<_> = subject.rewrites.iter().map(|(_, value)| value).collect();
        let terms =
            Hash::of_json(&(&addon.name, subject.manifest.hash, gate, &subject.stays_deleted, rewrites)).short();
        let standstill = self.mind.timers.standstills.get(id).cloned();
        let is_asked = self.orders.at_once || self.orders.errand != Errand::Apply;
        if let Some(it) = standstill
            .as_ref()
            .filter(|it| it.circumstances == self.circumstances(id, terms) && !it.is_due() && !is_asked)
        {
            it.retry_at().into_iter().for_each(|at| self.wake_at(at));
            return self.conclude(id, it.outcome.clone());
        }
        if self.orders.mode == Mode::Look && subject.gate.is_none() {
            let failure = subject
                .tracked
                .as_ref()
                .and_then(|it| it.failure.as_deref())
                .filter(|(hash, _)| *hash == subject.manifest.hash);
            let outcome = failure.map_or_else(
                || Outcome::new(ObjectState::Pending, "it is not applied yet"),
                |(_, why)| Outcome::new(ObjectState::Failed, why),
            );
            subject.gate = Some(Gate { outcome, allows_first_creation: false });
        }

        let mut done = Done::new(id, &addon.name, terms, subject.as_it_was());
        match self.session.discovery.serving(id, Some(&manifest.api_version)) {
            Serving::Served(resource) => {
                let is_absent = matches!(self.session.sight(id), Sight::Absent);
                let job = self.job(
                    context,
                    addon,
                    id,
                    resource,
                    Task::Apply { subject: Box::new(subject), is_absent, terms },
                );
                return self.queue(job, standstill.is_some_and(|it| it.retry == Retry::Slow)).await;
            }
            _ if let Some(gate) = subject.gate.as_ref().filter(|it| {
                stage == Stage::NewKinds || self.blocked.contains_key(&addon.name) && !it.allows_first_creation
            }) =>
            {
                done.outcome = gate.outcome.clone();
            }
            _ if stage == Stage::NewKinds && !self.writes() => {
                done.change = Some(plan::change(&addon.name, id, Action::Create, subject.causes))
            }
            Serving::Unavailable => {
                done.fail(
                    &subject,
                    format!("{id}: the API {} does not answer; this is retried", manifest.api_version),
                    Retry::Soon(None),
                );
            }
            Serving::NotServed(served) => {
                let message = job::explain(&subject, Rejection::KindNotServed { served }, &Known::default()).await;
                done.fail(&subject, message, Retry::OnArrival);
            }
        }
        self.absorb(done);
    }

    fn subject(&mut self, addon: &Addon, id: &ObjectId, manifest: &Manifest) -> Subject {
        let (gate, stays_deleted) = (self.gate(addon, id), self.stays_deleted(addon, id));
        let amended = self.advice.amended.get(id);
        let tracked = self.mind.memory.objects.get(id).cloned();
        let was_skipped = self.mind.memory.addons.get(&addon.name).is_some_and(|it| it.was_skipped);
        Subject {
            id: id.clone(),
            addon: Arc::clone(&addon.name),
            manifest: amended.unwrap_or(manifest).clone(),
            causes: plan::causes(addon, amended.unwrap_or(manifest), tracked.as_deref()),
            author: amended
                .map_or_else(|| addon.author(manifest, tracked.as_deref(), was_skipped), |_| Author::Default),
            tracked,
            bundle: addon.bundle_digest(amended.is_some()),
            sealed: addon.rendered.sealed.is_some(),
            is_amended: amended.is_some(),
            rewrites: self.advice.rewrites.get(id).cloned().unwrap_or_default(),
            outside: self.advice.outside.get(id).cloned().unwrap_or_default(),
            gate,
            stays_deleted,
            adopt: self.orders.errand == Errand::Adopt,
            reset: self.is_reset(id),
        }
    }

    fn gate(&mut self, addon: &Addon, id: &ObjectId) -> Option<Gate> {
        let is_late = |first: &&ObjectId| {
            self.runner.is_busy(first) || self.outcomes.get(*first).is_some_and(|it| it.state != ObjectState::Applied)
        };
        let outcome = if let Some(outcome) = self.blocked.get(&addon.name) {
            outcome.clone()
        } else if self.freeze.is_some() {
            let outcome =
                Outcome::new(ObjectState::Pending, "it is left alone, because the directory may be a failed mount");
            // A bundled addon may have had a marker there.
            return Some(Gate { outcome, allows_first_creation: addon.bundle.is_none() });
        } else if let Some(reason) = self.advice.refused.get(id) {
            Outcome::new(ObjectState::Failed, reason)
        } else if let Some(reason) = self.advice.held.get(id) {
            Outcome::new(ObjectState::Held, reason)
        } else if let Some(first) = self.advice.after.get(id).filter(is_late) {
            Outcome::new(ObjectState::Pending, format!("it waits for {first}"))
        } else if self.awaits_definition(id) {
            Outcome::new(ObjectState::Pending, "it waits for its namespace or CRD, which is slow to be written")
        } else {
            let until = self.mind.timers.truce(id).filter(|_| !self.orders.at_once)?;
            self.wake_at(until);
            Outcome::new(
                ObjectState::Pending,
                "something keeps undoing what manifestd enforces, so it backs off; stop that writer, or drop the mode",
            )
        };
        Some(Gate { outcome, allows_first_creation: false })
    }

    fn awaits_definition(&self, id: &ObjectId) -> bool {
        let is_unserved = self.session.discovery.preferred(id.group_kind()).is_none();
        self.runner.is_busy(&ObjectId::new("", "Namespace", "", id.namespace()))
            || (is_unserved && self.runner.busy().any(|busy| busy.group() == "apiextensions.k8s.io"))
    }

    fn stays_deleted(&mut self, addon: &Addon, id: &ObjectId) -> Option<String> {
        let Some(delay) = self.tools.settings.recreate_after else {
            return Some(format!(
                "someone deleted it, and recreateAfter is never; `manifestd reset {}` brings it back",
                addon.name
            ));
        };
        let is_there = self.session.sight(id).live().is_some_and(|seen| seen.terminating.is_none());
        let was_there = self.mind.memory.objects.get(id).is_some_and(|it| it.uid.is_some());
        if self.orders.at_once || self.orders.is_start || !was_there {
            return None;
        }
        if !is_there {
            let end = self.mind.timers.missing.pending(id, delay)?;
            self.wake_at(end);
        }
        let delay = humantime::format_duration(delay);
        Some(format!("someone deleted it; it comes back after {delay}, unless you create {}", marker_for(addon)))
    }

    pub(super) fn context(&self) -> Arc<Context> {
        let namespaces = self.owners.keys().filter(|id| !self.writes() && id.group_kind() == "/Namespace");
        Arc::new(Context {
            cluster: self.session.cluster.clone(),
            signal: Arc::clone(&self.session.signal),
            store: self.tools.store.clone(),
            schemas: Arc::clone(self.tools.schemas),
            bases: Bases::new(self.tools, self.mind),
            run: if self.writes() { Run::Real } else { Run::Dry },
            namespaces: namespaces.map(|id| id.name().into()).collect(),
        })
    }

    pub(super) fn job(
        &self,
        context: &Arc<Context>,
        addon: &Addon,
        id: &ObjectId,
        resource: Arc<Resource>,
        task: Task,
    ) -> Job {
        let name = &addon.name;
        let revision =
            self.mind.memory.addons.get(name).and_then(|it| it.revisions.last()).map_or(0, |head| head.revision);
        let shared = self
            .records
            .get(name)
            .filter(|_| self.has_peers(name))
            .map(|it| Arc::new((it.id(), it.spec.claims.clone())));
        Job { context: Arc::clone(context), id: id.clone(), addon: Arc::clone(name), resource, revision, shared, task }
    }

    pub(super) async fn queue(&mut self, job: Job, is_slow: bool) {
        self.outcomes.insert(job.id.clone(), slow());
        self.runner.start(job, is_slow);
        while self.runner.is_full()
            && let Some(done) = self.runner.next().await
        {
            self.absorb(done);
        }
    }

    pub(super) async fn finish_stage(&mut self) {
        while let Some(done) = self.runner.next().await {
            self.absorb(done);
        }
    }

    /// A command waits for slow writes too, where the daemon leaves them running.
    pub(super) async fn finish_all(&mut self) {
        while !self.orders.leaves_slow_writes
            && let Some(done) = self.runner.next_however_late().await
        {
            self.absorb(done);
        }
    }

    pub(super) async fn collect_late_results(&mut self) {
        self.finish_stage().await;
        self.finish_all().await;
        // This pass looks at each of them afresh.
        self.outcomes.clear();
    }

    pub(super) fn circumstances(&self, id: &ObjectId, terms: Digest) -> Digest {
        Hash::of_json(&(terms, self.session.sight(id).live().map(|seen| seen.fingerprint))).short()
    }

    fn conclude(&mut self, id: &ObjectId, outcome: Outcome) {
        if outcome == Outcome::default() {
            self.outcomes.remove(id);
        } else {
            self.outcomes.insert(id.clone(), outcome);
        }
        self.progress.0.done += 1;
        (self.progress.1)(self.progress.0);
    }

    fn absorb(&mut self, done: Done) {
        let Done { id, addon, terms, outcome, retry, tracked, answer, change, moved_from, inspection } = done;
        if let Some(answer) = answer {
            self.session.learn(&id, answer);
        }
        match tracked {
            Some(tracked) => self.mind.memory.track(&id, tracked),
            None => drop(self.mind.memory.objects.remove(&id)),
        }
        if outcome == Outcome::default() {
            self.mind.timers.standstills.remove(&id);
        } else {
            let circumstances = self.circumstances(&id, terms);
            self.mind.timers.stand_still(&id, circumstances, outcome.clone(), retry);
            self.mind
                .timers
                .standstills
                .get(&id)
                .and_then(|it| it.retry_at())
                .into_iter()
                .for_each(|at| self.wake_at(at));
            self.report.errors += u64::from(outcome.state == ObjectState::Failed);
            self.report.is_unfinished |= retry != Retry::OnResync && outcome.state == ObjectState::Pending;
        }
        if let Some(from) = moved_from {
            if self.writes() {
                tracing::info!(addon = &*addon, "{addon}: {id} moved here from {from}");
            }
            self.report.plan.moves.push(Move { object: (&id).into(), from, to: addon.to_string() });
        }
        if let Some(change) = change {
            if self.writes() {
                self.announce(&addon, &id, &change);
            }
            // The daemon has logged it, and would only pile these up.
            let change = if self.orders.leaves_slow_writes {
                plan::change(&addon, &id, change.action, change.causes)
            } else {
                change
            };
            self.report.plan.changes.push(change);
        }
        if self.orders.errand == Errand::Inspect && !inspection.edits.is_empty() {
            self.report.inspections.push((addon, id.clone(), inspection));
        }
        self.conclude(&id, outcome);
    }

    /// One line in the log for each change, and an Event where a person would want to know.
    fn announce(&mut self, addon: &Arc<str>, id: &ObjectId, change: &Change) {
        let paths: Vec<_> = change.displaced.iter().map(|edit| edit.summary.path.as_str()).collect();
        let saved = format!("`manifestd history {addon}` has what was there");
        let (reason, message) = match change.action {
            Action::Create if change.causes == [Cause::Missing] => {
                let marker = self.addons.get(addon).map(marker_for).unwrap_or_default();
                ("Restored", format!("{id} was deleted, and has been created again; to keep it away, create {marker}"))
            }
            Action::Update if !paths.is_empty() => {
                ("Displaced", format!("{id} updated over the live edit of {}; {saved}", paths.join(", ")))
            }
            Action::Create if self.addons.get(addon).is_some_and(|it| it.is_new) => ("", format!("{id} created")),
            Action::Create => ("Applied", format!("{id} created")),
            Action::Update => ("Applied", format!("{id} updated")),
            Action::Recreate => ("Recreated", format!("{id} re-created, because an immutable field changed; {saved}")),
            Action::Delete => ("Pruned", format!("{id} pruned; {saved}")),
        };
        tracing::info!(addon = &**addon, "{addon}: {message}");
        if !reason.is_empty() {
            self.events.push((
                Arc::clone(addon),
                Event { reason, is_warning: matches!(reason, "Restored" | "Displaced"), message },
            ));
        }
        if matches!(change.causes.as_slice(), [Cause::Drift | Cause::Missing]) {
            self.mind.timers.fight(id);
        }
    }
}

fn slow() -> Outcome {
    Outcome::new(ObjectState::Pending, "the API server is slow to answer for it")
}

fn marker_for(addon: &Addon) -> String {
    format!("{}{}.skip", addon.name.trim_end_matches(['/', '.']), if addon.bundle.is_some() { ".yaml" } else { "" })
}
