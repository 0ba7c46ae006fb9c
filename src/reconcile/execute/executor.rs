//! Runs units in the background, so that a slow one holds up neither its pass nor the next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, FuturesUnordered, StreamExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::turns::{Turn, Turns};
use super::unit::execute_unit;
use super::writer::Writer;
use crate::object::ObjectId;
use crate::plan::{Busy, ChangeSet, Plan, Unit, UnitDraft};
use crate::protocol::Progress;
use crate::reconcile::prepare::{Reader, prepare_unit};

pub(crate) struct Executor {
    tasks: JoinSet<()>,
    sender: mpsc::UnboundedSender<Finished>,
    receiver: mpsc::UnboundedReceiver<Finished>,
    busy: Busy,
    /// How many units of each addon are running, or have results that nobody has taken.
    running: HashMap<Arc<str>, usize>,
    finished: Vec<Finished>,
}

struct Finished {
    addon: Arc<str>,
    objects: Vec<ObjectId>,
    changes: ChangeSet,
}

impl Default for Executor {
    fn default() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            tasks: JoinSet::new(),
            sender,
            receiver,
            busy: Busy::new(),
            running: HashMap::new(),
            finished: Vec::new(),
        }
    }
}

impl Executor {
    pub(crate) fn busy(&self) -> &Busy {
        &self.busy
    }

    pub(crate) fn is_running(&self, addon: &str) -> bool {
        self.running.contains_key(addon)
    }

    /// Prepares the units and carries them out.
    pub(crate) fn start(&mut self, reader: Reader, drafts: Vec<UnitDraft>) {
        if drafts.is_empty() {
            return;
        }
        for draft in &drafts {
            self.busy.extend(draft.objects().cloned());
            *self.running.entry(Arc::clone(&draft.addon)).or_default() += 1;
        }
        self.tasks
            .spawn(run(Writer::new(reader), drafts, self.sender.clone()));
    }

    /// What has finished after waiting for `patience`, or with `None` for everything.
    pub(crate) async fn finish(
        &mut self,
        patience: Option<Duration>,
        progress: &mut dyn FnMut(Progress),
    ) -> ChangeSet {
        let deadline = patience.map(|patience| Instant::now() + patience);
        let mut so_far = Progress {
            done: 0,
            total: self.busy.len(),
        };
        let units: usize = self.running.values().sum();
        while self.finished.len() < units {
            match deadline {
                Some(deadline)
                    if tokio::time::timeout_at(deadline, self.next_finished())
                        .await
                        .is_err() =>
                {
                    break;
                }
                Some(_) => {}
                None => self.next_finished().await,
            }
            so_far.done += self
                .finished
                .last()
                .map_or(0, |finished| finished.objects.len());
            progress(Progress {
                done: so_far.done.min(so_far.total),
                ..so_far
            });
        }
        self.take_finished()
    }

    /// Resolves when a unit finishes. Safe to cancel.
    pub(crate) async fn next_finished(&mut self) {
        loop {
            tokio::select! {
                Some(finished) = self.receiver.recv() => return self.finished.push(finished),
                Some(joined) = self.tasks.join_next() => {
                    // A unit that has panicked would stay busy for ever.
                    if let Err(Ok(panic)) = joined.map_err(tokio::task::JoinError::try_into_panic) {
                        std::panic::resume_unwind(panic);
                    }
                }
            }
        }
    }

    fn take_finished(&mut self) -> ChangeSet {
        while let Ok(finished) = self.receiver.try_recv() {
            self.finished.push(finished);
        }
        let mut changes = ChangeSet::default();
        for finished in std::mem::take(&mut self.finished) {
            for id in &finished.objects {
                self.busy.remove(id);
            }
            if let Some(count) = self.running.get_mut(&finished.addon) {
                *count -= 1;
            }
            changes.extend(finished.changes);
            changes.finished.push(finished.addon);
        }
        self.running.retain(|_, count| *count > 0);
        self.busy.shrink_to_fit();
        changes
    }
}

/// Normally all units make one plan. Those that are slow to prepare follow in plans of their own.
async fn run(writer: Writer, drafts: Vec<UnitDraft>, sender: mpsc::UnboundedSender<Finished>) {
    let reader = &writer.reader;
    let preparing = FuturesUnordered::new();
    for draft in drafts {
        preparing.push(prepare_unit(reader, draft));
    }
    let plans = stream::unfold(preparing, |mut preparing| async move {
        let mut plan = Plan {
            units: vec![preparing.next().await?],
        };
        loop {
            tokio::select! {
                biased;
                unit = preparing.next() => match unit {
                    Some(unit) => plan.units.push(unit),
                    None => break,
                },
                () = reader.lane.stalled() => break,
            }
        }
        Some((plan, preparing))
    });
    plans
        .for_each_concurrent(None, |plan| execute(&writer, plan, &sender))
        .await;
}

async fn execute(writer: &Writer, mut plan: Plan, sender: &mpsc::UnboundedSender<Finished>) {
    plan.units.sort_by(|a, b| a.addon.cmp(&b.addon));
    writer.reader.lane.note_progress();
    let turns = Turns::default();
    let mut running = FuturesUnordered::new();
    for unit in plan.units {
        running.push(finish_unit(writer, turns.join(), unit));
    }
    while let Some(finished) = running.next().await {
        // Nobody listens once the engine is being dropped.
        let _ = sender.send(finished);
    }
}

async fn finish_unit(writer: &Writer, turn: Turn<'_>, mut unit: Unit) -> Finished {
    let addon = Arc::clone(&unit.addon);
    let objects = std::mem::take(&mut unit.objects);
    Finished {
        addon,
        objects,
        changes: execute_unit(writer, turn, unit).await,
    }
}
