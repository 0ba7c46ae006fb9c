//! Takes a run as far as it gets in a few seconds. A later pass goes on from what is stored.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::objects::HookObject;
use super::run::StoredRun;
use crate::back_off::BackOff;
use crate::model::{CurrentHook, DeletePolicy, HookEvent, HookFailure};
use crate::object::ObjectId;
use crate::plan::{
    self, Failure, FailureKind, HookAction, HookProgress, HookResult, HookWork, Next, Outcome,
    PlacedHook, Retry,
};
use crate::reconcile::clock;
use crate::reconcile::execute::writer::Writer;
use crate::reconcile::prepare::{Fault, hook_failure, hook_run_failure};

/// How long a unit waits for one hook. That is also how long another node has to create a hook that it
/// has taken on.
const PATIENCE: Duration = Duration::from_secs(5);

const POLLING: BackOff = BackOff {
    first: Duration::from_millis(50),
    longest: Duration::from_secs(1),
};

struct Runner<'a> {
    writer: &'a Writer,
    work: HookWork,
    stored: StoredRun<'a>,
    ran: Vec<(HookEvent, ObjectId)>,
    replaced: Vec<ObjectId>,
}

/// Why a run gets no further for now.
enum Halt {
    /// A request for the run itself has failed.
    Fault(Fault),
    Progress(HookProgress),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

pub(crate) async fn advance(writer: &Writer, work: HookWork) -> HookResult {
    let id = work.id.clone();
    let mut runner = Runner {
        writer,
        stored: StoredRun::new(&writer.reader.cluster, id.clone(), work.stored.clone()),
        work,
        ran: Vec::new(),
        replaced: Vec::new(),
    };
    let progress = match runner.advance().await {
        Ok(()) => HookProgress::Advanced,
        Err(Halt::Progress(progress)) => progress,
        Err(Halt::Fault(Fault::Cluster(error))) if error.is_conflict() => HookProgress::Running,
        Err(Halt::Fault(fault)) => {
            HookProgress::Failed(hook_run_failure(&writer.reader, &id, &fault))
        }
    };
    HookResult {
        after: runner.stored.last,
        ran: runner.ran,
        replaced: runner.replaced,
        ..runner.work.result(progress)
    }
}

impl Runner<'_> {
    async fn advance(&mut self) -> Result<(), Halt> {
        self.stored.read().await?;
        if self.stored.last != self.work.stored {
            return Err(Halt::Progress(HookProgress::Running));
        }
        if self.work.next == Next::Forget {
            return Ok(self.stored.delete(&self.work.run).await?);
        }
        self.await_predecessor().await?;
        if self.stored.last.as_deref() != Some(&self.work.run) {
            self.store().await?;
        }

        let Some(event) = self.work.run.event() else {
            return Ok(());
        };
        let due = self
            .work
            .of_phase()
            .filter(|hook| !self.work.has_succeeded(hook));
        for hook in due.cloned().collect::<Vec<_>>() {
            match self.run_hook(&hook).await {
                Err(Halt::Fault(fault)) => return Err(self.refused(&hook, fault).await),
                other => other?,
            }
            let run = &mut self.work.run;
            run.succeeded.push(hook.position);
            run.current = None;
            run.failure = None;
            self.store().await?;
            self.ran.push((event, self.work.id_of(&hook)));
        }
        self.clean_up().await?;
        self.work.end_phase();
        Ok(self.store().await?)
    }

    async fn store(&mut self) -> Result<(), Fault> {
        self.stored.write(&mut self.work.run).await
    }

    /// A migration is neither cut short nor run beside the next one. One whose pod is stuck holds
    /// nothing up, since the new change may be what mends it.
    async fn await_predecessor(&self) -> Result<(), Halt> {
        let Some(current) = self.work.predecessor().and_then(|run| run.running_hook()) else {
            return Ok(());
        };
        let object = HookObject::find(self.writer, current.id.clone(), None).await?;
        let mut polling = Polling::start();
        while let Some(live) = object.read().await?
            && !plan::has_ended(&object.id, &live)
            && !current.is_overdue(clock::wall_clock())
            && object.pod_reason(&live).await.is_none()
        {
            polling.pause().await?;
        }
        Ok(())
    }

    /// Returns once the hook has succeeded.
    async fn run_hook(&mut self, hook: &PlacedHook) -> Result<(), Halt> {
        let api_version = Some(&*hook.hook.manifest.api_version);
        let object = HookObject::find(self.writer, self.work.id_of(hook), api_version).await?;
        let mut polling = Polling::start();
        let mut live = object.read().await?;
        loop {
            let action = self.work.action(hook, live.as_ref());
            let current = self.work.run.current.as_ref();
            let is_anothers = current.is_some_and(|current| current.node != self.work.node);
            match (action, &live) {
                (HookAction::Succeed, _) => return Ok(()),
                (HookAction::Fail(reason), _) => {
                    let what = format!("has failed: {reason}");
                    return Err(self.fail(hook, &object, live.as_ref(), what, true).await);
                }
                (HookAction::Create | HookAction::Delete, _)
                    if is_anothers && !polling.is_over() =>
                {
                    polling.sleep().await;
                }
                (HookAction::Create, _) => {
                    self.take_on(hook, &object, None).await?;
                    live = Some(object.create(&self.work.body(hook)).await?);
                    continue;
                }
                (HookAction::Delete, Some(old)) => {
                    self.take_on(hook, &object, None).await?;
                    let is_worth_saving = plan::is_worth_saving(old);
                    if is_worth_saving {
                        object.save(&self.work, old).await?;
                    }
                    object.delete(&old["metadata"]).await?;
                    if is_worth_saving {
                        self.replaced.push(object.id.clone());
                    }
                    self.check_deadline(hook, &object, None).await?;
                    polling.pause().await?;
                }
                (HookAction::Wait | HookAction::Delete, _) => {
                    self.check_deadline(hook, &object, live.as_ref()).await?;
                    polling.pause().await?;
                }
            }
            live = object.read().await?;
        }
    }

    /// Stores that this node deals with the hook. If another has moved the run on, this fails, and
    /// so the hook is not created twice. The hook's time starts anew once it has a `uid`.
    async fn take_on(
        &mut self,
        hook: &PlacedHook,
        object: &HookObject<'_>,
        uid: Option<&str>,
    ) -> Result<(), Fault> {
        let run = &mut self.work.run;
        let deadline = match run.current.take() {
            Some(current) if uid.is_none() => current.deadline,
            _ => {
                run.failure = None;
                let deadline = clock::wall_clock() + hook.hook.timeout();
                humantime::format_rfc3339_millis(deadline).to_string()
            }
        };
        run.current = Some(CurrentHook {
            id: object.id.clone(),
            node: self.work.node.clone(),
            uid: uid.map(String::from),
            deadline,
        });
        self.store().await
    }

    /// Starts the time of a hook that is waited for, and halts the run once that is up.
    async fn check_deadline(
        &mut self,
        hook: &PlacedHook,
        object: &HookObject<'_>,
        live: Option<&Value>,
    ) -> Result<(), Halt> {
        let created = live.filter(|live| self.work.has_created(hook, live));
        let uid = created.and_then(|live| live["metadata"]["uid"].as_str());
        let current = self.work.run.current.as_ref();
        let Some(current) = current.filter(|current| current.uid.as_deref() == uid) else {
            return Ok(self.take_on(hook, object, uid).await?);
        };
        if !current.is_overdue(clock::wall_clock()) {
            return Ok(());
        }
        let timeout = humantime::format_duration(hook.hook.timeout());
        let what = match created {
            Some(_) => format!("has not finished within {timeout}"),
            None => {
                format!("cannot be created, because an earlier one is still there after {timeout}")
            }
        };
        // Unless its policy deletes it, the hook may yet succeed, and then the change goes on.
        let is_final = created.is_some() && hook.hook.policies.contains(&DeletePolicy::Failed);
        Err(self.fail(hook, object, created, what, is_final).await)
    }

    async fn fail(
        &mut self,
        hook: &PlacedHook,
        object: &HookObject<'_>,
        live: Option<&Value>,
        mut what: String,
        is_final: bool,
    ) -> Halt {
        if let Some(live) = live
            && let Some(reason) = object.pod_reason(live).await
        {
            what = format!("{what}; {reason}");
        }
        let message = self.work.failure_message(hook, &what);
        if let Err(fault) = self.store_failure(&message, is_final).await {
            return Halt::Fault(fault);
        }
        if is_final {
            // What cannot be deleted now is replaced by the next run.
            let _ = self.clean_up().await;
            return Halt::Progress(HookProgress::Advanced);
        }
        Halt::Progress(HookProgress::Failed(Failure {
            outcome: Outcome::failed(message),
            ..Failure::waiting("", Retry::soon(&object.id))
        }))
    }

    /// A refusal is stored, so that `status` shows it on any node. It is tried again like that of any object.
    async fn refused(&mut self, hook: &PlacedHook, fault: Fault) -> Halt {
        if matches!(&fault, Fault::Cluster(error) if error.is_conflict()) {
            return Halt::Fault(fault);
        }
        let failure = hook_failure(&self.writer.reader, hook, self.work.run.sealed, fault).await;
        if failure.kind != FailureKind::Passing
            && let Err(fault) = self.store_failure(&failure.outcome.message, false).await
        {
            return Halt::Fault(fault);
        }
        Halt::Progress(HookProgress::Failed(failure))
    }

    async fn store_failure(&mut self, message: &str, is_final: bool) -> Result<(), Fault> {
        let failure = Some(HookFailure {
            message: message.into(),
            is_final,
        });
        if self.work.run.failure != failure {
            self.work.run.failure = failure;
            self.store().await?;
        }
        Ok(())
    }

    /// Like Helm, this deletes nothing before the phase has ended, since a Job may need the account
    /// that an earlier hook has made.
    async fn clean_up(&self) -> Result<(), Fault> {
        let hooks: Vec<&PlacedHook> = self.work.of_phase().collect();
        for hook in hooks.into_iter().rev() {
            let object = HookObject::find(self.writer, self.work.id_of(hook), None).await;
            // An uninstall hook may have deleted the CRD of an earlier one.
            if let Ok(object) = object {
                object.clean_up(&self.work, hook).await?;
            }
        }
        Ok(())
    }
}

struct Polling {
    since: Instant,
    attempt: u32,
}

impl Polling {
    fn start() -> Self {
        Self {
            since: clock::now(),
            attempt: 0,
        }
    }

    fn is_over(&self) -> bool {
        self.since.elapsed() >= PATIENCE
    }

    async fn sleep(&mut self) {
        tokio::time::sleep(POLLING.delay(self.attempt)).await;
        self.attempt += 1;
    }

    /// Leaves the rest of the wait to a later pass, once [`PATIENCE`] has run out.
    async fn pause(&mut self) -> Result<(), Halt> {
        if self.is_over() {
            return Err(Halt::Progress(HookProgress::Running));
        }
        self.sleep().await;
        Ok(())
    }
}
