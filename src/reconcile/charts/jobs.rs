//! Runs Helm off the runtime thread, for a few charts at a time.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore};
use tokio::task::{JoinHandle, spawn_blocking};

use super::cluster;
use super::need::Run;
use crate::object::{Hash, ObjectId, Problem};
use crate::reconcile::blocking::joined;
use crate::reconcile::session::Session;
use crate::source::helm::{ChartStore, Job, Output, obtain};

/// One run of Helm may take more than 100 MiB.
const AT_ONCE: usize = 3;

pub(super) struct Jobs {
    running: HashMap<ObjectId, Running>,
    turns: Arc<Semaphore>,
    finished: Arc<Notify>,
}

struct Running {
    key: Hash,
    cause: Hash,
    task: JoinHandle<Result<Output, Problem>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Patience {
    Wait,
    /// The pass goes on, and the end of a job brings another.
    None,
}

impl Default for Jobs {
    fn default() -> Self {
        Self {
            running: HashMap::new(),
            turns: Arc::new(Semaphore::new(AT_ONCE)),
            finished: Arc::default(),
        }
    }
}

impl Jobs {
    pub(super) fn has(&self, run: &Run) -> bool {
        self.running
            .get(&run.input.id)
            .is_some_and(|running| running.key == run.key)
    }

    pub(super) fn is_running(&self, chart: &ObjectId) -> bool {
        self.running.contains_key(chart)
    }

    /// Gives up each job that is not for one of `runs`.
    pub(super) fn keep_only(&mut self, runs: &[&Run]) {
        let is_unwanted = |chart: &ObjectId, running: &mut Running| {
            !runs
                .iter()
                .any(|run| run.input.id == *chart && run.key == running.key)
        };
        for (_, running) in self.running.extract_if(is_unwanted) {
            running.task.abort();
        }
    }

    pub(super) fn start(&mut self, run: &Run, mut job: Job, store: ChartStore, session: &Session) {
        let cluster = session.cluster.clone();
        let discovery = Arc::clone(&session.discovery);
        let runtime = Handle::current();
        let lookup = move |id: &ObjectId| runtime.block_on(cluster::read(&cluster, &discovery, id));
        let pin = run.pin.clone();
        let turns = Arc::clone(&self.turns);
        let work = async move {
            // A pull takes no turn, so that a dead link holds up no other chart.
            let obtaining = spawn_blocking(move || {
                let chart = obtain(&job.input, pin.as_deref(), &store, &lookup)?;
                job.stored = job.stored.or_else(|| store.output(&job.input.id));
                Ok((job, chart, lookup))
            });
            let (job, chart, lookup) = joined(obtaining).await?;
            let turn = turns.acquire_owned().await;
            joined(spawn_blocking(move || {
                let _turn = turn;
                job.run(chart, &lookup)
            }))
            .await
        };
        let finished = Arc::clone(&self.finished);
        let task = tokio::spawn(async move {
            let result = work.await;
            finished.notify_one();
            result
        });
        self.running.insert(
            run.input.id.clone(),
            Running {
                key: run.key,
                cause: run.cause,
                task,
            },
        );
    }

    /// The result of a chart's job if it has one, with the `cause` that the run had when it began.
    pub(super) async fn take(
        &mut self,
        chart: &ObjectId,
        patience: Patience,
    ) -> Option<(Hash, Result<Output, Problem>)> {
        if patience == Patience::None && !self.running.get(chart)?.task.is_finished() {
            return None;
        }
        let running = self.running.remove(chart)?;
        Some((running.cause, joined(running.task).await))
    }

    pub(super) async fn next_finished(&self) {
        self.finished.notified().await;
    }
}
